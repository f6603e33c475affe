package gate

import (
	"cmp"
	"slices"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

// findingsPerPage, times the 16 first digits of an id, is about how many of the
// latest findings each namespace keeps. Test runs have as many again, so they evict no real one.
const findingsPerPage = 128

type findingsPage struct {
	Findings []api.Finding `json:"findings"`
}

// LatestFirst orders findings.
func LatestFirst(a, b *api.Finding) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.ID, b.ID)) }

func (b *Book) addFinding(finding *api.Finding) {
	traffic := api.TrafficReal
	if finding.Run != "" {
		traffic = api.TrafficTest
	}
	page := edit[findingsPage](b, "findings/"+finding.Namespace+"/"+traffic+"/"+finding.ID[:1])
	oldest := 0
	for i := range page.Findings {
		if page.Findings[i].ID == finding.ID {
			shadow.MergeFinding(&page.Findings[i], finding)
			return
		}
		if page.Findings[i].At.Before(page.Findings[oldest].At) {
			oldest = i
		}
	}
	if len(page.Findings) < findingsPerPage {
		page.Findings = append(page.Findings, *finding)
	} else {
		page.Findings[oldest] = *finding
	}
}

// Findings returns up to limit of the findings that keep accepts, latest first.
func (b *Book) Findings(limit int, keep func(*api.Finding) bool) []api.Finding {
	var kept []*api.Finding
	for _, name := range b.names("findings/") {
		page := view[findingsPage](b, name)
		for i := range page.Findings {
			if keep(&page.Findings[i]) {
				kept = append(kept, &page.Findings[i])
			}
		}
	}
	slices.SortFunc(kept, LatestFirst)
	findings := make([]api.Finding, min(limit, len(kept)))
	for i := range findings {
		findings[i] = *kept[i]
	}
	return findings
}
