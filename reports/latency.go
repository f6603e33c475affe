package reports

import (
	"fmt"
	"slices"

	"github.com/shadowd/shadowd/internal/human"
)

// Latency sums up a distribution of times.
type Latency struct {
	P50, P90, P99, P999 Percentile
	MaxSeconds          float64
}

// Percentile is a time with its 95% interval.
type Percentile struct{ Seconds, Low, High float64 }

var percentileNames = []string{"p50", "p90", "p99", "p99.9"}

func (l Latency) percentiles() []Percentile { return []Percentile{l.P50, l.P90, l.P99, l.P999} }

// addLatency gives a latency its row in a table that newLatencyTable began.
func (t *table) addLatency(name string, l Latency) {
	cells := each(l.percentiles(), func(p Percentile) string {
		return fmt.Sprintf("%s (%s to %s)", human.Seconds(p.Seconds), human.Seconds(p.Low), human.Seconds(p.High))
	})
	t.add(slices.Concat([]string{name}, cells, []string{human.Seconds(l.MaxSeconds)})...)
}

func newLatencyTable(name string) *table {
	return newTable(name).with(intervalColumn, percentileNames...).with(numberColumn, "Slowest")
}

const latencyNote = "Latency runs from each operation's scheduled start, so it includes any wait to begin. Brackets hold 95% intervals."

func percentileChart(title string) chart {
	return chart{Title: title, Note: "By percentile, from the scheduled start.", kind: columnChart, axis: "Percentile", format: human.Seconds, Labels: percentileNames}
}

func (l Latency) series(name string) series {
	return series{name, each(l.percentiles(), func(p Percentile) float64 { return p.Seconds })}
}
