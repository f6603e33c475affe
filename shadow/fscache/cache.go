// Package fscache is a read-through cache for small projections of Firestore
// documents. It shares its keys, envelopes, flags and metrics with the app's Python cache.
//
// The store is never the source of truth: when the cache is off, or the store
// fails, or an entry is malformed or too large, a read returns what the source gave.
//
// It is safer than the Python cache in four ways. An explicit global false
// switches everything off. It invalidates even where reads are off. It can be
// on for a percentage or a list of entities. And an invalidation cancels a fill
// in flight: on Redis whichever process makes either, elsewhere within this process.
package fscache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/mirror"
	"github.com/shadowd/shadowd/shadow/store"
)

const defaultTimeout = 500 * time.Millisecond

// Options sets up a Cache. Store and Policies are required.
type Options struct {
	// Store must be able to delete. The caller closes it.
	Store         store.Store
	Policies      []Policy
	Invalidations Invalidations
	// Flags switches namespaces on. Without it, all are off.
	Flags Flags
	// Registerer takes the three firestore_cache_* metrics.
	Registerer prometheus.Registerer
	// Mirror sends reads and invalidations to shadowd. The caller closes it.
	Mirror *mirror.Client
	// Timeout bounds each call to the store. It defaults to 500 ms.
	Timeout time.Duration
	// Now defaults to time.Now. With a Mirror, it must be that client's clock.
	Now func() time.Time
}

// Cache is a set of namespaces on one store. It is safe for concurrent use.
type Cache struct {
	opts       Options
	deleter    store.Deleter
	swapper    store.Swapper // nil where fills can be cancelled only within this process
	namespaces map[string]*namespace
	flights    flights
}

type namespace struct {
	*Cache
	policy      Policy
	metrics     namespaceMetrics
	leasePrefix string
	rollout     atomic.Pointer[rollout]
}

// New checks the options, without touching the network.
func New(opts Options) (*Cache, error) {
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	c := &Cache{opts: opts, namespaces: map[string]*namespace{}, flights: flights{byKey: map[string][]*flight{}}}
	all := newMetrics()
	err := errors.Join(c.adoptStore(), c.defineNamespaces(all))
	if err == nil {
		err = c.SetFlags(opts.Flags)
	}
	if err == nil && opts.Registerer != nil {
		err = all.register(opts.Registerer)
	}
	if err != nil {
		return nil, fmt.Errorf("fscache: %w", err)
	}
	return c, nil
}

func (c *Cache) adoptStore() error {
	c.swapper, _ = c.opts.Store.(store.Swapper)
	if c.deleter, _ = c.opts.Store.(store.Deleter); c.deleter == nil {
		return errors.New("the cache needs a store that can delete, or it could never invalidate")
	}
	// Deleting no keys needs no network, and a read-only store refuses it.
	return c.deleter.Delete(context.Background())
}

func (c *Cache) defineNamespaces(all metrics) error {
	for _, policy := range c.opts.Policies {
		if err := policy.check(); err != nil {
			return err
		}
		if c.namespaces[policy.Namespace] != nil {
			return fmt.Errorf("%s has two policies", policy.Namespace)
		}
		policy.Version = cmp.Or(policy.Version, 1)
		c.namespaces[policy.Namespace] = &namespace{
			Cache: c, policy: policy, metrics: all.of(policy.Namespace), leasePrefix: leasePrefix(policy.Version),
		}
		if c.opts.Mirror != nil {
			c.opts.Mirror.SetPolicy(policy.Namespace, policy.TTL, policy.Version)
		}
	}
	for write, names := range c.opts.Invalidations {
		for _, name := range names {
			if c.namespaces[name] == nil {
				return fmt.Errorf("the write %s invalidates %s, which has no policy", write, name)
			}
		}
	}
	return nil
}

// SetFlags replaces the flags of a running cache. Bad flags change nothing.
func (c *Cache) SetFlags(flags Flags) error {
	rollouts := make(map[*namespace]*rollout, len(c.namespaces))
	for name, n := range c.namespaces {
		var err error
		if rollouts[n], err = flags.rolloutOf(name); err != nil {
			return err
		}
	}
	for n, r := range rollouts {
		n.rollout.Store(r)
	}
	if c.opts.Mirror != nil {
		c.opts.Mirror.SetGlobalVersion(flags.GlobalVersion())
	}
	return nil
}

// AfterWrite invalidates id in every namespace that Options.Invalidations lists for write.
// Call it once the write has committed.
func (c *Cache) AfterWrite(ctx context.Context, write, id string) error {
	names, known := c.opts.Invalidations[write]
	if !known {
		return errors.New("fscache: that write is not in Options.Invalidations")
	}
	var errs []error
	for _, name := range names {
		errs = append(errs, c.namespaces[name].invalidate(ctx, id))
	}
	return errors.Join(errs...)
}

func (n *namespace) key(r *rollout, id string) string {
	return Key(r.globalVersion, n.policy.Namespace, n.policy.Version, id)
}

// detached is for what must finish although the request has ended.
func (c *Cache) detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), c.opts.Timeout)
}

func (n *namespace) invalidate(ctx context.Context, id string) error {
	key := n.key(n.rollout.Load(), id)
	n.flights.cancel(key)
	ctx, cancel := n.detached(ctx)
	defer cancel()
	result, err := api.ResultInvalidate, n.deleter.Delete(ctx, key)
	if err != nil {
		result, err = api.ResultInvalidateError, fmt.Errorf("fscache: invalidate %s: %w", n.policy.Namespace, err)
	}
	n.metrics.count(result)
	if n.opts.Mirror != nil {
		n.opts.Mirror.Invalidate(n.policy.Namespace, id, result)
	}
	return err
}

// report mirrors a read that began at start and ends now.
func (n *namespace) report(id string, start time.Time, result api.Result, payload []byte) {
	if n.opts.Mirror != nil {
		n.opts.Mirror.Read(mirror.Read{
			Namespace: n.policy.Namespace, ID: id, At: start, Took: n.opts.Now().Sub(start), Result: result, Value: payload,
		})
	}
}
