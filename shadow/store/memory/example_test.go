package memory_test

import (
	"context"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

// When full, the store drops what was written longest ago. A rewrite counts, and a read doesn't.
func ExampleNewWithCapacity() {
	ctx, s := context.Background(), memory.NewWithCapacity(2, store.Options{})
	for _, key := range []string{"a", "b", "a"} {
		_ = s.Set(ctx, key, []byte("1"), time.Minute)
	}
	_, _ = s.Get(ctx, "b")
	_ = s.Set(ctx, "c", []byte("1"), time.Minute)

	values, _ := s.GetMany(ctx, []string{"a", "b", "c"})
	fmt.Printf("%q\n", values)
	// Output: ["1" "" "1"]
}
