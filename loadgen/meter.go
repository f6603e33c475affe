package loadgen

import (
	"sync"
	"time"

	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
)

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
