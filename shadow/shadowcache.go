package shadow

import (
	"container/heap"
	"math/rand/v2"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
)

// envelopeBytes is the size of the app's envelope without its payload.
const envelopeBytes = 105

// holds reports whether the shadow entry can serve a read at the time at.
func (ent *entity) holds(at Micros) bool {
	if at < ent.fill.end || at >= ent.fill.expires {
		return false
	}
	_, emptied := ent.invalidations().emptied(ent.fill.end, at)
	return !emptied
}

// newFill jitters the TTL as the app does, but repeatably, so that the same traffic gives the same hits.
func (ent *entity) newFill(value projection.Digest, start, end Micros) fill {
	var random rand.PCG
	random.Seed(ent.digest.Uint64(), uint64(start))
	return fill{value, start, end, end + fscache.JitterTTL(ent.ns.TTL, random.Uint64()).Microseconds()}
}

func fitsInCache(valueBytes int) bool { return valueBytes+envelopeBytes <= fscache.MaxEnvelopeBytes }

// fillQueue holds the fills in flight. Each lands when its read ends, whatever
// happened meanwhile, which is how the app's cache comes by its fill race.
type fillQueue []pendingFill

type pendingFill struct {
	entity *entity
	fill   fill
	bytes  int
}

func (q fillQueue) Len() int           { return len(q) }
func (q fillQueue) Less(i, j int) bool { return q[i].fill.end < q[j].fill.end }
func (q fillQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

// Push and Pop leave the element to their callers, which saves boxing it.
func (q *fillQueue) Push(any) {}
func (q *fillQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *fillQueue) start(f pendingFill) {
	*q = append(*q, f)
	heap.Push(q, nil)
}

// land completes the fills that end by the time at.
func (q *fillQueue) land(at Micros, landed func(pendingFill)) {
	for len(*q) > 0 && (*q)[0].fill.end <= at {
		f := (*q)[0]
		heap.Pop(q)
		f.entity.setFill(f.fill)
		landed(f)
	}
}

// shadowRead takes a read that the app made with its cache off through ours.
func (e *Engine) shadowRead(ent *entity, event *Event, stored lookup) {
	result := stored.result(ent, event.At)
	if result != api.ResultHit && !fitsInCache(len(event.Text)) {
		result = api.ResultPayloadTooLarge
	}
	evidence := e.countLookup(ent, api.ModeShadow, event.origin, result)
	evidence.CacheLatency.observeLatency(stored.took)
	evidence.SourceLatency.observeLatency(event.Took)
	evidence.PayloadSize.Observe(float64(len(event.Text)+envelopeBytes), PayloadScale)
	if event.late {
		evidence.Counts[LateReads]++
	}
	e.sampleControl(ent, event)

	served := event.Value
	if result == api.ResultHit {
		served = ent.fill.value
	}
	if !event.late {
		e.noteTruth(ent, event.Value, event.At)
		e.noteRead(ent, served, event.At, evidence)
	}
	switch {
	case result == api.ResultHit && !event.Value.Comparable():
		evidence.countVerdict(ent, api.Unverified)
	case result == api.ResultHit && served == event.Value:
		evidence.countVerdict(ent, api.Match)
	case result == api.ResultHit:
		r := newRead(ent, api.ModeShadow, event)
		r.value, r.differs, r.inquiry = served, true, &inquiry{fetched: event.Value, filled: ent.fill}
		e.submit(r, urgent)
	case result == api.ResultRedisError || result == api.ResultPayloadTooLarge:
	case !event.late && ent.tracked && event.Value.Comparable() && len(e.fills) < MaxQueuedEvents:
		start := event.At - event.origin.perhapsTransit // an earlier fill can only be emptied sooner
		e.fills.start(pendingFill{ent, ent.newFill(event.Value, start, start+event.Took), len(event.Text)})
	}
}
