package state_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/gate/state"
	"github.com/shadowd/shadowd/shadow/projection"
)

var (
	newFixture = flag.String("new-fixture", "", "write the evidence of this version to a file")
	now        = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	plan       = newPlan()
)

func newPlan() *gate.Plan {
	ns, _ := projection.Compile("ns", projection.Spec{Document: "users/{id}", Fields: []string{"f"}, Value: `doc.?f.orValue("")`, TTL: time.Minute, Risk: "low"})
	var stage gate.Stage
	stage.SetDefaults()
	stage.Name, stage.Namespaces, stage.MinDuration, stage.MinEntities, stage.Drills = "stage", []string{"ns"}, 0, 1, true
	p, err := gate.NewPlan([]gate.Stage{stage}, []*projection.Namespace{ns}, "project", time.Second)
	if err != nil {
		panic(err)
	}
	return p
}

func connect(t *testing.T) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
	t.Cleanup(func() { client.Close() })
	return client
}

func update(t *testing.T, s *state.Store, once state.Once, change func(*gate.Book) error) {
	t.Helper()
	if err := s.Update(t.Context(), once, change); err != nil {
		t.Error(err)
	}
}

// clean adds enough to pass.
func clean(book *gate.Book) error {
	var tally shadow.Tally
	e := tally.Of(shadow.Series{Namespace: "ns", Mode: api.ModeShadow})
	e.Counts[shadow.Lookups(api.ResultHit)], e.Counts[shadow.Verdicts(api.Match)], e.LastEvent = 1000, 1000, now.UnixMicro()
	e.CacheLatency.Observe(0.001, shadow.LatencyScale)
	for i := range uint64(200) {
		e.Entities, e.Changes = append(e.Entities, i*0x9E3779B97F4A7C15), append(e.Changes, shadow.Change{Entity: i})
	}
	return plan.Add(book, &tally, now)
}

// failingDrill adds a failure on other pages than those of clean.
func failingDrill(book *gate.Book) error {
	tally := shadow.Tally{Findings: map[string]*api.Finding{"a1": {ID: "a1", Namespace: "ns", Run: "r", Verdict: api.Divergent, Reads: 1, At: now}}}
	tally.Of(shadow.Series{Namespace: "ns", Mode: api.ModeShadow, Run: "r"}).Counts[shadow.Verdicts(api.Divergent)] = 1
	return plan.Add(book, &tally, now)
}

func decide(t *testing.T, s *state.Store) (g api.Gate) {
	t.Helper()
	update(t, s, state.Once{}, func(book *gate.Book) error {
		g = plan.Evaluate(book, gate.Moment{Now: now}).Gates[0]
		return nil
	})
	return g
}

func TestEachUpdateCountsOnce(t *testing.T) {
	client := connect(t)
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			s := state.New(client)
			for n := range 10 {
				update(t, s, state.Once{Writer: fmt.Sprint(writer), Update: fmt.Sprint(n / 2)}, clean) // each is retried once
			}
		})
	}
	writers.Wait()
	if c := decide(t, state.New(client)).Coverage[0]; c.Hits != 15_000 || c.Entities != 200 {
		t.Errorf("got %+v", c)
	}
}

func TestLosingAnyPartNeverGivesAPass(t *testing.T) {
	client := connect(t)
	update(t, state.New(client), state.Once{}, func(book *gate.Book) error { return errors.Join(clean(book), failingDrill(book)) })
	whole := client.HGetAll(t.Context(), state.Key).Val()
	for field := range whole {
		for _, damage := range [][]any{{"HDEL", state.Key, field}, {"HSET", state.Key, field, "torn"}} {
			client.Del(t.Context(), state.Key)
			client.HSet(t.Context(), state.Key, whole)
			client.Do(t.Context(), damage...)
			update(t, state.New(client), state.Once{}, clean)
			if g := decide(t, state.New(client)); g.Verdict == api.Pass {
				t.Errorf("after %v: %s", damage, g.Summary)
			}
			s := state.New(client)
			update(t, s, state.Once{}, func(book *gate.Book) error { return plan.Reset(book, &plan.Stages[0], "lost", now) })
			if update(t, s, state.Once{}, clean); decide(t, s).Verdict != api.Pass {
				t.Errorf("after %v and a reset: %s", damage, decide(t, s).Summary)
			}
		}
	}
}

func TestARunningDaemonPutsBackWhatRedisLost(t *testing.T) {
	client := connect(t)
	s := state.New(client)
	update(t, s, state.Once{}, clean)
	decide(t, s)
	beforeFailure := client.HGetAll(t.Context(), state.Key).Val()
	update(t, s, state.Once{}, failingDrill)
	for _, kept := range []map[string]string{beforeFailure, nil} {
		client.Del(t.Context(), state.Key)
		client.HSet(t.Context(), state.Key, kept)
		decide(t, s)
		if g := decide(t, state.New(client)); g.Verdict != api.Fail || g.Coverage[0].Hits != 1000 {
			t.Error(g.Summary)
		}
	}
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	client := connect(t)
	client.HSet(t.Context(), state.Key, "manifest", fmt.Sprintf(`{"format": %d}`, state.Format+1))
	if err := state.New(client).Update(t.Context(), state.Once{}, clean); !errors.Is(err, state.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

// The fixture was written by an earlier build, and must never be written again.
func TestFormatOneOpens(t *testing.T) {
	client := connect(t)
	if *newFixture != "" {
		writeFixture(t, connect(t))
	}
	var fields map[string][]byte
	text, err := os.ReadFile("testdata/format-1.json")
	if err = errors.Join(err, json.Unmarshal(text, &fields)); err != nil {
		t.Fatal(err)
	}
	for field, value := range fields {
		client.HSet(t.Context(), state.Key, field, value)
	}
	s := state.New(client)
	update(t, s, state.Once{}, clean)
	g := decide(t, s)
	if c := g.Coverage[0]; !strings.Contains(g.Summary, "never true") || c.Hits != 2000 || c.Entities != 200 || c.TestedChanges != 400 || g.Resets[0].Reason != "a reason" {
		t.Errorf("got %s %+v", g.Summary, c)
	}
	s.Peek(func(book *gate.Book) {
		findings := book.Findings(10, func(*api.Finding) bool { return true })
		if latency := plan.Ledger(book, "ns", api.ModeShadow, "").Fair.CacheLatency; len(findings) != 1 || findings[0].ID != "a1" || latency.Buckets[5] != 2 {
			t.Errorf("got %+v and %v", findings, latency)
		}
	})
}

func writeFixture(t *testing.T, client *redis.Client) {
	update(t, state.New(client), state.Once{Writer: "w", Update: "u"}, func(book *gate.Book) error {
		book.Claim(0, 1, "w")
		return errors.Join(plan.Reset(book, &plan.Stages[0], "a reason", now), clean(book), failingDrill(book))
	})
	fields := map[string][]byte{}
	for field, value := range client.HGetAll(t.Context(), state.Key).Val() {
		fields[field] = []byte(value)
	}
	text, _ := json.MarshalIndent(fields, "", "  ")
	if err := os.WriteFile(*newFixture, append(text, '\n'), 0o644); err != nil {
		t.Fatal(err)
	}
}

func ExampleStore_Update() {
	server, _ := miniredis.Run()
	defer server.Close()
	store := state.New(redis.NewClient(&redis.Options{Addr: server.Addr()}))
	once := state.Once{Writer: "this daemon", Update: state.NewID()}
	for range 2 { // as after a reply that was lost
		_ = store.Update(context.Background(), once, func(book *gate.Book) error {
			return plan.Add(book, &shadow.Tally{Work: shadow.Work{SourceReads: 7}}, now)
		})
	}
	store.Peek(func(book *gate.Book) { fmt.Println(book.Spending().SourceReads) })
	// Output: 7
}
