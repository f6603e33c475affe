package fscache_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

func Example() {
	// An app passes os.LookupEnv, and a store from redisstore.Open.
	flags, err := fscache.FlagsFromEnv(func(name string) (string, bool) {
		if name == "FIRESTORE_CACHE_USER_LANGUAGE_ENABLED" {
			return "true", true
		}
		return "", false
	})
	if err != nil {
		log.Fatal(err)
	}
	cache, err := fscache.New(fscache.Options{
		Store:         memory.New(store.Options{}),
		Flags:         flags,
		Policies:      []fscache.Policy{{Namespace: "user_language", TTL: 5 * time.Minute}},
		Invalidations: fscache.Invalidations{"set_language": {"user_language"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	language, err := fscache.Of[string](cache, "user_language")
	if err != nil {
		log.Fatal(err)
	}

	ctx, inFirestore := context.Background(), "en"
	fetch := func(context.Context) (string, error) {
		fmt.Println("reading Firestore")
		return inFirestore, nil
	}
	fmt.Println(language.Get(ctx, "uid_123", fetch))
	fmt.Println(language.Get(ctx, "uid_123", fetch))

	inFirestore = "fr"
	if err := cache.AfterWrite(ctx, "set_language", "uid_123"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(language.Get(ctx, "uid_123", fetch))
	// Output:
	// reading Firestore
	// en <nil>
	// en <nil>
	// reading Firestore
	// fr <nil>
}
