// Package record turns a database of records with an expiry into a store.
// It holds the input rules, the clock and the read-only guard, so that a backend only moves bytes.
package record

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shadowd/shadowd/shadow/store"
)

// Record is a stored value or blob.
type Record struct {
	Key         string
	Bytes       []byte
	ContentType string // only for a blob
	ExpiresAt   int64  // Unix milliseconds
}

// LiveAt is the one rule of expiry: at its expiry a record is already gone.
func (r Record) LiveAt(now int64) bool { return now < r.ExpiresAt }

// Backend is a database. It is given checked input, never an empty list, and no key twice.
// Reads return only what is live at now, in Unix milliseconds.
type Backend interface {
	ReadValues(ctx context.Context, keys []string, now int64) ([]Record, error)
	WriteValues(ctx context.Context, values []Record) error
	DeleteValues(ctx context.Context, keys []string) error
	// ReadBlob returns nil for a miss.
	ReadBlob(ctx context.Context, key string, now int64) (*Record, error)
	WriteBlob(ctx context.Context, blob Record) error
	Close() error
}

// Store keeps the contract over a Backend, with Delete, GetMany and SetMany.
type Store struct {
	backend Backend
	opts    store.Options
}

// New takes options that have their defaults.
func New(backend Backend, opts store.Options) *Store { return &Store{backend, opts} }

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	if err := checkKeys(key); err != nil {
		return nil, err
	}
	values, err := s.GetMany(ctx, []string{key})
	if err != nil {
		return nil, err
	}
	if values[0] != nil && !json.Valid(values[0]) {
		return nil, store.ErrCorrupt
	}
	return values[0], nil
}

// GetMany implements store.BatchReader.
func (s *Store) GetMany(ctx context.Context, keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	storable := slices.DeleteFunc(distinct(keys), func(key string) bool { return checkKeys(key) != nil })
	if len(storable) == 0 {
		return values, nil
	}
	records, err := s.backend.ReadValues(ctx, storable, s.opts.Now().UnixMilli())
	if err != nil {
		return nil, err
	}
	found := make(map[string][]byte, len(records))
	for _, r := range records {
		found[r.Key] = r.Bytes
	}
	for i, key := range keys {
		if text, ok := found[key]; ok {
			values[i] = append([]byte{}, text...)
		}
	}
	return values, nil
}

// Set implements store.Store.
func (s *Store) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return s.SetMany(ctx, []store.Entry{{Key: key, Value: value, TTL: ttl}})
}

// SetMany implements store.BatchWriter. The last entry for a key wins.
func (s *Store) SetMany(ctx context.Context, entries []store.Entry) error {
	if err := s.checkWrite(); err != nil || len(entries) == 0 {
		return err
	}
	records := make([]Record, 0, len(entries))
	seen := make(map[string]bool, len(entries))
	for _, entry := range slices.Backward(entries) {
		if err := checkEntry(entry); err != nil {
			return err
		}
		if !seen[entry.Key] {
			seen[entry.Key] = true
			records = append(records, Record{Key: entry.Key, Bytes: entry.Value, ExpiresAt: s.expiry(entry.TTL)})
		}
	}
	slices.Reverse(records)
	return s.backend.WriteValues(ctx, records)
}

// Delete implements store.Deleter.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	if err := s.checkWrite(keys...); err != nil || len(keys) == 0 {
		return err
	}
	return s.backend.DeleteValues(ctx, distinct(keys))
}

// GetBlob implements store.Store.
func (s *Store) GetBlob(ctx context.Context, key string) (*store.Blob, error) {
	if err := checkKeys(key); err != nil {
		return nil, err
	}
	blob, err := s.backend.ReadBlob(ctx, key, s.opts.Now().UnixMilli())
	if err != nil || blob == nil {
		return nil, err
	}
	return &store.Blob{Bytes: append([]byte{}, blob.Bytes...), ContentType: blob.ContentType}, nil
}

// PutBlob implements store.Store.
func (s *Store) PutBlob(ctx context.Context, key string, blob store.Blob, ttl time.Duration) error {
	if err := s.checkWrite(key); err != nil {
		return err
	}
	if err := store.CheckBlob(blob, ttl); err != nil {
		return err
	}
	return s.backend.WriteBlob(ctx, Record{key, blob.Bytes, blob.ContentType, s.expiry(ttl)})
}

// Close implements store.Store.
func (s *Store) Close() error { return s.backend.Close() }

func (s *Store) expiry(ttl time.Duration) int64 {
	return s.opts.Now().UnixMilli() + ttl.Round(time.Millisecond).Milliseconds()
}

func (s *Store) checkWrite(keys ...string) error {
	if s.opts.ReadOnly {
		return store.ErrReadOnly
	}
	return checkKeys(keys...)
}

func checkEntry(entry store.Entry) error {
	if err := checkKeys(entry.Key); err != nil {
		return err
	}
	if err := store.CheckValue(entry.Value, entry.TTL); err != nil {
		return err
	}
	if !json.Valid(entry.Value) || !utf8.Valid(entry.Value) {
		return fmt.Errorf("%w: a value must be standard JSON in UTF-8", store.ErrType)
	}
	return nil
}

func checkKeys(keys ...string) error {
	for _, key := range keys {
		units := 0
		for _, r := range key {
			units += utf16.RuneLen(r)
		}
		if units == 0 || units > store.MaxKeyUnits || !utf8.ValidString(key) {
			return fmt.Errorf("%w: a key must be 1 to %d UTF-16 code units of valid text", store.ErrRange, store.MaxKeyUnits)
		}
	}
	return nil
}

func distinct(keys []string) []string {
	keys = slices.Clone(keys)
	slices.Sort(keys)
	return slices.Compact(keys)
}
