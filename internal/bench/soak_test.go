package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

var soakFor = flag.Duration("soak", 10*time.Minute, "how long each half of BenchmarkSoak runs")

// BenchmarkSoak holds a daemon with default settings at 41,000 reads a second over a million entities, half with the cache on.
func BenchmarkSoak(b *testing.B) {
	const users, perSecond, batch = 1_000_000, 41_000, 500
	l := newLab(b)
	l.seed(tiny, users)
	for _, mismatched := range []bool{false, true} {
		b.Run(map[bool]string{false: "healthy", true: "every-read-a-mismatch"}[mismatched], func(b *testing.B) {
			l.TB = b
			f := l.startFleet(0, l.firestore, tiny.config(l.redis, ""))
			defer f[0].Stop(syscall.SIGKILL)
			s, random, reads := &sender{lab: l, fleet: f}, rand.New(rand.NewPCG(1, 1)), make([]servedValue, batch)
			start, tenth := time.Now(), 1
			var course []string
			for ; tenth <= 10; time.Sleep(time.Until(start.Add(time.Duration(s.sent) * time.Second / perSecond))) {
				side := s.seq % 2
				for i := range reads {
					reads[i].user = 2*random.IntN(users/2) + side
					if reads[i].text = tiny.served(reads[i].user); mismatched {
						reads[i].text = tiny.served(users + random.IntN(users))
					}
				}
				s.send(reads, []api.Result{api.ResultHit, api.ResultDisabled}[side], false)
				if time.Since(start) >= time.Duration(tenth)**soakFor/10 {
					course = append(course, fmt.Sprintf("%.0f/%.0f", f.metric("process_resident_memory_bytes")/(1<<20), f.metric("go_goroutines")))
					tenth++
				}
			}
			elapsed, peak := time.Since(start).Seconds(), peakMiB(f[0].Cmd.Process.Pid)
			b.Log("MiB/goroutines at each tenth:", course)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(float64(s.sent)/elapsed, "reads/s")
			b.ReportMetric(f.metric("process_cpu_seconds_total")/elapsed, "cores")
			b.ReportMetric(f.metric(api.MetricSourceReads)/elapsed, "billed/s")
			if refused := f.metric(api.MetricEvents, "refused"); peak > 1024 || refused > 0 {
				b.Errorf("%v events were refused, at a peak of %.0f MiB", refused, peak)
			}
		})
	}
}
