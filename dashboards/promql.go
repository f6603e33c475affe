package dashboards

import (
	"fmt"
	"strings"
)

// Matchers that several dashboards use.
const (
	chosenNamespace = `namespace=~"$namespace"`
	chosen          = chosenNamespace + `,traffic="$traffic"`
	// fair leaves out audits, which are no sample, and control reads, which judge no cache.
	fair = `mode=~"shadow|live"`
)

func series(metric string, matchers ...string) string {
	if len(matchers) == 0 {
		return metric
	}
	return metric + "{" + strings.Join(matchers, ",") + "}"
}

func aggregate(operator, by, expr string) string {
	if by == "" {
		return fmt.Sprintf("%s(%s)", operator, expr)
	}
	return fmt.Sprintf("%s by (%s) (%s)", operator, by, expr)
}

// rate is a counter's rise a second, added up by some labels.
func rate(by, metric string, matchers ...string) string {
	return aggregate("sum", by, "rate("+series(metric, matchers...)+"[$__rate_interval])")
}

// total is a counter's rise over the dashboard's time range.
func total(by, metric string, matchers ...string) string {
	return aggregate("sum", by, "increase("+series(metric, matchers...)+"[$__range])")
}

// whole undoes the fractions that increase() extrapolates.
func whole(expr string) string { return "round(" + expr + ")" }

// shared reads a gauge that every replica exports alike, so that a sum would count it twice.
func shared(by, metric string, matchers ...string) string {
	return aggregate("max", by, series(metric, matchers...))
}

// ratio has no value, rather than NaN, where there is nothing to divide by.
func ratio(part, all string) string { return part + " / (" + all + " > 0)" }

// active hides the series that stand at zero, of which the daemon exports hundreds.
func active(expr string) string { return expr + " > 0" }

// quantiles is a histogram's median and 99th percentile, by one label.
func quantiles(legend, by, histogram string, matchers ...string) (queries []query) {
	for _, percentile := range []float64{50, 99} {
		queries = append(queries, query{
			legend: strings.TrimSpace(fmt.Sprintf("%s {{%s}} p%g", legend, by, percentile)),
			expr:   active(fmt.Sprintf("histogram_quantile(%g, %s)", percentile/100, rate("le, "+by, histogram+"_bucket", matchers...))),
		})
	}
	return queries
}
