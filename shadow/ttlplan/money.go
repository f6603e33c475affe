package ttlplan

import "time"

// Month is the span that savings are given for.
const Month = 30 * 24 * time.Hour

// DollarsAMonth extends the source reads of a span to 30 days, at price dollars for 100,000.
func DollarsAMonth(reads float64, span time.Duration, price float64) float64 {
	return reads * Month.Seconds() / span.Seconds() * price / 100_000
}
