package stores_test

import (
	"context"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

func ExampleOpen() {
	s, err := stores.Open("memory://?capacity=1000", store.Options{})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	ctx := context.Background()
	_ = s.Set(ctx, "greeting", []byte(`"hello"`), time.Minute)
	text, err := s.Get(ctx, "greeting")
	fmt.Println(string(text), err)
	// Output: "hello" <nil>
}
