package shadow

import (
	"context"
	"errors"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/store"
)

// reply is the answer to a read that shadowd makes itself.
type reply struct {
	api.CheckReply
	// The source's first answer. Its fields are kept only if the cache differed from it.
	answered bool
	truth    projection.Digest
	fields   map[string]any

	settled func() // called with the lock held
}

// ownRead is one such read on its way.
type ownRead struct {
	ns       *namespace
	id       string
	from, to Micros
	result   api.Result
	envelope fscache.Envelope
	value    projection.Digest
}

// readLive looks each entity up in the app's cache, as the app would.
func (e *Engine) readLive(ctx context.Context, reads []ownRead) error {
	keys := make([]string, len(reads))
	for i, r := range reads {
		keys[i] = fscache.Key(e.opts.GlobalVersion, r.ns.Name, r.ns.Version, r.id)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var texts [][]byte
	from := e.now()
	err := e.call(ctx, &e.liveHealth, "store.live", len(keys), func(ctx context.Context) (err error) {
		texts, err = store.GetMany(ctx, e.opts.Live, keys)
		return err
	})
	to := e.now()
	for i := range reads {
		r := &reads[i]
		if r.from, r.to, r.result = from, to, api.ResultRedisError; err == nil {
			r.open(texts[i])
		}
	}
	return err
}

func (r *ownRead) open(text []byte) {
	if r.result = api.ResultMiss; text == nil {
		return
	}
	var err error
	if r.envelope, err = fscache.ParseEnvelope(text); err == nil {
		r.value, err = projection.DigestJSON(r.envelope.Payload)
	}
	switch {
	case err != nil:
		r.result = api.ResultDecodeError
	case !r.envelope.Serves(r.ns.Version, instant(r.to)):
		r.result = api.ResultExpired
	default:
		r.result = api.ResultHit
	}
}

func (e *Engine) ownOrigin(now Micros) *origin {
	return &origin{profile: &profile{weight: unsampledWeight, globalVersion: e.opts.GlobalVersion}, arrived: now}
}

// startOwn counts the lookup of own and returns it as a read for the judge.
func (e *Engine) startOwn(own *ownRead, ent *entity, mode api.Mode, o *origin, answer *reply) *read {
	answer.Namespace, answer.Mode, answer.Result, answer.CacheSeconds = own.ns.Name, mode, own.result, toSeconds(own.to-own.from)
	e.countLookup(ent, mode, o, own.result).CacheLatency.observeLatency(own.to - own.from)
	r := &read{entity: ent, origin: o, profile: o.profile, mode: mode, from: own.from, to: own.to, value: own.value, reply: answer, inquiry: new(inquiry)}
	switch {
	case own.result != api.ResultHit:
	case ent.side == shadowSide:
		r.value, r.filled = ent.fill.value, ent.fill
	default:
		stored := own.envelope.CreatedAt.UnixMicro()
		r.filled = fill{own.value, stored, stored, own.envelope.FreshUntil.UnixMicro()}
		r.details = newDetails(own.ns, own.envelope.Payload, nil)
	}
	return r
}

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

func (e *Engine) wakeJudge() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// countDown closes its channel on the last of n calls, which the Engine's lock orders.
func countDown(n int) (<-chan struct{}, func()) {
	finished := make(chan struct{})
	n++
	step := func() {
		if n--; n == 0 {
			close(finished)
		}
	}
	step()
	return finished, step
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
		if ent.side == liveSide && r.filled.end > ent.fill.end {
			ent.setFill(r.filled)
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
