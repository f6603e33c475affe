package dynamodb_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/dynamodb"
)

// Observing a local table. In AWS, the URL is dynamodb://cache?region=us-east-1.
func ExampleOpen() {
	s, err := dynamodb.Open("dynamodb://dummy:dummy@cache?region=us-east-1&endpoint=http://127.0.0.1:8000", store.Options{ReadOnly: true})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	err = s.Set(context.Background(), "k", []byte("1"), time.Minute)
	fmt.Println(errors.Is(err, store.ErrReadOnly))
	// Output: true
}
