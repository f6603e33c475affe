package firestore_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/firestore"
)

// Observing the database named cache. Without the parameter, it is Google's.
func ExampleOpen() {
	s, err := firestore.Open("firestore://my-project/cache?emulator=127.0.0.1:8080", store.Options{ReadOnly: true})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	err = s.Set(context.Background(), "k", []byte("1"), time.Minute)
	fmt.Println(errors.Is(err, store.ErrReadOnly))
	// Output: true
}
