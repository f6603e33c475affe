// Package human writes numbers as people read them.
package human

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Count writes 12,345.
func Count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Plural writes "1 read" or "2 reads".
func Plural[N int | int64](n N, noun string) string {
	return english.Plural(int(n), noun, "")
}

// Number keeps three significant digits, without an exponent.
func Number(value float64) string {
	if math.Abs(value) >= 1000 {
		return Count(int64(math.Round(value)))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Share writes a fraction as a percentage.
func Share(fraction float64) string { return Number(100*fraction) + "%" }

// Seconds writes a duration in the unit that suits it.
func Seconds(seconds float64) string {
	for _, unit := range []struct {
		name        string
		size, below float64
	}{{"µs", 1e-6, 1e-3}, {"ms", 1e-3, 1}, {"s", 1, 120}, {"min", 60, 7200}, {"h", 3600, 2 * 86400}} {
		if seconds < unit.below && (seconds > 0 || unit.size == 1) {
			return Number(seconds/unit.size) + " " + unit.name
		}
	}
	return Number(seconds/86400) + " days"
}

// Dollars writes $1,234, or with cents for a small amount.
func Dollars(amount float64) string {
	switch {
	case amount < 0:
		return "−" + Dollars(-amount)
	case amount >= 100:
		return "$" + Count(int64(math.Round(amount)))
	case amount > 0 && amount < 0.005:
		return "$" + Number(amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Bytes writes 1.2 MB.
func Bytes(n float64) string { return humanize.Bytes(uint64(max(n, 0))) }

// Ratio divides, and is zero where there is nothing to divide by.
func Ratio[N int | int64 | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
