package workload

import (
	"iter"
	"math"
	"math/rand/v2"
	"time"
)

// Stage is a time at one rate. With Ramp, the rate gets there evenly from the stage before, or from zero.
type Stage struct {
	Rate float64       `yaml:"rate"`
	For  time.Duration `yaml:"for"`
	Ramp bool          `yaml:"ramp"`
}

// Firestore asks new traffic to start at 500 operations a second, and grow by half every 5 minutes.
const (
	firestoreStart  = 500
	firestoreGrowth = 1.5
	firestoreStep   = 5 * time.Minute
)

// segment is a time in which the rate changes evenly.
type segment struct {
	from, to float64
	length   time.Duration
}

func (s segment) reads() float64 { return (s.from + s.to) / 2 * s.length.Seconds() }

// timeOf inverts the count of reads so far, in a form that also holds for a flat rate.
func (s segment) timeOf(reads float64) time.Duration {
	if reads == 0 {
		return 0
	}
	slope := (s.to - s.from) / s.length.Seconds()
	return time.Duration(2 * reads / (s.from + math.Sqrt(max(0, s.from*s.from+2*slope*reads))) * float64(time.Second))
}

func (w *Workload) segments() (segments []segment) {
	previous := 0.0
	for _, stage := range w.Stages {
		if !stage.Ramp {
			previous = stage.Rate
		}
		segments, previous = append(segments, segment{previous, stage.Rate, stage.For}), stage.Rate
	}
	left := w.Duration
	if w.Ramp == FirestoreRamp {
		// The rule counts writes too.
		for rate := firestoreStart / (1 + w.Changes + w.UnrelatedWrites); rate < w.Rate && left > 0; rate *= firestoreGrowth {
			segments, left = append(segments, segment{rate, rate, min(left, firestoreStep)}), left-firestoreStep
		}
	}
	if left > 0 {
		segments = append(segments, segment{w.Rate, w.Rate, left})
	}
	return segments
}

// arrivals yields times that lie gap() reads apart.
func arrivals(segments []segment, gap func() float64) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		start, position := time.Duration(0), 0.0
		for _, s := range segments {
			for ; position < s.reads(); position += gap() {
				if !yield(start + s.timeOf(position)) {
					return
				}
			}
			start, position = start+s.length, position-s.reads()
		}
	}
}

// poissonGaps spreads count arrivals over span, as a Poisson process does when it happens
// to have just that many. So a short run makes the asked rate too.
func poissonGaps(random *rand.Rand, span, count float64) func() float64 {
	return func() float64 {
		if count--; count < 1 {
			return math.Inf(1)
		}
		gap := -span * math.Expm1(-random.ExpFloat64()/count) // to the least of count uniform points
		span -= gap
		return gap
	}
}
