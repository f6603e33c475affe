package shadow

import (
	"context"
	"errors"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
)

// Check reads each entity through cache and source, now. It needs Run. An error is the request's fault.
//
// The cache is the app's. Without one, and for a test entity that the app's doesn't
// hold, it is the shadow cache, which a miss fills. A real entity's check is an audit.
func (e *Engine) Check(ctx context.Context, requests []api.CheckRequest) ([]api.CheckReply, error) {
	owns := make([]ownRead, len(requests))
	for i, request := range requests {
		if owns[i] = (ownRead{ns: e.namespace(request.Namespace), id: request.ID, result: api.ResultMiss}); owns[i].ns == nil {
			return nil, errors.New("namespace is not one of those configured")
		}
		if err := api.CheckID(request.ID); err != nil {
			return nil, err
		}
		if e.opts.Live == nil && !e.opts.Owns(request.ID) {
			return nil, errors.New("with partitions, a check needs live.url, as the entity's shadow entry may be on another replica")
		}
	}
	if e.opts.Live != nil {
		_ = e.readLive(ctx, owns) // each read's result says so
	}
	trip := storeTrip{engine: e}
	entities, keys := e.checkedEntities(owns)
	from := e.now()
	lookups := trip.lookUp(ctx, keys, make([]int, len(keys)), 0)
	reads, finished := e.submitChecks(owns, entities, lookups, from)
	select {
	case <-finished:
	case <-ctx.Done():
	}
	replies, fills := e.finishChecks(reads)
	e.countFailedFills(trip.write(context.WithoutCancel(ctx), fills))
	return replies, nil
}

func (e *Engine) checkedEntities(owns []ownRead) (entities []*entity, shadowKeys []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	for _, own := range owns {
		s := liveSide
		if e.opts.Owns(own.id) && (e.opts.Live == nil || (own.result == api.ResultMiss && e.testRun(own.id) != "")) {
			s = shadowSide
		}
		ent := e.track(e.find(own.ns, s, own.id), now)
		if entities = append(entities, ent); s == shadowSide {
			shadowKeys = append(shadowKeys, ent.shadowKey())
		}
	}
	return entities, shadowKeys
}

func (e *Engine) submitChecks(owns []ownRead, entities []*entity, lookups []lookup, from Micros) ([]*read, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.now()
	o, reads := e.ownOrigin(now), make([]*read, len(owns))
	finished, settled := countDown(len(owns))
	for i, ent := range entities {
		own, mode := &owns[i], api.ModeAudit
		if ent.side == shadowSide {
			own.from, own.to, own.result = from, now, lookups[0].result(ent, now)
			lookups = lookups[1:]
		}
		if ent.test {
			mode = [...]api.Mode{api.ModeShadow, api.ModeLive}[ent.side]
		}
		reads[i] = e.startOwn(own, ent, mode, o, &reply{settled: settled})
		e.submit(reads[i], urgent)
	}
	e.wakeJudge()
	return reads, finished
}

// finishChecks turns the source's values into tested changes and shadow fills.
func (e *Engine) finishChecks(reads []*read) (replies []api.CheckReply, fills []shadowFill) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range reads {
		ent, answer := r.entity, r.reply.CheckReply
		if answer.Result == api.ResultHit && answer.Verdict == "" {
			answer.Verdict, answer.Error = api.Unverified, "no verdict yet; it will still be counted"
		} else if !r.reply.answered && answer.Error == "" {
			answer.Error = "the source was not read in time"
		}
		replies = append(replies, answer)
		truth := r.reply.truth
		if !truth.Comparable() {
			continue
		}
		evidence, served := e.evidenceOf(ent, r.mode, r.origin), truth
		evidence.SourceLatency.observeLatency(toMicros(answer.SourceSeconds))
		if answer.Result == api.ResultHit {
			served = r.value
		}
		if r.isFair() {
			e.noteTruth(ent, truth, r.from)
			e.noteRead(ent, served, r.from, evidence)
		}
		if ent.side == liveSide && r.reply.filled.end > ent.fill.end {
			ent.setFill(r.reply.filled)
		}
		if ent.side == liveSide || answer.Result != api.ResultMiss || r.from < ent.fill.end {
			continue
		}
		value, _ := ent.ns.Project(r.reply.fields)
		// The fill dates from before the source was read, so that a check can't cause a fill race itself.
		if text, err := fscache.Marshal(value); err == nil && fitsInCache(len(text)) {
			ent.setFill(newFill(ent.digest, ent.ns.TTL, truth, r.from, r.from))
			fills = append(fills, shadowFill{ent, ent.fill, len(text)})
		}
	}
	return replies, latestOnly(fills)
}
