package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/gate/state"
	"github.com/shadowd/shadowd/shadow/secret"
)

// Auditor judges the live store without a daemon or a change to the app.
type Auditor struct {
	*Connections
	config *config.Config
	engine *shadow.Engine
	tally  shadow.Tally
	stop   func()
}

// NewAuditor connects to the stores of c, and reads the source no faster than c's budget.
func NewAuditor(ctx context.Context, c *config.Config, key *secret.Key) (*Auditor, error) {
	if c.Live.URL == "" {
		return nil, errors.New("set live.url to the app's cache: that is what an audit reads")
	}
	conns, err := Connect(ctx, c)
	if err != nil {
		return nil, err
	}
	a := &Auditor{Connections: conns, config: c, engine: shadow.New(conns.engineOptions(c, key))}
	runCtx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		a.engine.Run(runCtx)
	}()
	a.stop = func() {
		cancel()
		<-stopped
	}
	return a, nil
}

// Survey counts the keys, at no cost in source reads.
func (a *Auditor) Survey(ctx context.Context) (*shadow.Survey, error) { return a.engine.Survey(ctx) }

// Audit judges every entry that the app would serve.
func (a *Auditor) Audit(ctx context.Context, progress func(*shadow.Survey)) (*shadow.Survey, error) {
	if err := a.Source.Ping(ctx); err != nil {
		return nil, err
	}
	return a.engine.Audit(ctx, func(survey *shadow.Survey) {
		a.collect()
		progress(survey)
	})
}

// Check judges one entity's entries.
func (a *Auditor) Check(ctx context.Context, requests []api.CheckRequest) ([]api.CheckReply, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return a.engine.Check(ctx, requests)
}

func (a *Auditor) collect() { a.tally.Merge(a.engine.Collect()) }

// Findings returns what has been found, latest first, and the source reads that it took.
func (a *Auditor) Findings() (findings []api.Finding, sourceReads int64) {
	a.collect()
	findings = []api.Finding{}
	for _, f := range slices.SortedFunc(maps.Values(a.tally.Findings), gate.LatestFirst) {
		findings = append(findings, *f)
	}
	return findings, a.tally.SourceReads
}

// Save adds the results to the evidence, where they can fail a gate.
func (a *Auditor) Save(ctx context.Context) error {
	a.collect()
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	return state.New(a.State).Update(ctx, state.Once{Writer: state.NewID(), Update: "audit"}, func(book *gate.Book) error {
		return a.config.Plan.Add(book, &a.tally, time.Now())
	})
}

// Close ends the work and the connections.
func (a *Auditor) Close() error {
	a.stop()
	return a.Connections.Close()
}
