// Package redisstore is the store on Redis, alone or behind Sentinel or Cluster.
// Keys and text are kept exactly as given, so it reads and writes the app's own entries.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow/store"
)

// keysPerCall keeps one command or pipeline from stalling the server or outlasting its timeout.
const keysPerCall = 1000

var errEmptyKey = fmt.Errorf("%w: the key is empty", store.ErrRange)

// Store has every extra of package store. A key of another Redis type is a miss.
type Store struct {
	client  redis.UniversalClient
	cluster *redis.ClusterClient // nil unless keys are spread over slots
	opts    store.Options
}

// Open returns the store at a URL that Dial takes.
func Open(rawURL string, opts store.Options) (*Store, error) {
	client, opts, err := dial(rawURL, opts)
	if err != nil {
		return nil, err
	}
	return New(client, opts), nil
}

// New returns the store on client. Closing the store closes the client.
func New(client redis.UniversalClient, opts store.Options) *Store {
	cluster, _ := client.(*redis.ClusterClient)
	return &Store{client, cluster, opts}
}

// Verbatim implements store.Verbatim.
func (*Store) Verbatim() {}

// Close implements store.Store.
func (s *Store) Close() error { return s.client.Close() }

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	if key == "" {
		return nil, errEmptyKey
	}
	return textOf(s.client.Get(ctx, key))
}

func textOf(get *redis.StringCmd) ([]byte, error) {
	text, err := get.Bytes()
	switch {
	case err == nil && text == nil:
		return []byte{}, nil
	case err == nil:
		return text, nil
	case isMiss(err):
		return nil, nil
	}
	return nil, err
}

func isMiss(err error) bool {
	return errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE")
}

// GetMany implements store.BatchReader.
func (s *Store) GetMany(ctx context.Context, keys []string) ([][]byte, error) {
	read := s.appendByMGet
	if s.cluster != nil {
		read = s.appendByPipeline
	}
	values := make([][]byte, 0, len(keys))
	for page := range slices.Chunk(keys, keysPerCall) {
		var err error
		if values, err = read(ctx, values, page); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (s *Store) appendByMGet(ctx context.Context, values [][]byte, keys []string) ([][]byte, error) {
	replies, err := s.client.MGet(ctx, keys...).Result()
	for _, reply := range replies {
		var value []byte
		if text, found := reply.(string); found {
			value = []byte(text)
		}
		values = append(values, value)
	}
	return values, err
}

// MGET can't cross slots, and few keys share one. A pipeline costs one round trip a node.
func (s *Store) appendByPipeline(ctx context.Context, values [][]byte, keys []string) ([][]byte, error) {
	pipe := s.client.Pipeline()
	for _, key := range keys {
		pipe.Get(ctx, key)
	}
	gets, err := pipe.Exec(ctx)
	if err != nil && !isMiss(err) {
		return nil, err
	}
	for _, get := range gets {
		value, err := textOf(get.(*redis.StringCmd))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Set implements store.Store.
func (s *Store) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if err := s.checkEntry(key, value, ttl); err != nil {
		return err
	}
	return s.client.Set(ctx, key, value, wholeMillis(ttl)).Err()
}

// SetMany implements store.BatchWriter.
func (s *Store) SetMany(ctx context.Context, entries []store.Entry) error {
	for _, entry := range entries {
		if err := s.checkEntry(entry.Key, entry.Value, entry.TTL); err != nil {
			return err
		}
	}
	return pipelined(ctx, s.client, entries, func(pipe redis.Pipeliner, entry store.Entry) {
		pipe.Set(ctx, entry.Key, entry.Value, wholeMillis(entry.TTL))
	})
}

// Delete implements store.Deleter.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	if err := s.checkWrite(keys...); err != nil {
		return err
	}
	return pipelined(ctx, s.client, keys, func(pipe redis.Pipeliner, key string) { pipe.Del(ctx, key) })
}

func pipelined[T any](ctx context.Context, client redis.UniversalClient, items []T, queue func(redis.Pipeliner, T)) error {
	for page := range slices.Chunk(items, keysPerCall) {
		pipe := client.Pipeline()
		for _, item := range page {
			queue(pipe, item)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

// ARGV is whether a value is expected, that value, the next one, and its TTL or 0 to delete.
var compareAndSwap = redis.NewScript(`
local held = redis.pcall('GET', KEYS[1])
if type(held) ~= 'string' then held = false end
if held ~= (ARGV[1] == '1' and ARGV[2]) then return 0 end
if ARGV[4] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4]) end
return 1`)

// CompareAndSwap implements store.Swapper.
func (s *Store) CompareAndSwap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	err, millis := s.checkWrite(key), int64(0)
	if next != nil {
		err, millis = s.checkEntry(key, next, ttl), wholeMillis(ttl).Milliseconds()
	}
	if err != nil {
		return false, err
	}
	return compareAndSwap.Run(ctx, s.client, []string{key}, old != nil, old, next, millis).Bool()
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Scan implements store.Scanner, over every master of a cluster.
func (s *Store) Scan(ctx context.Context, prefix string, visit func(keys []string) error) error {
	pattern := globEscaper.Replace(prefix) + "*"
	if s.cluster == nil {
		return scanNode(ctx, s.client, pattern, visit)
	}
	var oneAtATime sync.Mutex
	var failed error
	return s.cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if failed == nil {
			failed = scanNode(ctx, master, pattern, visit)
		}
		return failed
	})
}

func scanNode(ctx context.Context, node redis.Cmdable, pattern string, visit func([]string) error) error {
	for cursor := uint64(0); ; {
		keys, next, err := node.ScanType(ctx, cursor, pattern, keysPerCall, "string").Result()
		if err == nil && len(keys) > 0 {
			err = visit(keys)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

func (s *Store) checkEntry(key string, value []byte, ttl time.Duration) error {
	if err := s.checkWrite(key); err != nil {
		return err
	}
	return store.CheckValue(value, ttl)
}

func (s *Store) checkWrite(keys ...string) error {
	if s.opts.ReadOnly {
		return store.ErrReadOnly
	}
	if slices.Contains(keys, "") {
		return errEmptyKey
	}
	return nil
}

// Redis counts in milliseconds, and go-redis takes zero to mean no expiry.
func wholeMillis(ttl time.Duration) time.Duration {
	return max(ttl.Round(time.Millisecond), time.Millisecond)
}
