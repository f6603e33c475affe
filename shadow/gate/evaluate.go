package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
)

// Answer is what Prometheus said to a query: a value for each series, or why there is none.
type Answer struct {
	Values []float64
	Err    error
}

// Moment is what a gate depends on besides the book.
type Moment struct {
	Now time.Time
	// Run, if set, is the test run to judge alone.
	Run string
	// Answers are by query. A query without one is inconclusive.
	Answers map[string]Answer
	// Trouble, if set, says why the book may be out of date. No gate passes then.
	Trouble string
}

// Evaluate decides every stage. For real traffic it records each pass in the book, and revokes it on a failure.
func (p *Plan) Evaluate(b *Book, at Moment) api.Gates {
	all := api.Gates{Verdict: api.Pass, Gates: []api.Gate{}}
	for i := range p.Stages {
		gate := p.evaluate(b, &p.Stages[i], at, all.Gates)
		verdict := gate.Verdict
		if verdict == api.Inconclusive && !gate.PassedAt.IsZero() && at.Trouble == "" {
			verdict = api.Pass
		}
		if all.Verdict.Worse(verdict) != all.Verdict {
			all.Verdict, all.Summary = verdict, gate.Summary
		}
		all.Gates = append(all.Gates, gate)
	}
	switch {
	case len(p.Stages) == 0:
		all.Verdict, all.Summary = api.Inconclusive, "No stages are configured, so there is nothing to pass."
	case all.Verdict == api.Pass:
		all.Summary = "Every stage has passed."
	}
	return all
}

func (p *Plan) evaluate(b *Book, stage *Stage, at Moment, earlier []api.Gate) api.Gate {
	gate := api.Gate{
		Stage: stage.Name, Verdict: api.Pass, Mode: stage.Mode, Namespaces: stage.Namespaces, Run: at.Run, Resets: []api.Reset{},
		Limits: api.Limits{
			MaxStale: stage.MaxStale, MaxStaleChanges: stage.MaxStaleChanges, MinHitRate: stage.MinHitRate, MinEntities: stage.MinEntities,
			MaxRaced: stage.MaxRaced, MaxUnverified: stage.MaxUnverified, MaxErrors: stage.MaxErrors, Critical: p.critical(stage),
		},
		NotTested: notTested(stage, at.Run),
	}
	var ofNamespaces []api.Check
	for _, namespace := range stage.Namespaces {
		e := p.examine(b, stage, namespace, at)
		ofNamespaces = append(ofNamespaces, e.checks()...)
		gate.Coverage, gate.NotTested = append(gate.Coverage, e.coverage()), append(gate.NotTested, e.notTested()...)
		gate.Pending += e.pending.Reads
	}
	gate.Checks = []api.Check{p.checkIntact(b, stage, at, gate.Pending)}
	mayFollow := true
	if at.Run == "" {
		order := checkAfter(stage, earlier)
		mayFollow = len(order) == 0 || order[0].Verdict == api.Pass
		gate.Checks = slices.Concat(gate.Checks, order, checkReview(stage, gate.Limits.Critical))
	}
	gate.Checks = append(gate.Checks, ofNamespaces...)
	for _, query := range stage.Queries {
		gate.Checks = append(gate.Checks, checkQuery(query, at.Answers))
	}
	for _, check := range gate.Checks {
		gate.Verdict = gate.Verdict.Worse(check.Verdict)
	}
	if at.Run == "" {
		if passedAt := p.record(b, stage, gate.Verdict, at.Now); mayFollow {
			gate.PassedAt = passedAt
		}
	}
	for _, r := range view[records](b, RecordsPage).Resets {
		if r.touches(stage) {
			gate.Resets = append(gate.Resets, r.Reset)
		}
	}
	gate.Summary = summarize(&gate)
	return gate
}

func (p *Plan) checkIntact(b *Book, stage *Stage, at Moment, pending int) api.Check {
	check := api.Check{Name: "evidence", Verdict: api.Inconclusive}
	switch {
	case at.Trouble != "":
		check.Message = at.Trouble
	case len(p.lostPages(b, stage, at.Run)) > 0:
		check.Message = "part of the stored evidence is lost, and may have held a failure; start again with `shadowd gate reset " + stage.Name + " --reason …`"
	case pending > 0:
		check.Message = human.Plural(pending, "event") + " of this run must still be judged"
	default:
		check.Verdict, check.Message = api.Pass, "the evidence is whole and up to date"
	}
	return check
}

func checkAfter(stage *Stage, earlier []api.Gate) []api.Check {
	if len(stage.After) == 0 {
		return nil
	}
	var waiting []string
	for _, gate := range earlier {
		if slices.Contains(stage.After, gate.Stage) && gate.PassedAt.IsZero() {
			waiting = append(waiting, gate.Stage)
		}
	}
	if len(waiting) > 0 {
		return []api.Check{{Name: "after", Verdict: api.Inconclusive, Message: strings.Join(waiting, " and ") + " must pass first"}}
	}
	return []api.Check{{Name: "after", Verdict: api.Pass, Message: strings.Join(stage.After, " and ") + " passed"}}
}

func checkReview(stage *Stage, critical []string) []api.Check {
	switch {
	case stage.Review != "":
		return []api.Check{{Name: "review", Verdict: api.Pass, Message: "reviewed at " + stage.Review}}
	case len(critical) > 0 && stage.Mode != api.ModeControl:
		return []api.Check{{Name: "review", Verdict: api.Inconclusive, Message: strings.Join(critical, " and ") + " is critical, so the stage needs `review`, a link to its design review"}}
	}
	return nil
}

// checkQuery holds every series of an answer to the limits.
func checkQuery(query Query, answers map[string]Answer) api.Check {
	answer := answers[query.Query]
	check := api.Check{Name: "query:" + query.Name, Verdict: api.Inconclusive, Unit: api.UnitNumber, Limit: query.Max, Samples: int64(len(answer.Values))}
	switch {
	case answer.Err != nil:
		check.Message = "Prometheus did not answer: " + answer.Err.Error()
		return check
	case len(answer.Values) == 0:
		check.Message = "the query gave no data"
		return check
	}
	least, most := slices.Min(answer.Values), slices.Max(answer.Values)
	if least-least != 0 || most-most != 0 {
		check.Message = "the query gave NaN or an infinity"
		return check
	}
	check.Verdict, check.Value = api.Pass, &most
	if query.Max == nil || (query.Min != nil && least < *query.Min) {
		check.Value, check.Limit = &least, query.Min
	}
	if (query.Min != nil && least < *query.Min) || (query.Max != nil && most > *query.Max) {
		check.Verdict = api.Fail
	}
	check.Message = fmt.Sprintf("%s is %s, against a limit of %s", query.Name, human.Number(*check.Value), human.Number(*check.Limit))
	return check
}
