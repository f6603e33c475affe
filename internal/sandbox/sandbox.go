// Package sandbox runs a Redis and a Firestore inside the process, on loopback,
// so that demos, tests and benchmarks need no other program.
package sandbox

import (
	"time"

	"github.com/alicebob/miniredis/v2"
)

// Project is the project that clients of the sandbox name.
const Project = "sandbox"

// Options configures the embedded stores. The zero value is ready to use.
type Options struct {
	// Now is the clock of commit times, read times and TTLs. It defaults to time.Now.
	Now func() time.Time
}

func (o Options) clock() func() time.Time {
	if o.Now == nil {
		return time.Now
	}
	return o.Now
}

// Sandbox is a running Redis and Firestore.
type Sandbox struct {
	// RedisURL names no database, so a caller appends "/0" or "/1".
	RedisURL string
	// FirestoreAddr serves plain gRPC, like FIRESTORE_EMULATOR_HOST.
	FirestoreAddr string

	redis     *miniredis.Miniredis
	firestore *Firestore
}

// Start runs both stores, empty, on free ports.
func Start(opts Options) (*Sandbox, error) {
	redis, err := startRedis(opts.clock())
	if err != nil {
		return nil, err
	}
	firestore, err := StartFirestore(opts)
	if err != nil {
		redis.Close()
		return nil, err
	}
	return &Sandbox{RedisURL: "redis://" + redis.Addr(), FirestoreAddr: firestore.Addr, redis: redis, firestore: firestore}, nil
}

// Reads counts the documents that Firestore would have billed.
func (s *Sandbox) Reads() int64 { return s.firestore.Reads() }

// DelayReads makes each batch of reads take longer, as a source across a network does.
func (s *Sandbox) DelayReads(delay time.Duration) { s.firestore.delay.Store(int64(delay)) }

// Close stops both stores and drops their connections.
func (s *Sandbox) Close() {
	s.firestore.Close()
	s.redis.Close()
}
