package reports_test

import (
	"strings"
	"testing"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/api"
)

func latencyOf(median float64) reports.Latency {
	at := func(times float64) reports.Percentile {
		return reports.Percentile{Seconds: times * median, Low: 0.9 * times * median, High: 1.1 * times * median}
	}
	return reports.Latency{P50: at(1), P90: at(2), P99: at(4), P999: at(6), MaxSeconds: 9 * median}
}

func loadTestOf(workload string) reports.LoadTest {
	return reports.LoadTest{
		Run: "k3f9", Workload: workload, Started: start, Seconds: 30, AskedRate: 4100, AchievedRate: 4099, Writes: 120, Lateness: latencyOf(0.0001), SavedDollarsAMonth: 3404,
		Arms: []reports.Arm{
			{Name: "cache off", Reads: 123_000, SourceReads: 123_000, Dollars: 0.0438, Latency: latencyOf(0.012), Results: map[api.Result]int64{api.ResultDisabled: 123_000}},
			{Name: "cache on", Cached: true, Reads: 123_000, SourceReads: 12_300, Dollars: 0.00438, Latency: latencyOf(0.002),
				Results: map[api.Result]int64{api.ResultHit: 110_700, api.ResultMiss: 12_300}},
		},
		Judged: true, Faults: []reports.Fault{{Name: "fill_race", Asked: 20, Planted: 19, Found: 19, RightCause: 19}, {Name: "oversized", Harmless: true, Asked: 5, Planted: 5}},
	}
}

func storesOf(first string) []reports.Store {
	return []reports.Store{
		{Name: first, Get: latencyOf(0.0004), Set: latencyOf(0.0005), Throughput: 61_000},
		{Name: "dynamodb://cache", Get: latencyOf(0.004), Set: latencyOf(0.007), Throughput: 7000, DollarsPerMillion: new(0.175), PriceBasis: "list price"},
	}
}

func TestLoadTestPage(t *testing.T) {
	test := loadTestOf("steady")
	inOrder(t, written(t, test.Page().Markdown), "✅ pass", "4,099 reads a second", "12 ms with cache off and 2 ms with cache on", "found 19 of 19",
		"Hit rate: 90%", `| cache off | \$3,784 |`, "Hit rate, cache on", "| hit | 90% |\n| miss | 10% |\n\n",
		"12 ms (10.8 ms to 13.2 ms)", "110,700 hit, 12,300 miss", api.FillRace.Fix(), "0 false alarms")
	test.Failures, test.Judged = []string{"3 operations began late", "2 reads failed"}, false
	inOrder(t, written(t, test.Page().Markdown), "❌ fail · **The load test fails: 3 operations began late.**", "- 2 reads failed",
		"| fill_race | 20 | 19 | – | – |", "says nothing about staleness")
}

func TestAnArmWithoutACacheHasNoHitRateChart(t *testing.T) {
	test := loadTestOf("steady")
	test.Arms[0].Reads, test.Arms[0].Errors = 123_002, 2
	if text := written(t, test.Page().Markdown); strings.Contains(text, "Hit rate, cache off") {
		t.Error(text)
	}
}

func TestStoresPageNamesOnlyAClearWinner(t *testing.T) {
	stores := storesOf("redis://cache")
	inOrder(t, reports.StoresPage(stores).Decision(), "redis://cache reads fastest, in 400 µs at the median against 4 ms")
	stores[1].Get = latencyOf(0.00038)
	inOrder(t, reports.StoresPage(stores).Decision(), "can't tell them apart")
	stores[1].Failures = []string{"9 reads failed"}
	inOrder(t, reports.StoresPage(stores).Decision(), "fails: on dynamodb://cache, 9 reads failed")
}
