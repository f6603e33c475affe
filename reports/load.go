package reports

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/ttlplan"
)

// LoadTest is the outcome of a load test.
type LoadTest struct {
	Run, Workload string
	Started       time.Time
	Seconds       float64
	// Rates are reads a second, in each arm.
	AskedRate, AchievedRate float64
	Writes                  int64
	// Arms are the ways in which reads were made, the baseline first.
	Arms []Arm
	// Lateness is how long after its scheduled time the work began.
	Lateness           Latency
	SavedDollarsAMonth float64
	Faults             []Fault
	// Judged is set if a daemon's findings were compared with the Faults.
	Judged      bool
	FalseAlarms int64
	// Failures says why the run failed. It is empty for one that passed.
	Failures []string
}

// Arm is the reads made one way, such as with the cache off.
type Arm struct {
	Name string
	// Cached is set for the arm whose hits spare the source.
	Cached                     bool
	Reads, Errors, SourceReads int64
	Dollars                    float64
	Results                    map[api.Result]int64
	Verdicts                   map[api.Verdict]int64
	Latency                    Latency
}

// Fault counts the episodes of one planted fault. A harmless one should give no finding.
type Fault struct {
	Name                              string
	Harmless                          bool
	Asked, Planted, Found, RightCause int64
}

// Page lays the load test out.
func (l LoadTest) Page() *Page {
	page := &Page{head: head{Title: "Load test " + l.Workload + ", run " + l.Run, At: l.Started, Verdict: api.Pass, Decision: l.success(), Figures: l.figures()}}
	if len(l.Failures) > 0 {
		page.failed("The load test", l.Failures)
	}
	latencies, percentiles := newLatencyTable("Reads"), percentileChart("Latency")
	reads := newTable("Reads", "Made", "Hit rate", "Errors", "Source reads", "Cost").with(textColumn, "Results")
	for _, arm := range l.Arms {
		latencies.addLatency(arm.Name, arm.Latency)
		percentiles.Series = append(percentiles.Series, arm.Latency.series(arm.Name))
		reads.add(arm.Name, human.Count(arm.Reads), arm.hitRate(), human.Count(arm.Errors), human.Count(arm.SourceReads), human.Dollars(arm.Dollars),
			strings.Join(append(listCounts(arm.Results), listCounts(arm.Verdicts)...), ", "))
	}
	latencies.addLatency("wait to begin", l.Lateness)
	cost := comparison("Source cost a month", "For 30 days of this traffic, before verification.", human.Dollars, l.Arms, func(arm Arm) (string, float64) {
		return arm.Name, human.Ratio(arm.Dollars, l.Seconds) * ttlplan.Month.Seconds()
	})
	if len(l.Arms) > 0 {
		page.add("Latency and cost", block{Charts: append([]chart{percentiles, cost}, l.hitRateCharts()...)}, block{Table: latencies}, block{Prose: latencyNote}, block{Table: reads},
			block{Prose: "The run lasted " + human.Seconds(l.Seconds) + ", with " + human.Plural(l.Writes, "write") + "."})
	}
	page.add("Planted faults", l.faultBlocks()...)
	return page
}

func (a Arm) hitRate() string { return share(a.Results[api.ResultHit], a.Reads) }

// hitRateCharts sets hits beside the other results, for each arm that looked in a cache.
func (l LoadTest) hitRateCharts() (charts []chart) {
	for _, arm := range l.Arms {
		if arm.Results[api.ResultDisabled]+arm.Errors == arm.Reads {
			continue
		}
		commonestFirst := slices.SortedFunc(maps.Keys(arm.Results), func(a, b api.Result) int {
			return cmp.Or(cmp.Compare(arm.Results[b], arm.Results[a]), cmp.Compare(a, b))
		})
		charts = append(charts, comparison("Hit rate, "+arm.Name, "Each result as a share of reads.", human.Share, commonestFirst, func(result api.Result) (string, float64) {
			return string(result), human.Ratio(arm.Results[result], arm.Reads)
		}))
	}
	return charts
}

func listCounts[K ~string](counts map[K]int64) []string {
	return each(slices.Sorted(maps.Keys(counts)), func(key K) string { return human.Count(counts[key]) + " " + string(key) })
}

func (l LoadTest) detection() (found, planted int64) {
	for _, fault := range l.Faults {
		if !fault.Harmless {
			found, planted = found+fault.Found, planted+fault.Planted
		}
	}
	return found, planted
}

func (l LoadTest) success() string {
	sentence := "The load test passes at " + human.Number(l.AchievedRate) + " reads a second"
	if len(l.Arms) > 0 {
		medians := each(l.Arms, func(arm Arm) string { return human.Seconds(arm.Latency.P50.Seconds) + " with " + arm.Name })
		sentence += ": the median read takes " + strings.Join(medians, " and ")
	}
	if found, planted := l.detection(); l.Judged && planted > 0 {
		sentence += ", and shadowd found " + human.Count(found) + " of " + human.Plural(planted, "planted episode")
	}
	return sentence + "."
}

func (l LoadTest) figures() []figure {
	figures := []figure{{"Reads a second", human.Number(l.AchievedRate), "of " + human.Number(l.AskedRate) + " asked"}}
	for _, arm := range l.Arms {
		figures = append(figures, figure{"p99, " + arm.Name, human.Seconds(arm.Latency.P99.Seconds), "median " + human.Seconds(arm.Latency.P50.Seconds)})
		if arm.Cached {
			figures = append(figures, figure{"Hit rate", arm.hitRate(), "of " + human.Plural(arm.Reads, "read")},
				figure{"Saving a month", human.Dollars(l.SavedDollarsAMonth), "at this rate, before verification"})
		}
	}
	return figures
}

func (l LoadTest) faultBlocks() []block {
	t := newTable("Fault", "Asked", "Planted", "Found", "Right cause").with(proseColumn, "Fix")
	for _, fault := range l.Faults {
		found, right, fix := noValue, noValue, noValue
		if l.Judged && !fault.Harmless {
			found, right = human.Count(fault.Found), human.Count(fault.RightCause)
		}
		if cause := api.Cause(fault.Name); slices.Contains(api.Causes[:], cause) {
			fix = cause.Fix()
		} else if fault.Harmless {
			fix = "The cache should survive this without a wrong value."
		}
		t.add(fault.Name, human.Count(fault.Asked), human.Count(fault.Planted), found, right, fix)
	}
	outcome := "No daemon's findings were compared with this run, so it says nothing about staleness."
	if l.Judged {
		outcome = "The daemon raised " + human.Plural(l.FalseAlarms, "false alarm") + ". `shadowd report --run` shows its gates, stale ages and findings for this run."
	}
	if len(l.Faults) == 0 {
		return []block{{Prose: "None was planted. " + outcome}}
	}
	return []block{{Table: t}, {Prose: outcome}}
}
