package reports

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
)

// Store is how one cache store did in a benchmark.
type Store struct {
	Name     string
	Get, Set Latency
	// Throughput is operations a second, unpaced.
	Throughput float64
	// DollarsPerMillion is nil for a store that is not billed by the operation.
	DollarsPerMillion *float64
	PriceBasis        string
	Failures          []string
}

// StoresPage compares stores.
func StoresPage(stores []Store) *Page {
	page := &Page{head: head{Title: "Store comparison", Decision: storesDecision(stores)}}
	overview := newTable("Store").with(verdictColumn, "Verdict").with(numberColumn, "Get p50", "Get p99", "Set p50", "Set p99", "Operations a second", "Cost a million")
	gets, sets := newLatencyTable("Get"), newLatencyTable("Set")
	getChart, setChart := percentileChart("Latency of a get"), percentileChart("Latency of a set")
	var failures, prices []string
	var billed []Store
	for _, s := range stores {
		verdict, price := api.Pass, noValue
		for _, failure := range s.Failures {
			verdict, failures = api.Fail, append(failures, "on "+s.Name+", "+failure)
		}
		if s.DollarsPerMillion != nil {
			price, billed, prices = human.Dollars(*s.DollarsPerMillion), append(billed, s), append(prices, s.Name+": "+s.PriceBasis+".")
		}
		overview.add(s.Name, string(verdict), human.Seconds(s.Get.P50.Seconds), human.Seconds(s.Get.P99.Seconds),
			human.Seconds(s.Set.P50.Seconds), human.Seconds(s.Set.P99.Seconds), human.Number(s.Throughput), price)
		gets.addLatency(s.Name, s.Get)
		sets.addLatency(s.Name, s.Set)
		getChart.Series, setChart.Series = append(getChart.Series, s.Get.series(s.Name)), append(setChart.Series, s.Set.series(s.Name))
	}
	if len(stores) == 0 {
		return page
	}
	if len(failures) > 0 {
		page.failed("The comparison", failures)
	}
	page.add("Stores", block{Table: overview}, block{Charts: []chart{
		getChart, setChart,
		comparison("Throughput", "Operations a second, unpaced.", human.Number, stores, func(s Store) (string, float64) { return s.Name, s.Throughput }),
		comparison("Cost of a million operations", "At list price, for the stores that bill by the operation.", human.Dollars, billed,
			func(s Store) (string, float64) { return s.Name, *s.DollarsPerMillion }),
	}})
	page.add("Latency", block{Table: gets}, block{Table: sets}, block{Prose: latencyNote})
	if len(prices) > 0 {
		page.add("Prices", block{List: prices})
	}
	return page
}

// storesDecision names a winner only if its interval is clear of the next store's.
func storesDecision(stores []Store) string {
	if len(stores) == 0 {
		return "No store was measured."
	}
	ranked := slices.SortedStableFunc(slices.Values(stores), func(a, b Store) int { return cmp.Compare(a.Get.P50.Seconds, b.Get.P50.Seconds) })
	best, median := ranked[0], human.Seconds(ranked[0].Get.P50.Seconds)
	switch {
	case len(ranked) == 1:
		return fmt.Sprintf("%s reads in %s at the median, and does %s operations a second.", best.Name, median, human.Number(best.Throughput))
	case best.Get.P50.High >= ranked[1].Get.P50.Low:
		return fmt.Sprintf("%s and %s read fastest, in about %s at the median, and this run can't tell them apart.", best.Name, ranked[1].Name, median)
	}
	return fmt.Sprintf("%s reads fastest, in %s at the median against %s for %s.", best.Name, median, human.Seconds(ranked[1].Get.P50.Seconds), ranked[1].Name)
}
