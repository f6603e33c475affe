package mirror_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/mirror"
)

func Example() {
	daemon := acceptingDaemon()
	client, err := mirror.New(mirror.Options{URL: daemon.URL, Revision: "v1.4.2"})
	if err != nil {
		log.Fatal(err)
	}
	client.SetPolicy("user_language", 5*time.Minute, 1)

	began := time.Now()
	value := []byte(`"en"`) // as fetched from Firestore, with the cache off
	client.Read(mirror.Read{
		Namespace: "user_language", ID: "uid_123",
		At: began, Took: time.Since(began), Result: api.ResultDisabled, Value: value,
	})
	client.Invalidate("user_language", "uid_123", api.ResultDisabled)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	fmt.Println(client.Close(ctx), client.Stats().Sent)
	daemon.Close()
	// Output: <nil> 2
}

func acceptingDaemon() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusAccepted)
	}))
}
