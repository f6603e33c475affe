package bench

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
)

var profileTo = flag.String("daemon-profile", "", "write a CPU profile of the daemon to this file")

// scenario differs from 100,000 users with tiny values, each read once in batches of 500, in the fields that it sets.
type scenario struct {
	name                string
	shape               *shape
	users, reads, batch int
	zipf, delayed       bool
	staleShare          float64
	replicas            int
	// growth also runs a tenth of the users, and reports how many times the time and memory the whole takes.
	growth bool
}

var scenarios = []scenario{
	{name: "100k"},
	{name: "preferences", shape: preferences},
	{name: "1kB", shape: kilobyte},
	{name: "200kB", shape: large, users: 1000, batch: 10},
	{name: "batch1", batch: 1, users: 20_000},
	{name: "batch100", batch: 100},
	{name: "batch5000", batch: 5000},
	{name: "1k-users", users: 1000, reads: 100_000},
	{name: "1M-users", users: 1_000_000, growth: true},
	{name: "zipf", zipf: true},
	{name: "delayed", delayed: true},
	{name: "3-replicas", replicas: 3},
	{name: "10%-stale", staleShare: 0.1},
}

// BenchmarkEvents counts the daemon's CPU time from the first request to the last verdict.
func BenchmarkEvents(b *testing.B) {
	l := newLab(b)
	for _, sc := range scenarios {
		sc.shape, sc.users, sc.batch = cmp.Or(sc.shape, tiny), cmp.Or(sc.users, 100_000), cmp.Or(sc.batch, 500)
		b.Run(sc.name, func(b *testing.B) {
			l.TB = b
			l.seed(sc.shape, sc.users)
			firestore, redis := l.firestore, l.redis
			if sc.delayed {
				firestore, redis = delay(b, firestore, 20*time.Millisecond), delay(b, redis, 5*time.Millisecond)
			}
			figures := samples{}
			for round := range uint64(*rounds) {
				reads := sc.draw(rand.New(rand.NewPCG(round, 0)))
				live, shadow := l.mirror(sc, firestore, redis, reads, api.ModeLive), l.mirror(sc, firestore, redis, reads, api.ModeShadow)
				inline := l.inlineCheck(firestore, sc.shape, reads[:min(len(reads), 100_000)])
				figures.add("inline/cpu-s", inline)
				figures.add("floor/cpu-s", l.floor(firestore, sc.shape, min(sc.users, 100_000)))
				for mode, result := range map[string]measurement{"live": live, "shadow": shadow} {
					figures.add(mode+"/cpu-s", result.perCPUSecond)
					figures.add("x-"+mode, result.perCPUSecond/inline)
					figures.add(mode+"-billed/100", result.billedPer100)
					figures.add(mode+"-MiB", result.memory/(1<<20))
					if sc.growth {
						tenth := l.mirror(sc, firestore, redis, reads[:len(reads)/10], api.Mode(mode))
						figures.add("x-"+mode+"-time", 10*tenth.perCPUSecond/result.perCPUSecond)
						figures.add("x-"+mode+"-memory", result.memory/tenth.memory)
					}
				}
			}
			figures.report(b)
		})
	}
}

func delay(b *testing.B, address string, roundTrip time.Duration) string {
	proxy := testenv.Proxy(b, address)
	proxy.Delay(roundTrip)
	return proxy.Addr
}

// draw picks the reads. A wrong one has a value that its user had before the round.
func (sc scenario) draw(random *rand.Rand) []servedValue {
	order, pick := random.Perm(sc.users), zipf(sc.users)
	reads := make([]servedValue, cmp.Or(sc.reads, sc.users))
	for i := range reads {
		if reads[i].user = order[i%sc.users]; sc.zipf {
			reads[i].user = pick(random)
		}
		if reads[i].wrong = random.Float64() < sc.staleShare; reads[i].wrong {
			reads[i].text = sc.shape.served(reads[i].user + sc.users)
		} else {
			reads[i].text = sc.shape.served(reads[i].user)
		}
	}
	return reads
}

// rewrite gives the users of the wrong reads their old values, or their true ones again.
func (l *lab) rewrite(sc scenario, reads []servedValue, offset int) {
	docs := map[string]map[string]any{}
	for _, r := range reads {
		if r.wrong {
			docs[sc.shape.name+"/"+userID(r.user)] = sc.shape.document(r.user + offset)
		}
	}
	if _, err := l.source.SetMany(l.Context(), docs); err != nil {
		l.Fatal(err)
	}
}

type measurement struct{ perCPUSecond, billedPer100, memory float64 }

type fleet []*testenv.Daemon

func (f fleet) metric(name string, labels ...string) (total float64) {
	for _, d := range f {
		total += testenv.Metric(d.Metrics(), name, labels...)
	}
	return total
}

func (l *lab) startFleet(replicas int, firestore, config string) (f fleet) {
	l.flushRedis()
	if replicas > 0 {
		config += fmt.Sprintf("state: {partitions: %d}\n", replicas)
	}
	path := testenv.WriteFile(l, "shadowd.yaml", config)
	for range max(replicas, 1) {
		f = append(f, testenv.Serve(l, testenv.FreePort(l), firestore, "--config", path, "--pprof").AwaitReady())
	}
	testenv.Eventually(l, "a partition each", func() bool {
		return !slices.ContainsFunc(f, func(d *testenv.Daemon) bool { return fleet{d}.metric(api.MetricPartitions) != 1 })
	})
	return f
}

// mirror sends the reads as fast as they are taken. In shadow mode each goes twice, to miss and then to hit.
func (l *lab) mirror(sc scenario, firestore, redis string, reads []servedValue, mode api.Mode) measurement {
	f := l.startFleet(sc.replicas, firestore, sc.shape.config(redis, "verify: {budget: 1e9}\n"))
	defer func() {
		for _, d := range f {
			d.Stop(syscall.SIGKILL)
		}
	}()
	if *profileTo != "" {
		var profiling sync.WaitGroup
		defer profiling.Wait()
		profiling.Go(func() {
			_, profile := f[0].Call("/debug/pprof/profile?seconds=10", nil)
			_ = os.WriteFile(*profileTo+"."+string(mode), profile, 0o600)
		})
	}
	l.rewrite(sc, reads, sc.users)
	before, sender, result := f.metric("process_cpu_seconds_total"), &sender{lab: l, fleet: f}, api.ResultHit
	if mode == api.ModeShadow {
		result = api.ResultDisabled
		sender.sendAll(reads, sc.batch, result)
		reads = slices.Clone(reads)
	}
	if l.rewrite(sc, reads, 0); sc.staleShare > 0 {
		time.Sleep(1100 * time.Millisecond)
	}
	for i := range reads {
		if mode == api.ModeShadow && reads[i].wrong {
			reads[i].text = sc.shape.served(reads[i].user)
		}
	}
	sender.sendAll(reads, sc.batch, result)
	sender.close()
	for f.metric(api.MetricLookups) < float64(sender.sent) || f.metric(api.MetricWaitingReads) > 0 {
		time.Sleep(time.Second) // a scrape costs the daemon too
	}
	spent, inMode := f.metric("process_cpu_seconds_total")-before, `mode="`+string(mode)+`"`
	// A machine too busy to keep up makes reads late, and a late read never fills.
	if judged := f.metric(api.MetricVerdicts, inMode, `"match"`) + f.metric(api.MetricVerdicts, inMode, `"stale"`); judged < 0.99*float64(len(reads)) {
		l.Errorf("%s: only %v of %d reads got a verdict", mode, judged, len(reads))
	}
	sent := float64(sender.sent)
	return measurement{sent / spent, 100 * f.metric(api.MetricSourceReads) / sent, f.metric("process_resident_memory_bytes")}
}

type sender struct {
	*lab
	fleet     fleet
	seq, sent int
	body      []byte
}

func (s *sender) sendAll(reads []servedValue, batch int, result api.Result) {
	const mostPerSecond = 60_000 // a faster sender would only fill the daemon's queues
	start, sent, bytes := time.Now(), 0, 0
	for chunk := range slices.Chunk(reads, batch) {
		s.send(chunk, result, false)
		sent, bytes = sent+len(chunk), bytes+len(s.body)
		time.Sleep(time.Until(start.Add(time.Duration(max(sent, bytes/500)) * time.Second / mostPerSecond)))
	}
}

func (s *sender) close() { s.send(nil, "", true) }

func (s *sender) send(reads []servedValue, result api.Result, closing bool) {
	s.seq, s.sent = s.seq+1, s.sent+len(reads)
	for status := 0; status != http.StatusAccepted; {
		if status != 0 {
			time.Sleep(100 * time.Millisecond)
		}
		now := strconv.FormatFloat(float64(time.Now().UnixMicro()-1000)/1e6, 'f', 6, 64)
		s.body = fmt.Appendf(s.body[:0], `{"op":"sender","sender":"bench","seq":%d,"sent_at":%s,"closing":%t}`, s.seq, now, closing)
		for _, r := range reads {
			s.body = fmt.Appendf(s.body, "\n"+`{"op":"read","namespace":"ns","id":"%s","at":%s,"took":0.000412,"result":"%s","value":%s}`, userID(r.user), now, result, r.text)
		}
		if status, _ = s.fleet[s.seq%len(s.fleet)].Call("/v1/events", s.body); status == 0 {
			s.Fatal("the daemon is gone")
		}
	}
}
