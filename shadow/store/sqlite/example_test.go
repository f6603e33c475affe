package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/sqlite"
)

// Observing another program's tables. The file is neither created nor changed.
func ExampleOpen() {
	s, err := sqlite.Open("sqlite://cache.db?prefix=titlesearch", store.Options{ReadOnly: true})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	err = s.Set(context.Background(), "k", []byte("1"), time.Minute)
	fmt.Println(errors.Is(err, store.ErrReadOnly))
	// Output: true
}
