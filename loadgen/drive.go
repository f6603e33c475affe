package loadgen

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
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
	timer := time.NewTimer(0)
	defer timer.Stop()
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
			if !waitOn(ctx, timer, max(op.At, elapsed+tick)-time.Since(start)) {
				return nil
			}
			elapsed = time.Since(start)
		}
		due = append(due, op)
	}
	issue(due)
	return nil
}

// waitOn reports false if ctx ends first.
func waitOn(ctx context.Context, timer *time.Timer, wait time.Duration) bool {
	if wait > 0 {
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func sleep(ctx context.Context, wait time.Duration) bool {
	return waitOn(ctx, time.NewTimer(wait), wait)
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

// meter fills in a Result as operations begin and end. Its methods need the lock held, so that a batch takes it once.
type meter struct {
	sync.Mutex
	result    *Result
	start     time.Time
	lateAfter time.Duration
}

// begin notes an operation's lateness, and reports whether it is still worth making. Arm is nil for a write.
func (m *meter) begin(arm *Arm, op workload.Op, now time.Time) bool {
	lateness, late := now.Sub(m.start)-op.At, &m.result.Lateness
	late.Histogram.record(lateness)
	if lateness > m.lateAfter {
		late.Late++
	}
	if lateness <= m.lateAfter+giveUpAfter {
		return true
	}
	if late.Dropped++; arm != nil {
		arm.Latency.Histogram.record(lateness) // leaving it out would flatter the percentiles
	}
	return false
}

// beginAlone is begin for a caller without the lock.
func (m *meter) beginAlone(arm *Arm, op workload.Op, now time.Time) bool {
	m.Lock()
	defer m.Unlock()
	return m.begin(arm, op, now)
}

func (m *meter) endRead(arm *Arm, op workload.Op, result api.Result, now time.Time, err error) {
	arm.Latency.Histogram.record(now.Sub(m.start) - op.At)
	if arm.Reads++; err != nil {
		arm.Errors++
		m.noteError(err)
		return
	}
	arm.Results[result]++
}

func (m *meter) endWrite(err error) {
	if m.result.Writes++; err != nil {
		m.result.WriteErrors++
		m.noteError(err)
	}
}

func (m *meter) noteError(err error) {
	if m.result.FirstError == "" {
		m.result.FirstError = err.Error()
	}
}

// stop sets the rates once the last operation has ended. An interrupted run is measured as far as it went.
func (m *meter) stop(schedule *workload.Schedule, interrupted bool) {
	r, elapsed := m.result, time.Since(m.start)
	if r.Interrupted = interrupted; !interrupted {
		elapsed = max(elapsed, schedule.Duration)
	}
	r.Started, r.Seconds, r.Lateness.LimitSeconds = m.start.UTC(), elapsed.Seconds(), m.lateAfter.Seconds()
	r.AskedRate, r.AchievedRate = schedule.Reads/schedule.Duration.Seconds(), float64(m.leastReads())/max(r.Seconds, 1e-9)
}

// leastReads is the reads that the slowest arm has answered.
func (m *meter) leastReads() int64 {
	least := int64(-1)
	for _, arm := range m.result.arms() {
		if arm != nil && (least < 0 || arm.Reads-arm.Errors < least) {
			least = arm.Reads - arm.Errors
		}
	}
	return least
}
