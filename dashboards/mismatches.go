package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/shadowd/shadowd/shadow/api"
)

func mismatches() board {
	const (
		stale, judged = `verdict="stale"`, `verdict!="skipped"`
		ofCaches      = `mode!="control"`
	)
	headline := func(title, about, metric string, matchers ...string) panel {
		return panel{kind: number, width: 4, title: title, about: about, unit: count, alarming: true, queries: one(title, whole(total("", metric, append(matchers, chosen)...)))}
	}
	age := quantiles("", "namespace", api.MetricStaleAge, chosen)
	age[1].exemplars = true
	return board{
		name: "mismatches", title: "mismatches", question: "Is the cache telling the truth, and if not, why?",
		variables: []*dashboard.QueryVariableBuilder{trafficVariable()},
		rows: []row{{"Is the cache telling the truth?", []panel{
			headline("Stale reads served", "Hits of the app's cache whose value had been superseded.", api.MetricVerdicts, `mode="live"`, stale),
			headline("Stale reads predicted", "Hits of the shadow cache that would have been stale. No user saw them.", api.MetricVerdicts, `mode="shadow"`, stale),
			headline("Stale in audits", "Stale values that audits found in the app's cache. They are no fair sample.", api.MetricVerdicts, `mode="audit"`, stale),
			headline("Divergent reads", "Values that were at no time their entity's: corruption, or another user's entry.", api.MetricVerdicts, ofCaches, `verdict="divergent"`),
			headline("Wrong grants", "Reads that allowed what the source refused, raced ones included.", api.MetricWrongAccess, `access="wrong_grant"`),
			headline("Projection drift", "Control reads in which shadowd's projection differs from the app's. The configuration is at fault, not the cache.",
				api.MetricVerdicts, `mode="control"`, `verdict=~"stale|divergent"`),
		}}, {"Verdicts", []panel{{
			width: 8, title: "Verdicts", unit: perSecond, about: "Hits by verdict. Raced ones were right within the tolerance, and skipped ones were outside the budget's sample.",
			queries: one("{{mode}} {{verdict}}", active(rate("mode, verdict", api.MetricVerdicts, chosen, ofCaches))),
		}, {
			width: 8, title: "Stale share of judged hits", unit: share, about: "What max_stale limits.",
			queries: one("{{namespace}} {{mode}}", ratio(rate("namespace, mode", api.MetricVerdicts, chosen, fair, stale), rate("namespace, mode", api.MetricVerdicts, chosen, fair, judged))),
		}, {
			width: 8, title: "Tested changes", unit: perSecond, about: "Changes that a cache could have got wrong, and those that it did. The gates count these, not reads.",
			queries: one("{{mode}} {{outcome}}", active(rate("mode, outcome", api.MetricChanges, chosen))),
		}}}, {"Causes and harm", []panel{{
			kind: listing, width: 8, title: "Findings by cause", unit: count, about: "One finding for each entity, value and superseding write. `shadowd inspect` gives its timeline and the fix.",
			queries: one("findings", active(whole(total("namespace, mode, cause", api.MetricEpisodes, chosen)))),
		}, {
			width: 8, title: "Age of stale reads, with traces", unit: seconds, queries: age,
			about: "Time since the superseding write. Each dot links to the trace of a request that was served stale, if the app mirrors its traceparent.",
		}, {
			width: 8, title: "Wrong access", unit: perSecond, about: "Reads for which a namespace's `allows` gave another answer than on the source.",
			queries: one("{{namespace}} {{mode}} {{access}}", active(rate("namespace, mode, access", api.MetricWrongAccess, chosen))),
		}}}},
	}
}
