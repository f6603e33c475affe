package bench

import (
	"maps"
	"slices"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/loadgen"
)

// BenchmarkStores is `shadowd store bench` on each backend. All but Redis, SQLite and memory are emulators, which set their pace.
func BenchmarkStores(b *testing.B) {
	for _, backend := range slices.Sorted(maps.Keys(testenv.Stores)) {
		b.Run(backend, func(b *testing.B) {
			url, load, figures := testenv.Stores[backend](b), loadgen.DefaultStoreBench, samples{}
			load.Duration, load.Rate = load.Duration/5, 100
			for range *rounds {
				result, err := loadgen.BenchStore(b.Context(), url, load)
				if err != nil {
					b.Fatal(err)
				}
				figures.add("ops/s", result.Throughput)
				figures.add("get-p50-ms", 1000*result.Get.P50.Seconds)
			}
			figures.report(b)
		})
	}
}
