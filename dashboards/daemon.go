package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/shadowd/shadowd/shadow/api"
)

func daemon() board {
	const (
		tests = chosenNamespace + `,traffic="test"`
		// ofDaemons picks ours among the series that every Go program exports.
		ofDaemons = " and on (job, instance) " + api.MetricBuild
	)
	// A standby has no lease, so one replica with it is enough.
	working := aggregate("min", "dependency", series(api.MetricDependencyUp, `dependency!="lease"`)) + " or " + shared("dependency", api.MetricDependencyUp, `dependency="lease"`)
	return board{
		name: "daemon", title: "daemon and load tests", question: "Is shadowd keeping up, and how is the load test going?",
		rows: []row{{"Is shadowd keeping up?", []panel{{
			kind: number, width: 10, title: "Dependencies", unit: plain, about: "Down if any replica can't use it. The configuration is down after a reload that was refused.",
			words:   map[string]dashboard.ValueMappingResult{"0": word("down", "red"), "1": word("up", "green")},
			queries: []query{{legend: "{{dependency}}", expr: working}, {legend: "configuration", expr: aggregate("min", "", api.MetricReloadOK)}},
		}, {
			kind: number, width: 3, title: "Daemons", unit: count, about: "The replicas that Prometheus scrapes, by version.", queries: one("{{version}}", aggregate("sum", "version", api.MetricBuild)),
		}, {
			kind: number, width: 3, title: "Senders", unit: count, about: "The app's instances that were heard from in the last 15 seconds.", queries: one("senders", shared("", api.MetricSenders)),
		}, {
			kind: number, width: 4, title: "Events not judged", unit: count, alarming: true, about: "Events of this time range that were rejected, refused, unreadable or abandoned. A sender retries the refused ones.",
			queries: one("events", whole(total("", api.MetricEvents, `outcome!~"accepted|duplicate"`))),
		}, {
			kind: number, width: 4, title: "Budget in use", unit: share, about: "Source reads against verify.budget. While it samples, shadowd aims at 80%.",
			queries: one("in use", ratio(rate("", api.MetricSourceReads), shared("", api.MetricBudget))),
		}}}, {"Pipeline", []panel{{
			width: 8, title: "Events", unit: perSecond, about: "What became of the events that were sent, and how many were invalidations.",
			queries: []query{{legend: "{{outcome}}", expr: active(rate("outcome", api.MetricEvents))}, {legend: "invalidations", expr: rate("", api.MetricInvalidations)}},
		}, {
			width: 8, title: "Backlog", unit: count, about: "Events wait for verify.settle, and reads for verify.window. Steady growth means that the daemon or the budget is too small.",
			queries: []query{{legend: "events", expr: aggregate("sum", "", api.MetricQueuedEvents)}, {legend: "reads", expr: aggregate("sum", "", api.MetricWaitingReads)}},
		}, {
			width: 8, title: "Live entities compared", unit: share, about: "The share of low-risk live entities that the budget admits.",
			queries: one("{{instance}}", aggregate("min", "instance", api.MetricAdmittedShare)),
		}, {
			width: 8, title: "Trouble", unit: perSecond, about: "What weakens the evidence. Each of these should be zero.",
			queries: []query{
				{legend: "source errors", expr: rate("", api.MetricSourceErrors)}, {legend: "clock disagreements", expr: rate("", api.MetricClockDisagreements)},
				{legend: "unchecked", expr: rate("", api.MetricUnchecked)}, {legend: "{{reason}} reads", expr: rate("reason", api.MetricDegradedReads, chosenNamespace)},
			},
		}, {
			width: 4, title: "Entities", unit: count, about: "Entities held in memory.", queries: one("{{instance}}", aggregate("sum", "instance", api.MetricEntities)),
		}, {
			width: 4, title: "Partitions", unit: count, about: "Leases held. A standby has none.", queries: one("{{instance}}", aggregate("sum", "instance", api.MetricPartitions)),
		}, {
			width: 4, title: "CPU", unit: share, about: "Of one core.", queries: one("{{instance}}", rate("job, instance", "process_cpu_seconds_total")+ofDaemons),
		}, {
			width: 4, title: "Memory", unit: bytes, about: "Resident memory.", queries: one("{{instance}}", "process_resident_memory_bytes"+ofDaemons),
		}}}, {"Load tests", []panel{{
			width: 6, title: "Test reads", unit: perSecond, about: "Reads of test entities, from k6 or `shadowd load`. They raise no alert.",
			queries: one("{{mode}} {{result}}", active(rate("mode, result", api.MetricLookups, tests))),
		}, {
			width: 6, title: "Test verdicts", unit: perSecond, about: "`shadowd gate STAGE --run RUN` judges one run alone.",
			queries: one("{{mode}} {{verdict}}", active(rate("mode, verdict", api.MetricVerdicts, tests))),
		}, {
			width: 6, title: "Test changes", unit: perSecond, about: "Tested changes, which a stage with `drills: true` counts too.",
			queries: one("{{outcome}}", rate("outcome", api.MetricChanges, tests)),
		}, {
			width: 6, title: "Test latency", unit: seconds, about: "The cache against the source.",
			queries: append(quantiles("cache", "mode", api.MetricCacheLatency, tests), quantiles("source", "mode", api.MetricSourceLatency, tests)...),
		}}}},
	}
}
