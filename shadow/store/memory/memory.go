// Package memory is a store inside the process, for tests, demos and single instances.
package memory

import (
	"bytes"
	"cmp"
	"container/list"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/record"
)

// DefaultCapacity is how many values New holds, and how many blobs.
const DefaultCapacity = 10_000

const scanPage = 1000

// Store has Delete, GetMany, SetMany and Scan. When full, it drops the entry written longest ago.
type Store struct {
	*record.Store
	tables *tables
	now    func() time.Time
}

// New returns an empty store of the default capacity.
func New(opts store.Options) *Store { return NewWithCapacity(DefaultCapacity, opts) }

// Open returns an empty store for the URL memory://[?capacity=N].
func Open(rawURL string, opts store.Options) (*Store, error) {
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, err
	}
	query, err := store.Parameters(u, "capacity")
	if err != nil {
		return nil, err
	}
	capacity, err := strconv.Atoi(cmp.Or(query.Get("capacity"), strconv.Itoa(DefaultCapacity)))
	if err != nil || capacity < 1 {
		return nil, errors.New("capacity must be a whole number above zero")
	}
	return NewWithCapacity(capacity, opts), nil
}

// NewWithCapacity returns an empty store that holds capacity values, and as many blobs.
func NewWithCapacity(capacity int, opts store.Options) *Store {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	t := &tables{values: newTable(capacity), blobs: newTable(capacity)}
	return &Store{record.New(t, opts), t, opts.Now}
}

// Scan implements store.Scanner.
func (s *Store) Scan(ctx context.Context, prefix string, visit func(keys []string) error) error {
	for page := range slices.Chunk(s.tables.values.keys(prefix, s.now().UnixMilli()), scanPage) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

type tables struct{ values, blobs *table }

func (t *tables) ReadValues(_ context.Context, keys []string, now int64) ([]record.Record, error) {
	found := make([]record.Record, 0, len(keys))
	for _, key := range keys {
		if value := t.values.get(key, now); value != nil {
			found = append(found, *value)
		}
	}
	return found, nil
}

func (t *tables) WriteValues(_ context.Context, values []record.Record) error {
	for _, value := range values {
		t.values.put(value)
	}
	return nil
}

func (t *tables) DeleteValues(_ context.Context, keys []string) error {
	t.values.mu.Lock()
	defer t.values.mu.Unlock()
	for _, key := range keys {
		t.values.remove(key)
	}
	return nil
}

func (t *tables) ReadBlob(_ context.Context, key string, now int64) (*record.Record, error) {
	return t.blobs.get(key, now), nil
}

func (t *tables) WriteBlob(_ context.Context, blob record.Record) error {
	t.blobs.put(blob)
	return nil
}

func (*tables) Close() error { return nil }

type table struct {
	mu       sync.Mutex
	capacity int
	byKey    map[string]*list.Element
	byWrite  list.List // of *record.Record, oldest first
}

func newTable(capacity int) *table {
	return &table{capacity: capacity, byKey: map[string]*list.Element{}}
}

func (t *table) get(key string, now int64) *record.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	if element := t.byKey[key]; element != nil {
		if r := element.Value.(*record.Record); r.LiveAt(now) {
			return r
		}
		t.remove(key)
	}
	return nil
}

func (t *table) put(r record.Record) {
	r.Bytes = bytes.Clone(r.Bytes)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(r.Key)
	t.byKey[r.Key] = t.byWrite.PushBack(&r)
	if len(t.byKey) > t.capacity {
		t.remove(t.byWrite.Front().Value.(*record.Record).Key)
	}
}

// remove needs the lock held.
func (t *table) remove(key string) {
	if element := t.byKey[key]; element != nil {
		t.byWrite.Remove(element)
		delete(t.byKey, key)
	}
}

func (t *table) keys(prefix string, now int64) (keys []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, element := range t.byKey {
		if strings.HasPrefix(key, prefix) && element.Value.(*record.Record).LiveAt(now) {
			keys = append(keys, key)
		}
	}
	return keys
}
