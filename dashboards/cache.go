package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/shadowd/shadowd/shadow/api"
)

// The app's own metrics.
const (
	appRequests = "firestore_cache_requests_total"
	appFetches  = "firestore_cache_fetch_seconds"
	appPayloads = "firestore_cache_payload_bytes"
)

func cacheAndCost() board {
	const (
		hit = `result="hit"`
		// appLookups counts each read once: the app counts a fill again, as `set`.
		appLookups = `result=~"hit|miss|stale|redis_error|decode_error"`
	)
	perMonth := func(reads string) string {
		return reads + " / $__range_s * 30 * 86400 * " + shared("", api.MetricReadPrice)
	}
	saved := func(mode api.Mode) string {
		return perMonth(total("", api.MetricSavedReads, chosen, `mode="`+string(mode)+`"`))
	}
	return board{
		name: "cache", title: "cache and cost", question: "Is the cache paying for itself?",
		variables: []*dashboard.QueryVariableBuilder{trafficVariable()},
		rows: []row{{"Is the cache paying for itself?", []panel{{
			kind: number, width: 6, title: "Hit rate", unit: share, about: "Hits among the mirrored reads of this time range: live with the cache on, and shadow as predicted with it off.",
			queries: one("{{mode}}", ratio(total("mode", api.MetricLookups, chosen, fair, hit), total("mode", api.MetricLookups, chosen, fair))),
		}, {
			kind: number, width: 6, title: "Saved a month", unit: dollars, queries: one("saved", saved(api.ModeLive)),
			about: "The Firestore reads that live hits saved, at this time range's rate for 30 days. It leaves out what Redis costs.",
		}, {
			kind: number, width: 6, title: "Still to save a month", unit: dollars, queries: one("to save", saved(api.ModeShadow)),
			about: "What the caches that are off would save, by the shadow cache's hits.",
		}, {
			kind: number, width: 6, title: "Verification a month", unit: dollars, queries: one("spent", perMonth(total("", api.MetricSourceReads))),
			about: "What shadowd's own Firestore reads cost, for all namespaces and test runs together.",
		}}}, {"The app's count beside shadowd's", []panel{{
			width: 12, title: "Hit rate by namespace", unit: share, about: "The app's line and the live one should agree. If they part, reads are not being mirrored. The app's count includes test runs.",
			queries: []query{
				{legend: "{{namespace}} app", expr: ratio(rate("namespace", appRequests, chosenNamespace, hit), rate("namespace", appRequests, chosenNamespace, appLookups))},
				{legend: "{{namespace}} {{mode}}", expr: ratio(rate("namespace, mode", api.MetricLookups, chosen, fair, hit), rate("namespace, mode", api.MetricLookups, chosen, fair))},
			},
		}, {
			width: 12, title: "Results", unit: perSecond, about: "Here `stale` means an expired entry or another version, not a wrong value. shadowd sees only the entities that senders sample.",
			queries: []query{
				{legend: "app {{result}}", expr: active(rate("result", appRequests, chosenNamespace))},
				{legend: "{{mode}} {{result}}", expr: active(rate("mode, result", api.MetricLookups, chosen, fair))},
			},
		}, {
			width: 12, title: "Source latency", unit: seconds, about: "What a miss costs, by the app's histogram and by the mirrored reads.",
			queries: append(quantiles("app", "namespace", appFetches, chosenNamespace), quantiles("mirrored", "namespace", api.MetricSourceLatency, chosen)...),
		}, {
			width: 12, title: "Cache latency", unit: seconds, about: "What a hit costs: in the app for live, and in the shadow store for shadow.",
			queries: quantiles("", "mode", api.MetricCacheLatency, chosen),
		}, {
			width: 12, title: "Payload size", unit: bytes, about: "The size of envelopes. One over 256,000 bytes isn't cached.",
			queries: append(quantiles("app", "namespace", appPayloads, chosenNamespace), quantiles("mirrored", "namespace", api.MetricPayloadSize, chosen)...),
		}, {
			width: 12, title: "Cache errors", unit: perSecond, about: "Reads fall back to Firestore, but a failed invalidation can leave a stale entry.",
			queries: []query{
				{legend: "app {{result}}", expr: rate("result", appRequests, chosenNamespace, `result=~".*_error"`)},
				{legend: "{{mode}} failed fills and invalidations", expr: rate("mode", api.MetricStoreFailures, chosen)},
			},
		}}}, {"Firestore reads", []panel{{
			width: 24, title: "Reads saved and spent", unit: perSecond, about: "Documents a second. Savings allow for the senders' sampling.",
			queries: []query{{legend: "saved, {{mode}}", expr: rate("mode", api.MetricSavedReads, chosen)}, {legend: "spent by shadowd", expr: rate("", api.MetricSourceReads)}},
		}}}},
	}
}
