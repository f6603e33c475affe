package dashboards_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	prometheusapi "github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
)

const timeRange = 10 * time.Minute

// viewer asks Prometheus what Grafana would, with each variable as a dashboard opens.
type viewer struct {
	v1.API
	t      *testing.T
	boards map[string]board
	at     time.Time
}

func (v *viewer) expand(b board, expr string) string {
	pairs := []string{"$__rate_interval", "2m", "$__range_s", fmt.Sprint(timeRange.Seconds()), "$__range", "10m"}
	for _, variable := range b.Templating.List {
		pairs = append(pairs, "$"+variable.Name, cmp.Or(variable.AllValue, variable.Current.Value))
	}
	return strings.NewReplacer(pairs...).Replace(expr)
}

func (v *viewer) instant(expr string) model.Vector {
	value, _, _, err := v.Query(v.t.Context(), expr, v.at)
	if err != nil {
		v.t.Fatalf("%s: %v", expr, err)
	}
	return value.(model.Vector)
}

// awaitScrape moves to a scrape of the daemon that begins after now. Exactly then, increase() has nothing to extrapolate.
func (v *viewer) awaitScrape() {
	since := time.Now()
	testenv.Eventually(v.t, "a scrape of each target", func() bool {
		v.at = time.Now()
		scrapes := v.instant(fmt.Sprintf(`timestamp(up{instance="a"}) > %f and on () count(timestamp(up) > %[1]f and up == 1) == 3`, float64(since.UnixMilli())/1e3))
		if len(scrapes) == 0 {
			return false
		}
		v.at = time.UnixMilli(int64(math.Round(float64(scrapes[0].Value) * 1e3)))
		return true
	})
}

// shows returns one query of a panel, as a value for each set of labels.
func (v *viewer) shows(file, title string, query int) map[string]float64 {
	b := v.boards[file]
	p := b.Panels[slices.IndexFunc(b.Panels, func(p panel) bool { return p.Title == title && p.Type != "row" })]
	values := map[string]float64{}
	for _, sample := range v.instant(v.expand(b, p.Targets[query].Expr)) {
		values[sample.Metric.String()] = float64(sample.Value)
	}
	return values
}

func (v *viewer) hasData(q target) bool {
	if q.Instant {
		return slices.ContainsFunc(v.instant(q.Expr), func(s *model.Sample) bool { return !math.IsNaN(float64(s.Value)) })
	}
	value, _, _, err := v.QueryRange(v.t.Context(), q.Expr, v1.Range{Start: v.at.Add(-timeRange), End: v.at, Step: time.Second})
	if err != nil {
		v.t.Fatalf("%s: %v", q.Expr, err)
	}
	return slices.ContainsFunc(value.(model.Matrix), func(s *model.SampleStream) bool {
		return slices.ContainsFunc(s.Values, func(p model.SamplePair) bool { return !math.IsNaN(float64(p.Value)) })
	})
}

func (v *viewer) checkEveryQuery() {
	traced := false
	for name, b := range v.boards {
		for _, p := range b.Panels {
			for _, q := range p.Targets {
				if q.Expr = v.expand(b, q.Expr); strings.Contains(q.Expr, "$") || !v.hasData(q) {
					v.t.Errorf("%s, %s: no data for %s", name, p.Title, q.Expr)
				}
				if q.Exemplar {
					traced = strings.Contains(fmt.Sprint(must(v.QueryExemplars(v.t.Context(), q.Expr, v.at.Add(-timeRange), v.at))), traceID)
				}
			}
		}
		for _, variable := range b.Templating.List {
			metric, label, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(variable.Query, "label_values("), ")"), ", ")
			if variable.Type == "query" && len(v.instant(fmt.Sprintf(`%s{%s!=""}`, metric, label))) == 0 {
				v.t.Errorf("%s: the variable %s has no values", name, variable.Name)
			}
		}
	}
	if !traced {
		v.t.Error("no panel links to the stale read's trace")
	}
}

func (v *viewer) expect(file, title string, query int, labels string, want float64) {
	v.t.Helper()
	shown := v.shows(file, title, query)
	if got, ok := shown[labels]; !ok || math.Abs(got-want) > 1e-6*want {
		v.t.Errorf("%s, %s, query %d shows %v, want %v for %s", file, title, query, shown, want, labels)
	}
}

func (v *viewer) checkRollout(gates []api.Gate) {
	open := 0
	for _, g := range gates {
		v.expect("rollout.json", "Verdicts", 0, fmt.Sprintf("{stage=%q}", g.Stage), map[api.Decision]float64{api.Pass: 0, api.Inconclusive: 2, api.Fail: 3}[g.Verdict])
		c := g.Coverage[0]
		for query, want := range []int64{c.Reads, c.Hits, c.Verdicts[api.Stale], c.Entities, c.TestedChanges, c.StaleChanges, c.DrillChanges, c.WrongGrants} {
			v.expect("rollout.json", "Evidence", query, fmt.Sprintf("{namespace=%q, stage=%q}", c.Namespace, g.Stage), float64(want))
		}
		for _, check := range g.Checks {
			if check.Verdict == api.Pass {
				continue
			}
			if open++; check.Bound != nil {
				labels := fmt.Sprintf("{check=%q, namespace=%q, stage=%q, verdict=%q}", check.Name, check.Namespace, g.Stage, check.Verdict)
				for i, want := range []float64{*check.Value, *check.Bound, *check.Limit} {
					v.expect("rollout.json", "Why not", 1+i, labels, want)
				}
			}
		}
	}
	if listed := v.shows("rollout.json", "Why not", 0); len(listed) != open {
		v.t.Errorf("%d checks are open, and the panel lists %v", open, listed)
	}
}

func (v *viewer) checkCounters(shadow, live api.Coverage) {
	for title, want := range map[string]int64{
		"Stale reads served": live.Verdicts[api.Stale], "Stale reads predicted": shadow.Verdicts[api.Stale],
		"Divergent reads": live.Verdicts[api.Divergent], "Wrong grants": live.WrongGrants,
	} {
		if want == 0 {
			v.t.Errorf("the gates have no %s", title)
		}
		v.expect("mismatches.json", title, 0, "{}", float64(want))
	}
	v.expect("mismatches.json", "Projection drift", 0, "{}", 0)
	v.expect("cache.json", "Hit rate", 0, `{mode="live"}`, float64(live.Hits)/float64(live.Reads))
	v.expect("cache.json", "Hit rate", 0, `{mode="shadow"}`, float64(shadow.Hits)/float64(shadow.Reads))
	v.expect("cache.json", "Saved a month", 0, "{}", float64(live.Hits)*float64(30*24*time.Hour/timeRange)*api.DefaultReadPrice/100_000)
	v.expect("daemon.json", "Events not judged", 0, "{}", 1)
}

func TestDashboardsAgainstPrometheus(t *testing.T) {
	daemon := serve(t)
	app := startApp(t, daemon)
	host := func(url string) string { return strings.TrimPrefix(url, "http://") }
	// The target b stands for a standby replica: it has the same gates, and counts nothing.
	url := testenv.Prometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: shadowd
    static_configs: [{targets: [%[1]q], labels: {instance: a}}]
  - job_name: standby
    static_configs: [{targets: [%[1]q], labels: {instance: b}}]
    metric_relabel_configs: [{source_labels: [__name__], regex: shadowd_gate_.*, action: keep}]
  - job_name: app
    static_configs: [{targets: [%[2]q]}]`, host(daemon.URL), host(app.metricsURL)), "--enable-feature=exemplar-storage")
	v := &viewer{API: v1.NewAPI(must(prometheusapi.NewClient(prometheusapi.Config{Address: url}))), t: t, boards: committedBoards(t)}

	v.awaitScrape()
	app.run()
	testenv.Eventually(t, "every verdict", func() bool {
		scrape := daemon.Metrics()
		return testenv.Metric(scrape, api.MetricQueuedEvents)+testenv.Metric(scrape, api.MetricWaitingReads) == 0
	})
	var all api.Gates
	daemon.Get("/v1/gates", &all)
	if got := []api.Decision{all.Gates[0].Verdict, all.Gates[1].Verdict, all.Gates[2].Verdict}; !slices.Equal(got, api.Decisions[:]) {
		t.Fatalf("the traffic should bring each verdict, and brought %+v", all)
	}
	v.awaitScrape()
	v.awaitScrape() // so that the other targets have one from before it

	v.checkEveryQuery()
	v.checkRollout(all.Gates)
	v.checkCounters(all.Gates[1].Coverage[0], all.Gates[2].Coverage[0])
}
