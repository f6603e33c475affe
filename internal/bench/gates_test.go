package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/gate/state"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

// month enters thirty days of evidence for every namespace of the starter, on both sides, with as many findings as are kept.
func month(c *config.Config, book *gate.Book, readsPerSecond int64) error {
	random := rand.New(rand.NewPCG(1, 1))
	for at := time.Now().Add(-30 * 24 * time.Hour); at.Before(time.Now()); at = at.Add(10 * time.Minute) {
		tally := shadow.Tally{Findings: map[string]*api.Finding{}}
		for _, ns := range c.Namespaces {
			for _, mode := range []api.Mode{api.ModeShadow, api.ModeLive} {
				e, hits := tally.Of(shadow.Series{Namespace: ns.Name, Mode: mode}), 600*readsPerSecond/12
				e.Counts[shadow.Lookups(api.ResultHit)], e.Counts[shadow.Verdicts(api.Match)], e.Counts[shadow.WeightedHits] = hits, hits, 1000*hits
				e.LastEvent, e.Changes = at.UnixMicro(), []shadow.Change{{Entity: random.Uint64()}}
				e.CacheLatency.Observe(random.ExpFloat64()/1000, shadow.LatencyScale)
				e.SourceLatency.Observe(random.ExpFloat64()/50, shadow.LatencyScale)
				e.StaleAge.Observe(100*random.Float64(), shadow.AgeScale)
				if at.Minute() < 10 {
					e.Entities = []uint64{random.Uint64(), random.Uint64()}
				}
			}
			id := fmt.Sprintf("%016x", random.Uint64())
			tally.Findings[id] = &api.Finding{ID: id, At: at, Namespace: ns.Name, Mode: api.ModeLive, Verdict: api.Stale, Cause: api.Causes[random.IntN(5)], Reads: 1}
		}
		if err := c.Plan.Add(book, &tally, at); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkGates times a gate and the status page beside a scrape, on thirty days of evidence.
func BenchmarkGates(b *testing.B) {
	l := newLab(b)
	text := strings.NewReplacer("127.0.0.1:6379", l.redis, "my-project", "sandbox").Replace(string(config.Starter))
	c, err := config.Parse("starter", bytes.NewReader([]byte(text)), func(string) (string, bool) { return "", false }, nil)
	if err != nil {
		b.Fatal(err)
	}
	client, _ := redisstore.Dial(c.State.URL)
	defer client.Close()
	for _, readsPerSecond := range []int64{41, 41_000} {
		b.Run(fmt.Sprint(readsPerSecond, "-reads-a-second"), func(b *testing.B) {
			l.flushRedis()
			if err := state.New(client).Update(b.Context(), state.Once{}, func(book *gate.Book) error { return month(c, book, readsPerSecond) }); err != nil {
				b.Fatal(err)
			}
			d := testenv.Serve(b, testenv.FreePort(b), l.firestore, "--config", testenv.WriteFile(b, "shadowd.yaml", text)).AwaitReady()
			defer d.Stop(syscall.SIGKILL)
			milliseconds := func(path string) float64 {
				const calls = 20
				start := time.Now()
				for range calls {
					if status, _ := d.Call(path, nil); status != http.StatusOK {
						b.Fatal(path, status)
					}
				}
				return time.Since(start).Seconds() * 1000 / calls
			}
			figures := samples{}
			for range 3 * *rounds {
				scrape := milliseconds("/metrics")
				figures.add("scrape-ms", scrape)
				figures.add("x-gate", milliseconds("/v1/gates/monitor-language")/scrape)
				figures.add("x-page", milliseconds("/")/scrape)
			}
			figures.report(b)
		})
	}
}
