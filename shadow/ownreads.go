package shadow

import (
	"context"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/store"
)

// reply is the answer to a read that shadowd makes itself.
type reply struct {
	api.CheckReply
	filled fill // the entry that was hit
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
	key      string // in the app's cache, if a scan has given it
	from, to Micros
	result   api.Result
	envelope fscache.Envelope
	value    projection.Digest
}

// readLive looks each entity up in the app's cache, as the app would.
func (e *Engine) readLive(ctx context.Context, reads []ownRead) error {
	keys := make([]string, len(reads))
	for i := range reads {
		r := &reads[i]
		if keys[i] = r.key; r.key == "" {
			keys[i] = fscache.Key(e.opts.GlobalVersion, r.ns.Name, r.ns.Version, r.id)
		}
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
	r := &read{entity: ent, origin: o, profile: o.profile, mode: mode, from: own.from, to: own.to, value: own.value, reply: answer}
	switch {
	case own.result != api.ResultHit:
	case ent.side == shadowSide:
		r.value, answer.filled = ent.fill.value, ent.fill
	default:
		stored := own.envelope.CreatedAt.UnixMicro()
		answer.filled = fill{own.value, stored, stored, own.envelope.FreshUntil.UnixMicro()}
		r.details = newDetails(own.ns, own.envelope.Payload, nil)
	}
	return r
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
