package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

// Observing an app's cache. Nothing connects until the first read.
func ExampleOpen() {
	s, err := redisstore.Open("redis://127.0.0.1:6379/0", store.Options{ReadOnly: true})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	err = s.Set(context.Background(), "k", []byte("1"), time.Minute)
	fmt.Println(errors.Is(err, store.ErrReadOnly))
	// Output: true
}
