package loadgen

import (
	"context"
	"iter"
	"sync"
	"time"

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

// pool is a fixed set of workers behind a bounded queue.
type pool[T any] struct {
	queue   chan T
	workers sync.WaitGroup
}

func newPool[T any](workers int, work func(T)) *pool[T] {
	p := &pool[T]{queue: make(chan T, workers)}
	for range workers {
		p.workers.Go(func() {
			for task := range p.queue {
				work(task)
			}
		})
	}
	return p
}

func (p *pool[T]) finish() {
	close(p.queue)
	p.workers.Wait()
}
