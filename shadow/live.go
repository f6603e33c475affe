package shadow

import (
	"math"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
)

const (
	firstControlReads = 100
	// maxServedHits bounds the hits that are remembered for a follow-up, at four bytes each.
	maxServedHits = 16_000_000
	servedTick    = 100 // microseconds
)

// liveEntity is what we know of an entity in the app's own cache.
type liveEntity struct {
	admittedUntil, demandCountedUntil Micros
	// proof is the source's latest answer, which settles the reads that it covers for free.
	proof struct {
		value    projection.Digest
		from, to Micros
	}
	served *servedHits
}

// servedHits are the hits on one value that the budget left uncompared.
type servedHits struct {
	value   projection.Digest
	profile *profile
	first   Micros
	longest Micros
	ticks   []uint32 // since first
}

// liveRead handles a read that the app made with its cache on.
func (e *Engine) liveRead(ent *entity, event *Event) {
	evidence := e.countLookup(ent, api.ModeLive, event.origin, event.Result)
	evidence.PayloadSize.Observe(float64(len(event.Text)+envelopeBytes), PayloadScale)
	if served := ent.live.served; served != nil && served.value != event.Value {
		e.followUp(ent, event.origin)
	}
	admitted := e.admit(ent, event)
	if event.Result == api.ResultHit {
		evidence.CacheLatency.observeLatency(event.Took)
		evidence.noteServing(event.origin.revision, event.origin.arrived)
		e.liveHit(ent, event, admitted, evidence)
	} else {
		evidence.SourceLatency.observeLatency(event.Took)
		e.liveMiss(ent, event)
	}
	if admitted {
		e.noteRead(ent, event.Value, event.At, evidence)
	}
}

func (e *Engine) liveHit(ent *entity, event *Event, admitted bool, evidence *Evidence) {
	proof := &ent.live.proof
	switch {
	case !admitted:
		evidence.countVerdict(ent, api.Skipped)
		e.rememberServed(ent, event)
	case !event.Value.Comparable():
		evidence.countVerdict(ent, api.Unverified)
	case proof.value == event.Value && proof.from <= event.At+event.Took && event.At <= proof.to:
		evidence.countVerdict(ent, api.Match)
	default:
		r := newRead(ent, api.ModeLive, event)
		e.keepText(r, event.Text)
		e.submit(r, ent.priority())
	}
}

// liveMiss handles a value that the app fetched itself, and so is true.
func (e *Engine) liveMiss(ent *entity, event *Event) {
	e.forgetServed(ent)
	e.sampleControl(ent, event)
	e.noteTruth(ent, event.Value, event.At)
	switch event.Result {
	case api.ResultSetError, api.ResultPayloadTooLarge:
	default:
		end := event.At + event.Took
		// The app's jitter is unknown, so the entry is relied on for the least that it can live.
		ent.setFill(fill{event.Value, event.At, end, end + fscache.JitterTTL(ent.ns.TTL, 0).Microseconds()})
	}
}

func (e *Engine) rememberServed(ent *entity, event *Event) {
	if !ent.tracked || !event.Value.Comparable() || e.budget.servedHits >= maxServedHits || e.senders.doubts(event.origin, event.At) {
		return
	}
	if ent.live.served == nil {
		ent.live.served = &servedHits{value: event.Value, profile: event.origin.profile, first: event.At}
	}
	served := ent.live.served
	if ticks := (event.At - served.first) / servedTick; event.At >= served.first && ticks <= math.MaxUint32 {
		served.ticks, served.longest = append(served.ticks, uint32(ticks)), max(served.longest, event.Took)
		e.budget.servedHits++
	}
}

func (e *Engine) forgetServed(ent *entity) {
	if ent.live != nil && ent.live.served != nil {
		e.budget.servedHits -= len(ent.live.served.ticks)
		ent.live.served = nil
	}
}

// followUp audits the hits on a value that has turned out to have changed.
func (e *Engine) followUp(ent *entity, o *origin) {
	served := ent.live.served
	e.forgetServed(ent)
	for _, ticks := range served.ticks {
		from := served.first + Micros(ticks)*servedTick
		e.submit(&read{
			entity: ent, origin: o, profile: served.profile, mode: api.ModeAudit, wasServed: true,
			from: from, to: from + servedTick + served.longest, value: served.value,
		}, ent.priority())
	}
}

// controlSample picks the reads whose value is checked against our own projection.
type controlSample struct {
	taken  int
	credit float64
}

func (e *Engine) sampleControl(ent *entity, event *Event) {
	sample := &ent.ns.controls[0]
	if ent.test {
		sample = &ent.ns.controls[1]
	}
	rate := e.opts.Verify.ControlRate
	sample.credit += rate
	if rate == 0 || (sample.taken >= firstControlReads && sample.credit < 1) || !event.Value.Comparable() {
		return
	}
	sample.taken, sample.credit = sample.taken+1, max(0, sample.credit-1)
	r := newRead(ent, api.ModeControl, event)
	e.keepText(r, event.Text)
	e.submit(r, ordinary)
}
