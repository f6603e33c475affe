package shadow

import (
	"context"

	"github.com/shadowd/shadowd/shadow/api"
)

const eventsPerStep = 10_000

// step is one run of events, in time order, with the shadow entries that they look up. Each uses the memory of the last.
type step struct {
	number   uint32
	events   []*queued
	reached  Micros
	entities []*entity // of each shadow read
	keys     []string
	sizes    []int
	fills    []shadowFill
}

func (s *step) reset() {
	*s = step{number: max(s.number+1, 1), events: emptied(s.events), entities: emptied(s.entities), keys: emptied(s.keys), sizes: s.sizes[:0], fills: emptied(s.fills)}
}

func (event *queued) isShadowRead() bool {
	return !event.invalidation && event.hasValue() && event.result == api.ResultDisabled
}

// Advance takes every event that is `settle` old through its cache. Calls must not overlap.
func (e *Engine) Advance(ctx context.Context) {
	trip, s := storeTrip{engine: e}, &e.step
	for more := true; more; s.reset() {
		e.beginStep(s)
		invalidated := e.applyStep(s, trip.lookUp(ctx, s.keys, s.sizes, s.number))
		trip.remove(ctx, invalidated)
		e.countFailedFills(trip.write(ctx, s.fills))
		more = len(s.events) >= eventsPerStep
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	e.senders.review(now)
	e.releaseHeld(now)
	e.forgetIdle(now, e.budget.review(now))
}

func (e *Engine) beginStep(s *step) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	until := now - e.settle
	if e.draining {
		until = now + e.clockSlack + slotWidth
	}
	s.events, s.reached = e.schedule.release(s.events, until, eventsPerStep)
	for _, event := range s.events {
		if event.isShadowRead() {
			ent := e.track(e.find(e.namespaces[event.namespace], shadowSide, event.id), now)
			s.entities, s.keys, s.sizes = append(s.entities, ent), append(s.keys, ent.shadowKey()), append(s.sizes, int(event.size))
		}
	}
}

// applyStep returns the keys that the shadow store must then delete.
func (e *Engine) applyStep(s *step, lookups []lookup) (invalidated []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	landed := func(f shadowFill) {
		f.entity.setFill(f.fill)
		f.entity.filledInStep = s.number
		s.fills = append(s.fills, f)
	}
	entities := s.entities
	for _, event := range s.events {
		ns := e.namespaces[event.namespace]
		e.fills.land(event.due(), landed)
		switch {
		case event.invalidation:
			if ent := ns.entryEmptiedBy(event); ent != nil {
				invalidated = append(invalidated, ent.shadowKey())
			}
			e.applyInvalidation(ns, event)
		case !event.hasValue():
			e.readWithoutValue(ns, event, now)
		case event.isShadowRead():
			e.shadowRead(entities[0], event, lookups[0])
			entities, lookups = entities[1:], lookups[1:]
		default:
			e.liveRead(e.track(e.find(ns, liveSide, event.id), now), event)
		}
		e.finishEvent(event)
	}
	e.fills.land(s.reached, landed)
	s.fills = latestOnly(s.fills)
	return invalidated
}

// entryEmptiedBy returns the entity whose shadow entry an invalidation removes, if there is one.
func (ns *namespace) entryEmptiedBy(event *queued) *entity {
	if doc := ns.documents.lookUp(event.id); doc != nil && event.result != api.ResultInvalidateError {
		if ent := doc.entity(ns, shadowSide); ent != nil && ent.fill.serves(event.at, nil) {
			return ent
		}
	}
	return nil
}

// readWithoutValue is no sample of either cache, but it does show which one the app reads.
func (e *Engine) readWithoutValue(ns *namespace, event *queued, now Micros) {
	o, mode := event.origin, api.ModeLive
	if event.result == api.ResultDisabled {
		mode = api.ModeShadow
	}
	evidence := e.tallyOf(o).evidence(ns, mode, e.testRun(event.id))
	if evidence.LastEvent = max(evidence.LastEvent, o.arrived); event.result == api.ResultHit {
		evidence.noteServing(o.revision, o.arrived)
	}
	e.planRecheck(ns, event, now)
}

func (e *Engine) applyInvalidation(ns *namespace, event *queued) {
	tally := e.tallyOf(event.origin)
	tally.Invalidations++
	if event.result == api.ResultInvalidateError {
		tally.evidence(ns, api.ModeLive, e.testRun(event.id)).Counts[FailedInvalidations]++
	}
	// After a version bump our keys are abandoned, and nobody is served what they hold.
	if e.opts.Recheck && e.opts.Live != nil && !event.origin.version(ns).differs(e.ownVersion(ns)) {
		e.planRecheck(ns, event, event.at+e.tolerance+e.clockSlack)
	}
}

func (e *Engine) finishEvent(event *queued) {
	e.namespaces[event.namespace].addPending(e.testRun(event.id), -1, 0)
	e.schedule.finish(event)
	e.done(event.origin)
}

func (e *Engine) countFailedFills(fills []shadowFill) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, f := range fills {
		e.tally.evidence(f.entity.ns, api.ModeShadow, e.runOf(f.entity)).Counts[FailedFills]++
	}
}

func (e *Engine) evidenceOf(ent *entity, mode api.Mode, o *origin) *Evidence {
	return e.tallyOf(o).evidence(ent.ns, mode, e.runOf(ent))
}

func (e *Engine) countLookup(ent *entity, mode api.Mode, o *origin, result api.Result) *Evidence {
	evidence := e.evidenceOf(ent, mode, o)
	evidence.Counts[Lookups(result)]++
	evidence.LastEvent = max(evidence.LastEvent, o.arrived)
	if result == api.ResultHit {
		evidence.Counts[WeightedHits] += o.weight
	}
	if e.policyDiffers(o.profile, ent.ns) {
		evidence.Counts[OtherPolicyReads]++
	}
	if !ent.tracked && mode != api.ModeAudit {
		evidence.Counts[UntrackedReads]++
	}
	return evidence
}
