package reports

import (
	"slices"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
)

// Input is what a Rollout needs besides the evidence.
type Input struct {
	Gates      api.Gates
	Namespaces []*projection.Namespace
	// Run, if set, is the test run to report alone.
	Run string
	Now time.Time
	// ReadPrice is dollars for 100,000 source reads.
	ReadPrice float64
}

// Rollout is the state of a rollout at one moment. Its size doesn't grow with the evidence.
type Rollout struct {
	At         time.Time     `json:"at"`
	Run        string        `json:"run,omitempty"`
	Gates      api.Gates     `json:"gates"`
	Namespaces []Namespace   `json:"namespaces"`
	Causes     []Cause       `json:"causes"`
	Spending   gate.Spending `json:"spending"`
	ReadPrice  float64       `json:"read_price"`
}

// Namespace is the traffic of one namespace, through the shadow cache and through the app's own.
type Namespace struct {
	Name       string        `json:"name"`
	TTLSeconds float64       `json:"ttl_seconds"`
	Critical   bool          `json:"critical"`
	Since      time.Time     `json:"since,omitzero"`
	LastEvent  time.Time     `json:"last_event,omitzero"`
	Shadow     shadow.Totals `json:"shadow"`
	Live       shadow.Totals `json:"live"`
	History    []Interval    `json:"history"`
}

// Interval is the lookups of a span of time.
type Interval struct {
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	Reads   int64     `json:"reads"`
	Hits    int64     `json:"hits"`
}

// NewRollout copies what it needs from book, which may change once it returns.
func NewRollout(plan *gate.Plan, book *gate.Book, in Input) Rollout {
	r := Rollout{At: in.Now.UTC(), Run: in.Run, Gates: in.Gates, Spending: book.Spending(), ReadPrice: in.ReadPrice, Namespaces: []Namespace{}}
	for _, ns := range in.Namespaces {
		off, on := plan.Ledger(book, ns.Name, api.ModeShadow, in.Run), plan.Ledger(book, ns.Name, api.ModeLive, in.Run)
		n := Namespace{Name: ns.Name, TTLSeconds: ns.TTL.Seconds(), Critical: ns.Critical(), Shadow: off.Fair, Live: on.Fair, History: []Interval{}}
		n.addHistory(off)
		n.addHistory(on)
		r.Namespaces = append(r.Namespaces, n)
	}
	var drilled []string
	for _, stage := range plan.Stages {
		if stage.Drills && in.Run == "" {
			drilled = append(drilled, stage.Namespaces...)
		}
	}
	found := causes{}
	book.Findings(0, func(finding *api.Finding) bool {
		if finding.Run == in.Run || slices.Contains(drilled, finding.Namespace) {
			found.add(finding)
		}
		return false // grouping them here saves sorting and copying them all
	})
	r.Causes = found.commonestFirst()
	return r
}

func (n *Namespace) addHistory(ledger *gate.Ledger) {
	if !ledger.Since.IsZero() && (n.Since.IsZero() || ledger.Since.Before(n.Since)) {
		n.Since = ledger.Since
	}
	if ledger.LastEvent.After(n.LastEvent) {
		n.LastEvent = ledger.LastEvent
	}
	for i := range ledger.History {
		if bucket := &ledger.History[i]; bucket.Counts.Reads() > 0 {
			n.History = append(n.History, Interval{bucket.Start, ledger.HistoryWidth.Seconds(), bucket.Counts.Reads(), bucket.Counts.Hits()})
		}
	}
}

func (n *Namespace) totals() *shadow.Totals {
	both := n.Shadow
	both.Add(&n.Live)
	return &both
}

func (r Rollout) totals() *shadow.Totals {
	var all shadow.Totals
	for i := range r.Namespaces {
		all.Add(r.Namespaces[i].totals())
	}
	return &all
}

// Page lays the rollout out.
func (r Rollout) Page() *Page {
	totals, money := r.totals(), r.savings()
	page := &Page{head: head{Title: "Cache rollout", At: r.At, Verdict: r.Gates.Verdict, Decision: r.Gates.Summary, Figures: r.figures(&totals.Counts, money)}}
	if r.Run != "" {
		page.head.Title += ", test run " + r.Run
	}
	page.addGates(r.Gates.Gates)
	page.add("Traffic", block{Charts: []chart{latencyChart(totals), hitRateChart(r.Namespaces), staleAgeChart(&totals.StaleAge), money.chart()}},
		block{Table: r.namespaceTable(money)}, block{Prose: money.basis})
	page.addFindings(r.Causes)
	return page
}

func wrongHits(counts *shadow.Counts) int64 {
	return counts[shadow.Verdicts(api.Stale)] + counts[shadow.Verdicts(api.Divergent)]
}

func (r Rollout) figures(counts *shadow.Counts, money savings) []figure {
	passed := 0
	for i := range r.Gates.Gates {
		if standing(&r.Gates.Gates[i]) == api.Pass {
			passed++
		}
	}
	return []figure{
		{"Stages passed", human.Count(passed) + " of " + human.Count(len(r.Gates.Gates)), "recorded passes included"},
		{"Hit rate", share(counts.Hits(), counts.Reads()), "of " + human.Plural(counts.Reads(), "mirrored read")},
		{"Stale or divergent", human.Count(wrongHits(counts)), "of " + human.Plural(counts.Judged(), "judged hit")},
		money.figure(),
	}
}

func (r Rollout) namespaceTable(money savings) *table {
	t := newTable("Namespace").with(textColumn, "Risk").
		with(numberColumn, "TTL", "Reads", "Cache on", "Hit rate", "Wrong hits", "Cache median", "Source median", "Saves a month")
	for i := range r.Namespaces {
		n := &r.Namespaces[i]
		totals, saved := n.totals(), noValue
		if dollars, known := money.byNamespace[n.Name]; known {
			saved = human.Dollars(dollars)
		}
		counts := &totals.Counts
		t.add(n.Name, risk(n.Critical), human.Seconds(n.TTLSeconds), human.Count(counts.Reads()), share(n.Live.Counts.Reads(), counts.Reads()),
			share(counts.Hits(), counts.Reads()), human.Count(wrongHits(counts)), latency(&totals.CacheLatency, 0.5), latency(&totals.SourceLatency, 0.5), saved)
	}
	return t
}
