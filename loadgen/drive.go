package loadgen

import (
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/loadgen/workload"
)

const (
	// maxBatch is the most operations that are handed on together.
	maxBatch = 256
	// tick is the least time between two wake-ups. An idle timer is no finer, and a busy one would only break up the batches.
	tick = time.Millisecond
	// giveUpAfter is how far past the limit on lateness an operation is dropped, so that an overloaded run still ends.
	giveUpAfter = 5 * time.Second
	callTimeout = 10 * time.Second
)

// drive hands operations to issue as they fall due, together where several do. It never waits for
// their results. If issue blocks, they go late, and are still timed from the schedule.
func drive(ctx context.Context, start time.Time, ops iter.Seq2[workload.Op, error], issue func(due []workload.Op)) error {
	due := make([]workload.Op, 0, maxBatch)
	var elapsed time.Duration
	for op, err := range ops {
		if err != nil {
			return err
		}
		if op.At > elapsed || len(due) == maxBatch {
			issue(due)
			due = due[:0]
		}
		if op.At > elapsed {
			if !wait.For(ctx, max(op.At, elapsed+tick)-time.Since(start)) {
				return nil
			}
			elapsed = time.Since(start)
		}
		due = append(due, op)
	}
	issue(due)
	return nil
}

// pool works on up to some number of tasks at once. Each gets a goroutine, whose stack is that of one that has just ended, and so still cached.
type pool[T any] struct {
	work  func(T)
	tasks errgroup.Group
}

func newPool[T any](limit int, work func(T)) *pool[T] {
	p := &pool[T]{work: work}
	p.tasks.SetLimit(limit)
	return p
}

// begin waits while the pool is full.
func (p *pool[T]) begin(task T) {
	p.tasks.Go(func() error {
		p.work(task)
		return nil
	})
}

func (p *pool[T]) finish() { _ = p.tasks.Wait() }
