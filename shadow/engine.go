// Package shadow turns an app's mirrored reads into verdicts. It holds the shadow
// cache and the judge. It has no network code: the stores, the source's history
// and the clock are passed in.
package shadow

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/time/rate"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
	"github.com/shadowd/shadowd/shadow/store"
)

// Micros is a Unix time or a duration in microseconds, Firestore's resolution.
type Micros = int64

const (
	millisecond Micros = 1000
	second             = 1000 * millisecond
	minute             = 60 * second
)

// Limits. Past one, a batch is refused or a read is counted as not compared.
const (
	MaxNamespaces   = 64
	maxSenders      = 50_000
	maxQueuedEvents = 600_000
	MaxQueuedBytes  = 192 << 20
	maxWaitingReads = 400_000
	maxEntities     = 2_000_000
)

const (
	stepInterval = 100 * time.Millisecond
	storeTimeout = 2 * time.Second
)

// Verify is the `verify` section of the configuration.
type Verify struct {
	Tolerance   time.Duration `yaml:"tolerance"`
	Settle      time.Duration `yaml:"settle"`
	Window      time.Duration `yaml:"window"`
	Budget      float64       `yaml:"budget"` // documents a second
	ControlRate float64       `yaml:"control_rate"`
}

// ClockSlack is the most that two clocks may differ before they can't be trusted with a verdict.
func (v Verify) ClockSlack() time.Duration { return max(v.Tolerance/2, 250*time.Millisecond) }

// DefaultVerify holds the defaults of Verify.
var DefaultVerify = Verify{Tolerance: time.Second, Settle: 2 * time.Second, Window: 5 * time.Second, Budget: 50, ControlRate: 0.001}

// Options are the parts of an Engine. Those after Key may be left out.
type Options struct {
	Namespaces []*projection.Namespace
	Verify     Verify
	History    History
	Shadow     store.Store
	Key        *secret.Key

	// Live is the app's cache, which is only read.
	Live          store.Store
	GlobalVersion int
	// Recheck looks at the live entry after each invalidation.
	Recheck    bool
	TestPrefix string
	// Owns, where events are split among engines, says whether an entity's come to this one.
	Owns   func(id string) bool
	Now    func() time.Time
	Tracer trace.Tracer
	Log    *slog.Logger
}

// Engine is the pipeline: Ingest queues events, Advance takes them through the
// caches on event time, Judge reads the source, and Collect hands over the results.
type Engine struct {
	opts                      Options
	tolerance, settle, window Micros
	clockSlack                Micros
	namespaces                []*namespace
	tables                    []*documents
	started                   Micros
	wake                      chan struct{}
	findingLogs               *rate.Limiter
	shadowHealth              health
	liveHealth                health
	sourceHealth              health
	step                      step // Advance's own

	// mu guards the rest, and is never held across a call to a store or the source.
	mu       sync.Mutex
	draining bool
	senders  senders
	schedule schedule
	fills    fillQueue[*entity]
	tracked  int // entities and invalidation logs
	budget   budget
	jobs     jobQueues
	held     []*read
	rechecks []recheck
	tally    *Tally
}

// New returns an Engine with an empty shadow cache.
func New(opts Options) *Engine {
	opts.GlobalVersion = cmp.Or(opts.GlobalVersion, 1)
	opts.TestPrefix = cmp.Or(opts.TestPrefix, api.DefaultTestPrefix)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Owns == nil {
		opts.Owns = func(string) bool { return true }
	}
	if opts.Tracer == nil {
		opts.Tracer = noop.Tracer{}
	}
	e := &Engine{
		opts:         opts,
		tolerance:    opts.Verify.Tolerance.Microseconds(),
		settle:       opts.Verify.Settle.Microseconds(),
		window:       opts.Verify.Window.Microseconds(),
		clockSlack:   opts.Verify.ClockSlack().Microseconds(),
		started:      opts.Now().UnixMicro(),
		wake:         make(chan struct{}, 1),
		findingLogs:  rate.NewLimiter(1, 20),
		shadowHealth: health{name: "shadow store", log: opts.Log},
		liveHealth:   health{name: "live store", log: opts.Log},
		sourceHealth: health{name: "source", log: opts.Log},
		tally:        new(Tally),
		step:         step{number: 1},
	}
	e.namespaces, e.tables = newNamespaces(opts.Namespaces)
	e.senders = newSenders(opts.Verify)
	e.schedule = newSchedule(e.started - e.settle)
	e.budget = newBudget(opts.Verify, e.started)
	return e
}

func (e *Engine) now() Micros { return e.opts.Now().UnixMicro() }

// Run keeps the pipeline moving until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { repeat(ctx, nil, e.Advance) })
	loops.Go(func() { repeat(ctx, nil, e.Recheck) })
	loops.Go(func() { repeat(ctx, e.wake, e.Judge) })
	loops.Wait()
}

func repeat(ctx context.Context, wake <-chan struct{}, step func(context.Context)) {
	ticker := time.NewTicker(stepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wake:
		}
		step(ctx)
	}
}

// Drain refuses new batches, and judges those in hand without waiting for `settle`
// or `window`. It needs Run, and returns when none is left or ctx ends.
func (e *Engine) Drain(ctx context.Context) {
	e.mu.Lock()
	e.draining = true
	e.mu.Unlock()
	ticker := time.NewTicker(stepInterval / 4)
	defer ticker.Stop()
	for e.Backlog().Total() > 0 && ctx.Err() == nil {
		<-ticker.C
	}
}

// Backlog is the work that an Engine holds.
type Backlog struct {
	Events, Reads, Senders, Entities int
	// AdmittedShare is the share of ordinary live entities that the budget lets in.
	AdmittedShare float64
}

// Total counts what has no verdict yet.
func (b Backlog) Total() int { return b.Events + b.Reads }

// Backlog reports the work in hand.
func (e *Engine) Backlog() Backlog {
	e.mu.Lock()
	defer e.mu.Unlock()
	return Backlog{
		Events: e.schedule.events, Reads: e.jobs.reads, Senders: e.senders.active,
		Entities: e.tracked, AdmittedShare: e.budget.share[ordinary],
	}
}

// Collect hands over all that has been counted since the last call.
func (e *Engine) Collect() *Tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	tally := e.tally
	e.tally, tally.Pending = new(Tally), []Pending{}
	for _, ns := range e.namespaces {
		for _, pending := range ns.pending {
			if pending.Run == "" || len(tally.Pending) < maxTallyRuns {
				tally.Pending = append(tally.Pending, pending)
			}
		}
	}
	return tally
}
