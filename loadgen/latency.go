package loadgen

import (
	"errors"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latency is a distribution of times. All but Histogram is derived from it.
type Latency struct {
	Count      int64      `json:"count"`
	P50        Percentile `json:"p50"`
	P90        Percentile `json:"p90"`
	P99        Percentile `json:"p99"`
	P999       Percentile `json:"p999"`
	MaxSeconds float64    `json:"max_seconds"`
	Histogram  Histogram  `json:"histogram"`
}

// Percentile has a 95% interval, which treats the operations as independent.
type Percentile struct {
	Seconds float64 `json:"seconds"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
}

// Histogram counts microseconds, up to an hour, to three digits. As text it is HdrHistogram's compressed V2 encoding.
type Histogram struct{ counts *hdrhistogram.Histogram }

func (h *Histogram) hdr() *hdrhistogram.Histogram {
	if h.counts == nil {
		h.counts = hdrhistogram.New(1, time.Hour.Microseconds(), 3)
	}
	return h.counts
}

func (h *Histogram) record(took time.Duration) {
	_ = h.hdr().RecordValue(min(max(took, 0), time.Hour).Microseconds()) // it is in range
}

func (h *Histogram) add(other *Histogram) { h.hdr().Merge(other.hdr()) }

// Quantile is the time in seconds within which a share q of the operations ended.
func (h *Histogram) Quantile(q float64) float64 {
	return float64(h.hdr().ValueAtPercentile(100*min(max(q, 0), 1))) / 1e6
}

// MarshalText implements encoding.TextMarshaler.
func (h Histogram) MarshalText() ([]byte, error) { return h.hdr().EncodeV2() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Histogram) UnmarshalText(text []byte) error {
	decoded, err := hdrhistogram.Decode(text)
	if *h = (Histogram{}); err != nil || h.hdr().Merge(decoded) > 0 {
		return errors.New("a histogram is damaged")
	}
	return nil
}

func (l *Latency) summarize() {
	const z95 = 1.96
	h := &l.Histogram
	l.Count, l.MaxSeconds = h.hdr().TotalCount(), h.Quantile(1)
	percentile := func(q float64) Percentile {
		// The count below the true percentile is binomial, so the interval is a range of ranks.
		margin := z95 * math.Sqrt(q*(1-q)/float64(max(l.Count, 1)))
		return Percentile{h.Quantile(q), h.Quantile(q - margin), h.Quantile(q + margin)}
	}
	l.P50, l.P90, l.P99, l.P999 = percentile(0.5), percentile(0.9), percentile(0.99), percentile(0.999)
}
