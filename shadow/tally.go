package shadow

import (
	"cmp"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// A Tally that can't be handed on keeps growing, so these bound it. Each drops only what would help a gate pass, or no gate reads.
const (
	maxTallyEntities = 1 << 20
	maxTallyChanges  = 1 << 20
	maxTallyFindings = 20_000
	// Ids such as loadtest-UUID each name a run of their own. Past this many, they share one.
	maxTallyRuns = 1024
	overflowRun  = "/others"
)

// MaxRevisions is how many of the app's revisions are told apart.
const MaxRevisions = 64

// Tally is everything that came out of the pipeline over some time. Metrics and gates both add these up.
type Tally struct {
	Evidence map[Series]*Evidence
	// Findings count only the reads of this Tally.
	Findings map[string]*api.Finding
	Receipts []string
	// Pending is the state at the end of this Tally, not a sum.
	Pending []Pending

	Work

	// recent saves a map lookup for a run of events of one series.
	recent [8]struct {
		ns       *namespace
		series   Series
		evidence *Evidence
	}
}

// Work counts what belongs to no one namespace.
type Work struct {
	SourceReads, SourceErrors, ClockDisagreements int64
	Invalidations                                 int64
	// Unchecked counts the reads without a value, and the rechecks, that there was no room for.
	Unchecked int64
	// Abandoned counts the events that a shutdown had no time for.
	Abandoned int64
}

// Add adds other to w.
func (w *Work) Add(other Work) {
	w.SourceReads += other.SourceReads
	w.SourceErrors += other.SourceErrors
	w.ClockDisagreements += other.ClockDisagreements
	w.Invalidations += other.Invalidations
	w.Unchecked += other.Unchecked
	w.Abandoned += other.Abandoned
}

// Pending is what one test run, or with an empty Run real traffic, still waits for.
type Pending struct {
	Namespace string `json:"namespace"`
	Run       string `json:"run,omitempty"`
	// Reads counts a test run's events and hits that have no verdict yet.
	Reads int `json:"reads,omitempty"`
	// Suspects counts the hits that are known to differ, and may yet prove stale.
	Suspects int `json:"suspects,omitempty"`
}

// Series is what evidence is kept apart by. Run is empty for real traffic.
type Series struct {
	Namespace string
	Mode      api.Mode
	Run       string
}

// Evidence is the results of one Series.
type Evidence struct {
	Totals
	LastEvent Micros
	// Entities has the hash of each entity with a judged hit in a fair sample, perhaps more than once.
	Entities []uint64
	Changes  []Change
	// Serving is when each revision last served a hit.
	Serving  map[string]Micros
	Exemplar Exemplar
}

// Exemplar leads from the histogram of stale age to a request that was served stale.
type Exemplar struct {
	TraceID    string
	AgeSeconds float64
	At         time.Time
}

// Change is the outcome of one tested change.
type Change struct {
	Entity  uint64
	Outcome Outcome
}

// Outcome says whether a change left a stale read.
type Outcome uint8

// The outcomes. StaleAfterAll corrects a change that was counted as clean.
const (
	CleanChange Outcome = iota
	StaleChange
	StaleAfterAll
	UnresolvedChange
)

// Of returns the evidence of series, creating it if need be.
func (t *Tally) Of(series Series) *Evidence {
	evidence := t.Evidence[series]
	if evidence == nil && series.Run != "" && len(t.Evidence) >= maxTallyRuns {
		series.Run = overflowRun
		evidence = t.Evidence[series]
	}
	if evidence == nil {
		if t.Evidence == nil {
			t.Evidence = map[Series]*Evidence{}
		}
		evidence = new(Evidence)
		t.Evidence[series] = evidence
	}
	return evidence
}

func (t *Tally) evidence(ns *namespace, mode api.Mode, run string) *Evidence {
	recent := &t.recent[ns.index%len(t.recent)]
	if recent.ns != ns || recent.series.Mode != mode || recent.series.Run != run {
		recent.ns, recent.series = ns, Series{ns.Name, mode, run}
		recent.evidence = t.Of(recent.series)
	}
	return recent.evidence
}

func (e *Evidence) countVerdict(ent *entity, verdict api.Verdict) {
	e.Counts[Verdicts(verdict)]++
	if verdict != api.Skipped && verdict != api.Unverified && len(e.Entities) < maxTallyEntities {
		e.Entities = append(e.Entities, ent.digest.Uint64())
	}
}

func (e *Evidence) noteServing(revision string, at Micros) {
	if e.Serving == nil {
		e.Serving = map[string]Micros{}
	}
	last, known := e.Serving[revision]
	if !known && len(e.Serving) >= MaxRevisions {
		revision = "" // hits must never go unseen
	}
	if at > last {
		e.Serving[revision] = max(at, e.Serving[revision])
	}
}

func (t *Tally) addFinding(finding *api.Finding) {
	if known := t.Findings[finding.ID]; known != nil {
		MergeFinding(known, finding)
	} else if len(t.Findings) < maxTallyFindings {
		if t.Findings == nil {
			t.Findings = map[string]*api.Finding{}
		}
		first := *finding
		t.Findings[finding.ID] = &first
	}
}

// MergeFinding adds more reads of the same episode to a finding.
func MergeFinding(into, more *api.Finding) {
	into.Reads += more.Reads
	if more.At.After(into.At) {
		into.At, into.AgeSeconds = more.At, more.AgeSeconds
	}
	if more.FirstAt.Before(into.FirstAt) {
		into.FirstAt = more.FirstAt
	}
	// What the app served says more than what an audit saw.
	if into.Mode == api.ModeAudit {
		into.Mode = more.Mode
	}
	if into.Cause == api.UnknownCause && more.Cause != api.UnknownCause {
		into.Cause, into.Timeline = more.Cause, more.Timeline
	}
	if into.Access != api.WrongGrant {
		into.Access = cmp.Or(more.Access, into.Access)
	}
	into.TraceID, into.Revision = cmp.Or(into.TraceID, more.TraceID), cmp.Or(into.Revision, more.Revision)
}

// Merge adds other to t.
func (t *Tally) Merge(other *Tally) {
	for series, more := range other.Evidence {
		t.Of(series).merge(more)
	}
	for _, finding := range other.Findings {
		t.addFinding(finding)
	}
	t.Receipts = append(t.Receipts, other.Receipts...)
	if other.Pending != nil {
		t.Pending = other.Pending
	}
	t.Add(other.Work)
}

func (e *Evidence) merge(more *Evidence) {
	e.Add(&more.Totals)
	e.LastEvent = max(e.LastEvent, more.LastEvent)
	if len(e.Entities) < maxTallyEntities {
		e.Entities = append(e.Entities, more.Entities...)
	}
	for _, change := range more.Changes {
		if len(e.Changes) < maxTallyChanges || (change.Outcome != CleanChange && len(e.Changes) < 2*maxTallyChanges) {
			e.Changes = append(e.Changes, change)
		}
	}
	for revision, at := range more.Serving {
		e.noteServing(revision, at)
	}
	if more.Exemplar.TraceID != "" {
		e.Exemplar = more.Exemplar
	}
}
