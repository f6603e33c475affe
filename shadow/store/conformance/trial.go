package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
)

const (
	longTTL        = 10 * time.Minute
	cleanupTimeout = 30 * time.Second
)

// trial is one case under way. It keeps the first failure, and is safe for concurrent use.
type trial struct {
	ctx     context.Context
	open    Opener
	store   store.Store
	prefix  string
	clock   atomic.Int64 // Unix milliseconds
	skipped string

	mu      sync.Mutex
	failure error
	keys    []string
}

func (t *trial) now() time.Time { return time.UnixMilli(t.clock.Load()) }

// key returns name under the scratch prefix, and notes it for the cleanup.
func (t *trial) key(name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keys = append(t.keys, t.prefix+name)
	return t.prefix + name
}

func (t *trial) cleanUp() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), cleanupTimeout)
	defer cancel()
	if deleter, ok := t.store.(store.Deleter); ok {
		t.succeeds("the cleanup", deleter.Delete(ctx, t.keys...))
	}
	t.succeeds("Close", t.store.Close())
}

func (t *trial) expect(holds bool, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !holds && t.failure == nil {
		t.failure = fmt.Errorf(format, args...)
	}
}

func (t *trial) succeeds(what string, err error) { t.expect(err == nil, "%s: %v", what, err) }

func (t *trial) refuses(what string, err, want error) {
	t.expect(errors.Is(err, want), "%s gave %v, want %q", what, err, want)
}

func (t *trial) set(key, text string) {
	t.succeeds("Set", t.store.Set(t.ctx, key, []byte(text), longTTL))
}

// get returns "" for a miss, which no JSON text can be mistaken for.
func (t *trial) get(key string) string {
	text, err := t.store.Get(t.ctx, key)
	t.succeeds("Get", err)
	t.expect(text == nil || len(text) > 0, "a miss must be nil, not empty")
	return string(text)
}

func (t *trial) holds(key, want string) {
	got := t.get(key)
	t.expect(got == want, "Get gave %.60q, want %.60q", got, want)
}

func (t *trial) putBlob(key string, blob store.Blob) {
	t.succeeds("PutBlob", t.store.PutBlob(t.ctx, key, blob, longTTL))
}

func (t *trial) getBlob(key string) *store.Blob {
	blob, err := t.store.GetBlob(t.ctx, key)
	t.succeeds("GetBlob", err)
	return blob
}

func (t *trial) holdsBlob(key string, want store.Blob) {
	got := t.getBlob(key)
	t.expect(got != nil, "GetBlob missed")
	t.expect(got == nil || got.ContentType == want.ContentType && bytes.Equal(got.Bytes, want.Bytes), "GetBlob gave another blob")
}

// skipsIfVerbatim is for the rules that the app's Redis doesn't have.
func (t *trial) skipsIfVerbatim() bool {
	_, verbatim := t.store.(store.Verbatim)
	if verbatim {
		t.skipped = "this store takes the app's keys and text as they are"
	}
	return verbatim
}

// extra returns the store as a T, or skips the case.
func extra[T any](t *trial) (T, bool) {
	s, ok := t.store.(T)
	if !ok {
		t.skipped = "this store doesn't have that extra"
	}
	return s, ok
}
