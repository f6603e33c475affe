package loadgen

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
)

const (
	maxExcusedWrites = 1 << 18
	verdictPatience  = 2 * time.Minute
	verdictPoll      = 250 * time.Millisecond
	// collectLag is how long a daemon may take to show a verdict that it has reached.
	collectLag = 2 * time.Second
)

// planted is an episode that played out. At is its write's commit time, or for a foreign entry, when it was read.
type planted struct {
	fault     workload.Fault
	namespace string
	at        time.Time
}

// ledger is what a run knows to be true. Findings hide their entity, so they are matched by time.
type ledger struct {
	mu      sync.Mutex
	planted []planted
	// excused holds the commit times, in microseconds, of the writes that may have left a stale entry.
	excused map[int64]bool
	// bumped is when the instances left the global version that the daemon goes on auditing, or zero.
	bumped time.Time
}

func (l *ledger) plant(p planted) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.planted = append(l.planted, p)
}

func (l *ledger) excuse(committed time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.excused == nil {
		l.excused = map[int64]bool{}
	}
	if len(l.excused) < maxExcusedWrites {
		l.excused[committed.UnixMicro()] = true
	}
}

func (p planted) explains(f api.Finding) bool {
	switch {
	case p.fault.Harmless() || f.Namespace != p.namespace:
		return false
	case p.fault == workload.ForeignEntry:
		return f.SupersededAt.IsZero() && f.FirstAt.Sub(p.at).Abs() < time.Second
	}
	return f.SupersededAt.Equal(p.at)
}

func (p planted) namedBy(f api.Finding) bool {
	if p.fault == workload.ForeignEntry {
		return f.Verdict == api.Divergent
	}
	return f.Verdict == api.Stale && f.Cause == api.Cause(p.fault)
}

// score compares findings with the ledger, once nothing more is written to it.
func (l *ledger) score(asked map[workload.Fault]int, findings []api.Finding) Truth {
	truth := Truth{Faults: map[workload.Fault]Score{}}
	for fault, n := range asked {
		truth.Faults[fault] = Score{Asked: int64(n)}
	}
	findings = slices.Clone(findings)
	slices.SortFunc(findings, func(a, b api.Finding) int { return a.FirstAt.Compare(b.FirstAt) })
	for _, p := range slices.SortedFunc(slices.Values(l.planted), func(a, b planted) int { return a.at.Compare(b.at) }) {
		score := truth.Faults[p.fault]
		score.Planted++
		if i := slices.IndexFunc(findings, p.explains); i >= 0 {
			if score.Found++; p.namedBy(findings[i]) {
				score.RightCause++
			}
			findings = slices.Delete(findings, i, i+1)
		}
		truth.Faults[p.fault] = score
	}
	for _, f := range findings {
		abandoned := !l.bumped.IsZero() && f.Mode == api.ModeAudit && f.FirstAt.After(l.bumped)
		if abandoned || l.excused[f.SupersededAt.UnixMicro()] {
			truth.Incidental++
		} else {
			truth.FalseAlarms++
		}
	}
	return truth
}

// awaitVerdicts scores the daemon once it has judged the run. The mirrors must have been flushed.
func (a *app) awaitVerdicts(ctx context.Context, d *daemon) (Truth, error) {
	began := time.Now()
	for wait.For(ctx, verdictPoll) {
		pending, err := d.pending(a.Run)
		if err != nil {
			return Truth{}, err
		}
		waited := time.Since(began)
		if waited < collectLag || (pending > 0 && waited < verdictPatience) {
			continue
		}
		findings, err := d.findings(a.Run)
		if err != nil {
			return Truth{}, err
		}
		// An earlier run may have had the same name.
		findings = slices.DeleteFunc(findings, func(f api.Finding) bool { return f.At.Before(a.start) })
		truth := a.ledger.score(a.Workload.Faults, findings)
		truth.Judged, truth.Unjudged = true, int64(pending)
		// Only stages report what is pending, so a namespace in none is given the time that a verdict takes.
		if d.hasStagesFor(a.Namespaces) || waited >= a.Verify.Settle+a.Verify.Window+collectLag {
			return truth, nil
		}
	}
	return a.ledger.score(a.Workload.Faults, nil), nil
}
