package shadow

import (
	"errors"
	"math"

	"github.com/shadowd/shadowd/shadow/api"
)

// Ingest takes nothing of a batch for which it returns one of these.
var (
	ErrRepeat         = errors.New("this batch was taken before")
	ErrFull           = errors.New("the event queue is full; send this batch again shortly")
	ErrTooManySenders = errors.New("too many senders are active; send this batch again shortly")
	ErrDraining       = errors.New("shutting down; send this batch again shortly")
)

// origin is what the events of one batch share.
type origin struct {
	*profile
	arrived Micros

	clock          *senderClock // nil for a batch taken at face value
	correction     Micros       // added to its times
	clockLag       Micros       // how much later than stated they may truly be
	perhapsTransit Micros       // how much earlier, while the correction is not confirmed

	// A batch with a receipt has its own tally until nothing is outstanding.
	tally       *Tally
	outstanding int
}

// profile is how a sender is configured.
type profile struct {
	revision      string
	weight        int64 // thousandths of a read that each sampled one stands for
	globalVersion int
	policies      []api.Policy // by namespace, or nil
}

const unsampledWeight = 1000

var faceValue = &profile{weight: unsampledWeight}

func sampleWeight(rate float64) int64 {
	if rate <= 0 {
		return unsampledWeight
	}
	return int64(math.Round(unsampledWeight / max(rate, 1e-6)))
}

// version names the key that an instance reads and invalidates. Zero is unknown.
type version struct{ global, policy int32 }

func (v version) differs(other version) bool {
	differ := func(a, b int32) bool { return a != 0 && b != 0 && a != b }
	return differ(v.global, other.global) || differ(v.policy, other.policy)
}

func (p *profile) policy(ns *namespace) api.Policy {
	if p.policies == nil {
		return api.Policy{}
	}
	return p.policies[ns.index]
}

func (p *profile) version(ns *namespace) version {
	return version{int32(p.globalVersion), int32(p.policy(ns).Version)}
}

func (e *Engine) newProfile(line *api.Sender) *profile {
	p := &profile{revision: line.Revision, weight: sampleWeight(line.SampleRate), globalVersion: line.GlobalVersion}
	if len(line.Policies) > 0 {
		p.policies = make([]api.Policy, len(e.namespaces))
		for i, ns := range e.namespaces {
			p.policies[i] = line.Policies[ns.Name]
		}
	}
	return p
}

// policyDiffers reports that a sender's cache is not the one that we are configured to judge.
func (e *Engine) policyDiffers(p *profile, ns *namespace) bool {
	ttl := p.policy(ns).TTL
	return (ttl != 0 && toMicros(ttl) != ns.ttl) || p.version(ns).differs(e.ownVersion(ns))
}

func (e *Engine) ownVersion(ns *namespace) version {
	return version{int32(e.opts.GlobalVersion), int32(ns.Version)}
}

// Ingest queues a batch. It keeps nothing that refers to the batch or its body.
func (e *Engine) Ingest(batch *Batch) error {
	o := &origin{profile: faceValue, arrived: batch.Arrived.UnixMicro()}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.admitBatch(batch); err != nil {
		if batch.Sender != nil {
			e.senders.hear(batch.Sender, o.arrived)
		}
		if errors.Is(err, ErrRepeat) && batch.Receipt != "" {
			e.tally.Receipts = append(e.tally.Receipts, batch.Receipt)
		}
		return err
	}
	if batch.Sender != nil {
		o.profile = e.newProfile(batch.Sender)
		e.senders.take(batch, o)
	}
	if batch.LostInvalidation {
		e.senders.lose(o.arrived-e.settle, o.arrived)
	}
	if batch.Receipt != "" {
		o.tally = &Tally{Receipts: []string{batch.Receipt}}
	}
	o.outstanding = len(batch.Events) + 1
	events := make([]queued, len(batch.Events))
	for i := range events {
		events[i] = newQueued(&batch.Events[i], o, e.clockSlack)
		e.queue(&events[i], &batch.Events[i])
	}
	e.done(o)
	return nil
}

func (e *Engine) admitBatch(batch *Batch) error {
	switch {
	case e.draining:
		return ErrDraining
	case batch.Sender != nil && e.senders.isRepeat(batch):
		return ErrRepeat
	case batch.Sender != nil && len(e.senders.byName) >= MaxSenders && e.senders.byName[batch.Sender.Sender] == nil:
		return ErrTooManySenders
	case len(batch.Events) > 0 && e.schedule.isFullFor(batch):
		return ErrFull
	}
	return nil
}

func (e *Engine) queue(event *queued, sent *Event) {
	ns, run := e.namespaces[event.namespace], e.testRun(event.id)
	ns.mirrored = true
	ns.addPending(run, 1, 0)
	switch {
	case event.invalidation:
		e.logInvalidation(ns, event)
	case event.result != api.ResultHit && event.hasValue():
		event.control = ns.controlSample(run).takes(e.opts.Verify.ControlRate, event.value)
	}
	text := sent.Text
	if event.result != api.ResultHit && !event.control {
		text = nil // it came from the source, and won't be judged
	}
	event.details = newDetails(ns, text, sent.traceparent)
	e.schedule.add(event)
}

// tallyOf is where the results of a batch are counted.
func (e *Engine) tallyOf(o *origin) *Tally {
	if o.tally != nil {
		return o.tally
	}
	return e.tally
}

// done ends one piece of a batch's work.
func (e *Engine) done(o *origin) {
	if o.outstanding--; o.outstanding == 0 && o.tally != nil {
		e.tally.Merge(o.tally)
		o.tally = nil
	}
}
