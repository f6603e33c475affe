package reports

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
)

// GatesMarkdown writes the decision, the stages and their checks, as for a GitHub job summary.
func GatesMarkdown(w io.Writer, gates api.Gates) error {
	page := Page{head: head{Title: "Cache rollout gates", Verdict: gates.Verdict, Decision: gates.Summary}}
	page.addGates(gates.Gates)
	return page.Markdown(w)
}

var unitFormats = map[api.Unit]func(float64) string{api.UnitShare: human.Share, api.UnitSeconds: human.Seconds, api.UnitCount: count}

func count(n float64) string { return human.Count(int64(n)) }

// CheckCells writes a check's numbers in its unit, with a dash for each that it doesn't have.
func CheckCells(check api.Check) (value, bound, limit string) {
	format := func(number *float64) string {
		if number == nil {
			return noValue
		}
		if inUnit := unitFormats[check.Unit]; inUnit != nil {
			return inUnit(*number)
		}
		return human.Number(*number)
	}
	return format(check.Value), format(check.Bound), format(check.Limit)
}

// standing is a gate's verdict, with a recorded pass counting as one.
func standing(gate *api.Gate) api.Decision {
	if gate.Verdict == api.Inconclusive && !gate.PassedAt.IsZero() {
		return api.Pass
	}
	return gate.Verdict
}

// addGates opens the stages that fail, or else the first that is still to pass.
func (p *Page) addGates(gates []api.Gate) {
	if len(gates) == 0 {
		return
	}
	stages := newTable("Stage").with(verdictColumn, "Verdict").with(textColumn, "Mode").with(proseColumn, "Why")
	next := slices.IndexFunc(gates, func(gate api.Gate) bool { return standing(&gate) == api.Inconclusive })
	if slices.ContainsFunc(gates, func(gate api.Gate) bool { return gate.Verdict == api.Fail }) {
		next = -1
	}
	var folds []block
	for i := range gates {
		gate := &gates[i]
		details := gateFold(gate)
		details.Open = gate.Verdict == api.Fail || i == next || len(gates) == 1
		stages.add(gate.Stage, string(gate.Verdict), string(gate.Mode), reason(gate)).Link = details.ID
		folds = append(folds, block{Fold: details})
	}
	p.add("Stages", block{Table: stages})
	p.add("Resets", resets(gates)...)
	p.add("Checks", append(folds, block{Prose: "A bound is one-sided, at 99.9%. A tested change is a value that changed while cached, and was read again before it would have expired."})...)
}

// reason is a gate's summary, without the name and verdict that stand beside it.
func reason(gate *api.Gate) string {
	rest := strings.TrimPrefix(gate.Summary, gate.Stage+" ")
	for _, verdict := range []string{"passes: ", "fails: ", "is inconclusive: "} {
		rest = strings.TrimPrefix(rest, verdict)
	}
	return rest
}

func gateFold(gate *api.Gate) *fold {
	id := "stage-" + gate.Stage
	blocks := checkBlocks(id, gate.Checks, len(gate.Namespaces) > 1)
	blocks = append(blocks, coverageBlocks(gate)...)
	if len(gate.NotTested) > 0 {
		blocks = append(blocks, block{Heading: "Not tested"}, block{List: gate.NotTested})
	}
	note := strings.Join(gate.Namespaces, ", ") + " · " + tallyChecks(gate.Checks)
	if !gate.PassedAt.IsZero() {
		note += " · pass recorded " + timestamp(gate.PassedAt)
	}
	return &fold{ID: id, Title: gate.Stage, Verdict: gate.Verdict, Note: note, Blocks: blocks}
}

func withVerdict(checks []api.Check, verdict api.Decision) []api.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(check api.Check) bool { return check.Verdict != verdict })
}

func tallyChecks(checks []api.Check) string {
	return human.Count(len(withVerdict(checks, api.Pass))) + " of " + human.Plural(len(checks), "check") + " passed"
}

// checkBlocks puts failing checks first, then open ones, and folds away those that pass.
func checkBlocks(id string, checks []api.Check, nameNamespace bool) (blocks []block) {
	if open := append(withVerdict(checks, api.Fail), withVerdict(checks, api.Inconclusive)...); len(open) > 0 {
		blocks = append(blocks, block{Table: checkTable(open, nameNamespace)})
	}
	if passing := withVerdict(checks, api.Pass); len(passing) > 0 {
		blocks = append(blocks, block{Fold: &fold{
			ID: id + "/passing", Title: human.Plural(len(passing), "passing check"), Blocks: []block{{Table: checkTable(passing, nameNamespace)}},
		}})
	}
	return blocks
}

func checkTable(checks []api.Check, nameNamespace bool) *table {
	t := newTable("Check").with(verdictColumn, "Verdict").with(numberColumn, "Value", "Bound", "Limit", "Samples").with(proseColumn, "What it shows")
	for _, check := range checks {
		name, samples := check.Name, noValue
		if nameNamespace && check.Namespace != "" {
			name += " (" + check.Namespace + ")"
		}
		if check.Samples > 0 || check.Unit == api.UnitShare {
			samples = human.Count(check.Samples)
		}
		value, bound, limit := CheckCells(check)
		t.add(name, string(check.Verdict), value, bound, limit, samples, check.Message)
	}
	return t
}

func coverageBlocks(gate *api.Gate) []block {
	coverage := newTable("Namespace", "Reads", "Hits", "Entities", "Stale / tested changes", "Stale / drill changes", "Wrong in audits", "Wrong grants", "Wrong denials")
	verdicts := newTable("Namespace", each(api.Verdicts[:], func(verdict api.Verdict) string { return string(verdict) })...).with(textColumn, "Since")
	outOf := func(part, whole int64) string { return human.Count(part) + " / " + human.Count(whole) }
	for _, c := range gate.Coverage {
		coverage.add(c.Namespace, human.Count(c.Reads), human.Count(c.Hits), human.Count(c.Entities), outOf(c.StaleChanges, c.TestedChanges),
			outOf(c.StaleDrillChanges, c.DrillChanges), human.Count(c.AuditedWrong), human.Count(c.WrongGrants), human.Count(c.WrongDenials))
		if c.Hits > 0 {
			counts := each(api.Verdicts[:], func(verdict api.Verdict) string { return human.Count(c.Verdicts[verdict]) })
			verdicts.add(slices.Concat([]string{c.Namespace}, counts, []string{timestamp(c.Since)})...)
		}
	}
	return append(coverage.under("Coverage"), verdicts.under("Hits by verdict")...)
}

// resets stand outside the folds, since nobody should sign a pass without seeing them.
func resets(gates []api.Gate) []block {
	var all []api.Reset
	for _, gate := range gates {
		all = append(all, gate.Resets...)
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b api.Reset) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Stage, b.Stage)) })
	t := newTable("Stage").with(textColumn, "Evidence discarded", "Reason")
	for _, reset := range slices.Compact(all) {
		t.add(reset.Stage, timestamp(reset.At), reset.Reason)
	}
	return []block{{Table: t}}
}
