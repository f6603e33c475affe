// Package state keeps a gate.Book in Redis, for any number of daemons.
//
// The whole book is one hash, so an eviction takes all of it or none. The hash has
// a field for each page, and a manifest that lists them. Each update replaces the
// manifest, and only if nobody else has since it was read.
package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow/gate"
)

const (
	// Key is the hash.
	Key = "shadowd:state"
	// Format is the version of the manifest and the pages.
	Format = 1

	manifestField = "manifest"
	pagePrefix    = "page:"
	// rememberedUpdates is how far back a writer can find out whether its update landed.
	rememberedUpdates = 128
	maxAttempts       = 50
)

type manifest struct {
	Format   int   `json:"format"`
	Revision int64 `json:"revision"`
	// Pages has the update that last wrote each page.
	Pages map[string]string `json:"pages"`
	// Writers has the latest update of each recent writer.
	Writers []landed `json:"writers"`
}

type landed struct {
	Writer string `json:"writer"`
	Update string `json:"update"`
}

// Store is a Book and its copy in Redis. It is safe for concurrent use.
type Store struct {
	client redis.UniversalClient

	mu       sync.Mutex
	book     *gate.Book
	manifest manifest
	text     string // the manifest as Redis has it
	// behind is set while Redis has lost updates that we still hold.
	behind bool
}

// New reads nothing until it is used.
func New(client redis.UniversalClient) *Store {
	return &Store{client: client, book: gate.NewBook(), manifest: manifest{Pages: map[string]string{}}}
}

// Once identifies an update that must not be applied twice. A writer retries it
// until it succeeds, before it begins another.
type Once struct{ Writer, Update string }

// NewID returns a short random name.
func NewID() string { return rand.Text()[:12] }

// Update lets change read and edit the current book, and saves its edits all or
// nothing. It may call change more than once, and with a zero once it is not idempotent.
func (s *Store) Update(ctx context.Context, once Once, change func(*gate.Book) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.book.Discard()
	for range maxAttempts {
		s.book.Discard()
		if err := s.refresh(ctx); err != nil {
			return err
		}
		if slices.Contains(s.manifest.Writers, landed(once)) {
			return nil
		}
		if err := change(s.book); err != nil {
			return err
		}
		if saved, err := s.save(ctx, once); saved || err != nil {
			return err
		}
	}
	return errors.New("the evidence kept changing under this update")
}

// Peek lets look read the book as it was last seen, without Redis. Its edits are dropped.
func (s *Store) Peek(look func(*gate.Book)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.book.Discard()
	look(s.book)
}

// ErrNewerFormat protects evidence from a version that would misread it.
var ErrNewerFormat = errors.New("the evidence in the state Redis was written by a newer shadowd; upgrade this one")

func (s *Store) refresh(ctx context.Context) error {
	for {
		text, err := s.client.HGet(ctx, Key, manifestField).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return fmt.Errorf("read the evidence: %w", err)
		}
		if text == s.text && text != "" {
			return nil
		}
		var theirs manifest
		readable := json.Unmarshal([]byte(text), &theirs) == nil
		if theirs.Format > Format {
			return ErrNewerFormat
		}
		if s.behind = theirs.Revision < s.manifest.Revision; s.behind {
			s.text = text
			return nil
		}
		if !readable {
			return s.startAfresh(ctx, text)
		}
		if current, err := s.loadPages(ctx, theirs, text); current || err != nil {
			return err
		}
	}
}

// startAfresh begins an empty book. Pages without a manifest can't be trusted, so that is a loss.
func (s *Store) startAfresh(ctx context.Context, text string) error {
	fields, err := s.client.HLen(ctx, Key).Result()
	if s.text = text; fields > 0 {
		s.book.NoteLoss(gate.RecordsPage)
	}
	return err
}

// loadPages fetches the pages that have changed. It reports false if the manifest moved on meanwhile.
func (s *Store) loadPages(ctx context.Context, theirs manifest, text string) (current bool, err error) {
	fields := []string{manifestField}
	for name, update := range theirs.Pages {
		if s.manifest.Pages[name] != update {
			fields = append(fields, pagePrefix+name)
		}
	}
	values, err := s.client.HMGet(ctx, Key, fields...).Result()
	if err != nil {
		return false, fmt.Errorf("read the evidence: %w", err)
	}
	if values[0] != text {
		return false, nil
	}
	for i, field := range fields[1:] {
		var page []byte
		if value, ok := values[i+1].(string); ok {
			page = []byte(value)
		}
		s.book.Load(field[len(pagePrefix):], page)
	}
	for name := range s.manifest.Pages {
		if _, kept := theirs.Pages[name]; !kept {
			s.book.Unload(name)
		}
	}
	s.manifest, s.text = theirs, text
	return true, nil
}

// swap takes the expected manifest, then pairs of a field and its value. An empty value removes the field.
var swap = redis.NewScript(`
if (redis.call('HGET', KEYS[1], 'manifest') or '') ~= ARGV[1] then return 0 end
for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i]) else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
return 1`)

func (s *Store) save(ctx context.Context, once Once) (saved bool, err error) {
	edits, err := s.book.Edits()
	if err != nil || (len(edits) == 0 && !s.behind) {
		return err == nil, err
	}
	next := manifest{Format, s.manifest.Revision + 1, map[string]string{}, s.manifest.Writers}
	maps.Copy(next.Pages, s.manifest.Pages)
	if once != (Once{}) {
		others := slices.DeleteFunc(slices.Clone(next.Writers), func(l landed) bool { return l.Writer == once.Writer })
		others = append(others, landed(once))
		next.Writers = others[max(0, len(others)-rememberedUpdates):]
	}
	update := NewID()
	for name, page := range edits {
		if next.Pages[name] = update; page == nil {
			delete(next.Pages, name)
		}
	}
	text, err := json.Marshal(next)
	if err != nil {
		return false, err
	}
	writes := edits
	if s.behind { // put back what a restart or a failover of Redis has lost
		writes = s.book.Stored()
		maps.Copy(writes, edits)
	}
	args := []any{s.text, manifestField, text}
	for name, page := range writes {
		args = append(args, pagePrefix+name, page)
	}
	if saved, err = swap.Run(ctx, s.client, []string{Key}, args...).Bool(); err != nil {
		return false, fmt.Errorf("save the evidence: %w", err)
	}
	if saved {
		s.book.Saved(edits)
		s.manifest, s.text, s.behind = next, string(text), false
	}
	return saved, nil
}
