package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

// Both sides get the same rate, time and keys. CPU time is that of the whole process, start-up included.
const (
	rivalDuration = 10 * time.Second
	rivalEntities = 1000
)

// contest is a scratch folder with a configuration in it, and the stores that it names.
type contest struct {
	*testing.B
	dir, redisURL, firestore string
}

func newContest(b *testing.B) *contest {
	l := newLab(b)
	c := &contest{b, b.TempDir(), "redis://" + l.redis, l.firestore}
	c.write("shadowd.yaml", `{source: {project: sandbox}, live: {url: "%s/0"}, shadow: {url: "%[1]s/1"}, verify: {budget: 1000000}, namespaces: {
  language: {document: "users/{id}", fields: [language], value: 'doc.?language.orValue("")', ttl: 300s, risk: low}}}`, c.redisURL)
	c.write("reads.yaml", "{arrivals: constant, duration: %v, entities: %d, zipf: 0, warm: true}", rivalDuration, rivalEntities)
	return c
}

func (c *contest) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *contest) write(name, format string, args ...any) {
	c.must(os.WriteFile(filepath.Join(c.dir, name), fmt.Appendf(nil, format, args...), 0o600))
}

func (c *contest) load(args string) *exec.Cmd {
	cmd := testenv.Shadowd(c, strings.Fields("load reads.yaml --staging --late-after 1m --out ours.json "+args)...)
	cmd.Dir, cmd.Env = c.dir, append(cmd.Env, "FIRESTORE_EMULATOR_HOST="+c.firestore)
	return cmd
}

func (c *contest) spend(cmd *exec.Cmd) (cpuSeconds float64) {
	cmd.Dir = c.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		c.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return cpuOf(cmd)
}

func command(program, args string) *exec.Cmd { return exec.Command(program, strings.Fields(args)...) }

func (c *contest) readJSON(name string, into any) {
	text, err := os.ReadFile(filepath.Join(c.dir, name))
	c.must(err)
	c.must(json.Unmarshal(text, into))
}

// against takes turns with a rival, which returns its successful operations and its CPU time.
func (c *contest) against(name, args string, rival func() (operations, cpuSeconds float64)) {
	figures := samples{}
	for range *rounds {
		var result loadgen.Result
		seconds := c.spend(c.load(args))
		c.readJSON("ours.json", &result)
		ours := result.AchievedRate * result.Seconds / seconds
		operations, seconds := rival()
		figures.add("shadowd/cpu-s", ours)
		figures.add(name+"/cpu-s", operations/seconds)
		figures.add("x-"+name, ours/(operations/seconds))
	}
	figures.report(c.B)
}

const k6CachedReads = `import redis from "k6/experimental/redis";
import { Counter } from "k6/metrics";
const client = new redis.Client(%q), hits = new Counter("hits");
export const options = { scenarios: { reads: {
  executor: "constant-arrival-rate", rate: %d, duration: "%v", preAllocatedVUs: 64 } } };
export default async function () {
  const envelope = JSON.parse(await client.get("k6:" + Math.floor(Math.random() * %d)));
  if (envelope.v === 1 && envelope.fresh_until >= Date.now() / 1000) hits.add(1);
}
export const handleSummary = (data) => ({ "k6.json": JSON.stringify(data.metrics.hits.values) });
`

func BenchmarkLoadAgainstK6(b *testing.B) {
	k6 := testenv.Program(b, "k6")
	for _, rate := range []int{10_000, 50_000} {
		b.Run(fmt.Sprint("rate=", rate), func(b *testing.B) {
			c := newContest(b)
			cache, err := redisstore.Open(c.redisURL, store.Options{})
			c.must(err)
			defer cache.Close()
			entry := fscache.Envelope{Version: 1, CreatedAt: time.Now(), FreshUntil: time.Now().Add(time.Hour), Payload: []byte(`"language-16777216000"`)}
			for i := range rivalEntities {
				c.must(cache.Set(b.Context(), fmt.Sprint("k6:", i), entry.Encode(), time.Hour))
			}
			c.write("k6.js", k6CachedReads, c.redisURL, rate, rivalDuration, rivalEntities)
			c.against("k6", fmt.Sprint("--mode on --rate ", rate), func() (float64, float64) {
				seconds := c.spend(command(k6, "run --no-usage-report --quiet --address 127.0.0.1:0 k6.js"))
				var hits struct{ Count float64 }
				c.readJSON("k6.json", &hits)
				return hits.Count, seconds
			})
		})
	}
}

func BenchmarkLoadAgainstVegeta(b *testing.B) {
	vegeta := testenv.Program(b, "vegeta")
	for _, rate := range []int{5000, 10_000} {
		b.Run(fmt.Sprint("rate=", rate), func(b *testing.B) {
			c := newContest(b)
			url := testenv.Serve(b, testenv.FreePort(b), c.firestore, "--config", filepath.Join(c.dir, "shadowd.yaml")).AwaitReady().URL
			var targets strings.Builder
			for i := range rivalEntities {
				body, _ := json.Marshal(api.CheckRequest{Namespace: "language", ID: fmt.Sprint("loadtest-vegeta-", i)})
				c.must(json.NewEncoder(&targets).Encode(map[string]any{"method": "POST", "url": url + "/v1/check", "body": body}))
			}
			c.write("targets.json", "%s", &targets)
			c.against("vegeta", fmt.Sprint("--mode check --url ", url, " --rate ", rate), func() (float64, float64) {
				seconds := c.spend(command(vegeta, fmt.Sprint("attack -format json -targets targets.json -output attack.bin -max-workers ",
					loadgen.DefaultConcurrency, " -duration ", rivalDuration, " -rate ", rate)))
				c.spend(command(vegeta, "report -type json -output vegeta.json attack.bin"))
				var report struct{ Requests, Success float64 }
				c.readJSON("vegeta.json", &report)
				return report.Requests * report.Success, seconds
			})
		})
	}
}

// BenchmarkLoadMemory gives the peak memory of a run and of a replay, at 50,000 reads a second, and of ones ten times as long.
func BenchmarkLoadMemory(b *testing.B) {
	const perSecond = 50_000
	c := newContest(b)
	b.ReportMetric(0, "ns/op")
	for _, seconds := range []int{6, 60} {
		_, run := runWatched(b, c.load(fmt.Sprintf("--mode on --rate %d --duration %ds", perSecond, seconds)))
		_, replay := runWatched(b, c.load("--mode on --duration 0 --replay "+writeTrace(b, perSecond*seconds, perSecond)))
		b.ReportMetric(run, fmt.Sprint("run-", seconds, "s-MiB"))
		b.ReportMetric(replay, fmt.Sprint("replay-", seconds, "s-MiB"))
	}
}
