package daemon

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/gate/state"
)

// accounts enters one partition's tallies in the evidence, each exactly once.
// While Redis is down they add up here, in bounded memory.
type accounts struct {
	*Daemon
	partition int
	owner     string
	// deposed is set once another daemon has the partition.
	deposed atomic.Bool

	queueMu sync.Mutex
	queue   []*entry

	commitMu sync.Mutex
	// counted lists the batches that are in the evidence but still in the stream.
	counted []string
}

type entry struct {
	plan  *gate.Plan
	tally shadow.Tally
	// update is set at the first attempt. The entry must not change after that, as the attempt may have landed.
	update string
}

// claim fences off the partition's former owner, and removes the batches that it had counted.
func (a *accounts) claim(ctx context.Context) error {
	err := a.book.Update(ctx, state.Once{}, func(book *gate.Book) error {
		a.counted = book.Claim(a.partition, a.partitions(), a.owner)
		return nil
	})
	if err != nil {
		return err
	}
	return a.acknowledge(ctx)
}

func (a *accounts) add(plan *gate.Plan, tally *shadow.Tally) {
	a.queueMu.Lock()
	defer a.queueMu.Unlock()
	if n := len(a.queue); n == 0 || a.queue[n-1].update != "" || a.queue[n-1].plan != plan {
		a.queue = append(a.queue, &entry{plan: plan})
	}
	a.queue[len(a.queue)-1].tally.Merge(tally)
}

// commit returns once all that was added before it is in the evidence.
func (a *accounts) commit(ctx context.Context) error {
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	a.queueMu.Lock()
	waiting := len(a.queue)
	a.queueMu.Unlock()
	for range waiting {
		a.queueMu.Lock()
		next := a.queue[0]
		if next.update == "" {
			next.update = state.NewID()
		}
		a.queueMu.Unlock()
		counted := slices.Concat(a.counted, next.tally.Receipts)
		if err := a.book.Update(ctx, state.Once{Writer: a.owner, Update: next.update}, func(book *gate.Book) error {
			if err := book.Advance(a.partition, a.owner, counted, next.tally.Pending); err != nil {
				return err
			}
			return next.plan.Add(book, &next.tally, time.Now())
		}); err != nil {
			return err
		}
		a.queueMu.Lock()
		a.queue, a.counted = slices.Delete(a.queue, 0, 1), counted
		a.queueMu.Unlock()
	}
	return a.acknowledge(ctx)
}

func (a *accounts) acknowledge(ctx context.Context) error {
	if err := a.streams.Acknowledge(ctx, a.partition, a.counted); err != nil {
		return err
	}
	a.counted = nil
	return nil
}
