// Package stores opens any store by its URL. It links every backend; an app
// that needs only one imports that backend's package instead.
package stores

import (
	"errors"
	"fmt"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

// Open returns the store at rawURL without touching the network.
func Open(rawURL string, opts store.Options) (store.Store, error) {
	s, err := open(rawURL, opts)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", store.Redact(rawURL), err)
	}
	return s, nil
}

func open(rawURL string, opts store.Options) (store.Store, error) {
	if redisstore.IsURL(rawURL) {
		return redisstore.Open(rawURL, opts)
	}
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, err
	}
	if u.Scheme == "memory" {
		return memory.New(opts), nil
	}
	return nil, errors.New("unknown scheme: use redis, rediss or memory")
}
