package alerts

import (
	"fmt"

	"github.com/shadowd/shadowd/shadow/api"
)

// The recorded series. Each holds real traffic alone, which is what keeps test runs from raising anything.
const (
	recentVerdicts = "instance:shadowd_verdicts:increase15m"
	liveStaleShare = "namespace:shadowd_live_stale:ratio_rate"
	reads          = "namespace_mode:shadowd_reads:rate5m"
	hits           = "namespace_mode:shadowd_hits:rate5m"
	failures       = "namespace_mode:shadowd_cache_errors:rate5m"
	lastRead       = "namespace:shadowd_last_read:timestamp_seconds"
)

// burn pages when both windows spend the stale budget at factor times its limit.
// In its long window each spends 2% and 5% of a 30-day budget. The short one lets the alert end soon after the fault.
type burn struct {
	long, short string
	factor      float64
}

var burns = []burn{{"1h", "5m", 14.4}, {"6h", "30m", 6}}

// ofReal selects a metric's real traffic, with more matchers if given.
func ofReal(metric, matchers string) string {
	if matchers != "" {
		matchers = "," + matchers
	}
	return fmt.Sprintf(`%s{traffic=%q%s}`, metric, api.TrafficReal, matchers)
}

// liveIncrease counts each namespace's live hits with some verdicts.
func liveIncrease(verdicts, window string) string {
	return fmt.Sprintf("sum by (namespace) (increase(%s[%s]))", ofReal(api.MetricVerdicts, `mode="live",`+verdicts), window)
}

func recordingRules() []Rule {
	rate := func(metric, matchers string) string {
		return fmt.Sprintf("sum by (namespace, mode) (rate(%s[5m]))", ofReal(metric, `mode=~"shadow|live"`+matchers))
	}
	rules := []Rule{
		// increase() misses what was counted before a process's first scrape. So a young process counts
		// whole, as its counter may be back at its old value, and so does a series that is new.
		{Record: recentVerdicts, Expr: fmt.Sprintf(`(%[1]s > 0 and on (job, instance) time() - process_start_time_seconds < 900)
or (max_over_time(%[1]s[15m]) > 0 unless last_over_time(%[1]s[6h] offset 15m))
or increase(%[1]s[15m])`, ofReal(api.MetricVerdicts, ""))},
		{Record: reads, Expr: rate(api.MetricLookups, "")},
		{Record: hits, Expr: rate(api.MetricLookups, `,result="hit"`)},
		{Record: failures, Expr: rate(api.MetricLookups, `,result=~"redis_error|decode_error|set_error"`) + "\n+ " + rate(api.MetricStoreFailures, "")},
		// It carries itself forward, so a namespace that was never mirrored has none.
		{Record: lastRead, Expr: fmt.Sprintf("(sum by (namespace) (%s) > 0) * 0 + time()\nor max by (namespace) (last_over_time(%s[1h]))", reads, lastRead)},
	}
	for _, b := range burns {
		for _, window := range []string{b.short, b.long} {
			rules = append(rules, Rule{Record: liveStaleShare + window, Expr: liveIncrease(`verdict="stale"`, window) + "\n/ " + liveIncrease(`verdict!="skipped"`, window)})
		}
	}
	return rules
}
