package shadow

import (
	"math"
	"math/bits"
)

// Scale is the upper bound of a Histogram's first bucket. Each later one doubles it.
type Scale float64

// The scales, in seconds and bytes. Stored evidence depends on them.
const (
	LatencyScale Scale = 1.0 / 32000
	AgeScale     Scale = 0.125
	PayloadScale Scale = 8
)

// Bound is the upper bound of a bucket. The last bucket also takes everything larger.
func (s Scale) Bound(bucket int) float64 { return math.Ldexp(float64(s), bucket) }

// Histogram counts observations in buckets that double.
type Histogram struct {
	Buckets [20]int64 `json:"buckets"`
	Sum     float64   `json:"sum"`
}

// Observe counts one value.
func (h *Histogram) Observe(value float64, scale Scale) {
	units := uint64(max(math.Ceil(value/float64(scale)), 1))
	h.Buckets[min(bits.Len64(units-1), len(h.Buckets)-1)]++
	h.Sum += value
}

// observeLatency passes over zero, which is what a read without `took` has.
func (h *Histogram) observeLatency(took Micros) {
	if took > 0 {
		h.Observe(toSeconds(took), LatencyScale)
	}
}

// Count is the number of observations.
func (h *Histogram) Count() int64 { return sum(h.Buckets[:]) }

// Add adds other to h.
func (h *Histogram) Add(other *Histogram) {
	for i, n := range other.Buckets {
		h.Buckets[i] += n
	}
	h.Sum += other.Sum
}

// Quantile interpolates within a bucket, as Prometheus does. It is zero for an empty histogram.
func (h *Histogram) Quantile(q float64, scale Scale) float64 {
	rank, lower := q*float64(h.Count()), 0.0
	for i, n := range h.Buckets {
		if n > 0 && rank <= float64(n) {
			return lower + (scale.Bound(i)-lower)*rank/float64(n)
		}
		rank, lower = rank-float64(n), scale.Bound(i)
	}
	return 0
}
