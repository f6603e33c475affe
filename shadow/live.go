package shadow

import (
	"math"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
)

const (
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
func (e *Engine) liveRead(ent *entity, event *queued) {
	if ent.live == nil {
		ent.live = new(liveEntity)
	}
	evidence := e.countLookup(ent, api.ModeLive, event.origin, event.result)
	evidence.PayloadSize.Observe(float64(event.size+envelopeBytes), PayloadScale)
	if served := ent.live.served; served != nil && served.value != event.value {
		e.followUp(ent, event.origin)
	}
	admitted := e.admit(ent, event)
	if event.result == api.ResultHit {
		evidence.CacheLatency.observeLatency(event.took)
		evidence.noteServing(event.origin.revision, event.origin.arrived)
		e.liveHit(ent, event, admitted, evidence)
	} else {
		evidence.SourceLatency.observeLatency(event.took)
		e.liveMiss(ent, event)
	}
	if admitted {
		e.noteRead(ent, event.value, event.at, evidence)
	}
}

func (e *Engine) liveHit(ent *entity, event *queued, admitted bool, evidence *Evidence) {
	proof := &ent.live.proof
	switch {
	case !admitted:
		evidence.countVerdict(ent, api.Skipped)
		e.rememberServed(ent, event)
	case !event.value.Comparable():
		evidence.countVerdict(ent, api.Unverified)
	case proof.value == event.value && proof.from <= event.end() && event.at <= proof.to:
		evidence.countVerdict(ent, api.Match)
	default:
		e.submit(newRead(ent, api.ModeLive, event), ent.priority())
	}
}

// liveMiss handles a value that the app fetched itself, and so is true.
func (e *Engine) liveMiss(ent *entity, event *queued) {
	e.forgetServed(ent)
	e.submitControl(ent, event)
	e.noteTruth(ent, event.value, event.at)
	switch event.result {
	case api.ResultSetError, api.ResultPayloadTooLarge:
	default:
		end := event.end()
		// The app's jitter is unknown, so the entry is relied on for the least that it can live.
		ent.setFill(fill{event.value, event.at, end, end + fscache.JitterTTL(ent.ns.TTL, 0).Microseconds()})
	}
}

func (e *Engine) rememberServed(ent *entity, event *queued) {
	if !ent.tracked || !event.value.Comparable() || e.budget.servedHits >= maxServedHits {
		return
	}
	if event.origin.perhapsSetBack > 0 || e.senders.doubts(event.origin, event.at) {
		return
	}
	if ent.live.served == nil {
		ent.live.served = &servedHits{value: event.value, profile: event.origin.profile, first: event.at}
	}
	served := ent.live.served
	if ticks := (event.at - served.first) / servedTick; event.at >= served.first && ticks <= math.MaxUint32 {
		served.ticks, served.longest = append(served.ticks, uint32(ticks)), max(served.longest, event.took)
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
