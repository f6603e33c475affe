package loadgen

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shadowd/shadowd/internal/wait"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
)

const (
	// margin keeps an episode's steps further apart than the daemon's doubt about clocks.
	margin = 300 * time.Millisecond
	// maxFindingsPerNamespace is within what a daemon keeps of a run.
	maxFindingsPerNamespace = 1500
)

// episode is one fault, played out on an entity that nothing else touches, so that its truth is plain.
type episode struct {
	workload.Op
	fault workload.Fault
}

// planEpisodes spreads the workload's faults over the run and its namespaces, after the schedule's own entities.
func planEpisodes(o *Options, schedule *workload.Schedule) (episodes []episode, err error) {
	findings := 0
	for _, fault := range workload.Faults {
		for range o.Workload.Faults[fault] {
			namespace := schedule.Namespaces[len(episodes)%len(schedule.Namespaces)]
			episodes = append(episodes, episode{workload.Op{Namespace: namespace}, fault})
			if !fault.Harmless() {
				findings++
			}
		}
	}
	if most := maxFindingsPerNamespace * len(schedule.Namespaces); findings > most {
		return nil, fmt.Errorf("a daemon keeps too few findings for %d faults; plant at most %d in one run", findings, most)
	}
	rand.New(rand.NewPCG(o.Workload.Seed, 1)).Shuffle(len(episodes), func(i, j int) { episodes[i], episodes[j] = episodes[j], episodes[i] })
	room := max(0, schedule.Duration-o.Verify.Tolerance-3*margin)
	for i := range episodes {
		episodes[i].Entity, episodes[i].At = schedule.Entities+i, room/time.Duration(len(episodes))*time.Duration(i)
	}
	return episodes, nil
}

func (a *app) playEpisodes(ctx context.Context, episodes []episode) {
	var playing sync.WaitGroup
	defer playing.Wait()
	for _, e := range episodes {
		if !wait.For(ctx, e.At-time.Since(a.start)) {
			return
		}
		playing.Go(func() {
			p := &player{app: a, episode: e, ctx: context.WithoutCancel(ctx), pause: func(d time.Duration) { wait.For(ctx, d) }}
			if at, ok := p.play(); ok && !p.spoiled && ctx.Err() == nil {
				a.ledger.plant(planted{e.fault, a.Namespaces[e.Namespace].Name, at})
			}
		})
	}
}

// player plays one episode. Any step that goes wrong spoils it.
type player struct {
	*app
	episode
	ctx     context.Context
	pause   func(time.Duration)
	spoiled bool
}

// play returns the time by which the episode's finding is known, and whether the app behaved as the fault should make it.
func (p *player) play() (at time.Time, ok bool) {
	ns := p.Namespaces[p.Namespace]
	switch p.fault {
	case workload.OversizedEntry:
		return at, p.read(nil).result == api.ResultPayloadTooLarge
	case workload.MalformedEntry:
		p.store([]byte(`{"v": 1, "kind": "value", "payl`), ns.TTL)
		return at, p.read(nil).result == api.ResultDecodeError
	case workload.ForeignEntry:
		neighbour := p.ids[p.Entity-1]
		value, err := encodeProjection(ns, p.documents.Initial(neighbour, valueNumber(p.Entity-1, 0))[ns.Path(neighbour)])
		p.store(newEntry(ns, value))
		served := p.read(nil)
		return served.began, err == nil && served.result == api.ResultHit
	}
	change := func() {
		var asMeant bool
		at, asMeant, _ = p.change(p.ctx, p.Op, p.fault)
		p.spoiled = p.spoiled || !asMeant
		p.pause(margin)
	}
	var first read
	if p.fault == workload.FillRace {
		first = p.read(change)
	} else {
		first = p.read(nil)
		p.pause(margin)
		change()
	}
	p.pause(p.Verify.Tolerance)
	last := p.read(nil)
	if p.Mode == CacheOff { // only the daemon's shadow entry is stale, and it must not have expired
		return at, !bytes.Equal(last.value, first.value) && last.began.Sub(first.began) < fscache.JitterTTL(ns.TTL, 0)
	}
	return at, bytes.Equal(last.value, first.value) != (p.fault == workload.CleanChange)
}

// read makes one read. On a miss it calls duringFetch, if set, before the value is stored.
func (p *player) read(duringFetch func()) read {
	reads := []read{{Op: p.Op, began: time.Now(), result: api.ResultDisabled}}
	if p.Mode.usesCache() {
		p.lookUp(p.ctx, reads)
	}
	r := &reads[0]
	if r.result == api.ResultHit {
		return *r
	}
	if p.fetch(p.ctx, r) != nil {
		p.spoiled = true
		return *r
	}
	if duringFetch != nil {
		duringFetch()
	}
	p.fill(p.ctx, r)
	return *r
}

func (p *player) store(text []byte, ttl time.Duration) {
	if p.cache.Set(p.ctx, p.key(int(p.version.Load()), p.Entity, p.Namespace), text, ttl) != nil {
		p.spoiled = true
	}
}
