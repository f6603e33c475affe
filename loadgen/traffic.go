package loadgen

import (
	"context"
	"sync"
	"time"

	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
)

// traffic takes a schedule's operations through the app. Cache lookups that fall due together share
// a round trip. A source read, a write or a check is a call of its own, as it is in the app.
type traffic struct {
	app    *app
	meter  *meter
	daemon *daemon
	// calls outlives the run's context, so that no write lands after the cleanup.
	calls   context.Context
	stopped func() bool

	lookups *pool[*[]read]
	singles *pool[single]
	batches sync.Pool
}

// single is one call. Its arm is nil for a write.
type single struct {
	read
	arm *Arm
}

func (t *traffic) run(ctx context.Context, schedule *workload.Schedule) error {
	t.calls, t.stopped = context.WithoutCancel(ctx), func() bool { return ctx.Err() != nil }
	t.batches.New = func() any { return new([]read) }
	t.lookups, t.singles = newPool(t.app.Concurrency, t.lookUp), newPool(t.app.Concurrency, t.call)
	defer t.singles.finish()
	defer t.lookups.finish()
	return drive(ctx, t.meter.start, schedule.Ops, t.issue)
}

func (t *traffic) issue(due []workload.Op) {
	result := t.meter.result
	if result.On != nil {
		batch := t.batches.Get().(*[]read)
		*batch = (*batch)[:0]
		for _, op := range due {
			if op.Kind == workload.Read {
				*batch = append(*batch, read{Op: op})
			}
		}
		t.lookups.begin(batch)
	}
	for _, op := range due {
		switch {
		case op.Kind != workload.Read:
			t.singles.begin(single{read{Op: op}, nil})
		case result.Off != nil:
			t.singles.begin(single{read{Op: op}, result.Off})
		case result.Check != nil:
			t.singles.begin(single{read{Op: op}, result.Check})
		}
	}
}

func (t *traffic) lookUp(batch *[]read) {
	defer t.batches.Put(batch)
	arm, now, reads := t.meter.result.On, time.Now(), (*batch)[:0]
	t.meter.Lock()
	for _, r := range *batch {
		if t.meter.begin(arm, r.Op, now) {
			reads = append(reads, r)
		}
	}
	t.meter.Unlock()
	if len(reads) == 0 || t.stopped() {
		return
	}
	now = t.app.lookUp(t.calls, reads)
	t.meter.Lock()
	for _, r := range reads {
		if r.result == api.ResultHit {
			t.meter.endRead(arm, r.Op, r.result, now, nil)
		}
	}
	t.meter.Unlock()
	for _, r := range reads {
		if r.result != api.ResultHit {
			t.singles.begin(single{r, arm})
		}
	}
}

func (t *traffic) call(s single) {
	if s.result == "" { // a miss began with its lookup
		s.began, s.result = time.Now(), api.ResultDisabled
		if !t.meter.beginAlone(s.arm, s.Op, s.began) {
			return
		}
	}
	switch {
	case t.stopped():
	case s.arm == nil:
		t.write(s.Op)
	default:
		t.read(&s)
	}
}

func (t *traffic) read(s *single) {
	var verdict api.Verdict
	var err error
	fetching := t.app.fences.of(s.Entity).enter()
	if s.arm == t.meter.result.Check {
		s.result, verdict, err = t.daemon.check(t.app.Namespaces[s.Namespace].Name, t.app.ids[s.Entity])
	} else if err = t.app.fetch(t.calls, &s.read); err == nil {
		t.app.fill(t.calls, &s.read)
	}
	fetching.Done()
	now := time.Now()
	t.meter.Lock()
	defer t.meter.Unlock()
	t.meter.endRead(s.arm, s.Op, s.result, now, err)
	if err == nil {
		s.arm.SourceReads++
	}
	if verdict != "" {
		s.arm.Verdicts[verdict]++
	}
}

func (t *traffic) write(op workload.Op) {
	var err error
	if op.Kind == workload.Change {
		_, _, err = t.app.change(t.calls, op, "")
	} else {
		_, err = t.app.update(t.calls, op, map[string]any{unrelatedField: time.Now().UnixNano()})
	}
	t.meter.Lock()
	defer t.meter.Unlock()
	t.meter.endWrite(err)
}
