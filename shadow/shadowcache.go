package shadow

import (
	"math/rand/v2"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
)

// envelopeBytes is the size of the app's envelope without its payload.
const envelopeBytes = 105

// serves reports whether a shadow entry can serve a read at the time at.
func (f fill) serves(at Micros, invalidations *invalidationLog) bool {
	if at < f.end || at >= f.expires {
		return false
	}
	_, emptied := invalidations.emptied(f.end, at)
	return !emptied
}

// newFill jitters the TTL as the app does, but repeatably, so that the same traffic gives the same hits.
func newFill(entity secret.Digest, ttl time.Duration, value projection.Digest, start, end Micros) fill {
	var random rand.PCG
	random.Seed(entity.Uint64(), uint64(start))
	return fill{value, start, end, end + fscache.JitterTTL(ttl, random.Uint64()).Microseconds()}
}

// mayFill is false for a read whose value could be served before it was written, or after its invalidation.
func (q *queued) mayFill() bool { return !q.late && q.origin.perhapsSetBack == 0 }

func (q *queued) fill(entity secret.Digest, ttl time.Duration) fill {
	start := q.at - q.origin.perhapsTransit // an earlier fill can only be emptied sooner
	return newFill(entity, ttl, q.value, start, start+q.took)
}

func fitsInCache(valueBytes int) bool { return valueBytes+envelopeBytes <= fscache.MaxEnvelopeBytes }

// shadowRead takes a read that the app made with its cache off through ours.
func (e *Engine) shadowRead(ent *entity, event *queued, stored lookup) {
	result := stored.result(ent, event.at)
	if result != api.ResultHit && !fitsInCache(int(event.size)) {
		result = api.ResultPayloadTooLarge
	}
	evidence := e.countLookup(ent, api.ModeShadow, event.origin, result)
	evidence.CacheLatency.observeLatency(stored.took)
	evidence.SourceLatency.observeLatency(event.took)
	evidence.PayloadSize.Observe(float64(event.size+envelopeBytes), PayloadScale)
	if event.late {
		evidence.Counts[LateReads]++
	}
	e.submitControl(ent, event)

	served := event.value
	if result == api.ResultHit {
		served = ent.fill.value
	}
	if !event.late {
		e.noteTruth(ent, event.value, event.at)
		e.noteRead(ent, served, event.at, evidence)
	}
	switch {
	case result == api.ResultHit && !event.value.Comparable():
		evidence.countVerdict(ent, api.Unverified)
	case result == api.ResultHit && served == event.value:
		evidence.countVerdict(ent, api.Match)
	case result == api.ResultHit:
		r := newRead(ent, api.ModeShadow, event)
		r.value, r.differs, r.inquiry = served, true, &inquiry{fetched: event.value, filled: ent.fill}
		r.details = event.details.withoutText() // the text is the fetched value's
		e.submit(r, urgent)
	case result == api.ResultRedisError || result == api.ResultPayloadTooLarge:
	case event.mayFill() && ent.tracked && event.value.Comparable() && len(e.fills) < maxQueuedEvents:
		e.fills.start(shadowFill{ent, event.fill(ent.digest, ent.ns.TTL), int(event.size)})
	}
}
