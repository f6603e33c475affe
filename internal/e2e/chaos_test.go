package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
)

var (
	chaosRounds = flag.Int("chaos-rounds", 6, "how many faults TestChaos lives through")
	chaosSeed   = flag.Uint64("chaos-seed", 1, "picks the victims and the lengths of the faults")
)

// The app keeps `sound` right. It forgets a third of the invalidations of `broken`, whose gate must never pass.
const chaosConfig = `
source: {project: sandbox}
shadow: {url: "redis://%s"}
state: {partitions: 6}
verify: {budget: 100000, window: 3s}
namespaces:
  sound: {document: "sound/{id}", fields: [v], value: "doc.?v.orValue(0)", ttl: 20s, risk: low}
  broken: {document: "broken/{id}", fields: [v], value: "doc.?v.orValue(0)", ttl: 20s, risk: low}
stages:
  - {name: sound-shadow, namespaces: [sound], mode: shadow}
  - {name: sound-live, namespaces: [sound], mode: live}
  - &lax {name: broken-shadow, namespaces: [broken], mode: shadow, min_duration: 0s, min_entities: 1, max_stale: 1, max_stale_changes: 0.1,
          max_raced: 1, max_errors: 1, max_latency_ratio: 1000000}
  - {<<: *lax, name: broken-live, mode: live}
`

// chaosApp is one instance of an app, with users and a cache of its own, and a mirror that retries until it is answered.
type chaosApp struct {
	name   string
	random *rand.Rand
	source *writer.Writer
	skew   atomic.Int64

	mu     sync.Mutex
	queued []api.Event
	acked  map[string]int64 // reads, by stage
}

func (a *chaosApp) now() float64 { return float64(time.Now().UnixMicro()+a.skew.Load()) / 1e6 }

func (a *chaosApp) emit(event api.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	event.At = a.now()
	a.queued = append(a.queued, event)
}

func (a *chaosApp) serve(ctx context.Context, t *testing.T) {
	type user struct {
		truth, cached int
		expires       time.Time
	}
	users := map[[2]string]user{}
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		namespace, id := []string{"sound", "broken"}[a.random.IntN(2)], fmt.Sprint(a.name, "-", a.random.IntN(100))
		u := users[[2]string{namespace, id}]
		if a.random.IntN(25) == 0 {
			u.truth = (u.truth + 1 + a.random.IntN(2)) % 3 // so that values come back
			if _, err := a.source.Set(context.WithoutCancel(ctx), namespace+"/"+id, map[string]any{"v": u.truth}); err != nil {
				t.Error(err)
			}
			if namespace == "sound" || a.random.IntN(3) > 0 {
				u.expires = time.Time{}
				a.emit(api.Event{Op: api.OpInvalidate, Namespace: namespace, ID: id})
			}
		} else {
			result := api.ResultHit
			if time.Now().After(u.expires) {
				result, u.cached, u.expires = api.ResultMiss, u.truth, time.Now().Add(20*time.Second)
			}
			a.emit(api.Event{Op: api.OpRead, Namespace: namespace, ID: id, Result: result, Value: fmt.Append(nil, u.cached)})
			a.emit(api.Event{Op: api.OpRead, Namespace: namespace, ID: id, Result: api.ResultDisabled, Value: fmt.Append(nil, u.truth)})
		}
		users[[2]string{namespace, id}] = u
	}
}

func (a *chaosApp) mirror(served <-chan struct{}, anyReplica func() *testenv.Daemon) {
	for seq, closing := int64(1), false; !closing; seq++ {
		select {
		case <-served:
			closing = true
		case <-time.After(100 * time.Millisecond):
		}
		a.mu.Lock()
		events, through := a.queued, a.now()
		a.queued = nil
		a.mu.Unlock()
		for status := 0; status != http.StatusAccepted; time.Sleep(10 * time.Millisecond) {
			body, _ := json.Marshal(api.Sender{Op: api.OpSender, Sender: a.name, Seq: seq, SentAt: a.now(), Through: through, Closing: closing})
			for _, event := range events {
				line, _ := json.Marshal(event)
				body = append(append(body, '\n'), line...)
			}
			status, _ = anyReplica().Call("/v1/events", body)
		}
		for _, event := range events {
			if event.Op == api.OpRead {
				a.acked[event.Namespace+map[bool]string{true: "-shadow", false: "-live"}[event.Result == api.ResultDisabled]]++
			}
		}
	}
}

type fleet struct {
	t        *testing.T
	random   *rand.Rand
	redis    *testenv.Process
	restart  func() *testenv.Process
	source   *testenv.TCPProxy
	serve    func() *testenv.Daemon
	replicas [3]atomic.Pointer[testenv.Daemon]
	apps     []*chaosApp
}

func newFleet(t *testing.T, firestore string) *fleet {
	f := &fleet{t: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), source: testenv.Proxy(t, firestore)}
	port, dir := testenv.FreePort(t), t.TempDir()
	f.restart = func() *testenv.Process {
		return testenv.RedisOn(t, port, "--dir", dir, "--appendonly", "yes", "--appendfsync", "always")
	}
	f.redis = f.restart()
	config := testenv.WriteFile(t, "shadowd.yaml", fmt.Sprintf(chaosConfig, testenv.Addr(port)))
	f.serve = func() *testenv.Daemon {
		return testenv.Serve(t, testenv.FreePort(t), f.source.Addr, "--config", config)
	}
	for i := range f.replicas {
		f.replicas[i].Store(f.serve().AwaitReady())
	}
	return f
}

func (f *fleet) anyReplica() *testenv.Daemon { return f.replicas[rand.IntN(len(f.replicas))].Load() }

// suffer starts a fault, lets it last, and ends it.
func (f *fleet) suffer(round int) {
	last := func() { time.Sleep(time.Duration(500+f.random.IntN(6000)) * time.Millisecond) }
	victim := &f.replicas[f.random.IntN(len(f.replicas))]
	switch round % 7 {
	case 0:
		victim.Load().Stop(syscall.SIGKILL)
		last()
		victim.Store(f.serve())
	case 1:
		f.redis.Stop(syscall.SIGKILL)
		last()
		f.redis = f.restart()
	case 2:
		f.source.Cut()
		last()
	case 3:
		f.apps[f.random.IntN(len(f.apps))].skew.Store(int64(f.random.NormFloat64() * 10e6))
		last()
	case 4:
		f.redis.Signal(syscall.SIGSTOP)
		last()
		f.redis.Signal(syscall.SIGCONT)
	case 5:
		f.source.Delay(time.Duration(f.random.IntN(2000)) * time.Millisecond)
		last()
	case 6: // a replica that outlives its leases, and then carries on
		victim.Load().Signal(syscall.SIGSTOP)
		time.Sleep(7 * time.Second)
		victim.Load().Signal(syscall.SIGCONT)
	}
	f.source.Restore()
	time.Sleep(time.Second)
}

// gates fails the test if a broken stage passes.
func (f *fleet) gates() (gates api.Gates) {
	f.anyReplica().Get("/v1/gates", &gates)
	for _, g := range gates.Gates {
		if g.Namespaces[0] == "broken" && (g.Verdict == api.Pass || !g.PassedAt.IsZero()) {
			f.t.Errorf("wrongly passed: %s", g.Summary)
		}
	}
	return gates
}

func TestChaos(t *testing.T) {
	t.Parallel()
	firestore, err := sandbox.StartFirestore(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer firestore.Close()
	source, _ := writer.Dial(firestore.Addr, sandbox.Project)
	defer source.Close()
	f := newFleet(t, firestore.Addr)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for i := range uint64(3) {
		app := &chaosApp{name: fmt.Sprint("app", i), random: rand.New(rand.NewPCG(*chaosSeed, i)), source: source, acked: map[string]int64{}}
		served := make(chan struct{})
		f.apps = append(f.apps, app)
		running.Go(func() { defer close(served); app.serve(ctx, t) })
		running.Go(func() { app.mirror(served, f.anyReplica) })
	}
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			f.gates()
		}
	})
	for round := range *chaosRounds {
		f.suffer(round)
	}
	stop()
	running.Wait()

	var gates api.Gates
	var unaccounted string
	defer func() { t.Log(unaccounted) }()
	testenv.Eventually(t, "every acknowledged read to be counted, once", func() bool {
		gates, unaccounted = f.gates(), ""
		for _, g := range gates.Gates {
			c, acked, verdicts := g.Coverage[0], int64(0), int64(0)
			for _, app := range f.apps {
				acked += app.acked[g.Stage]
			}
			for _, n := range c.Verdicts {
				verdicts += n
			}
			if c.Reads != acked || c.Hits != verdicts {
				unaccounted += fmt.Sprintf("%s: %d of %d reads, and %d verdicts on %d hits\n", g.Stage, c.Reads, acked, verdicts, c.Hits)
			}
		}
		return unaccounted == "" && len(gates.Gates) > 0
	})
	for _, g := range gates.Gates {
		c := g.Coverage[0]
		t.Logf("%s: %d reads, verdicts %v, %d of %d changes stale", g.Stage, c.Reads, c.Verdicts, c.StaleChanges, c.TestedChanges)
		if wrong := c.Verdicts[api.Stale] + c.Verdicts[api.Divergent]; (wrong > 0) != (c.Namespace == "broken") || c.Verdicts[api.Divergent] > 0 {
			t.Errorf("%s has %d wrong reads", g.Stage, wrong)
		}
	}
	var falseAlarms api.Findings
	if f.anyReplica().Get("/v1/findings?namespace=sound&limit=3", &falseAlarms); len(falseAlarms.Findings) > 0 {
		t.Errorf("false alarms: %+v", falseAlarms.Findings)
	}
}
