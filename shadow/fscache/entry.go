package fscache

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/store"
)

// On a store that can swap, a miss leaves a lease under the entry's key before
// it fetches, and the fill replaces only that lease. So any delete cancels the
// fill, the app's own included. A lease is a well-formed envelope that has
// already expired, which the app passes over like any other.
const (
	leaseTTL      = 30 * time.Second
	claimAttempts = 3
)

func leasePrefix(version int) string {
	return fmt.Sprintf(`{"v": %d, "kind": "fill", "created_at": 0.0, "fresh_until": 0.0, "payload": "`, version)
}

// lookup is what the store held for a read.
type lookup struct {
	result  api.Result
	payload []byte // of a hit
	lease   []byte
}

// look reads key, and decodes a hit. On a miss it takes a lease, or adopts the one that is there.
func (n *namespace) look(ctx context.Context, key string, now time.Time, decode func([]byte) error) lookup {
	ctx, cancel := context.WithTimeout(ctx, n.opts.Timeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		text, err := n.opts.Store.Get(ctx, key)
		found := n.classify(text, err, now, decode)
		if found.result == api.ResultHit || found.result == api.ResultRedisError || found.lease != nil || n.swapper == nil {
			return found
		}
		lease := []byte(n.leasePrefix + rand.Text() + `"}`)
		claimed, err := n.swapper.CompareAndSwap(ctx, key, text, lease, leaseTTL)
		if claimed {
			found.lease = lease
		}
		if claimed || err != nil || attempt == claimAttempts {
			return found
		}
	}
}

func (n *namespace) classify(text []byte, err error, now time.Time, decode func([]byte) error) lookup {
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return lookup{result: api.ResultDecodeError}
	case err != nil:
		return lookup{result: api.ResultRedisError}
	case len(text) == 0:
		return lookup{result: api.ResultMiss}
	case bytes.HasPrefix(text, []byte(n.leasePrefix)):
		return lookup{result: api.ResultMiss, lease: text}
	}
	envelope, err := ParseEnvelope(text)
	if err == nil && !envelope.Serves(n.policy.Version, now) {
		return lookup{result: api.ResultExpired}
	}
	if err != nil || decode(envelope.Payload) != nil {
		return lookup{result: api.ResultDecodeError}
	}
	return lookup{result: api.ResultHit, payload: envelope.Payload}
}

// fill stores a flight's payload, unless an invalidation has come since it began.
func (n *namespace) fill(ctx context.Context, f *flight) api.Result {
	if f.payload == nil {
		return api.ResultSetError
	}
	now, ttl := n.opts.Now(), JitterTTL(n.policy.TTL, mathrand.Uint64())
	text := Envelope{n.policy.Version, now, now.Add(ttl), f.payload}.Encode()
	n.metrics.payloadBytes.Observe(float64(len(text)))
	if len(text) > MaxEnvelopeBytes {
		return api.ResultPayloadTooLarge
	}
	f.filling.Lock()
	defer f.filling.Unlock()
	ctx, cancel := n.detached(ctx)
	defer cancel()
	var err error
	stored := !f.cancelled.Load()
	if stored && n.swapper != nil {
		stored, err = n.swapper.CompareAndSwap(ctx, f.key, f.lease, text, ttl)
	} else if stored {
		err = n.opts.Store.Set(ctx, f.key, text, ttl)
	}
	switch {
	case err != nil:
		return api.ResultSetError
	case !stored:
		return resultSetCancelled
	}
	return api.ResultSet
}

// release removes the lease of a flight that had nothing to store. Failing that, it expires.
func (n *namespace) release(ctx context.Context, f *flight) {
	if f.lease != nil {
		ctx, cancel := n.detached(ctx)
		defer cancel()
		_, _ = n.swapper.CompareAndSwap(ctx, f.key, f.lease, nil, 0)
	}
}
