package loadgen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/source"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

// Run makes one load test. It writes only test entities, and removes them even if ctx ends, in which
// case the Result covers what was done. A run that misses its marks is no error: see Result.Failures.
// If only the verdicts or the cleanup fail, there is both a Result and an error.
func Run(ctx context.Context, opts Options) (*Result, error) {
	result, err := run(ctx, opts.withDefaults())
	if result == nil {
		return nil, err
	}
	if err != nil {
		result.Error = err.Error()
	}
	result.summarize()
	return result, err
}

func run(ctx context.Context, opts Options) (result *Result, err error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	schedule, err := opts.schedule()
	if err != nil {
		return nil, err
	}
	episodes, err := planEpisodes(&opts, schedule)
	if err != nil {
		return nil, err
	}
	a, err := newApp(&opts, schedule, episodes)
	if err != nil {
		return nil, err
	}
	console := newConsole(opts.Progress)
	console.say(a.describeCost(schedule, len(episodes)))
	var connections connections
	defer connections.close()
	d, err := a.connect(ctx, &connections)
	if err != nil {
		return nil, err
	}
	seeded, err := a.seed(ctx, schedule)
	defer func() { err = errors.Join(err, a.cleanUp(ctx, seeded)) }()
	if err != nil {
		return nil, err
	}
	defer a.fleet.close(context.WithoutCancel(ctx))
	if err := a.startFleet(); err != nil {
		return nil, err
	}
	if result, err = a.play(ctx, schedule, episodes, d, console); err != nil {
		return nil, err
	}
	lost := a.fleet.close(context.WithoutCancel(ctx))
	if result.Truth = a.ledger.score(opts.Workload.Faults, nil); d == nil || result.Interrupted {
		return result, nil
	}
	console.say("Waiting for the daemon's verdicts.")
	truth, err := a.awaitVerdicts(ctx, d)
	if err == nil {
		truth.Unjudged += lost
		result.Truth, result.Interrupted = truth, ctx.Err() != nil
	}
	return result, err
}

func newApp(opts *Options, schedule *workload.Schedule, episodes []episode) (*app, error) {
	documents, err := NewDocuments(opts.Namespaces)
	if err != nil {
		return nil, err
	}
	a := &app{Options: opts, documents: documents, ids: make([]string, schedule.Entities+len(episodes)), padding: paddingOf(schedule, episodes)}
	a.changes = make([]int32, len(a.ids)*len(opts.Namespaces))
	for _, ns := range opts.Namespaces {
		a.masks = append(a.masks, projection.Mask(ns))
	}
	// Runs that share a name must not share entities, or one's cleanup would be a change to the other.
	base := (100_000 + rand.Int64N(900_000)) * 10_000_000
	for i := range a.ids {
		a.ids[i] = fmt.Sprint(opts.TestPrefix, opts.Run, "-", base+int64(i))
	}
	return a, nil
}

type connections []io.Closer

func (all *connections) close() {
	for _, connection := range *all {
		_ = connection.Close()
	}
}

// connect tries every endpoint, so that nothing is written for a run that can't work. The daemon is nil without a URL.
func (a *app) connect(ctx context.Context, opened *connections) (d *daemon, err error) {
	conn, err := source.Dial(ctx, a.Source)
	if err != nil {
		return nil, fmt.Errorf("connect to Firestore: %w", err)
	}
	*opened, a.writer = append(*opened, conn), writer.New(conn, a.Source.Project, a.Source.Database)
	history, err := source.Open(ctx, a.Source)
	if err != nil {
		return nil, err
	}
	*opened, a.source = append(*opened, history), history
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := history.Read(ctx, []string{a.Namespaces[0].Path(a.ids[0])}, a.masks[0], time.Time{}, func(int, shadow.Document) {}); err != nil {
		return nil, err
	}
	if a.RedisURL != "" && a.Mode != CacheOff {
		if a.cache, err = redisstore.Open(a.RedisURL, store.Options{}); err == nil {
			*opened, err = append(*opened, a.cache), store.Ping(ctx, a.cache)
		}
		if err != nil {
			return nil, fmt.Errorf("the app's cache at %s: %w", store.Redact(a.RedisURL), err)
		}
	}
	if a.DaemonURL != "" {
		if d, err = newDaemon(a.Options); err == nil {
			*opened = append(*opened, d)
			_, err = d.pending(a.Run)
		}
	}
	return d, err
}

// play runs the schedule and the episodes side by side.
func (a *app) play(ctx context.Context, schedule *workload.Schedule, episodes []episode, d *daemon, console *console) (*Result, error) {
	result := newResult(a.Mode)
	result.Run, result.Revision, result.Workload, result.ReadPrice = a.Run, a.Revision, a.Workload.Name, a.ReadPrice
	if a.Trace != "" {
		result.Workload = filepath.Base(a.Trace)
	}
	a.useVersion(a.GlobalVersion)
	a.start = time.Now()
	if bump := a.Workload.VersionBump; bump > 0 {
		a.ledger.bumped = a.start.Add(bump)
		defer time.AfterFunc(bump, func() { a.useVersion(a.lastVersion()) }).Stop()
	}
	m := &meter{result: result, start: a.start, lateAfter: a.LateAfter}
	playing, abandon := context.WithCancel(ctx)
	defer abandon()
	var planting sync.WaitGroup
	defer planting.Wait()
	planting.Go(func() { a.playEpisodes(playing, episodes) })
	defer console.follow(m, schedule.Duration)()
	if err := (&traffic{app: a, meter: m, daemon: d}).run(ctx, schedule); err != nil {
		abandon()
		return nil, err
	}
	m.Lock()
	defer m.Unlock()
	m.stop(schedule, ctx.Err() != nil)
	return result, nil
}
