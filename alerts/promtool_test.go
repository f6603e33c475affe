package alerts_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shadowd/shadowd/internal/testenv"
)

// series maps a selector to its values in promtool's notation, one a minute.
type series map[string]string

const (
	low, critical = "user_language", "user_byok"
	pod           = `job="shadowd",instance="a"`
	started       = "process_start_time_seconds{" + pod + "}"
	up            = "up{" + pod + "}"
	build         = "shadowd_build_info{" + pod + "}"
	sourceReads   = "shadowd_source_reads_total{" + pod + "}"
)

func labelled(metric, namespace, mode, more string) string {
	return fmt.Sprintf(`shadowd_%s_total{%s,namespace=%q,mode=%q,traffic="real"%s}`, metric, pod, namespace, mode, more)
}

func verdicts(namespace, mode, verdict string) string {
	return labelled("verdicts", namespace, mode, `,verdict="`+verdict+`"`)
}

func lookups(result string) string { return labelled("lookups", low, "live", `,result="`+result+`"`) }

func dependency(name, instance string) string {
	return fmt.Sprintf(`shadowd_dependency_up{job="shadowd",instance=%q,dependency=%q}`, instance, name)
}

func ofTestRun(selector string) string { return strings.Replace(selector, `"real"`, `"test"`, 1) }

// healthy is an old daemon that judges 900 live hits a minute, all of them right.
var healthy = series{
	started: "-100000x1600", up: "1x1600", build: "1x1600", sourceReads: "0+600x1600", "shadowd_budget_reads_per_second{" + pod + "}": "50x1600",
	`shadowd_namespace_info{namespace="user_language",risk="low"}`:  "1x1600",
	`shadowd_namespace_info{namespace="user_byok",risk="critical"}`: "1x1600",
	dependency("state", "a"): "1x1600", dependency("lease", "a"): "1x1600",
	lookups("hit"): "0+900x1600", lookups("miss"): "0+100x1600", lookups("redis_error"): "0x1600", labelled("store_failures", low, "live", ""): "0x1600",
	verdicts(low, "live", "match"): "0+900x1600", verdicts(low, "control", "match"): "0+100x1600",
}

// once is a single read, in the 30th minute.
const once = "0x29 1x100"

type story struct {
	name string
	// differs replaces series of healthy.
	differs series
	// firing gives, by minute, every alert that fires then.
	firing map[int]string
}

var stories = []story{
	{"all is well", nil, map[int]string{1: "", 20: "", 70: ""}},
	{"a fast burn, which then stops", series{verdicts(low, "live", "stale"): "0x60 100+100x19 2000x100"}, map[int]string{62: "", 75: "LiveStaleness", 115: ""}},
	{"a slow burn", series{verdicts(low, "live", "stale"): "0+7x100"}, map[int]string{70: "LiveStaleness"}},
	{"staleness within the budget", series{verdicts(low, "live", "stale"): "0+1x100"}, map[int]string{70: ""}},
	{"skipped hits don't dilute a burn", series{verdicts(low, "live", "stale"): "0+7x100", verdicts(low, "live", "skipped"): "0+90000x100"}, map[int]string{70: "LiveStaleness"}},
	{"one stale read of a quiet low-risk namespace", series{verdicts(low, "live", "stale"): once, verdicts(low, "live", "match"): "0x100"}, map[int]string{34: ""}},
	{"one divergent read", series{verdicts(low, "shadow", "divergent"): once}, map[int]string{29: "", 30: "DivergentRead", 50: ""}},
	{"one critical stale read", series{verdicts(critical, "live", "stale"): once}, map[int]string{29: "", 30: "CriticalStaleRead", 50: ""}},
	{"a critical stale entry, found by an audit", series{verdicts(critical, "audit", "stale"): once}, map[int]string{30: "CriticalStaleRead"}},
	{"a critical raced read", series{verdicts(critical, "live", "raced"): once}, map[int]string{30: ""}},
	{"one stale read before a new pod's first scrape", series{
		strings.Replace(verdicts(critical, "live", "stale"), `"a"`, `"b"`, 1): "_x30 1x100",
	}, map[int]string{29: "", 30: "CriticalStaleRead", 50: ""}},
	{"one stale read after a restart, which leaves the counter where it was", series{
		verdicts(critical, "live", "stale"): "0 1x100", started: "-100000x29 1790x100",
	}, map[int]string{29: "", 30: "CriticalStaleRead", 50: ""}},
	{"a restart alone", series{verdicts(critical, "live", "stale"): "0 1x28 0x100", started: "-100000x29 1790x100"}, map[int]string{30: "", 35: ""}},
	{"an old stale read, after a gap in the scrapes", series{verdicts(critical, "live", "stale"): "0 1x9 _x25 1x100"}, map[int]string{37: "", 45: ""}},
	{"a shadow finding", series{verdicts(critical, "shadow", "stale"): once}, map[int]string{29: "", 30: "ShadowFindings", 80: "ShadowFindings", 95: ""}},
	{"an audit finding", series{verdicts(low, "audit", "stale"): once}, map[int]string{29: "", 30: "AuditFindings"}},
	{"control mismatches are drift, and no page", series{
		verdicts(critical, "control", "divergent"): once, verdicts(critical, "control", "stale"): once,
	}, map[int]string{29: "", 30: "ProjectionDrift"}},
	{"a control mismatch within the limit", series{verdicts(low, "control", "stale"): once}, map[int]string{30: ""}},
	{"a hit rate under its limit", series{lookups("miss"): "0+2000x100"}, map[int]string{20: "", 40: "HitRateFalling"}},
	{"a hit rate below yesterday's", series{lookups("miss"): "0+100x1450 145600+600x100"}, map[int]string{1450: "", 1510: "HitRateFalling"}},
	{"a low hit rate with few reads", series{lookups("hit"): "0+1x100", lookups("miss"): "0+5x100"}, map[int]string{60: ""}},
	{"Redis errors", series{lookups("redis_error"): "0+50x100"}, map[int]string{5: "", 15: "CacheErrors"}},
	{"failed invalidations", series{labelled("store_failures", low, "live", ""): "0+50x100"}, map[int]string{15: "CacheErrors"}},
	{"a few Redis errors", series{lookups("redis_error"): "0+5x100"}, map[int]string{15: ""}},
	{"the state Redis is down", series{dependency("state", "a"): "1x9 0x100"}, map[int]string{12: "", 16: "DependencyDown"}},
	{"a standby has no lease", series{dependency("lease", "b"): "0x100"}, map[int]string{16: ""}},
	{"no replica has a lease", series{dependency("lease", "a"): "0x100"}, map[int]string{16: "DependencyDown"}},
	{"critical hits are skipped", series{verdicts(critical, "live", "skipped"): "0+10x100"}, map[int]string{10: "", 20: "BudgetExhausted"}},
	{"the whole budget is spent", series{sourceReads: "0+3000x100", verdicts(low, "live", "skipped"): "0+10x100"}, map[int]string{20: "BudgetExhausted"}},
	{"the budget samples as designed", series{sourceReads: "0+2400x100", verdicts(low, "live", "skipped"): "0+9000x100"}, map[int]string{20: ""}},
	{"the mirror stops, and comes back", series{
		lookups("hit"): "0+900x20 18000x100 18900+900x20", lookups("miss"): "0x200",
	}, map[int]string{30: "", 40: "MirrorQuiet", 120: "MirrorQuiet", 125: ""}},
	{"a namespace that was never mirrored", series{labelled("lookups", critical, "live", `,result="hit"`): "0x100"}, map[int]string{40: ""}},
	{"a daemon stops answering", series{up: "1x9 0x100"}, map[int]string{12: "", 16: "DaemonQuiet"}},
	{"no daemon is left", series{up: "1x9 stale", build: "1x9 stale"}, map[int]string{12: "", 16: "DaemonQuiet"}},
	{"another job is down", series{`up{job="app",instance="a"}`: "0x100"}, map[int]string{16: ""}},
	{"a test run does its worst", series{
		ofTestRun(verdicts(critical, "live", "stale")): "5+900x100", ofTestRun(verdicts(low, "live", "stale")): "5+900x100",
		ofTestRun(verdicts(low, "live", "divergent")): once, ofTestRun(verdicts(low, "shadow", "stale")): once, ofTestRun(verdicts(low, "audit", "stale")): once,
		ofTestRun(verdicts(low, "control", "stale")): "0+900x100", ofTestRun(lookups("redis_error")): "0+9000x100",
		sourceReads: "0+3000x100", verdicts(low, "live", "skipped"): "0+10x100",
	}, map[int]string{1: "", 30: "", 70: ""}},
}

func (s story) unitTest() map[string]any {
	all := maps.Clone(healthy)
	maps.Copy(all, s.differs)
	var inputs, expectations []any
	for selector, values := range all {
		inputs = append(inputs, map[string]string{"series": selector, "values": values})
	}
	for minute, names := range s.firing {
		var samples []any
		for name := range strings.FieldsSeq(names) {
			samples = append(samples, map[string]any{"labels": `{alertname="Shadowd` + name + `"}`, "value": 1})
		}
		expectations = append(expectations, map[string]any{"expr": `count by (alertname) (ALERTS{alertstate="firing"})`, "eval_time": fmt.Sprint(minute, "m"), "exp_samples": samples})
	}
	return map[string]any{"interval": "1m", "input_series": inputs, "promql_expr_test": expectations}
}

func TestRulesInPromtool(t *testing.T) {
	promtool, rules := testenv.Program(t, "promtool"), must(filepath.Abs("rules.yaml"))
	if output, err := exec.Command(promtool, "check", "rules", "--lint-fatal", rules).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			text := must(yaml.Marshal(map[string]any{"rule_files": []string{rules}, "tests": []any{s.unitTest()}}))
			if output, err := exec.Command(promtool, "test", "rules", testenv.WriteFile(t, "test.yaml", string(text))).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}

func TestEachAlertFiresInSomeStory(t *testing.T) {
	for _, rule := range committedAlerts(t) {
		if !slices.ContainsFunc(stories, func(s story) bool {
			return slices.Contains(slices.Collect(maps.Values(s.firing)), strings.TrimPrefix(rule.Alert, "Shadowd"))
		}) {
			t.Errorf("no story makes %s fire", rule.Alert)
		}
	}
}
