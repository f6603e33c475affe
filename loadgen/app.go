package loadgen

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/mirror"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

// unrelatedField is written to give a document a new version without changing any projection.
const unrelatedField = "loadtest_unrelated"

// app is the fleet under test. It uses the cache as the Python app does: a fill is a plain
// SET, and an invalidation is one DEL that is never retried.
type app struct {
	*Options
	documents *Documents
	masks     [][]string
	ids       []string
	padding   func(entity, namespace int) int
	// changes counts the writes to each entity's namespaces, under the entity's fence.
	changes []int32
	fences  fences
	ledger  ledger

	source shadow.History
	writer *writer.Writer
	cache  *redisstore.Store
	fleet  fleet

	start   time.Time
	version atomic.Int64 // the global version that the instances use
}

// read is one read on its way.
type read struct {
	workload.Op
	began   time.Time
	version int
	// result is empty until the cache has been tried, or passed over.
	result api.Result
	value  []byte
}

func (a *app) key(version, entity, namespace int) string {
	ns := a.Namespaces[namespace]
	return fscache.Key(version, ns.Name, ns.Version, a.ids[entity])
}

// valueNumber gives each entity its own values, and half of them access to begin with.
func valueNumber(entity int, changes int32) int64 {
	return int64(entity)<<24 + int64(entity&1) + int64(changes)
}

var errRedisDown = errors.New("the workload has Redis down")

// reachCache plays the workload's outages, without touching the server that others may be using.
func (a *app) reachCache() error {
	for _, outage := range a.Workload.Outages {
		if since := time.Since(a.start) - outage.At; since >= 0 && since < outage.For {
			if outage.Delay == 0 {
				return errRedisDown
			}
			time.Sleep(outage.Delay)
		}
	}
	return nil
}

// lookUp tries the cache for reads, in one round trip, and returns when that ended.
func (a *app) lookUp(ctx context.Context, reads []read) time.Time {
	keys, version, began := make([]string, len(reads)), int(a.version.Load()), time.Now()
	for i, r := range reads {
		keys[i] = a.key(version, r.Entity, r.Namespace)
	}
	var texts [][]byte
	err := a.reachCache()
	if err == nil {
		texts, err = a.cache.GetMany(ctx, keys)
	}
	now := time.Now()
	for i := range reads {
		r := &reads[i]
		if r.began, r.version, r.result = began, version, api.ResultRedisError; err == nil {
			r.open(texts[i], a.Namespaces[r.Namespace], now)
		}
		if r.result == api.ResultHit {
			a.mirror(r, now)
		}
	}
	return now
}

func (r *read) open(text []byte, ns *projection.Namespace, now time.Time) {
	if r.result = api.ResultMiss; text == nil {
		return
	}
	switch envelope, err := fscache.ParseEnvelope(text); {
	case err != nil:
		r.result = api.ResultDecodeError
	case !envelope.Serves(ns.Version, now):
		r.result = api.ResultExpired
	default:
		r.result, r.value = api.ResultHit, envelope.Payload
	}
}

// fetch gets a read's value from the source.
func (a *app) fetch(ctx context.Context, r *read) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ns := a.Namespaces[r.Namespace]
	var fields map[string]any
	err := a.source.Read(ctx, []string{ns.Path(a.ids[r.Entity])}, a.masks[r.Namespace], time.Time{},
		func(_ int, doc shadow.Document) { fields = doc.Fields })
	if err == nil {
		r.value, err = encodeProjection(ns, fields)
	}
	return err
}

func encodeProjection(ns *projection.Namespace, doc map[string]any) ([]byte, error) {
	value, err := ns.Project(doc)
	if err != nil {
		return nil, fmt.Errorf("namespace %s: %w", ns.Name, err)
	}
	return fscache.Marshal(value)
}

func newEntry(ns *projection.Namespace, value []byte) (text []byte, ttl time.Duration) {
	now, ttl := time.Now(), fscache.JitterTTL(ns.TTL, rand.Uint64())
	return fscache.Envelope{Version: ns.Version, CreatedAt: now, FreshUntil: now.Add(ttl), Payload: value}.Encode(), ttl
}

// fill ends a fetched read: it caches the value, whatever has happened since the fetch.
func (a *app) fill(ctx context.Context, r *read) {
	if r.result != api.ResultDisabled && r.result != api.ResultRedisError {
		if text, ttl := newEntry(a.Namespaces[r.Namespace], r.value); len(text) > fscache.MaxEnvelopeBytes {
			r.result = api.ResultPayloadTooLarge
		} else if a.reachCache() != nil || a.cache.Set(ctx, a.key(r.version, r.Entity, r.Namespace), text, ttl) != nil {
			r.result = api.ResultSetError
		}
	}
	a.mirror(r, time.Now())
}

func (a *app) mirror(r *read, ended time.Time) {
	if client := a.fleet.any(); client != nil {
		client.Read(mirror.Read{
			Namespace: a.Namespaces[r.Namespace].Name, ID: a.ids[r.Entity], At: r.began, Took: ended.Sub(r.began), Result: r.result, Value: r.value,
		})
	}
}

func (a *app) update(ctx context.Context, op workload.Op, fields map[string]any) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.writer.Update(ctx, a.Namespaces[op.Namespace].Path(a.ids[op.Entity]), fields)
}

// change gives a projection its next value and invalidates it, with fault if there is one.
// It reports whether that went as meant, in good time.
func (a *app) change(ctx context.Context, op workload.Op, fault workload.Fault) (committed time.Time, asMeant bool, err error) {
	fence := a.fences.of(op.Entity)
	fence.writing.Lock()
	defer fence.writing.Unlock()
	count, recipe := &a.changes[op.Entity*len(a.Namespaces)+op.Namespace], a.documents.recipes[op.Namespace]
	*count++
	began := time.Now()
	committed, err = a.update(ctx, op, recipe.write(valueNumber(op.Entity, *count), a.padding(op.Entity, op.Namespace)).Fields)
	fence.awaitFetches()
	asMeant = a.invalidate(ctx, op.Entity, recipe.changes, fault) && time.Since(began) < a.Verify.Tolerance
	if err == nil && (!asMeant || fault != "") {
		a.ledger.excuse(committed)
	}
	return committed, asMeant && err == nil, err
}

func (a *app) invalidate(ctx context.Context, entity int, namespaces []*projection.Namespace, fault workload.Fault) (asMeant bool) {
	version, client, result := int(a.version.Load()), a.fleet.any(), api.ResultInvalidate
	switch {
	case fault == workload.MissedInvalidation:
		return true
	case fault == workload.FailedInvalidation:
		result = api.ResultInvalidateError
	case fault == workload.SkippedInvalidation || a.Mode == CacheOff || a.cache == nil:
		result = api.ResultDisabled
	case fault == workload.VersionSkew:
		version, client = a.skewedVersion(), a.fleet.skewed
	}
	asMeant = true
	if result == api.ResultInvalidate {
		var keys []string
		for _, ns := range namespaces {
			keys = append(keys, a.key(version, entity, slices.Index(a.Namespaces, ns)))
		}
		if a.reachCache() != nil || a.cache.Delete(ctx, keys...) != nil {
			result, asMeant = api.ResultInvalidateError, false
		}
	}
	for _, ns := range namespaces {
		if client != nil {
			client.Invalidate(ns.Name, a.ids[entity], result)
		}
	}
	return asMeant
}

// skewedVersion is the global version of an instance that is ahead of all the others.
func (a *app) skewedVersion() int { return a.lastVersion() + 1 }

func (a *app) lastVersion() int {
	if a.Workload.VersionBump > 0 {
		return a.GlobalVersion + 1
	}
	return a.GlobalVersion
}

func (a *app) useVersion(version int) {
	a.version.Store(int64(version))
	for _, client := range a.fleet.instances {
		client.SetGlobalVersion(version)
	}
}
