package loadgen

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/loadgen/workload"
)

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func (p Percentile) String() string {
	return fmt.Sprintf("%s (%s to %s)", human.Seconds(p.Seconds), human.Seconds(p.Low), human.Seconds(p.High))
}

// String is the result as a terminal shows it.
func (r *Result) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Run %s, %s: %s reads/s of %s asked, for %s, with %s.\n\n", r.Run, r.Workload,
		human.Number(r.AchievedRate), human.Number(r.AskedRate), human.Seconds(r.Seconds), human.Plural(r.Writes, "scheduled write"))
	r.writeArms(&out)
	fmt.Fprintf(&out, "\nLatency runs from the scheduled start, with 95%% intervals. Work began %s late at the median, and %s at worst.\n",
		human.Seconds(r.Lateness.P50.Seconds), human.Seconds(r.Lateness.MaxSeconds))
	if r.On != nil {
		fmt.Fprintf(&out, "The cache saved %s, or %s: %s a month at this rate.\n",
			human.Plural(r.Saved.SourceReads, "source read"), human.Dollars(r.Saved.Dollars), human.Dollars(r.Saved.DollarsPerMonth))
	}
	r.Truth.write(&out)
	for _, failure := range r.Failures {
		fmt.Fprintf(&out, "\nFAIL: %s.", failure)
	}
	if len(r.Failures) == 0 {
		out.WriteString("\nPASS")
	}
	return out.String()
}

func (r *Result) writeArms(out io.Writer) {
	table := newTable(out)
	defer table.Flush()
	row := func(name string, cell func(*Arm) any) {
		fmt.Fprint(table, name)
		for _, arm := range r.arms() {
			if arm != nil {
				fmt.Fprint(table, "\t", cell(arm))
			}
		}
		fmt.Fprintln(table)
	}
	row("", func(a *Arm) any {
		return map[*Arm]string{r.Off: "cache off", r.On: "cache on", r.Check: "/v1/check"}[a]
	})
	row("reads", func(a *Arm) any { return human.Count(a.Reads) })
	row("p50", func(a *Arm) any { return a.Latency.P50 })
	row("p90", func(a *Arm) any { return a.Latency.P90 })
	row("p99", func(a *Arm) any { return a.Latency.P99 })
	row("p99.9", func(a *Arm) any { return a.Latency.P999 })
	row("max", func(a *Arm) any { return human.Seconds(a.Latency.MaxSeconds) })
	row("hit rate", func(a *Arm) any { return human.Share(a.HitRate) })
	row("source reads", func(a *Arm) any { return human.Count(a.SourceReads) + ", " + human.Dollars(a.Dollars) })
	row("results", func(a *Arm) any { return listCounts(a.Results) })
	if r.Check != nil {
		row("verdicts", func(a *Arm) any { return listCounts(a.Verdicts) })
	}
}

func listCounts[K ~string](counts map[K]int64) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, human.Count(counts[key])+" "+string(key))
	}
	return strings.Join(parts, ", ")
}

func (t *Truth) write(out io.Writer) {
	table := newTable(out)
	heading := "\nfault\tasked\tplanted\tfound\tright cause\n"
	for _, fault := range workload.Faults {
		score := t.Faults[fault]
		if score.Asked == 0 {
			continue
		}
		outcome := fmt.Sprint(score.Found, "\t", score.RightCause)
		if fault.Harmless() || !t.Judged {
			outcome = "-\t-"
		}
		fmt.Fprintf(table, "%s%s\t%d\t%d\t%s\n", heading, fault, score.Asked, score.Planted, outcome)
		heading = ""
	}
	table.Flush()
	if !t.Judged {
		return
	}
	fmt.Fprintf(out, "The daemon found %d of %s, with %s.\n", t.Total.Found, human.Plural(t.Total.Planted, "planted episode"), human.Plural(t.FalseAlarms, "false alarm"))
	if t.Incidental > 0 {
		fmt.Fprintf(out, "It also found %s that an outage, a slow invalidation or a version bump left.\n", human.Plural(t.Incidental, "stale entry"))
	}
}
