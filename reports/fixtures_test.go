package reports_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
)

var start = time.Date(2026, 6, 15, 0, 0, 0, 0, time.UTC)

// rollout is a book that a test fills, through the real gate code.
type rollout struct {
	testing.TB
	namespaces []*projection.Namespace
	plan       *gate.Plan
	book       *gate.Book
	now        time.Time
}

// newRollout has a stage for each namespace, each after the one before. The namespace byok is critical.
func newRollout(t testing.TB, names ...string) *rollout {
	r := &rollout{TB: t, book: gate.NewBook(), now: start}
	stages := make([]gate.Stage, len(names))
	for i, name := range names {
		spec := projection.Spec{Document: "users/{id}", Fields: []string{"a"}, Value: `doc.?a.orValue("")`, TTL: 5 * time.Minute, Risk: "low"}
		if name == "byok" {
			spec.Risk = "critical"
		}
		ns, err := projection.Compile(name, spec)
		r.must(err)
		r.namespaces = append(r.namespaces, ns)
		stages[i].SetDefaults()
		stages[i].Name, stages[i].Namespaces = "enable-"+name, []string{name}
		if i > 0 {
			stages[i].After = []string{stages[i-1].Name}
		}
	}
	var err error
	r.plan, err = gate.NewPlan(stages, r.namespaces, "source", time.Second)
	r.must(err)
	return r
}

func (r *rollout) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// tick moves the clock on, and enters what fill tallies.
func (r *rollout) tick(by time.Duration, fill func(*shadow.Tally)) {
	r.now = r.now.Add(by)
	tally := &shadow.Tally{Findings: map[string]*api.Finding{}}
	fill(tally)
	r.must(r.plan.Add(r.book, tally, r.now))
}

// reads tallies hits that match, from a sender that samples one entity in ten.
func (r *rollout) reads(tally *shadow.Tally, series shadow.Series, hits, misses int64) *shadow.Evidence {
	e := tally.Of(series)
	e.LastEvent = r.now.UnixMicro()
	e.Counts[shadow.Lookups(api.ResultHit)], e.Counts[shadow.Lookups(api.ResultMiss)] = hits, misses
	e.Counts[shadow.Verdicts(api.Match)], e.Counts[shadow.WeightedHits] = hits, hits*10_000
	return e
}

func (r *rollout) report(run string) reports.Rollout {
	gates := r.plan.Evaluate(r.book, gate.Moment{Now: r.now, Run: run})
	return reports.NewRollout(r.plan, r.book, reports.Input{Gates: gates, Namespaces: r.namespaces, Run: run, Now: r.now, ReadPrice: api.DefaultReadPrice})
}

// twoDays has a stage that passes, one that fails and two that are open. userText is its revision and its reset's reason.
func twoDays(t testing.TB, userText string) reports.Rollout {
	names := []string{"user_language", "transcription_prefs", "ai_profile", "byok"}
	r, random := newRollout(t, names...), rand.New(rand.NewPCG(1, 2))
	r.must(r.plan.Reset(r.book, &r.plan.Stages[1], userText, r.now))
	for step := range 2 * 24 * 6 {
		r.tick(10*time.Minute, func(tally *shadow.Tally) {
			tally.SourceReads = 9000
			for i, name := range names {
				hits := int64(70_000 / math.Exp2(float64(i)) * (1 + 0.4*math.Sin(float64(step)/23) + random.Float64()/10))
				e := r.reads(tally, shadow.Series{Namespace: name, Mode: api.ModeShadow}, hits, 9000)
				for range 10 {
					e.CacheLatency.Observe(0.0007*math.Exp(random.NormFloat64()/2), shadow.LatencyScale)
					e.SourceLatency.Observe(0.018*math.Exp(random.NormFloat64()/2), shadow.LatencyScale)
					e.Entities = append(e.Entities, random.Uint64())
				}
				e.Changes, e.Counts[shadow.ExposedReads] = []shadow.Change{{Entity: random.Uint64()}}, 3
				if i != 1 || step%4 != 0 {
					continue
				}
				age, cause := 1+250*random.Float64()*random.Float64(), []api.Cause{api.MissedInvalidation, api.MissedInvalidation, api.FillRace}[step%3]
				e.Changes[0].Outcome = shadow.StaleChange
				e.Counts[shadow.Verdicts(api.Match)]--
				e.Counts[shadow.Verdicts(api.Stale)], e.Counts[shadow.Episodes(cause)] = 1, 1
				e.StaleAge.Observe(age, shadow.AgeScale)
				id := fmt.Sprintf("%016x", random.Uint64())
				tally.Findings[id] = &api.Finding{ID: id, At: r.now, Namespace: name, Mode: api.ModeShadow, Verdict: api.Stale, Cause: cause,
					AgeSeconds: age, Reads: 1, Fields: []string{"vocabulary"}, Revision: userText, SealedID: "sealed-id"}
			}
		})
	}
	return r.report("")
}

func written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// inOrder checks that text has each of parts, one after the other.
func inOrder(t testing.TB, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
		rest = after
	}
}
