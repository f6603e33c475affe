package reports_test

import (
	"os"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/api"
)

func ExampleGatesMarkdown() {
	gate := api.Gate{
		Stage: "enable-language", Mode: api.ModeShadow, Namespaces: []string{"user_language"},
		Verdict: api.Inconclusive, Summary: "enable-language is inconclusive: it needs 95 more changes.",
		Checks: []api.Check{{
			Name: "max_stale_changes", Verdict: api.Inconclusive, Message: "it needs 95 more changes",
			Unit: api.UnitShare, Value: new(0.0), Bound: new(0.159), Limit: new(0.05), Samples: 40,
		}},
	}
	if err := reports.GatesMarkdown(os.Stdout, api.Gates{Verdict: gate.Verdict, Summary: gate.Summary, Gates: []api.Gate{gate}}); err != nil {
		panic(err)
	}
	// Output:
	// # Cache rollout gates
	//
	// ⏳ inconclusive · **enable-language is inconclusive: it needs 95 more changes.**
	//
	// ## Stages
	//
	// | Stage | Verdict | Mode | Why |
	// | --- | --- | --- | --- |
	// | enable-language | ⏳ inconclusive | shadow | it needs 95 more changes. |
	//
	// ## Checks
	//
	// ### ⏳ inconclusive · enable-language: user_language · 0 of 1 check passed
	//
	// | Check | Verdict | Value | Bound | Limit | Samples | What it shows |
	// | --- | --- | --: | --: | --: | --: | --- |
	// | max_stale_changes | ⏳ inconclusive | 0% | 15.9% | 5% | 40 | it needs 95 more changes |
	//
	// A bound is one-sided, at 99.9%. A tested change is a value that changed while cached, and was read again before it would have expired.
}
