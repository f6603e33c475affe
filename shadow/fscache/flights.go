package fscache

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// flight is one fetch and its fill, shared by concurrent misses.
type flight struct {
	key       string
	lease     []byte
	start     time.Time
	cancelled atomic.Bool
	filling   sync.Mutex
	done      chan struct{}

	// Set before done closes. With neither a payload nor an error, followers are on their own.
	payload []byte
	err     error
	result  api.Result
}

type flights struct {
	mu    sync.Mutex
	byKey map[string][]*flight
}

// join returns a flight that no invalidation has overtaken, or a new one for the caller to lead.
// The lease stands for other processes' invalidations, since each of those removes it.
func (fs *flights) join(key string, lease []byte, now time.Time) (f *flight, leads bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.byKey[key] {
		if !f.cancelled.Load() && slices.Equal(f.lease, lease) && now.Sub(f.start) < leaseTTL {
			return f, false
		}
	}
	f = &flight{key: key, lease: lease, start: now, done: make(chan struct{})}
	fs.byKey[key] = append(fs.byKey[key], f)
	return f, true
}

func (fs *flights) land(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.byKey[f.key] = slices.DeleteFunc(fs.byKey[f.key], func(other *flight) bool { return other == f }); len(fs.byKey[f.key]) == 0 {
		delete(fs.byKey, f.key)
	}
	close(f.done)
}

// cancel stops the key's flights from filling, and waits out a fill that has begun, so that a delete comes after it.
func (fs *flights) cancel(key string) {
	fs.mu.Lock()
	doomed := slices.Clone(fs.byKey[key])
	fs.mu.Unlock()
	for _, f := range doomed {
		f.filling.Lock()
		f.cancelled.Store(true)
		f.filling.Unlock()
	}
}
