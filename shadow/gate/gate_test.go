package gate_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
)

const poll = 5 * time.Minute

// rollout is a book with a clock. Its stage "first" judges the namespace "ns".
type rollout struct {
	t      testing.TB
	spec   projection.Spec
	stages []gate.Stage
	plan   *gate.Plan
	book   *gate.Book
	now    time.Time
	next   uint64
}

func newRollout(t testing.TB, change ...func(*rollout)) *rollout {
	r := &rollout{t: t, book: gate.NewBook(), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), stages: make([]gate.Stage, 2)}
	r.spec = projection.Spec{Document: "users/{id}", Fields: []string{"f"}, Value: `doc.?f.orValue("")`, TTL: 5 * time.Minute, Risk: "low"}
	for i, name := range []string{"first", "second"} {
		r.stages[i].SetDefaults()
		r.stages[i].Name, r.stages[i].Namespaces, r.stages[i].MinDuration = name, []string{"ns"}, time.Hour
	}
	r.stages[1].Mode, r.stages[1].After = api.ModeLive, []string{"first"}
	r.configure(change...)
	return r
}

func (r *rollout) configure(change ...func(*rollout)) {
	for _, apply := range change {
		apply(r)
	}
	ns, err := projection.Compile("ns", r.spec)
	if err == nil {
		r.plan, err = gate.NewPlan(r.stages, []*projection.Namespace{ns}, "project", time.Second)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

func critical(r *rollout) { r.spec.Risk, r.stages[0].Review = "critical", "https://example.com/review" }

func hash(n uint64) uint64 {
	n = (n + 1) * 0x9E3779B97F4A7C15
	return (n ^ n>>31) * 0xBF58476D1CE4E5B9
}

// traffic is five minutes of a healthy cache, as changed by its options.
type traffic struct {
	series       shadow.Series
	result       api.Result
	verdict      api.Verdict
	reads        int64
	clean, stale int
	oneEntity    bool
	also         map[shadow.Counter]int64
}

func (r *rollout) run(span time.Duration, change ...func(*traffic)) {
	tr := traffic{series: shadow.Series{Namespace: "ns", Mode: api.ModeShadow}, result: api.ResultHit, verdict: api.Match, reads: 1_000_000, clean: 20}
	for _, apply := range change {
		apply(&tr)
	}
	entity := func() uint64 {
		if r.next++; tr.oneEntity {
			return hash(0)
		}
		return hash(r.next)
	}
	for range span / poll {
		r.add(tr.series, func(e *shadow.Evidence) {
			if e.Counts[shadow.Lookups(tr.result)] = tr.reads; tr.result == api.ResultHit {
				e.Counts[shadow.Verdicts(tr.verdict)] += tr.reads - int64(tr.stale)
				e.Counts[shadow.Verdicts(api.Stale)] += int64(tr.stale)
				e.Counts[shadow.Episodes(api.FillRace)] = int64(tr.stale)
				for range 20 {
					e.Entities = append(e.Entities, entity())
				}
			}
			for i := range tr.clean + tr.stale {
				e.Changes = append(e.Changes, shadow.Change{Entity: entity(), Outcome: map[bool]shadow.Outcome{false: shadow.CleanChange, true: shadow.StaleChange}[i < tr.stale]})
				e.Counts[shadow.ExposedReads]++
			}
			for counter, n := range tr.also {
				e.Counts[counter] += n
			}
		})
	}
}

func (r *rollout) add(series shadow.Series, fill func(*shadow.Evidence)) {
	r.now = r.now.Add(poll)
	var tally shadow.Tally
	evidence := tally.Of(series)
	evidence.LastEvent = r.now.UnixMicro()
	fill(evidence)
	if err := r.plan.Add(r.book, &tally, r.now); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rollout) gates() []api.Gate { return r.plan.Evaluate(r.book, gate.Moment{Now: r.now}).Gates }

func checkNamed(g api.Gate, name string) api.Check {
	return g.Checks[slices.IndexFunc(g.Checks, func(c api.Check) bool { return c.Name == name })]
}

func (r *rollout) expect(stage int, verdict api.Decision, because string) {
	r.t.Helper()
	if g := r.gates()[stage]; g.Verdict != verdict || (because != "" && checkNamed(g, because).Verdict != verdict) {
		r.t.Errorf("want %s by %s, got: %s", verdict, because, g.Summary)
	}
}

func live(tr *traffic)    { tr.series.Mode = api.ModeLive }
func testRun(tr *traffic) { tr.series.Run = "r1" }

func with(counter shadow.Counter, n int64) func(*traffic) {
	return func(tr *traffic) { tr.also = map[shadow.Counter]int64{counter: n} }
}

const day, week = 24 * time.Hour, 7 * 24 * time.Hour

func TestNoneOfThesePasses(t *testing.T) {
	for name, c := range map[string]struct {
		story   func(*rollout)
		verdict api.Decision
		because string
	}{
		"(a healthy cache does)": {func(r *rollout) { r.run(day) }, api.Pass, ""},
		"(a critical one too)":   {func(r *rollout) { r.configure(critical); r.run(2 * day) }, api.Pass, ""},
		"no traffic":             {func(*rollout) {}, api.Inconclusive, "max_silence"},
		"misses only":            {func(r *rollout) { r.run(day, func(tr *traffic) { tr.result = api.ResultMiss }) }, api.Inconclusive, "max_stale"},
		"errors only":            {func(r *rollout) { r.run(day, func(tr *traffic) { tr.result = api.ResultRedisError }) }, api.Inconclusive, "max_errors"},
		"unchanged keys only":    {func(r *rollout) { r.run(week, func(tr *traffic) { tr.clean = 0 }) }, api.Inconclusive, "max_stale_changes"},
		"one busy entity":        {func(r *rollout) { r.run(week, func(tr *traffic) { tr.oneEntity = true }) }, api.Inconclusive, "max_stale_changes"},
		"a dead mirror":          {func(r *rollout) { r.run(day); r.now = r.now.Add(11 * time.Minute) }, api.Inconclusive, "max_silence"},
		"a load test's evidence": {func(r *rollout) { r.stages[0].Drills = true; r.configure(); r.run(day, testRun) }, api.Inconclusive, "min_entities"},
		"an audit's evidence":    {func(r *rollout) { r.run(day, func(tr *traffic) { tr.series.Mode = api.ModeAudit }) }, api.Inconclusive, "max_stale"},
		"a TTL changed since":    {func(r *rollout) { r.run(day); r.spec.TTL = time.Hour; r.configure() }, api.Inconclusive, "max_stale_changes"},
		"a sender's other TTL":   {func(r *rollout) { r.run(day); r.run(poll, with(shadow.OtherPolicyReads, 1)) }, api.Inconclusive, "policy"},
		"a regression":           {func(r *rollout) { r.run(week); r.run(time.Hour, func(tr *traffic) { tr.stale = 5 }) }, api.Fail, "last_hour"},
		"a slow regression": {func(r *rollout) {
			r.run(week)
			r.run(2*time.Hour, func(tr *traffic) { tr.clean = 0 })
			r.run(poll, func(tr *traffic) { tr.clean, tr.stale = 0, 1 })
		}, api.Inconclusive, "last_hour"},
		"one stale BYOK read": {func(r *rollout) {
			r.configure(critical)
			r.run(poll, func(tr *traffic) { tr.stale = 1 })
			r.run(week)
		}, api.Fail, "critical_stale"},
		"one unresolved BYOK read": {func(r *rollout) { r.configure(critical); r.run(week); r.run(poll, with(shadow.UnresolvedReads, 1)) }, api.Inconclusive, "critical_stale"},
		"BYOK without a review":    {func(r *rollout) { r.spec.Risk = ""; r.configure(); r.run(week) }, api.Inconclusive, "review"},
		"one divergent audit": {func(r *rollout) {
			r.run(day)
			r.run(poll, func(tr *traffic) { tr.series.Mode, tr.verdict, tr.reads = api.ModeAudit, api.Divergent, 1 })
		}, api.Fail, "divergent"},
		"one unexplained read": {func(r *rollout) { r.run(day); r.run(poll, with(shadow.UnexplainedReads, 1)) }, api.Inconclusive, "unexplained"},
		"a source that is down": {func(r *rollout) {
			r.run(week)
			r.run(poll, func(tr *traffic) { tr.verdict = api.Unverified })
		}, api.Inconclusive, "max_unverified"},
		"a projection that differs": {func(r *rollout) {
			r.run(day)
			r.run(poll, func(tr *traffic) { tr.series.Mode, tr.verdict, tr.reads = api.ModeControl, api.Divergent, 1 })
		}, api.Inconclusive, "max_control_mismatch"},
		"two reads a day apart": {func(r *rollout) { r.run(poll); r.now = r.now.Add(day); r.run(poll) }, api.Inconclusive, "min_duration"},
		"one busy, faulty entity": {func(r *rollout) {
			r.run(time.Hour)
			r.run(time.Hour, func(tr *traffic) { tr.oneEntity = true })
			r.run(day, func(tr *traffic) { tr.oneEntity, tr.stale = true, 5 })
		}, api.Fail, "max_stale_changes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRollout(t)
			c.story(r)
			r.expect(0, c.verdict, c.because)
		})
	}
}

func TestUnresolvedChangesHoldBackButNeverFail(t *testing.T) {
	r := newRollout(t)
	r.run(2 * time.Hour)
	r.add(shadow.Series{Namespace: "ns", Mode: api.ModeShadow}, func(e *shadow.Evidence) {
		for i := range uint64(5000) {
			e.Changes = append(e.Changes, shadow.Change{Entity: hash(i), Outcome: shadow.UnresolvedChange})
		}
	})
	r.expect(0, api.Inconclusive, "max_stale_changes")
}

func TestAPassIsRecordedUntilAFailure(t *testing.T) {
	r := newRollout(t)
	r.run(day, live)
	r.expect(1, api.Inconclusive, "after")
	r.run(day)
	r.expect(0, api.Pass, "")
	r.run(day, live) // the cache is fully on, so shadow evidence ends
	r.expect(0, api.Inconclusive, "max_silence")
	r.expect(1, api.Pass, "")
	if all := r.plan.Evaluate(r.book, gate.Moment{Now: r.now}); all.Verdict != api.Pass {
		t.Error(all.Summary)
	}
	r.run(poll, func(tr *traffic) { tr.verdict, tr.reads = api.Divergent, 1 })
	r.expect(1, api.Inconclusive, "after")
	if !r.gates()[1].PassedAt.IsZero() {
		t.Error("a stage after a revoked one still lets later ones go on")
	}
}

func TestOnlyTheAppsOwnCacheErrorsFail(t *testing.T) {
	r := newRollout(t, func(r *rollout) { r.stages[0].MinHitRate = 0.9 })
	r.run(day)
	r.expect(0, api.Pass, "")
	r.run(day, live)
	r.expect(1, api.Pass, "")
	down := func(tr *traffic) { tr.result = api.ResultRedisError }
	r.run(day, down)
	if r.expect(0, api.Inconclusive, "max_errors"); r.gates()[0].PassedAt.IsZero() {
		t.Error("an outage of the shadow store revoked the pass")
	}
	r.run(time.Hour, live, down)
	r.expect(1, api.Fail, "max_errors")
}

func TestANewLimitNeedsANewPass(t *testing.T) {
	r := newRollout(t)
	r.run(day)
	r.expect(0, api.Pass, "")
	r.run(day, live)
	r.configure(func(r *rollout) { r.stages[0].MaxRaced = 0 })
	r.expect(1, api.Inconclusive, "after")
}

func TestAResetIsShownAndSparesTheOtherSide(t *testing.T) {
	r := newRollout(t)
	r.run(poll, func(tr *traffic) { tr.series.Mode, tr.verdict = api.ModeAudit, api.Divergent })
	if err := r.plan.Reset(r.book, r.plan.Stage("first"), " ", r.now); err == nil || !strings.Contains(err.Error(), "needs a reason") {
		t.Errorf("got %v", err)
	}
	if err := r.plan.Reset(r.book, r.plan.Stage("first"), "fixed the key", r.now); err != nil {
		t.Fatal(err)
	}
	r.run(day)
	r.expect(0, api.Pass, "")
	r.expect(1, api.Fail, "divergent")
	if resets := r.gates()[0].Resets; len(resets) != 1 || resets[0].Reason != "fixed the key" {
		t.Errorf("got %v", resets)
	}
}

func TestALowTrafficStageSaysHowLongAndDrillsShortenIt(t *testing.T) {
	r := newRollout(t, func(r *rollout) { r.stages[0].MaxStaleChanges, r.stages[0].Drills = 0.01, true })
	for range 48 {
		r.run(poll, func(tr *traffic) { tr.clean = 1 })
		r.run(time.Hour-poll, func(tr *traffic) { tr.clean = 0 })
	}
	check := checkNamed(r.gates()[0], "max_stale_changes")
	want := "0 of 48 tested changes left a stale read; it needs 640 more clean changes, about 26.7 days at today's rate. A drill that changes 64 test entities 10 times each would supply them"
	if check.Message != want {
		t.Errorf("got %q", check.Message)
	}
	r.run(poll, testRun, func(tr *traffic) { tr.clean = 640 })
	r.expect(0, api.Pass, "")
	if c := r.gates()[0].Coverage[0]; c.TestedChanges != 48 || c.DrillChanges != 640 {
		t.Errorf("got %+v", c)
	}
}

func TestATestRunIsJudgedAlone(t *testing.T) {
	r := newRollout(t)
	r.run(time.Hour, func(tr *traffic) { tr.stale = 20 })
	r.run(45*time.Minute, testRun)
	for run, want := range map[string]api.Decision{"r1": api.Pass, "r2": api.Inconclusive} {
		if g := r.plan.Evaluate(r.book, gate.Moment{Now: r.now, Run: run}).Gates[0]; g.Verdict != want || !g.PassedAt.IsZero() {
			t.Errorf("%s: %s", run, g.Summary)
		}
	}
	if g := r.gates()[0]; !strings.Contains(g.Summary, "fails") || !strings.Contains(g.Summary, "fill_race") {
		t.Error(g.Summary)
	}
}

func TestOldRunsAreForgottenButTheirDrillsStay(t *testing.T) {
	r := newRollout(t, func(r *rollout) { r.stages[0].Drills = true })
	for n := range 40 {
		r.run(poll, func(tr *traffic) { tr.series.Run = fmt.Sprint(n) })
	}
	tested := func(run string) int64 { return r.plan.Ledger(r.book, "ns", api.ModeShadow, run).All.Tested }
	if drills := r.gates()[0].Coverage[0].DrillChanges; drills != 800 || tested("7") != 0 || tested("8") != 20 {
		t.Errorf("got %d in drills, and %d and %d in runs", drills, tested("7"), tested("8"))
	}
}

func TestQueries(t *testing.T) {
	r := newRollout(t, func(r *rollout) {
		r.stages[0].Queries = []gate.Query{{Name: "errors", Query: "q", Min: new(0.0), Max: new(1.0)}}
	})
	r.run(day)
	for i, c := range []struct {
		answer gate.Answer
		want   api.Decision
	}{
		{gate.Answer{Values: []float64{0, 1}}, api.Pass}, {gate.Answer{Values: []float64{0, 2}}, api.Fail}, {gate.Answer{Values: []float64{-1}}, api.Fail},
		{gate.Answer{}, api.Inconclusive}, {gate.Answer{Values: []float64{0, math.NaN()}}, api.Inconclusive},
		{gate.Answer{Values: []float64{math.Inf(1)}}, api.Inconclusive}, {gate.Answer{Err: errors.New("down")}, api.Inconclusive},
	} {
		if g := r.plan.Evaluate(r.book, gate.Moment{Now: r.now, Answers: map[string]gate.Answer{"q": c.answer}}).Gates[0]; g.Verdict != c.want {
			t.Errorf("case %d: %s", i, g.Summary)
		}
	}
}

func TestRollback(t *testing.T) {
	r := newRollout(t)
	progress := func() gate.Rollback {
		return gate.RollbackOf(r.plan.Serving(r.book, "ns", r.now), 300*time.Second, time.Minute)
	}
	if p := progress(); p.Off {
		t.Errorf("with nothing mirrored: %+v", p)
	}
	if r.add(shadow.Series{Namespace: "ns", Mode: api.ModeShadow}, func(*shadow.Evidence) {}); !progress().Off {
		t.Errorf("never on: %+v", progress())
	}
	r.add(shadow.Series{Namespace: "ns", Mode: api.ModeLive}, func(e *shadow.Evidence) { e.Serving = map[string]int64{"v7": e.LastEvent} })
	lastHit := r.now
	if p := progress(); p.Off || !slices.Equal(p.Revisions, []string{"v7"}) {
		t.Errorf("while serving: %+v", p)
	}
	if r.now = r.now.Add(time.Hour); progress().Off {
		t.Error("a silent mirror counted as a cache that is off")
	}
	r.run(poll)
	if p := progress(); !p.Off || p.SafeToEnable.Sub(lastHit) != 331*time.Second {
		t.Errorf("once off: %+v", p)
	}
}

func ExampleUpperBound() {
	fmt.Println(gate.UpperBound(0, 687, gate.Confidence) <= 0.01, gate.UpperBound(0, 688, gate.Confidence) <= 0.01)
	// Output: false true
}

func TestBoundsAgreeWithPublishedValues(t *testing.T) {
	// The exact 95% intervals of Newcombe, Statistics in Medicine 17 (1998), 857–872.
	for _, c := range []struct {
		k, n         int64
		lower, upper float64
	}{{81, 263, 0.2527, 0.3676}, {15, 148, 0.0578, 0.1617}, {0, 20, 0, 0.1684}, {1, 29, 0.0009, 0.1776}} {
		if lower, upper := gate.LowerBound(c.k, c.n, 0.975), gate.UpperBound(c.k, c.n, 0.975); math.Abs(lower-c.lower) > 5e-5 || math.Abs(upper-c.upper) > 5e-5 {
			t.Errorf("%d of %d: got %.5f to %.5f", c.k, c.n, lower, upper)
		}
	}
}

func TestBoundsLeaveTheRightTail(t *testing.T) {
	atMost := func(k, n int64, p float64) (sum float64) {
		logFactorial := func(x int64) float64 { v, _ := math.Lgamma(float64(x + 1)); return v }
		for i := range k + 1 {
			sum += math.Exp(logFactorial(n) - logFactorial(i) - logFactorial(n-i) + float64(i)*math.Log(p) + float64(n-i)*math.Log1p(-p))
		}
		return sum
	}
	for _, c := range [][2]int64{{1, 10}, {3, 688}, {50, 10_000}, {20_000, 5_000_000}} {
		k, n := c[0], c[1]
		below, above := atMost(k, n, gate.UpperBound(k, n, gate.Confidence)), 1-atMost(k-1, n, gate.LowerBound(k, n, gate.Confidence))
		if math.Abs(below-0.001) > 1e-6 || math.Abs(above-0.001) > 1e-6 {
			t.Errorf("%d of %d: the tails are %g and %g", k, n, below, above)
		}
	}
}
