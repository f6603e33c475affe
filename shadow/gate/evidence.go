package gate

import (
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// allRuns names the ledger that adds up every test run. No run has this name, since no id has a slash.
	allRuns = "/all"
	maxRuns = 32
)

// sideOf is the cache whose evidence a stage reads.
func sideOf(mode api.Mode) api.Mode {
	if mode == api.ModeLive {
		return api.ModeLive
	}
	return api.ModeShadow
}

func (p *Plan) pages(namespace string, side api.Mode, run string) (ledger, people string) {
	name := strings.Join([]string{namespace, string(side), p.definitions[namespace], run}, "/")
	return "ledger/" + name, "population/" + name
}

// Ledger returns the evidence of one side of a namespace, from a test run or with an empty run from real traffic.
func (p *Plan) Ledger(b *Book, namespace string, side api.Mode, run string) *Ledger {
	name, _ := p.pages(namespace, sideOf(side), run)
	return view[Ledger](b, name)
}

// Add enters a tally in the book.
func (p *Plan) Add(b *Book, tally *shadow.Tally, now time.Time) error {
	ownLedger := b.noteRuns(tally, now)
	for series, evidence := range tally.Evidence {
		var runs []string
		if series.Run != "" {
			runs = append(runs, allRuns)
		}
		if series.Run == "" || ownLedger(series.Run) {
			runs = append(runs, series.Run)
		}
		for _, run := range runs {
			if err := p.addEvidence(b, series.Namespace, series.Mode, run, evidence, now); err != nil {
				return err
			}
		}
	}
	for _, finding := range tally.Findings {
		b.addFinding(finding)
	}
	if tally.SourceReads > 0 || (len(tally.Evidence) > 0 && b.Spending().Since.IsZero()) {
		spending := edit[Spending](b, spendingPage)
		if spending.SourceReads += tally.SourceReads; spending.Since.IsZero() {
			spending.Since = now.UTC()
		}
	}
	return nil
}

const spendingPage = "spending"

// Spending is what verification has cost, in all namespaces.
type Spending struct {
	SourceReads int64     `json:"source_reads"`
	Since       time.Time `json:"since"`
}

// Spending returns the cost so far.
func (b *Book) Spending() Spending { return *view[Spending](b, spendingPage) }

func (p *Plan) addEvidence(b *Book, namespace string, mode api.Mode, run string, evidence *shadow.Evidence, now time.Time) error {
	// Audits and control reads bear on both caches. Each side keeps its own copy, so that resetting one leaves the other whole.
	for _, side := range []api.Mode{api.ModeShadow, api.ModeLive} {
		if mode != side && mode == sideOf(mode) { // the other fair mode
			continue
		}
		ledgerPage, peoplePage := p.pages(namespace, side, run)
		ledger := edit[Ledger](b, ledgerPage)
		switch mode {
		case api.ModeAudit:
			ledger.Audit.Add(&evidence.Counts)
		case api.ModeControl:
			ledger.Control.Add(&evidence.Counts)
		default:
			var people *population
			if len(evidence.Entities)+len(evidence.Changes) > 0 {
				people = edit[population](b, peoplePage)
			}
			return ledger.addFair(evidence, people, now)
		}
	}
	return nil
}

// noteRuns keeps the latest runs, and says which those are. What the others add to the drills stays.
func (b *Book) noteRuns(tally *shadow.Tally, now time.Time) (kept func(run string) bool) {
	r := view[records](b, RecordsPage)
	for series := range tally.Evidence {
		if series.Run != "" {
			if r = edit[records](b, RecordsPage); r.Runs == nil {
				r.Runs = map[string]time.Time{}
			}
			r.Runs[series.Run] = now.UTC()
		}
	}
	kept = func(run string) bool { return !r.Runs[run].IsZero() }
	if len(r.Runs) > maxRuns {
		forgetOldest(r.Runs, maxRuns)
		for _, name := range append(b.names("ledger/"), b.names("population/")...) {
			if run := strings.SplitN(name, "/", 5)[4]; run != "" && run != allRuns && !kept(run) {
				b.remove(name)
			}
		}
	}
	return kept
}

func (p *Plan) pagesOf(stage *Stage, runs ...string) []string {
	names := []string{RecordsPage}
	for _, namespace := range stage.Namespaces {
		for _, run := range runs {
			ledger, people := p.pages(namespace, sideOf(stage.Mode), run)
			names = append(names, ledger, people)
		}
	}
	return names
}
