package store_test

import (
	"context"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

func ExampleGetMany() {
	ctx, s := context.Background(), memory.New(store.Options{})
	_ = s.Set(ctx, "a", []byte("1"), time.Minute)
	values, err := store.GetMany(ctx, s, []string{"a", "absent"})
	fmt.Println(string(values[0]), values[1] == nil, err)
	// Output: 1 true <nil>
}
