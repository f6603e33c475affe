package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/daemon/internal/metrics"
	"github.com/shadowd/shadowd/shadow/daemon/internal/streams"
	"github.com/shadowd/shadowd/shadow/gate"
)

const (
	commitInterval = 2 * time.Second
	retryInterval  = 200 * time.Millisecond
)

// pipeline runs one engine for one partition, under one configuration.
type pipeline struct {
	*accounts
	setup  *setup
	engine *shadow.Engine

	collectMu           sync.Mutex
	stopIntake, stopRun context.CancelFunc
	intake, run         sync.WaitGroup
}

func startPipeline(a *accounts, s *setup, previous *pipeline) *pipeline {
	opts := a.engineOptions(s.Config, a.opts.Key)
	opts.Tracer, opts.Log = a.tracer, a.log
	if count := s.State.Partitions; count > 0 {
		opts.Verify.Budget /= float64(count)
		opts.Owns = func(id string) bool { return streams.Partition(id, count) == a.partition }
	}
	p := &pipeline{accounts: a, setup: s, engine: shadow.New(opts)}
	if previous != nil {
		p.engine.Inherit(previous.engine)
	}
	var intakeCtx, runCtx context.Context
	runCtx, p.stopRun = context.WithCancel(context.Background())
	intakeCtx, p.stopIntake = context.WithCancel(runCtx)
	p.run.Go(func() { p.engine.Run(runCtx) })
	p.run.Go(func() { wait.Every(runCtx, commitInterval, func() { _ = p.flush(runCtx) }) })
	if s.State.Partitions > 0 {
		p.intake.Go(func() { p.consume(intakeCtx) })
	}
	if s.Audit.Every > 0 {
		p.intake.Go(func() { wait.Every(intakeCtx, s.Audit.Every, func() { p.audit(intakeCtx) }) })
	}
	return p
}

// collect moves the engine's results to the metrics, and to the queue for the evidence.
func (p *pipeline) collect() {
	p.collectMu.Lock()
	defer p.collectMu.Unlock()
	tally := p.engine.Collect()
	p.metrics.Add(tally)
	p.add(p.setup.Plan, tally)
}

func (p *pipeline) flush(ctx context.Context) error {
	p.collect()
	err := p.commit(ctx)
	if errors.Is(err, gate.ErrNotOwner) {
		p.deposed.Store(true)
	}
	return err
}

// stop drains the engine until ctx ends. What a stream will deliver again is left unacknowledged, and anything else is counted as abandoned.
func (p *pipeline) stop(ctx context.Context) {
	p.stopIntake()
	p.intake.Wait()
	p.engine.Drain(ctx)
	p.stopRun()
	p.run.Wait()
	if p.setup.State.Partitions == 0 {
		p.engine.Abandon()
	}
	p.collect()
}

func (p *pipeline) consume(ctx context.Context) {
	// A batch that an earlier pipeline has judged must leave the stream before we read it again.
	for p.commit(ctx) != nil && wait.For(ctx, retryInterval) {
		p.log.Debug("waiting to save the evidence", "partition", p.partition)
	}
	consumer := p.streams.Consume(p.partition)
	for ctx.Err() == nil {
		entries, err := consumer.Next(ctx)
		if err != nil {
			wait.For(ctx, retryInterval)
		}
		for _, entry := range entries {
			p.deliver(ctx, entry)
		}
	}
}

func (p *pipeline) deliver(ctx context.Context, entry streams.Entry) {
	if entry.Err != nil {
		p.log.Error("a queued batch can't be read, and is dropped", "partition", p.partition, "error", entry.Err)
		p.metrics.CountEvents(metrics.Unreadable, 1)
	}
	batch := p.setup.parser.Parse(entry.Body, entry.Arrived)
	defer batch.Release()
	p.metrics.CountEvents(metrics.Unreadable, batch.Rejected)
	batch.Receipt, batch.LostInvalidation = entry.ID, entry.LostInvalidation || entry.Err != nil
	for {
		if err := p.engine.Ingest(batch); err == nil || errors.Is(err, shadow.ErrRepeat) || !wait.For(ctx, retryInterval) {
			return
		}
	}
}

func (p *pipeline) audit(ctx context.Context) {
	survey, err := p.engine.Audit(ctx, func(*shadow.Survey) {})
	switch {
	case ctx.Err() != nil:
	case err != nil:
		p.log.Error("the audit stopped", "error", err)
	default:
		p.log.Info("audited the live store", "keys", survey.Keys, "verdicts", survey.Verdicts, "malformed", survey.Malformed,
			"abandoned_versions", survey.Abandoned, "unconfigured_namespaces", survey.Unconfigured)
	}
}

// AwaitVerdicts returns once this daemon holds no event or read without a verdict.
func (d *Daemon) AwaitVerdicts(ctx context.Context) error {
	busy := func(p *pipeline) bool { return p.engine.Backlog().Total() > 0 }
	for slices.ContainsFunc(d.pipelines(), busy) {
		if !wait.For(ctx, retryInterval) {
			return ctx.Err()
		}
	}
	return nil
}
