package d1_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/d1"
)

// Observing through a local Worker. A deployed one is d1://shadowd-d1.ACCOUNT.workers.dev.
func ExampleOpen() {
	s, err := d1.Open("d1+http://:read-token@127.0.0.1:8787", store.Options{ReadOnly: true})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	err = s.Set(context.Background(), "k", []byte("1"), time.Minute)
	fmt.Println(errors.Is(err, store.ErrReadOnly))
	// Output: true
}
