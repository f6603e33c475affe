// Package scorecard measures the judge's accuracy. It plays users' sessions, faults and all, to a real
// shadow.Engine on a virtual clock, and compares its findings with those of an oracle.
//
// The oracle shares no logic with the judge. It never probes or digests: it knows every write, and
// what each cache held. Even its projections are written out in Go, where the judge evaluates CEL.
package scorecard

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
)

// Card is the score of a run.
type Card struct {
	Reads int64
	// WrongReads is the hits that were stale or divergent, by the oracle.
	WrongReads int64
	// Episodes is what the oracle saw, by mode and cause. Another user's entry has the cause "divergent".
	Episodes map[api.Mode]map[string]int
	// Judge is shadowd. Naive compares each hit, when it is reported, with the source's current value.
	Judge, Naive Score
}

// Score counts episodes, except for FlaggedReads.
type Score struct {
	Found, RightCause, FalseAlarms int
	// MissedStale leaves out other users' entries, which stay unverified if they are read only as a document is created.
	MissedStale  int
	FlaggedReads int64
	// Mistakes describes the first few.
	Mistakes []string
}

// Planted is the number of episodes.
func (c *Card) Planted() (total int) {
	for _, causes := range c.Episodes {
		for _, n := range causes {
			total += n
		}
	}
	return total
}

func (s *Score) mistake(format string, args ...any) {
	const shown = 10
	if len(s.Mistakes) < shown {
		s.Mistakes = append(s.Mistakes, fmt.Sprintf(format, args...))
	}
}

// String is the card as a table.
func (c *Card) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s, %s wrong, in %s\n", human.Plural(c.Reads, "read"), human.Count(c.WrongReads), human.Plural(c.Planted(), "episode"))
	fmt.Fprintf(&out, "shadow mode: %v\nlive mode: %v\n", c.Episodes[api.ModeShadow], c.Episodes[api.ModeLive])
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tfalse alarms\tepisodes found\tstale ones missed\tcauses right\treads flagged")
	row := func(name string, s Score) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", name,
			human.Count(s.FalseAlarms), human.Count(s.Found), human.Count(s.MissedStale), human.Count(s.RightCause), human.Count(s.FlaggedReads))
	}
	row("shadowd", c.Judge)
	row("the source's current value", c.Naive)
	table.Flush()
	return out.String()
}
