// Package mirror sends an app's cache reads and invalidations to shadowd.
//
// A call never waits for the network. Events wait in a bounded queue, and when
// it is full, reads are dropped before invalidations. The daemon is told of
// every lost invalidation, so that a loss can't become a stale verdict.
package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// maxQueueBytes bounds the waiting events, and so a batch. One more batch is in flight.
	maxQueueBytes = 4 << 20
	// A queue this full leaves without waiting for the next tick.
	eagerBytes = maxQueueBytes / 8
)

// ErrClosed is the answer of Flush after Close.
var ErrClosed = errors.New("mirror: the client is closed")

// Read is one read through the app's cache.
type Read struct {
	Namespace string
	ID        string
	// At is when the read began.
	At     time.Time
	Took   time.Duration
	Result api.Result
	// Value is what the app got, in the cache's JSON. Without it, shadowd reads the live cache itself.
	Value       []byte
	Traceparent string
}

// Stats counts events since New. Each event of a sampled entity ends in one of the first five.
type Stats struct {
	// Sent events reached the daemon and were taken.
	Sent int64
	// Rejected events reached the daemon, which found fault with them.
	Rejected int64
	// Invalid events had an id that Firestore would refuse, or were too long for a line.
	Invalid              int64
	DroppedReads         int64
	DroppedInvalidations int64
	// Retries counts failed attempts to send a batch.
	Retries int64
	// QueuedBytes is the size of the events behind the batch in flight.
	QueuedBytes int
}

// Client is one sender. It is safe for concurrent use.
type Client struct {
	opts      Options
	name      string
	eventsURL string
	wake      chan struct{}
	abandon   context.CancelFunc
	warned    map[string]bool // the sending goroutine's own

	mu            sync.Mutex
	queue         *batch
	closed        bool
	seq           int64
	globalVersion int
	policies      map[string]api.Policy
	stats         Stats
}

// New starts a client, which announces itself to the daemon. Close it before the process exits.
func New(opts Options) (*Client, error) {
	opts = opts.withDefaults()
	eventsURL, err := opts.check()
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	ctx, abandon := context.WithCancel(context.Background())
	c := &Client{
		opts:      opts,
		name:      fmt.Sprintf("%s-%d-%.12s", host, os.Getpid(), rand.Text()),
		eventsURL: eventsURL,
		wake:      make(chan struct{}, 1),
		abandon:   abandon,
		warned:    map[string]bool{},
		queue:     newBatch(),
		policies:  map[string]api.Policy{},
	}
	go c.run(ctx)
	return c, nil
}

// Sampled reports whether id is mirrored, so that a caller can skip encoding a value that isn't.
func (c *Client) Sampled(id string) bool {
	return c.opts.SampleRate == 1 || strings.HasPrefix(id, c.opts.TestPrefix) || InSample(id, c.opts.SampleRate)
}

// Read queues a copy of read, if its entity is sampled.
func (c *Client) Read(read Read) {
	if !c.Sampled(read.ID) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.queue
	switch {
	case !read.sendable():
		c.stats.Invalid++
	case c.closed || q.size()+read.maxLineBytes() > maxQueueBytes:
		c.stats.DroppedReads++
	default:
		q.reads.add(api.OpRead, &read)
		if q.size() >= eagerBytes {
			c.sendSoon()
		}
	}
}

// Invalidate sends an invalidation that has just completed, if its entity is sampled.
// Its result is api.ResultInvalidate, api.ResultInvalidateError or api.ResultDisabled.
func (c *Client) Invalidate(namespace, id string, result api.Result) {
	if !c.Sampled(id) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Stamped under the lock, so that no batch cut before this can claim a later Through.
	event := Read{Namespace: namespace, ID: id, At: c.opts.Now(), Result: result}
	q, room := c.queue, maxQueueBytes-event.maxLineBytes()
	switch {
	case !event.sendable():
		c.stats.Invalid++
	case c.closed:
		c.stats.DroppedInvalidations++
	case len(q.invalidations.text) > room:
		c.stats.DroppedInvalidations++
		q.lost++
	default:
		if q.size() > room {
			c.stats.DroppedReads += q.reads.count
			q.reads = q.reads.emptied()
		}
		q.invalidations.add(api.OpInvalidate, &event)
		c.sendSoon()
	}
}

// SetPolicy tells the daemon how this process defines a namespace.
func (c *Client) SetPolicy(namespace string, ttl time.Duration, version int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policies[namespace] = api.Policy{TTL: ttl.Seconds(), Version: version}
}

// SetGlobalVersion tells the daemon which global version this process's keys have.
func (c *Client) SetGlobalVersion(version int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.globalVersion = version
}

// Flush waits until the daemon has answered for every event queued so far.
// It fails if ctx ends first, or if the daemon refuses the last batch.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	last, closed := c.queue, c.closed
	c.mu.Unlock()
	if closed {
		return ErrClosed
	}
	c.sendSoon()
	return last.wait(ctx)
}

// Close sends what is queued and says goodbye. What is unsent when ctx ends is
// dropped, as is every later event. A second Close does nothing.
func (c *Client) Close(ctx context.Context) error {
	c.mu.Lock()
	last, closed := c.queue, c.closed
	c.closed = true
	c.mu.Unlock()
	if closed {
		return nil
	}
	c.sendSoon()
	err := last.wait(ctx)
	c.abandon()
	<-last.settled
	return err
}

// Stats returns the counts so far.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.QueuedBytes = c.queue.size()
	return stats
}

func (c *Client) sendSoon() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
