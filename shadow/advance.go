package shadow

import (
	"context"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

const eventsPerStep = 10_000

// step is one run of events, in time order, with the shadow entries that they look up.
type step struct {
	number   uint32
	events   []scheduled
	reached  Micros
	entities []*entity // of each shadow read
	keys     []string
	sizes    []int
}

func (event *Event) isShadowRead() bool {
	return !event.Invalidation && event.Text != nil && event.Result == api.ResultDisabled
}

// Advance takes every event that is `settle` old through its cache. Calls must not overlap.
func (e *Engine) Advance(ctx context.Context) {
	trip := storeTrip{engine: e}
	for more := true; more; {
		s := e.nextStep()
		fills, emptied := e.applyStep(s, trip.lookUp(ctx, s.keys, s.sizes, s.number))
		trip.remove(ctx, emptied)
		e.countFailedFills(trip.write(ctx, fills))
		more = len(s.events) >= eventsPerStep
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	e.senders.review(now)
	e.releaseHeld(now)
	e.forgetIdle(now, e.budget.review(now))
}

func (e *Engine) nextStep() *step {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	until := now - e.settle
	if e.draining {
		until = now + e.clockSlack() + slotWidth
	}
	e.step = max(e.step+1, 1)
	s := &step{number: e.step}
	s.events, s.reached = e.schedule.release(until, eventsPerStep)
	for _, due := range s.events {
		if event := due.event; event.isShadowRead() {
			if s.keys == nil {
				s.entities, s.keys, s.sizes = make([]*entity, 0, len(s.events)), make([]string, 0, len(s.events)), make([]int, 0, len(s.events))
			}
			ent := e.track(e.find(e.namespaces[event.Namespace], shadowSide, event.ID), now)
			s.entities, s.keys, s.sizes = append(s.entities, ent), append(s.keys, ent.shadowKey()), append(s.sizes, len(event.Text))
		}
	}
	return s
}

// applyStep returns what the shadow store must then write and delete.
func (e *Engine) applyStep(s *step, lookups []lookup) (fills []pendingFill, emptied []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	landed := func(f pendingFill) {
		f.entity.filledInStep = s.number
		fills = append(fills, f)
	}
	entities := s.entities
	for _, due := range s.events {
		event, ns := due.event, e.namespaces[due.event.Namespace]
		e.fills.land(due.due, landed)
		switch {
		case event.Invalidation:
			if ent := ns.entities[shadowSide][event.ID]; ent != nil && ent.fill.expires > event.At && ent.fill.end <= event.At && event.Result != api.ResultInvalidateError {
				emptied = append(emptied, ent.shadowKey())
			}
			e.applyInvalidation(ns, event)
		case event.Text == nil:
			e.readWithoutValue(ns, event, now)
		case event.isShadowRead():
			e.shadowRead(entities[0], event, lookups[0])
			entities, lookups = entities[1:], lookups[1:]
		default:
			e.liveRead(e.track(e.find(ns, liveSide, event.ID), now), event)
		}
		e.finishEvent(ns, event)
	}
	e.fills.land(s.reached, landed)
	// A store may take a batch in any order, so only an entity's latest fill goes.
	return slices.DeleteFunc(fills, func(f pendingFill) bool { return f.entity.fill != f.fill }), emptied
}

// readWithoutValue is no sample of either cache, but it does show which one the app reads.
func (e *Engine) readWithoutValue(ns *namespace, event *Event, now Micros) {
	o, mode := event.origin, api.ModeLive
	if event.Result == api.ResultDisabled {
		mode = api.ModeShadow
	}
	evidence := e.tallyOf(o).evidence(ns, mode, e.testRun(event.ID))
	if evidence.LastEvent = max(evidence.LastEvent, o.arrived); event.Result == api.ResultHit {
		evidence.noteServing(o.revision, o.arrived)
	}
	e.planRecheck(ns, event, now)
}

func (e *Engine) applyInvalidation(ns *namespace, event *Event) {
	tally := e.tallyOf(event.origin)
	tally.Invalidations++
	if event.Result == api.ResultInvalidateError {
		tally.evidence(ns, api.ModeLive, e.testRun(event.ID)).Counts[FailedInvalidations]++
	}
	// After a version bump our keys are abandoned, and nobody is served what they hold.
	if e.opts.Recheck && e.opts.Live != nil && !event.origin.version(ns).differs(e.ownVersion(ns)) {
		e.planRecheck(ns, event, event.At+e.tolerance+e.clockSlack())
	}
}

func (e *Engine) finishEvent(ns *namespace, event *Event) {
	ns.addPending(e.testRun(event.ID), -1, 0)
	e.schedule.finish(event)
	e.done(event.origin)
}

func (e *Engine) countFailedFills(fills []pendingFill) {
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
