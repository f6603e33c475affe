package alerts

import (
	"fmt"
	"strings"

	"github.com/shadowd/shadowd/shadow/api"
)

// The values of the severity label.
const (
	page   = "page"
	ticket = "ticket"
)

type alert struct {
	name, severity string
	summary        string
	expr           string
	wait           string
}

const (
	critical = api.MetricNamespace + `{risk="critical"}`
	// sustainedStaleReads keeps a few reads of a quiet namespace from paging as a burn.
	sustainedStaleReads = 10
)

func recent(by, matchers string) string {
	return fmt.Sprintf("sum by (%s) (%s{%s})", by, recentVerdicts, matchers)
}

// inLastHour keeps a ticket open across findings that are minutes apart.
func inLastHour(matchers string) string {
	return fmt.Sprintf("sum by (namespace) (max_over_time(%s{%s}[45m])) > 0", recentVerdicts, matchers)
}

func burning() string {
	var either []string
	for _, b := range burns {
		// The cap leaves a loose limit something to cross.
		limit := fmt.Sprintf("clamp_max(%g * namespace:shadowd_limit:max_stale, 0.5)", b.factor)
		either = append(either, fmt.Sprintf("(%[1]s%[2]s > %[4]s\n  and %[1]s%[3]s > %[4]s\n  and %[5]s >= %[6]d)",
			liveStaleShare, b.long, b.short, limit, liveIncrease(`verdict="stale"`, b.long), sustainedStaleReads))
	}
	return strings.Join(either, "\nor ")
}

func pages() []alert {
	return []alert{{
		name: "ShadowdLiveStaleness", severity: page, wait: "2m",
		summary: "{{ $value | humanizePercentage }} of the hits that {{ $labels.namespace }} serves are stale, several times its max_stale.",
		expr:    burning(),
	}, {
		name: "ShadowdDivergentRead", severity: page,
		summary: "The {{ $labels.mode }} check of {{ $labels.namespace }} found a value that was never its entity's.",
		expr:    recent("namespace, mode", `mode!="control",verdict="divergent"`) + " > 0",
	}, {
		name: "ShadowdCriticalStaleRead", severity: page,
		summary: "The app's cache held a stale value of {{ $labels.namespace }}, which is critical.",
		expr:    recent("namespace", `mode=~"live|audit",verdict="stale"`) + " > 0\nand on (namespace) " + critical,
	}}
}

func tickets() []alert {
	hitRate := func(window, offset string) string {
		return fmt.Sprintf("sum_over_time(%s[%s]%s) / sum_over_time(%s[%[2]s]%[3]s)", hits, window, offset, reads)
	}
	uncompared := func(verdicts string) string {
		return fmt.Sprintf("sum by (namespace) (rate(%s[5m])) > 0", ofReal(api.MetricVerdicts, `mode=~"shadow|live",verdict=~"`+verdicts+`"`))
	}
	return []alert{{
		name: "ShadowdShadowFindings", severity: ticket,
		summary: "With its cache on, {{ $labels.namespace }} would have served stale reads.",
		expr:    inLastHour(`mode="shadow",verdict="stale"`),
	}, {
		name: "ShadowdAuditFindings", severity: ticket,
		summary: "An audit found stale entries of {{ $labels.namespace }} in the app's cache.",
		expr:    inLastHour(`mode="audit",verdict="stale"`) + "\nunless on (namespace) " + critical,
	}, {
		name: "ShadowdProjectionDrift", severity: ticket,
		summary: "shadowd's projection of {{ $labels.namespace }} differs from the app's in {{ $value | humanizePercentage }} of control reads.",
		expr: recent("namespace", `mode="control",verdict=~"stale|divergent"`) + "\n/ " + recent("namespace", `mode="control",verdict!~"skipped|unverified"`) +
			"\n> namespace:shadowd_limit:max_control_mismatch",
	}, {
		name: "ShadowdHitRateFalling", severity: ticket, wait: "30m",
		summary: "The {{ $labels.mode }} hit rate of {{ $labels.namespace }} is {{ $value | humanizePercentage }}: under min_hit_rate, or a quarter below yesterday's.",
		expr: fmt.Sprintf("(%[1]s < on (namespace) group_left () namespace:shadowd_limit:min_hit_rate\n  or %[1]s < 0.75 * %[2]s)\nand %[3]s > 0.5",
			hitRate("15m", ""), hitRate("1h", " offset 1d"), reads),
	}, {
		name: "ShadowdCacheErrors", severity: ticket, wait: "10m",
		summary: "{{ $value | humanizePercentage }} of the {{ $labels.mode }} reads of {{ $labels.namespace }} meet a cache error.",
		expr:    failures + " / " + reads + "\n> on (namespace) group_left () namespace:shadowd_limit:max_errors",
	}, {
		name: "ShadowdDependencyDown", severity: ticket, wait: "5m",
		summary: "shadowd has been without its {{ $labels.dependency }} for five minutes.",
		// A standby has no lease, so that is a fault only if no replica has one.
		expr: fmt.Sprintf(`min by (dependency) (%[1]s{dependency!="lease"}) == 0`+"\n"+`or max by (dependency) (%[1]s{dependency="lease"}) == 0`, api.MetricDependencyUp),
	}, {
		name: "ShadowdBudgetExhausted", severity: ticket, wait: "15m",
		summary: "verify.budget is too small to compare the hits of {{ $labels.namespace }}.",
		// Sampling low-risk entities is normal, and aims at 80% of the budget. Test runs spend the same budget.
		expr: fmt.Sprintf(`((%s and on (namespace) %s)
  or (%s and on () sum(rate(%s[5m])) > 0.95 * max(%s)))
unless on () sum(rate(%s{traffic=%q}[5m])) > 0`,
			uncompared("skipped"), critical, uncompared("skipped|unverified"), api.MetricSourceReads, api.MetricBudget, api.MetricLookups, api.TrafficTest),
	}, {
		name: "ShadowdMirrorQuiet", severity: ticket,
		summary: "No read of {{ $labels.namespace }} has been mirrored for {{ $value | humanizeDuration }}, so nothing checks its cache.",
		expr:    fmt.Sprintf("time() - %s > namespace:shadowd_limit:max_silence\nand on (namespace) %s", lastRead, api.MetricNamespace),
	}, {
		name: "ShadowdDaemonQuiet", severity: ticket, wait: "5m",
		summary: "Prometheus can't scrape shadowd {{ $labels.instance }}, so no stale read would page.",
		expr:    fmt.Sprintf("(up == 0 and on (job, instance) last_over_time(%[1]s[1d]))\nor on () absent(%[1]s)", api.MetricBuild),
	}}
}
