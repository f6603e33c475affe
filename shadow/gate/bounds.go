package gate

import (
	"sort"

	"gonum.org/v1/gonum/mathext"
)

// Confidence is one-sided. It is high because a gate is asked again and again, and each asking is a chance to be lucky.
const Confidence = 0.999

// UpperBound is the exact (Clopper–Pearson) upper bound of a share, from k events in n trials.
func UpperBound(k, n int64, confidence float64) float64 {
	if k >= n {
		return 1
	}
	return mathext.InvRegIncBeta(float64(k+1), float64(n-k), confidence)
}

// LowerBound is the exact lower bound of a share.
func LowerBound(k, n int64, confidence float64) float64 {
	if k <= 0 {
		return 0
	}
	return mathext.InvRegIncBeta(float64(k), float64(max(n, k)-k+1), 1-confidence)
}

// trialsNeeded is how many more clean trials would bring the upper bound within limit.
func trialsNeeded(k, n int64, limit float64) int64 {
	if limit >= 1 {
		return 0
	}
	enough := int(float64(2*k+20) / limit)
	return int64(sort.Search(enough, func(more int) bool {
		total := n + int64(more)
		return total > k && mathext.RegIncBeta(float64(k+1), float64(total-k), limit) >= Confidence
	}))
}
