package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// RecordsPage holds the passes and resets. Losing it leaves every gate inconclusive.
	RecordsPage = "records"
	// allRuns names the ledger that adds up every test run. No run has this name, since no id has a slash.
	allRuns        = "/all"
	maxRuns        = 32
	maxReasonRunes = 500
)

type records struct {
	Passes map[string]pass `json:"passes,omitempty"`
	Resets []reset         `json:"resets,omitempty"`
	// Lost names the pages that went missing, until a reset gives them up.
	Lost []string             `json:"lost,omitempty"`
	Runs map[string]time.Time `json:"runs,omitempty"`
}

type pass struct {
	At         time.Time `json:"at"`
	Definition string    `json:"definition"`
}

type reset struct {
	api.Reset
	Side       api.Mode `json:"side"`
	Namespaces []string `json:"namespaces"`
}

// NoteLoss records that a page went missing, which leaves the gates that read it inconclusive.
func (b *Book) NoteLoss(page string) {
	if r := edit[records](b, RecordsPage); !slices.Contains(r.Lost, page) {
		r.Lost = append(r.Lost, page)
	}
}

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

// ErrBadReason refuses a reset that later readers couldn't understand.
var ErrBadReason = fmt.Errorf("a reset needs a reason, of at most %d characters: every later report shows it", maxReasonRunes)

// Reset discards the evidence that a stage reads, and the passes that rested on it.
func (p *Plan) Reset(b *Book, stage *Stage, reason string, now time.Time) error {
	if reason = strings.Join(strings.Fields(reason), " "); reason == "" || utf8.RuneCountInString(reason) > maxReasonRunes {
		return ErrBadReason
	}
	done := reset{api.Reset{At: now.UTC(), Stage: stage.Name, Reason: reason}, sideOf(stage.Mode), stage.Namespaces}
	r := edit[records](b, RecordsPage)
	r.Resets = append(r.Resets, done)
	for _, name := range p.pagesOf(stage, "", allRuns) {
		if r.Lost = slices.DeleteFunc(r.Lost, func(lost string) bool { return lost == name }); name != RecordsPage {
			b.remove(name)
		}
	}
	for i := range p.Stages {
		if other := &p.Stages[i]; other.Name == stage.Name || (other.Mode == stage.Mode && done.touches(other)) {
			delete(r.Passes, other.Name)
		}
	}
	return nil
}

func (r reset) touches(stage *Stage) bool {
	return r.Stage == stage.Name ||
		(r.Side == sideOf(stage.Mode) && slices.ContainsFunc(stage.Namespaces, func(name string) bool { return slices.Contains(r.Namespaces, name) }))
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

// progress is how far the owner of one partition has come.
type progress struct {
	Owner string `json:"owner"`
	// Counted lists the batches that are in the evidence but may yet be delivered again.
	Counted []string         `json:"counted,omitempty"`
	Pending []shadow.Pending `json:"pending,omitempty"`
}

func progressPage(partition int) string { return fmt.Sprint("progress/", partition) }

// Claim makes owner the only one whose tallies of a partition count. It returns
// the receipts that are counted already. Partitions from count on no longer exist.
func (b *Book) Claim(partition, count int, owner string) []string {
	for _, name := range b.names("progress/") {
		var number int
		if _, err := fmt.Sscanf(name, "progress/%d", &number); err == nil && number >= count {
			b.remove(name)
		}
	}
	p := edit[progress](b, progressPage(partition))
	p.Owner = owner
	return slices.Clone(p.Counted)
}

// ErrNotOwner means that another process has claimed the partition since.
var ErrNotOwner = errors.New("another daemon has taken over")

// Advance notes a partition's progress, beside the tally that it made.
func (b *Book) Advance(partition int, owner string, counted []string, pending []shadow.Pending) error {
	name := progressPage(partition)
	slices.SortFunc(pending, func(a, b shadow.Pending) int { return cmp.Compare(a.Namespace+"/"+a.Run, b.Namespace+"/"+b.Run) })
	switch p := view[progress](b, name); {
	case p.Owner != owner && p.Owner != "":
		return ErrNotOwner
	case p.Owner == "" || !slices.Equal(p.Counted, counted) || !slices.Equal(p.Pending, pending):
		*edit[progress](b, name) = progress{owner, slices.Clone(counted), slices.Clone(pending)}
	}
	return nil
}

func (b *Book) pending(namespace, run string) (total shadow.Pending) {
	for _, name := range b.names("progress/") {
		for _, pending := range view[progress](b, name).Pending {
			if pending.Namespace == namespace && pending.Run == run {
				total.Reads, total.Suspects = total.Reads+pending.Reads, total.Suspects+pending.Suspects
			}
		}
	}
	return total
}
