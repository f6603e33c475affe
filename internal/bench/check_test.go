package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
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
