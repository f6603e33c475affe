package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/ttlplan"
)

// PlanPage lays out TTL advice.
func PlanPage(plan *ttlplan.Plan) *Page {
	net, memory, advised := plan.Total()
	page := &Page{head: head{Title: "TTL plan", At: plan.Until, Decision: plan.Summary, Figures: []figure{
		{"Net saving a month", human.Dollars(net), "at the recommended TTLs"},
		{"Redis memory", human.Bytes(memory), "at its peak"},
		{"With a TTL advised", human.Count(advised) + " of " + human.Count(len(plan.Namespaces)), "namespaces"},
		{"Recording", human.Seconds(plan.Seconds), human.Plural(plan.Events, "event")},
	}}}
	advice := newTable("Namespace").with(textColumn, "Risk", "Advice").with(proseColumn, "Why")
	var read []ttlplan.Namespace
	var folds []block
	for _, n := range plan.Namespaces {
		r := advice.add(n.Name, risk(n.Critical), n.Advice(), n.Reason)
		if n.Reads > 0 {
			details := candidatesFold(&n)
			r.Link, read, folds = details.ID, append(read, n), append(folds, block{Fold: details})
		}
	}
	page.add("Recommendations", block{Table: advice})
	page.add("Across TTLs", block{Charts: []chart{
		ttlChart(read, "Hit rate", "Hits as a share of reads.", human.Share, func(c ttlplan.Candidate) float64 { return c.HitRate }),
		ttlChart(read, "Net saving a month", "Reads saved, less those that verify the hits.", human.Dollars, func(c ttlplan.Candidate) float64 { return c.NetDollars }),
		ttlChart(read, "Stale exposure", "The share of hits that would be stale if invalidations were lost.", human.Share, func(c ttlplan.Candidate) float64 { return c.StaleShareIfLost }),
		ttlChart(read, "Redis memory", "At its peak, with keys and Redis's overhead.", human.Bytes, func(c ttlplan.Candidate) float64 { return c.RedisBytes }),
	}})
	page.add("Namespaces", folds...)
	page.add("What this rests on", block{List: append(slices.Clone(plan.Caveats), fmt.Sprintf(
		"Dollars are for 30 days, at $%s for 100,000 reads. Savings and memory are scaled up by each sender's sample rate. Verification stays within `verify.budget`.",
		human.Number(plan.ReadPrice)))})
	return page
}

// CandidateCells writes a namespace's TTLs as a table, with its header first, for a report or a terminal.
func CandidateCells(n *ttlplan.Namespace) [][]string {
	rows := [][]string{{"TTL", "Hit rate", "Stale hits", "Stale if lost", "Redis", "Saved", "Verification", "Net a month", "Note"}}
	for _, c := range n.Candidates {
		var notes []string
		if c.TTLSeconds == n.RecommendedSeconds {
			notes = append(notes, "recommended")
		}
		if c.TTLSeconds == n.TTLSeconds {
			notes = append(notes, "configured")
		}
		if c.TooLong {
			notes = append(notes, "recording too short")
		}
		rows = append(rows, []string{human.Seconds(c.TTLSeconds), human.Share(c.HitRate), human.Share(c.StaleShare), human.Share(c.StaleShareIfLost), human.Bytes(c.RedisBytes),
			human.Dollars(c.SavedDollars), human.Dollars(c.VerificationDollars), human.Dollars(c.NetDollars), strings.Join(notes, ", ")})
	}
	return rows
}

func candidatesFold(n *ttlplan.Namespace) *fold {
	cells := CandidateCells(n)
	header, last := cells[0], len(cells[0])-1
	t := newTable(header[0], header[1:last]...).with(textColumn, header[last])
	for i, c := range n.Candidates {
		t.add(cells[i+1]...).Chosen = c.TTLSeconds == n.RecommendedSeconds
	}
	return &fold{
		ID: "namespace-" + n.Name, Title: n.Name, Open: true, Blocks: []block{{Table: t}, {List: n.Caveats}},
		Note: human.Plural(n.Reads, "read") + " · " + human.Plural(n.Invalidations, "invalidation"),
	}
}

// ttlChart leaves out the TTLs that the recording is too short for.
func ttlChart(namespaces []ttlplan.Namespace, title, note string, format func(float64) string, value func(ttlplan.Candidate) float64) chart {
	var ttls []float64
	for _, n := range namespaces {
		for _, c := range n.Candidates {
			if !c.TooLong {
				ttls = append(ttls, c.TTLSeconds)
			}
		}
	}
	if len(ttls) == 0 {
		return chart{Title: title, Note: "The recording is too short for any TTL."}
	}
	ttls = slices.Compact(slices.Sorted(slices.Values(ttls)))
	c := chart{Title: title, Note: note, kind: lineChart, axis: "TTL", format: format, Labels: each(ttls, human.Seconds)}
	for _, n := range namespaces {
		values := gaps(len(ttls))
		for _, candidate := range n.Candidates {
			if i := slices.Index(ttls, candidate.TTLSeconds); i >= 0 {
				values[i] = value(candidate)
			}
		}
		c.Series = append(c.Series, series{n.Name, values})
	}
	return c
}
