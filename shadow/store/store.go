// Package store is the contract that every cache store keeps. Package stores
// opens one by URL, and package conformance checks one.
package store

import (
	"context"
	"time"
)

// Store holds JSON values and blobs, each in its own key space, until they expire.
type Store interface {
	// Get returns the stored text, or nil for a miss.
	Get(ctx context.Context, key string) ([]byte, error)
	// Set replaces both the value and its expiry.
	Set(ctx context.Context, key string, value []byte, ttl time.Duration) error
	// GetBlob returns nil for a miss.
	GetBlob(ctx context.Context, key string) (*Blob, error)
	PutBlob(ctx context.Context, key string, blob Blob, ttl time.Duration) error
	Close() error
}

// Blob is bytes with their media type.
type Blob struct {
	Bytes       []byte
	ContentType string
}

// Entry is one write of a batch.
type Entry struct {
	Key   string
	Value []byte
	TTL   time.Duration
}

// Deleter is a store that can remove values.
type Deleter interface {
	// Delete with no keys does no I/O, and only reports ErrReadOnly.
	Delete(ctx context.Context, keys ...string) error
}

// BatchReader is a store that reads many values in one round trip.
type BatchReader interface {
	// GetMany answers in the order of keys, which may repeat, with nil for a miss.
	// So that one bad item can't fail a batch, malformed text comes back as it
	// is, and a key that the store would refuse is a miss.
	GetMany(ctx context.Context, keys []string) ([][]byte, error)
}

// BatchWriter is a store that writes many values in one round trip.
type BatchWriter interface {
	SetMany(ctx context.Context, entries []Entry) error
}

// Scanner is a store that can list the keys of its values.
type Scanner interface {
	// Scan hands visit the keys that begin with prefix, a page at a time and
	// never concurrently. A key may come twice.
	Scan(ctx context.Context, prefix string, visit func(keys []string) error) error
}

// Swapper is a store that replaces a value only if it is still what the caller saw.
type Swapper interface {
	// CompareAndSwap reports whether key held old and now holds next. Nil stands for no value.
	CompareAndSwap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error)
}

// Verbatim marks a store that holds values as the app's Redis does: any text,
// under a key of any length, expiring by the server's clock.
type Verbatim interface {
	Verbatim()
}

// Ping tries the connection and the credentials with one harmless read.
func Ping(ctx context.Context, s Store) error {
	_, err := s.Get(ctx, "shadowd:ping")
	return err
}
