package reports

import (
	"fmt"
	"slices"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
)

const maxTimePoints = 48

func latency(h *shadow.Histogram, quantile float64) string {
	if h.Count() == 0 {
		return noValue
	}
	return human.Seconds(h.Quantile(quantile, shadow.LatencyScale))
}

func latencyChart(totals *shadow.Totals) chart {
	cache, source := &totals.CacheLatency, &totals.SourceLatency
	c := histogramChart(shadow.LatencyScale, []string{"cache", "source"}, cache, source)
	c.Title, c.Note = "Latency, cache against source", "No read has been timed."
	if len(c.Labels) > 0 {
		c.Note = fmt.Sprintf("Median %s against %s; 99th percentile %s against %s.", latency(cache, 0.5), latency(source, 0.5), latency(cache, 0.99), latency(source, 0.99))
	}
	return c
}

func staleAgeChart(ages *shadow.Histogram) chart {
	c := histogramChart(shadow.AgeScale, []string{"stale reads"}, ages)
	c.Title, c.Note = "Age of stale reads", "No mirrored read was stale."
	if len(c.Labels) > 0 {
		c.Note = fmt.Sprintf("Of %s, half came within %s of the write.", human.Plural(ages.Count(), "stale read"), human.Seconds(ages.Quantile(0.5, shadow.AgeScale)))
	}
	return c
}

// histogramChart draws each bucket's share, from the first bucket in use to the last.
func histogramChart(scale shadow.Scale, names []string, histograms ...*shadow.Histogram) chart {
	c := chart{kind: columnChart, axis: "Up to", format: human.Share}
	var used []int
	for i := range histograms[0].Buckets {
		if slices.ContainsFunc(histograms, func(h *shadow.Histogram) bool { return h.Buckets[i] > 0 }) {
			used = append(used, i)
		}
	}
	if len(used) == 0 {
		return c
	}
	top := len(histograms[0].Buckets) - 1
	first, last := max(used[0]-1, 0), min(used[len(used)-1]+1, top)
	for i := first; i <= last; i++ {
		label := human.Seconds(scale.Bound(i))
		if i == top {
			label = "more"
		}
		c.Labels = append(c.Labels, label)
	}
	for i, h := range histograms {
		total := h.Count()
		c.Series = append(c.Series, series{names[i], each(h.Buckets[first:last+1], func(n int64) float64 { return human.Ratio(n, total) })})
	}
	return c
}

func hitRateChart(namespaces []Namespace) chart {
	c := chart{Title: "Hit rate", Note: "No read has been mirrored.", kind: lineChart, axis: "From (UTC)", format: human.Share}
	var all []Interval
	for i := range namespaces {
		all = append(all, namespaces[i].History...)
	}
	if len(all) == 0 {
		return c
	}
	start, step, points := timeGrid(all)
	layout := "15:04"
	if step < time.Minute {
		layout = time.TimeOnly
	} else if time.Duration(points)*step > 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	for i := range points {
		c.Labels = append(c.Labels, start.Add(time.Duration(i)*step).UTC().Format(layout))
	}
	for i := range namespaces {
		if n := &namespaces[i]; len(n.History) > 0 {
			c.Series = append(c.Series, series{n.Name, hitRates(n.History, start, step, points)})
		}
	}
	c.Note = "Hits as a share of reads, over time (UTC)."
	if len(c.Series) == 1 {
		c.Note = "Hits as a share of the reads of " + c.Series[0].Name + ", over time (UTC)."
	}
	return c
}

func byStart(a, b Interval) int { return a.Start.Compare(b.Start) }

// timeGrid finds steps that hold every interval whole. Widths are powers of two, so the widest is a multiple of the rest.
func timeGrid(intervals []Interval) (start time.Time, step time.Duration, points int) {
	first, last := slices.MinFunc(intervals, byStart).Start, slices.MaxFunc(intervals, byStart).Start
	step = time.Second
	for _, interval := range intervals {
		step = max(step, time.Duration(interval.Seconds)*time.Second)
	}
	for last.Sub(first)/step >= maxTimePoints {
		step *= 2
	}
	start = first.Truncate(step)
	return start, step, int(last.Sub(start)/step) + 1
}

func hitRates(history []Interval, start time.Time, step time.Duration, points int) []float64 {
	hits, reads := make([]float64, points), make([]float64, points)
	for _, interval := range history {
		i := interval.Start.Sub(start) / step
		hits[i], reads[i] = hits[i]+float64(interval.Hits), reads[i]+float64(interval.Reads)
	}
	for i := range hits {
		hits[i] /= reads[i] // NaN without reads, which leaves a gap
	}
	return hits
}
