package fscache

import (
	"context"
	"fmt"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// Projection is one namespace of a Cache, with values of type T.
type Projection[T any] struct{ n *namespace }

// Fetch reads a value from the source.
type Fetch[T any] = func(context.Context) (T, error)

// Of returns the projection for one of the cache's policies. T is encoded by Marshal.
func Of[T any](c *Cache, namespace string) (Projection[T], error) {
	n := c.namespaces[namespace]
	if n == nil {
		return Projection[T]{}, fmt.Errorf("fscache: %s has no policy", namespace)
	}
	return Projection[T]{n}, nil
}

// Enabled reports whether reads of id use the cache.
func (p Projection[T]) Enabled(id string) bool { return p.n.rollout.Load().includes(id) }

// Invalidate removes id's entry and cancels its fills in flight, even where reads are off
// or ctx has ended. Call it once a write has committed. After an error the entry may still be served.
func (p Projection[T]) Invalidate(ctx context.Context, id string) error {
	return p.n.invalidate(ctx, id)
}

// Get returns id's value from the cache, or else from fetch. Its only errors are fetch's and ctx's.
// Concurrent misses share one fetch, and each gets a value of its own.
func (p Projection[T]) Get(ctx context.Context, id string, fetch Fetch[T]) (T, error) {
	n := p.n
	start, r := n.opts.Now(), n.rollout.Load()
	if !r.includes(id) {
		n.metrics.count(api.ResultDisabled)
		return p.bypass(ctx, id, start, api.ResultDisabled, fetch)
	}
	key := n.key(r, id)
	var value, zero T
	found := n.look(ctx, key, start, func(payload []byte) error {
		value = zero
		return Unmarshal(payload, &value)
	})
	switch {
	case found.result == api.ResultHit:
		n.metrics.count(api.ResultHit)
		n.report(id, start, api.ResultHit, found.payload)
		return value, nil
	case ctx.Err() != nil:
		return zero, ctx.Err()
	case found.result == api.ResultRedisError:
		// No fetch is shared, as another process's invalidation would go unseen.
		n.metrics.count(api.ResultRedisError)
		return p.bypass(ctx, id, start, api.ResultRedisError, fetch)
	case found.lease == nil && n.swapper != nil:
		n.metrics.count(found.result)
		n.metrics.count(api.ResultSetError)
		return p.bypass(ctx, id, start, api.ResultSetError, fetch)
	}
	f, leads := n.flights.join(key, found.lease, start)
	n.metrics.count(found.result)
	if leads {
		return p.lead(ctx, id, f, found.result, fetch)
	}
	return p.follow(ctx, id, start, f, fetch)
}

func (p Projection[T]) timed(ctx context.Context, fetch Fetch[T]) (T, error) {
	start := p.n.opts.Now()
	value, err := fetch(ctx)
	p.n.metrics.fetchSeconds.Observe(p.n.opts.Now().Sub(start).Seconds())
	return value, err
}

// bypass reads the source and leaves the store alone.
func (p Projection[T]) bypass(ctx context.Context, id string, start time.Time, result api.Result, fetch Fetch[T]) (T, error) {
	value, err := p.timed(ctx, fetch)
	if client := p.n.opts.Mirror; err == nil && client != nil && client.Sampled(id) {
		payload, _ := Marshal(value) // a read without a value still counts
		p.n.report(id, start, result, payload)
	}
	return value, err
}

// lead fetches on the caller's own goroutine and context, so a panic or a cancellation is the caller's alone.
func (p Projection[T]) lead(ctx context.Context, id string, f *flight, looked api.Result, fetch Fetch[T]) (T, error) {
	n := p.n
	defer n.flights.land(f)
	value, err := p.timed(ctx, fetch)
	if err != nil {
		if !hasEnded(ctx) {
			f.err = err
		}
		n.release(ctx, f)
		return value, err
	}
	f.payload, _ = Marshal(value) // without a payload, the fill is a set_error
	filled := n.fill(ctx, f)
	n.metrics.count(filled)
	switch filled {
	case api.ResultSet:
		f.result = looked
	case resultSetCancelled:
		f.result = api.ResultSetError
	default:
		f.result = filled
		n.release(ctx, f)
	}
	n.report(id, f.start, f.result, f.payload)
	return value, nil
}

// hasEnded also looks at the deadline, since a fetch can notice it before ctx does.
func hasEnded(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	return ctx.Err() != nil || hasDeadline && time.Until(deadline) <= 0
}

func (p Projection[T]) follow(ctx context.Context, id string, start time.Time, f *flight, fetch Fetch[T]) (T, error) {
	var value T
	select {
	case <-ctx.Done():
		return value, ctx.Err()
	case <-f.done:
	}
	switch {
	case f.err != nil:
		return value, f.err
	case f.result == "": // the leader gave up
		return p.Get(ctx, id, fetch)
	case f.payload == nil || Unmarshal(f.payload, &value) != nil:
		return p.bypass(ctx, id, start, api.ResultSetError, fetch)
	}
	// The value was read during the flight, which may have begun before this call.
	p.n.report(id, f.start, f.result, f.payload)
	return value, nil
}
