package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/ttlplan"
)

// shortestSpan is the least traffic from which a rate is told.
const shortestSpan = time.Second

// savings are dollars a month. Without any byNamespace, basis says why.
type savings struct {
	byNamespace               map[string]float64
	saved, live, verification float64
	basis                     string
}

func (r Rollout) savings() savings {
	s := savings{byNamespace: map[string]float64{}}
	if r.Run != "" {
		s.basis = "A test run's hits save nothing, so no saving is shown."
		return s
	}
	var longest time.Duration
	first, last := r.Spending.Since, time.Time{}
	for i := range r.Namespaces {
		n := &r.Namespaces[i]
		span := n.LastEvent.Sub(n.Since)
		if span < shortestSpan {
			continue
		}
		monthly := func(totals *shadow.Totals) float64 {
			return ttlplan.DollarsAMonth(float64(totals.Counts[shadow.WeightedHits])/1000*n.timedShare(), span, r.ReadPrice)
		}
		s.byNamespace[n.Name] = monthly(n.totals())
		s.saved, s.live, longest = s.saved+s.byNamespace[n.Name], s.live+monthly(&n.Live), max(longest, span)
		if n.Since.Before(first) {
			first = n.Since
		}
		if n.LastEvent.After(last) {
			last = n.LastEvent
		}
	}
	if len(s.byNamespace) == 0 {
		s.basis = "There is too little traffic yet to tell the saving."
		return s
	}
	// Counting the idle time since the last event would thin out the cost, but not the saving.
	s.verification = ttlplan.DollarsAMonth(float64(r.Spending.SourceReads), last.Sub(first), r.ReadPrice)
	s.basis = fmt.Sprintf("Savings extend %s of traffic to 30 days, at $%s for 100,000 reads, with hits scaled up by each sender's sample rate. "+
		"Of the saving, %s rests on hits with the cache on, and the shadow cache predicts the rest. Verification has made %s, or %s a month. Redis itself is not counted.",
		human.Seconds(longest.Seconds()), human.Number(r.ReadPrice), human.Share(human.Ratio(s.live, s.saved)),
		human.Plural(r.Spending.SourceReads, "source read"), human.Dollars(s.verification))
	return s
}

// timedShare is the share of hits that came after Since, which is when the first
// tally ended. That matters only while the history is short enough to show each second.
func (n *Namespace) timedShare() float64 {
	if len(n.History) == 0 {
		return 1
	}
	first := slices.MinFunc(n.History, byStart)
	if first.Seconds > 1 {
		return 1
	}
	var untimed int64
	for _, interval := range n.History {
		if interval.Start.Equal(first.Start) { // the shadow cache and the live one each have their own
			untimed += interval.Hits
		}
	}
	return 1 - human.Ratio(untimed, n.totals().Counts.Hits())
}

func (s savings) figure() figure {
	f := figure{"Net saving a month", noValue, "not known"}
	if len(s.byNamespace) > 0 {
		f.Value, f.Note = human.Dollars(s.saved-s.verification), "after "+human.Dollars(s.verification)+" for verification"
	}
	return f
}

func (s savings) chart() chart {
	c := chart{Title: "Savings a month", Note: s.basis, kind: barChart, axis: "Namespace", format: human.Dollars}
	if len(s.byNamespace) == 0 {
		return c
	}
	names := slices.SortedFunc(maps.Keys(s.byNamespace), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.byNamespace[b], s.byNamespace[a]), cmp.Compare(a, b))
	})
	c.Note = fmt.Sprintf("%s saved, less %s for verification, leaves %s.", human.Dollars(s.saved), human.Dollars(s.verification), human.Dollars(s.saved-s.verification))
	c.Series = []series{
		{"saved by hits", append(each(names, func(name string) float64 { return s.byNamespace[name] }), gaps(1)...)},
		{"spent", append(gaps(len(names)), s.verification)},
	}
	c.Labels = slices.Concat(names, []string{"verification"})
	return c
}
