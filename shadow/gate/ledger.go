package gate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/axiomhq/hyperloglog"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// changesPerEntity keeps one busy entity from speaking for all.
	changesPerEntity = 10
	historyBuckets   = 96
)

// Ledger is the evidence for one definition of a namespace, on one side, from real traffic or one test run.
type Ledger struct {
	Since     time.Time     `json:"since,omitzero"`
	LastEvent time.Time     `json:"last_event,omitzero"`
	Observed  time.Duration `json:"observed"`

	Fair    shadow.Totals `json:"fair"`
	Audit   shadow.Counts `json:"audit"`
	Control shadow.Counts `json:"control"`
	// All has every tested change. Capped has each entity's first ten, clean or not, so it is a fair sample too.
	All      Trials `json:"all"`
	Capped   Trials `json:"capped"`
	Entities int64  `json:"entities"`

	Minutes []Bucket `json:"minutes"` // five each, for the last hour
	Hours   []Bucket `json:"hours"`   // for the last day
	// History covers the whole ledger. Its buckets double in width as it grows.
	History      []Bucket      `json:"history"`
	HistoryWidth time.Duration `json:"history_width"`

	Serving map[string]time.Time `json:"serving,omitempty"`
}

// Trials counts tested changes. Unresolved ones are not among Tested.
type Trials struct {
	Tested     int64 `json:"tested,omitempty"`
	Stale      int64 `json:"stale,omitempty"`
	Unresolved int64 `json:"unresolved,omitempty"`
}

// Plus adds two counts.
func (t Trials) Plus(other Trials) Trials {
	return Trials{t.Tested + other.Tested, t.Stale + other.Stale, t.Unresolved + other.Unresolved}
}

// worst counts each unresolved change as stale.
func (t Trials) worst() (stale, tested int64) { return t.Stale + t.Unresolved, t.Tested + t.Unresolved }

func (t Trials) upperBound() float64 {
	stale, tested := t.worst()
	return UpperBound(stale, tested, Confidence)
}

// lowerBound counts each unresolved change as clean.
func (t Trials) lowerBound(confidence float64) float64 {
	return LowerBound(t.Stale, t.Tested+t.Unresolved, confidence)
}

// TrialsOf is what one change adds.
func TrialsOf(outcome shadow.Outcome) Trials {
	return [...]Trials{
		shadow.CleanChange:      {Tested: 1},
		shadow.StaleChange:      {Tested: 1, Stale: 1},
		shadow.StaleAfterAll:    {Stale: 1},
		shadow.UnresolvedChange: {Unresolved: 1},
	}[outcome]
}

// Bucket is the fair evidence of some span of time.
type Bucket struct {
	Start  time.Time     `json:"start"`
	Counts shadow.Counts `json:"counts"`
	All    Trials        `json:"all,omitzero"`
	Capped Trials        `json:"capped,omitzero"`
}

func (b *Bucket) add(other *Bucket) {
	b.Counts.Add(&other.Counts)
	b.All, b.Capped = b.All.Plus(other.All), b.Capped.Plus(other.Capped)
}

func addToBuckets(buckets []Bucket, more *Bucket, width time.Duration) []Bucket {
	if start := more.Start.Truncate(width); len(buckets) == 0 || start.After(buckets[len(buckets)-1].Start) {
		buckets = append(buckets, Bucket{Start: start})
	}
	buckets[len(buckets)-1].add(more)
	return buckets
}

// sumSince adds up the buckets that reach past since.
func sumSince(buckets []Bucket, since time.Time, width time.Duration) (total Bucket) {
	for i := range buckets {
		if buckets[i].Start.Add(width).After(since) {
			total.add(&buckets[i])
		}
	}
	return total
}

func (l *Ledger) lastHour(now time.Time) Bucket {
	return sumSince(l.Minutes, now.Add(-time.Hour), 5*time.Minute)
}

func (l *Ledger) lastDay(now time.Time) Bucket {
	return sumSince(l.Hours, now.Add(-24*time.Hour), time.Hour)
}

// population is the part of a ledger that tells entities apart. It is large and changes less often, so it is stored on its own.
type population struct {
	Sketch []byte `json:"sketch"`
	// Changes counts by a hash of the entity. Two that collide reach the cap sooner, which can't help a pass.
	Changes []byte `json:"changes"`
	sketch  *hyperloglog.Sketch
}

func (p *population) count(entities []uint64) (distinct int64, err error) {
	if p.sketch == nil {
		p.sketch = hyperloglog.New()
		if p.Sketch != nil {
			if err := p.sketch.UnmarshalBinary(p.Sketch); err != nil {
				return 0, err
			}
		}
	}
	for _, entity := range entities {
		p.sketch.InsertHash(entity)
	}
	p.Sketch, err = p.sketch.MarshalBinary()
	return int64(p.sketch.Estimate()), err
}

// withinCap counts a change against its entity, and reports whether it is among the first ten.
func (p *population) withinCap(change shadow.Change) bool {
	if p.Changes == nil {
		p.Changes = make([]byte, 1<<16)
	}
	count := &p.Changes[uint16(change.Entity)]
	if change.Outcome != shadow.StaleAfterAll && *count <= changesPerEntity {
		*count++
	}
	return *count <= changesPerEntity
}

func (l *Ledger) addFair(evidence *shadow.Evidence, people *population, now time.Time) (err error) {
	l.Fair.Add(&evidence.Totals)
	if at := time.UnixMicro(evidence.LastEvent).UTC(); evidence.LastEvent != 0 && at.After(l.LastEvent) {
		if l.Since.IsZero() {
			l.Since = at
		} else if gap := at.Sub(l.LastEvent); gap <= shadow.LongestPause {
			l.Observed += gap
		}
		l.LastEvent = at
	}
	latest := Bucket{Start: now.UTC(), Counts: evidence.Counts}
	for _, change := range evidence.Changes {
		latest.All = latest.All.Plus(TrialsOf(change.Outcome))
		if people.withinCap(change) {
			latest.Capped = latest.Capped.Plus(TrialsOf(change.Outcome))
		}
	}
	l.All, l.Capped = l.All.Plus(latest.All), l.Capped.Plus(latest.Capped)
	l.addToWindows(&latest)
	l.noteServing(evidence.Serving)
	if len(evidence.Entities) > 0 {
		l.Entities, err = people.count(evidence.Entities)
	}
	return err
}

func (l *Ledger) addToWindows(latest *Bucket) {
	l.Minutes = addToBuckets(l.Minutes, latest, 5*time.Minute)
	l.Minutes = l.Minutes[max(0, len(l.Minutes)-13):]
	l.Hours = addToBuckets(l.Hours, latest, time.Hour)
	l.Hours = l.Hours[max(0, len(l.Hours)-25):]
	l.HistoryWidth = max(l.HistoryWidth, time.Second)
	for l.History = addToBuckets(l.History, latest, l.HistoryWidth); len(l.History) > historyBuckets; {
		narrow := l.History
		l.History, l.HistoryWidth = nil, 2*l.HistoryWidth
		for i := range narrow {
			l.History = addToBuckets(l.History, &narrow[i], l.HistoryWidth)
		}
	}
}

func (l *Ledger) noteServing(serving map[string]shadow.Micros) {
	for revision, micros := range serving {
		if l.Serving == nil {
			l.Serving = map[string]time.Time{}
		}
		if at := time.UnixMicro(micros).UTC(); at.After(l.Serving[revision]) {
			l.Serving[revision] = at
		}
	}
	forgetOldest(l.Serving, shadow.MaxRevisions)
}

// forgetOldest trims times to limit entries.
func forgetOldest(times map[string]time.Time, limit int) {
	names := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Or(times[b].Compare(times[a]), cmp.Compare(a, b)) })
	for _, name := range names[min(limit, len(names)):] {
		delete(times, name)
	}
}

// wrong counts the reads with a verdict, fair or audited.
func (l *Ledger) wrong(verdict api.Verdict) int64 {
	return l.Fair.Counts[shadow.Verdicts(verdict)] + l.Audit[shadow.Verdicts(verdict)]
}
