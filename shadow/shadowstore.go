package shadow

import (
	"bytes"
	"context"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/store"
)

// shadowPrefix begins every shadow entry's key. The app's keys begin otherwise.
const shadowPrefix = "shadowd:shadow:"

const (
	keysPerCall  = 500
	bytesPerCall = 4 << 20
	// storeSlack keeps an entry in the store while the pipeline lags. Memory decides its true expiry.
	storeSlack = 10 * time.Second
)

func (ent *entity) shadowKey() string {
	var key [len(shadowPrefix) + 128]byte
	return string(hex.AppendEncode(append(append(append(key[:0], shadowPrefix...), ent.ns.Name...), ':'), ent.digest[:]))
}

// stamp begins the payload of a fill. The value stays in memory; the store holds
// only this, which tells one fill from another, padded to the entry's true size.
func (f fill) stamp(to []byte) []byte {
	return append(strconv.AppendInt(append(to, '"'), f.end, 36), '.')
}

func entryOf(f shadowFill) store.Entry {
	payload := bytes.Repeat([]byte{'.'}, f.bytes+envelopeBytes)
	f.fill.stamp(payload[:0])
	payload[len(payload)-1] = '"'
	return store.Entry{Key: f.entity.shadowKey(), Value: payload, TTL: time.Duration(f.fill.expires-f.fill.end)*time.Microsecond + storeSlack}
}

// lookup is the shadow store's answer for one key.
type lookup struct {
	head   [16]byte // the start of the payload, or zeros for a miss
	took   Micros
	failed bool
	step   uint32 // fills of this step have yet to reach the store
}

func (l lookup) result(ent *entity, at Micros) api.Result {
	var stamp [16]byte
	switch {
	case l.failed:
		return api.ResultRedisError
	case !ent.fill.serves(at, ent.invalidations()):
		return api.ResultMiss
	case l.step != 0 && ent.filledInStep == l.step, bytes.HasPrefix(l.head[:], ent.fill.stamp(stamp[:0])):
		return api.ResultHit
	}
	return api.ResultMiss
}

// storeTrip is a run of calls to the shadow store. After one fails the rest
// are not tried, so that a hanging store costs one timeout.
type storeTrip struct {
	engine *Engine
	failed bool
}

// inCalls covers n items in calls of a bounded size, and returns how many it didn't reach.
func (t *storeTrip) inCalls(ctx context.Context, span string, n int, size func(i int) int, request func(ctx context.Context, from, to int) error) int {
	from := 0
	for from < n && !t.failed {
		to := from
		for bytes := 0; to < n && to-from < keysPerCall && bytes < bytesPerCall; to++ {
			bytes += size(to)
		}
		callCtx, cancel := context.WithTimeout(ctx, storeTimeout)
		t.failed = nil != t.engine.call(callCtx, &t.engine.shadowHealth, span, to-from, func(ctx context.Context) error { return request(ctx, from, to) })
		cancel()
		if !t.failed {
			from = to
		}
	}
	return n - from
}

// lookUp reads the first key alone, and times that: the app reads one key at a time, so a batch would overstate its latency.
func (t *storeTrip) lookUp(ctx context.Context, keys []string, sizes []int, step uint32) []lookup {
	lookups := make([]lookup, len(keys))
	size := func(i int) int {
		if i == 0 {
			return bytesPerCall
		}
		return sizes[i]
	}
	unreached := t.inCalls(ctx, "store.lookup", len(keys), size, func(ctx context.Context, from, to int) error {
		start := t.engine.now()
		values, err := store.GetMany(ctx, t.engine.opts.Shadow, keys[from:to])
		if from == 0 {
			lookups[0].took = t.engine.now() - start
		}
		for i, value := range values {
			lookups[from+i].step = step
			copy(lookups[from+i].head[:], value)
		}
		return err
	})
	for i := len(keys) - unreached; i < len(keys); i++ {
		lookups[i] = lookup{failed: true}
	}
	return lookups
}

// write stores fills, and returns those that it couldn't.
func (t *storeTrip) write(ctx context.Context, fills []shadowFill) []shadowFill {
	unreached := t.inCalls(ctx, "store.fill", len(fills), func(i int) int { return fills[i].bytes }, func(ctx context.Context, from, to int) error {
		entries := make([]store.Entry, to-from)
		for i, f := range fills[from:to] {
			entries[i] = entryOf(f)
		}
		return store.SetMany(ctx, t.engine.opts.Shadow, entries)
	})
	return fills[len(fills)-unreached:]
}

// remove keeps the store's size true. Memory already knows that these entries are gone.
func (t *storeTrip) remove(ctx context.Context, keys []string) {
	if deleter, ok := t.engine.opts.Shadow.(store.Deleter); ok {
		t.inCalls(ctx, "store.delete", len(keys), func(int) int { return 0 }, func(ctx context.Context, from, to int) error {
			return deleter.Delete(ctx, keys[from:to]...)
		})
	}
}
