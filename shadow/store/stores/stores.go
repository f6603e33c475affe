// Package stores opens any store by its URL. It links every backend; an app
// that needs only one imports that backend's package instead.
package stores

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/d1"
	"github.com/shadowd/shadowd/shadow/store/dynamodb"
	"github.com/shadowd/shadowd/shadow/store/firestore"
	"github.com/shadowd/shadowd/shadow/store/memory"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
	"github.com/shadowd/shadowd/shadow/store/sqlite"
)

// Open returns the store at rawURL without touching the network.
func Open(rawURL string, opts store.Options) (store.Store, error) {
	s, err := open(rawURL, opts)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", store.Redact(rawURL), err)
	}
	return s, nil
}

// Backend names the backend of rawURL: redis, memory, sqlite, d1, firestore or dynamodb.
func Backend(rawURL string) string {
	if redisstore.IsURL(rawURL) {
		return "redis"
	}
	scheme, _, _ := strings.Cut(strings.ToLower(store.Redact(rawURL)), "://")
	if scheme == "d1+http" {
		return "d1"
	}
	return scheme
}

func open(rawURL string, opts store.Options) (store.Store, error) {
	switch Backend(rawURL) {
	case "redis":
		return redisstore.Open(rawURL, opts)
	case "memory":
		return memory.Open(rawURL, opts)
	case "sqlite":
		return sqlite.Open(rawURL, opts)
	case "d1":
		return d1.Open(rawURL, opts)
	case "firestore":
		return firestore.Open(rawURL, opts)
	case "dynamodb":
		return dynamodb.Open(rawURL, opts)
	}
	return nil, errors.New("begin the URL with redis://, rediss://, redis+sentinel://, redis+cluster://, memory://, sqlite://, d1://, firestore:// or dynamodb://")
}
