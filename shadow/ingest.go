package shadow

import (
	"errors"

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
	perhapsSetBack Micros       // that lag, if it is enough to change a verdict
	perhapsTransit Micros       // how much earlier, while the correction is not confirmed

	// A batch with a receipt has its own tally until nothing is outstanding.
	tally       *Tally
	outstanding int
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
	case batch.Sender != nil && len(e.senders.byName) >= maxSenders && e.senders.byName[batch.Sender.Sender] == nil:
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
