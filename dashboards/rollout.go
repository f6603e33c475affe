package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/shadowd/shadowd/shadow/api"
)

const (
	chosenStage = `stage=~"$stage"`
	// chosenChecks keeps those that belong to no namespace, such as `after`.
	chosenChecks = chosenStage + `,namespace=~"$namespace|"`
	eachCheck    = "stage, namespace, check"
)

func rollout() board {
	verdict := func(v api.Decision) string {
		return shared("stage", api.MetricGateVerdict, chosenStage, fmt.Sprintf("verdict=%q", v))
	}
	openChecks := shared(eachCheck+", verdict", api.MetricCheckVerdict, chosenChecks, `verdict!="pass"`) + " == 1"
	ofOpenChecks := func(column, metric string) query {
		return query{legend: column, expr: fmt.Sprintf("(%s) * on (%s) group_left () %s", openChecks, eachCheck, shared(eachCheck, metric))}
	}
	evidence := func(column, name string) query {
		return query{legend: column, expr: shared("stage, namespace", api.MetricGateEvidence, chosenStage, chosenNamespace, fmt.Sprintf("count=%q", name))}
	}
	againstLimit := func(check string) (queries []query) {
		for _, line := range [][2]string{{"observed", api.MetricCheckValue}, {"bound", api.MetricCheckBound}, {"limit", api.MetricCheckLimit}} {
			queries = append(queries, query{legend: "{{stage}} {{namespace}} " + line[0], expr: shared("stage, namespace", line[1], chosenChecks, fmt.Sprintf("check=%q", check))})
		}
		return queries
	}
	return board{
		name: "rollout", title: "rollout gates", question: "May I go on, and if not, why?",
		variables: []*dashboard.QueryVariableBuilder{anyOf("stage", "Stage", api.MetricGateVerdict)},
		rows: []row{{"May I go on?", []panel{{
			kind: number, width: 24, title: "Verdicts", unit: plain,
			about:   "Each stage's gate on real traffic. A stage that passed earlier is inconclusive now, and its recorded pass still lets later stages go on.",
			words:   map[string]dashboard.ValueMappingResult{"0": word("pass", "green"), "1": word("passed earlier", "blue"), "2": word("inconclusive", "yellow"), "3": word("fail", "red")},
			queries: one("{{stage}}", fmt.Sprintf("clamp_max(3 * %s + %s * (2 - %s), 3)", verdict(api.Fail), verdict(api.Inconclusive), shared("stage", api.MetricGateRecorded))),
		}, {
			kind: listing, width: 24, title: "Why not", unit: plain,
			about: "The checks that don't pass. Shares run from 0 to 1, and times are seconds. `shadowd gate STAGE` says the same in words.",
			queries: []query{
				ofOpenChecks("seconds to go", api.MetricCheckETA),
				ofOpenChecks("value", api.MetricCheckValue), ofOpenChecks("99.9% bound", api.MetricCheckBound), ofOpenChecks("limit", api.MetricCheckLimit),
			},
		}}}, {"Evidence", []panel{{
			kind: listing, width: 24, title: "Evidence", unit: count,
			about: "What each gate rests on, since its last reset. Unlike the counters of the other dashboards, it outlives a restart.",
			queries: []query{
				evidence("reads", "reads"), evidence("hits", "hits"), evidence("stale reads", "stale_reads"), evidence("entities", "entities"),
				evidence("tested changes", "tested_changes"), evidence("stale changes", "stale_changes"), evidence("drill changes", "drill_changes"), evidence("wrong grants", "wrong_grants"),
			},
		}, {
			width: 8, title: "Changes that left a stale read", unit: share, queries: againstLimit("max_stale_changes"),
			about: "The check passes once its 99.9% upper bound is under the limit. While it fails, the bound shown is the lower one.",
		}, {
			width: 8, title: "Stale share of hits", unit: share, queries: againstLimit("max_stale"),
			about: "The check passes while both the observed share and its bound are under the limit.",
		}, {
			width: 8, title: "Time to go", unit: seconds, queries: one("{{stage}}", active(shared("stage", api.MetricCheckETA, chosenChecks))),
			about: "How long the slowest missing evidence will take at today's rate, where that can be told.",
		}}}},
	}
}
