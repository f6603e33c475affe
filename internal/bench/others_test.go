package bench

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/loadgen/trace"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

// BenchmarkCheck counts the daemon's CPU time for checks of live entries, 64 requests at a time.
func BenchmarkCheck(b *testing.B) {
	const users = 32_000
	l := newLab(b)
	l.seed(tiny, users)
	for _, batch := range []int{1, 100} {
		b.Run(fmt.Sprint("batch", batch), func(b *testing.B) {
			l.TB = b
			figures := samples{}
			for round := range uint64(*rounds) {
				reads := scenario{shape: tiny, users: users}.draw(rand.New(rand.NewPCG(round, 0)))
				f := l.startFleet(0, l.firestore, tiny.config(l.redis, "verify: {budget: 1e9}\n"))
				l.fillLiveCache(users)
				before := f.metric("process_cpu_seconds_total")
				var callers sync.WaitGroup
				for share := range slices.Chunk(reads, users/64) {
					callers.Go(func() {
						for chunk := range slices.Chunk(share, batch) {
							check(b, f[0], chunk)
						}
					})
				}
				callers.Wait()
				rate := f.metric(api.MetricVerdicts, `"match"`) / (f.metric("process_cpu_seconds_total") - before)
				f[0].Stop(syscall.SIGKILL)
				figures.add("checks/cpu-s", rate)
				figures.add("x-inline", rate/l.inlineCheck(l.firestore, tiny, reads))
			}
			figures.report(b)
		})
	}
}

func check(b *testing.B, d *testenv.Daemon, reads []servedValue) {
	requests := make([]api.CheckRequest, len(reads))
	for i, r := range reads {
		requests[i] = api.CheckRequest{Namespace: "ns", ID: userID(r.user)}
	}
	path := "/v1/checks"
	body, _ := json.Marshal(requests)
	if len(reads) == 1 {
		path, body = "/v1/check", body[1:len(body)-1]
	}
	if status, reply := d.Call(path, body); status != http.StatusOK {
		b.Errorf("%d %s", status, reply)
	}
}

// BenchmarkReplay turns a CacheLib trace into a schedule, which reads it twice, beside splitting it twice with encoding/csv.
func BenchmarkReplay(b *testing.B) {
	for _, rows := range []int{300_000, 3_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var text strings.Builder
			random, pick := rand.New(rand.NewPCG(1, 1)), zipf(100_000)
			text.WriteString("op_time,key,key_size,op,op_count,size\n")
			for row := range rows {
				fmt.Fprintf(&text, "%d,%016x,16,GET,1,87\n", 600_000_000+row/4000, pick(random))
			}
			path, figures := testenv.WriteFile(b, "trace.csv", text.String()), samples{}
			for range *rounds {
				ours, floor := ownCPU(func() { replay(b, path, rows) }), ownCPU(func() { split(path); split(path) })
				figures.add("rows/cpu-s", float64(rows)/ours)
				figures.add("x-floor", floor/ours)
			}
			figures.report(b)
		})
	}
}

func replay(b *testing.B, path string, rows int) {
	w := workload.Default()
	w.Entities = 100_000
	schedule, err := trace.Schedule(path, 1, w, []*projection.Namespace{{Name: "ns"}})
	if err != nil {
		b.Fatal(err)
	}
	for range schedule.Ops {
		rows--
	}
	if rows != 0 {
		b.Fatal(rows, "rows gave no read")
	}
}

func split(path string) {
	file, err := os.Open(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	for reader.ReuseRecord = true; err == nil; {
		_, err = reader.Read()
	}
}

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
