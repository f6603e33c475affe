package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/conformance"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

func ExampleRun() {
	results := conformance.Run(context.Background(), func(opts store.Options) (store.Store, error) { return memory.New(opts), nil })
	for _, result := range results {
		if result.Status != conformance.Passed {
			fmt.Println(result.Status, result.Name)
		}
	}
	// Output: skipped CompareAndSwap replaces only what was expected
}

type foldsCase struct{ store.Store }

func (s foldsCase) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return s.Store.Set(ctx, strings.ToLower(key), value, ttl)
}

func (s foldsCase) Get(ctx context.Context, key string) ([]byte, error) {
	return s.Store.Get(ctx, strings.ToLower(key))
}

type expiresLate struct {
	store.Store
	by time.Duration
}

func (s expiresLate) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return s.Store.Set(ctx, key, value, ttl+s.by)
}

type ownClock struct{ store.Store }

func (ownClock) Verbatim() {}

func TestTheSuiteFindsFaults(t *testing.T) {
	for _, c := range []struct {
		failing string
		open    conformance.Opener
	}{
		{"the store answers", func(store.Options) (store.Store, error) { return nil, errors.New("down") }},
		{"differ in case", func(o store.Options) (store.Store, error) { return foldsCase{memory.New(o)}, nil }},
		{"exactly at its TTL", func(o store.Options) (store.Store, error) { return expiresLate{memory.New(o), time.Millisecond}, nil }},
		{"exactly at its TTL", func(store.Options) (store.Store, error) {
			return ownClock{expiresLate{memory.New(store.Options{}), time.Hour}}, nil
		}},
		{"read-only", func(o store.Options) (store.Store, error) { return memory.New(store.Options{Now: o.Now}), nil }},
	} {
		if !slices.ContainsFunc(conformance.Run(t.Context(), c.open), func(r conformance.Result) bool {
			return r.Status == conformance.Failed && strings.Contains(r.Name, c.failing)
		}) {
			t.Errorf("the case %q did not fail", c.failing)
		}
	}
}
