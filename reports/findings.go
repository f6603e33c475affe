package reports

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
)

const findingsPerCause = 5

// Cause sums up the findings that have one fix.
type Cause struct {
	Name       string        `json:"name"`
	Fix        string        `json:"fix"`
	Findings   int           `json:"findings"`
	Reads      int64         `json:"reads"`
	MaxSeconds float64       `json:"max_age_seconds"`
	Latest     []api.Finding `json:"latest"`
}

// causes groups findings, and keeps only the latest few of each.
type causes []Cause

func causeName(finding *api.Finding) string {
	switch {
	case finding.Mode == api.ModeControl:
		return "projection_differs"
	case finding.Verdict == api.Divergent:
		return string(api.Divergent)
	}
	return string(cmp.Or(finding.Cause, api.UnknownCause))
}

func (all *causes) add(finding *api.Finding) {
	name := causeName(finding)
	i := slices.IndexFunc(*all, func(c Cause) bool { return c.Name == name })
	if i < 0 {
		i, *all = len(*all), append(*all, Cause{Name: name, Fix: finding.Fix()})
	}
	c := &(*all)[i]
	c.Findings++
	c.Reads, c.MaxSeconds = c.Reads+finding.Reads, max(c.MaxSeconds, finding.AgeSeconds)
	place := len(c.Latest)
	for place > 0 && cmp.Or(finding.At.Compare(c.Latest[place-1].At), cmp.Compare(finding.ID, c.Latest[place-1].ID)) > 0 {
		place--
	}
	if place < findingsPerCause {
		copied := *finding
		copied.SealedID, copied.Timeline, copied.Fields = "", nil, slices.Clone(finding.Fields)
		c.Latest = slices.Insert(c.Latest, place, copied)
		c.Latest = c.Latest[:min(len(c.Latest), findingsPerCause)]
	}
}

func (all causes) commonestFirst() []Cause {
	slices.SortFunc(all, func(a, b Cause) int { return cmp.Or(b.Findings-a.Findings, cmp.Compare(a.Name, b.Name)) })
	return all
}

func (p *Page) addFindings(all []Cause) {
	blocks := each(all, func(c Cause) block {
		note := human.Plural(c.Findings, "finding") + " · " + human.Plural(c.Reads, "wrong read")
		if c.MaxSeconds > 0 {
			note += " · stale for up to " + human.Seconds(c.MaxSeconds)
		}
		return block{Fold: &fold{ID: "cause-" + c.Name, Title: c.Name, Note: note, Open: true, Blocks: []block{{Prose: c.Fix}, {Table: findingTable(c.Latest)}}}}
	})
	closing := "No wrong value has been found."
	if len(all) > 0 {
		closing = "A finding is one wrong value of one entity, however often it was read. Only recent ones are kept, and the latest of each cause are listed. `shadowd inspect` shows one in full."
	}
	p.add("Findings by cause", append(blocks, block{Prose: closing})...)
}

func findingTable(findings []api.Finding) *table {
	t := newTable("Namespace", "Age", "Reads").with(textColumn, "What", "Fields", "Revision", "Last read", "Finding")
	for _, f := range findings {
		age, what := noValue, string(f.Verdict)+", "+string(f.Mode)
		if f.AgeIsLowerBound {
			age = "≥ " + human.Seconds(f.AgeSeconds)
		} else if f.AgeSeconds > 0 {
			age = human.Seconds(f.AgeSeconds)
		}
		if f.Access != "" {
			what += ", " + strings.ReplaceAll(string(f.Access), "_", " ")
		}
		if f.Run != "" {
			what += ", test run " + f.Run
		}
		t.add(f.Namespace, age, human.Count(f.Reads), what, cmp.Or(strings.Join(f.Fields, ", "), noValue), cmp.Or(f.Revision, noValue), timestamp(f.At), f.ID)
	}
	return t
}
