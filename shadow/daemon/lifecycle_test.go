package daemon_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

func TestOutages(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"redis down", "redis hanging", "firestore down", "firestore hanging"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := withRealRedis(t)
			s.write("u", "language", "en")
			// The shadow cache needs Redis, and a live hit needs the source.
			address, event, mode := &s.firestore, hit, `mode="live"`
			if strings.HasPrefix(name, "redis") {
				address, event, mode = &s.redis, off, `mode="shadow"`
			}
			proxy := testenv.Proxy(t, *address)
			*address = proxy.Addr
			r := s.start(quick)
			r.send(off("u", "en"))
			r.awaitIdle()
			if strings.HasSuffix(name, "down") {
				proxy.Cut()
			} else {
				proxy.Hang()
			}
			r.awaitReady(false)
			for range 100 {
				r.send(event("u", "en"))
			}
			r.awaitIdle()
			if matches := r.metric(api.MetricVerdicts, `verdict="match"`); matches != 0 || r.gate("language").Verdict != api.Inconclusive {
				t.Errorf("during the outage: %v matches, and %s", matches, r.gate("language").Summary)
			}
			proxy.Restore()
			r.awaitReady(true)
			testenv.Eventually(t, "work to resume", func() bool {
				r.send(event("u", "en"))
				r.awaitIdle()
				return r.metric(api.MetricVerdicts, mode, `verdict="match"`) > 0
			})
			accepted, lookups := r.metric(api.MetricEvents, "accepted"), r.metric(api.MetricLookups)
			hits, verdicts := r.metric(api.MetricLookups, `result="hit"`), r.metric(api.MetricVerdicts)
			if accepted != lookups || hits != verdicts {
				t.Errorf("%v events gave %v lookups, and %v hits gave %v verdicts", accepted, lookups, hits, verdicts)
			}
		})
	}
}

func TestAShutdownDrainsAndEvidenceSurvives(t *testing.T) {
	t.Parallel()
	s := withRealRedis(t)
	const patient = "verify: {settle: 1m, window: 1m, control_rate: 0}\n"
	s.write("u", "language", "en")
	first := s.start(patient)
	second := s.launch(patient)
	if status, _ := second.post("/v1/events", hit("u", "en")); status != http.StatusServiceUnavailable || second.Readiness().Ready {
		t.Errorf("a second daemon answered %d", status)
	}
	pastTolerance(s.write("u", "language", "de"))
	first.send(hit("u", "en"), hit("u", "de"))
	first.stop()
	second.awaitReady(true)
	if c := second.gate("language").Coverage[0]; c.Verdicts[api.Match] != 1 || c.Verdicts[api.Stale] != 1 || len(second.findings()) != 1 {
		t.Errorf("got %+v", c)
	}
}

func TestReload(t *testing.T) {
	t.Parallel()
	s := embedded(t)
	r := s.start(quick)
	reload := func(text string) error { return r.Reload(func() (*config.Config, error) { return s.config(text) }) }
	batch := []string{sender("pod", 1), hit("u", "")}
	r.send(batch...)
	for _, bad := range []string{"verify: {budget: -1}\n", "state: {url: 'redis://127.0.0.1:1'}\n"} {
		if reload(bad) == nil || r.metric(api.MetricReloadOK) != 0 || r.metric(api.MetricBudget) != 100000 {
			t.Errorf("took %q", bad)
		}
	}
	if err := reload("verify: {budget: 7}\n" + strings.Replace(namespacesYAML, "name: keys", "name: renamed", 1)); err != nil {
		t.Fatal(err)
	}
	if r.metric(api.MetricReloadOK) != 1 || r.metric(api.MetricBudget) != 7 || r.gate("renamed").Stage != "renamed" {
		t.Error("the new file is not in force")
	}
	if r.send(batch...).Duplicates != 1 || r.gate("language").Coverage[0].Verdicts[api.Match] != 1 {
		t.Errorf("across the reload: %+v", r.gate("language").Coverage)
	}
}

func TestThreeReplicasFindWhatOneDaemonDoes(t *testing.T) {
	t.Parallel()
	const users, steady = 60, "verify: {budget: 100000, control_rate: 0, settle: 4s}\naudit: {after_invalidation: false}\n"
	s := embedded(t)
	alone := s.start(steady)
	cluster := "redis+cluster://" + testenv.RedisCluster(t)[0]
	s.shadowURL = cluster
	var replicas []*rig
	for range 3 {
		replicas = append(replicas, s.start(steady+"state: {partitions: 6, url: '"+cluster+"'}\n"))
	}
	testenv.Eventually(t, "an even split", func() bool {
		return !slices.ContainsFunc(replicas, func(r *rig) bool { return r.metric(api.MetricPartitions) != 2 })
	})
	var seq int64
	everyUser := func(lines func(id string, n int) []string) {
		var events []string
		for n := range users {
			events = append(events, lines(fmt.Sprint("u", n), n)...)
		}
		seq++
		batch := append([]string{sender("pod", seq)}, events...)
		alone.send(batch...)
		replicas[seq%3].send(batch...)
		if repeat := replicas[(seq+1)%3].send(batch...); repeat.Accepted != 0 {
			t.Errorf("another replica took a repeat: %+v", repeat)
		}
	}
	everyUser(func(id string, _ int) []string { s.write(id, "language", "en"); return []string{off(id, "en")} })
	everyUser(func(id string, n int) []string {
		if s.write(id, "language", "de"); n%3 == 0 {
			return nil
		}
		return []string{invalidation(id)}
	})
	pastTolerance(s.write("last", "language", "de"))
	everyUser(func(id string, n int) []string {
		return []string{off(id, "de"), hit(id, map[bool]string{true: "en", false: "de"}[n%6 == 0])}
	})

	describe := func(r *rig) (lines []string) {
		for _, f := range r.findings() {
			lines = append(lines, fmt.Sprint(f.ID, f.Mode, f.Verdict, f.Cause, f.Reads, f.SupersededAt))
		}
		slices.Sort(lines)
		return append(lines, jsonOf(r.gate("language").Coverage[0].Verdicts))
	}
	alone.awaitFindings(users/3 + users/6)
	alone.awaitIdle()
	want := describe(alone)
	testenv.Eventually(t, "the replicas to agree", func() bool { return slices.Equal(describe(replicas[0]), want) })
}

func TestDiagnose(t *testing.T) {
	t.Parallel()
	s := embedded(t)
	s.redis = testenv.Redis(t, "--maxmemory-policy", "allkeys-lru")
	diagnose := func() string {
		c, _ := s.config("")
		conns, err := daemon.Connect(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		defer conns.Close()
		return jsonOf(conns.Diagnose(t.Context(), c))
	}
	if got := diagnose(); !strings.Contains(got, "allkeys-lru") || !strings.Contains(got, "shares a server") || strings.Contains(got, `"error"`) {
		t.Error(got)
	}
	s.redis = "user:hunter2@" + testenv.Addr(testenv.FreePort(t))
	if got := diagnose(); strings.Contains(got, "hunter2") || strings.Count(got, `"error"`) != 3 {
		t.Error(got)
	}
}

func TestTheShippedRedisUsers(t *testing.T) {
	t.Parallel()
	acl, _ := filepath.Abs("../../deploy/redis.acl")
	s := embedded(t)
	s.redis = testenv.Redis(t, "--aclfile", acl)
	live, own := "redis://shadowd-live:CHANGE-THIS-PASSWORD@"+s.redis+"/0", "redis://shadowd:CHANGE-THIS-ONE-TOO@"+s.redis+"/0"
	planted := s.plant(s.redisClient(0), 1, "lang", "u", "never")
	r := s.start(quick+"audit: {every: 1s}\nstate: {partitions: 2}\n", func(o *daemon.Options) {
		o.Config.Live.URL, o.Config.Shadow.URL, o.Config.State.URL = live, own, own
	})
	r.send(sender("pod", 1), off("u", ""))
	testenv.Eventually(t, "an audit and a shadow hit", func() bool {
		r.send(off("u", ""))
		return len(r.findings()) == 1 && r.metric(api.MetricVerdicts, `"shadow"`, `"match"`) > 0
	})
	if log := r.log.String(); strings.Contains(log, `"ERROR"`) {
		t.Error(log)
	}
	for _, address := range []string{live, own} {
		client, _ := redisstore.Dial(address)
		defer client.Close()
		for _, command := range [][]any{{"SET", planted, "x"}, {"DEL", planted}, {"FLUSHDB"}, {"EVAL", "return redis.call('DEL', ARGV[1])", 0, planted}} {
			if client.Do(t.Context(), command...).Err() == nil {
				t.Errorf("%s may %s", address, command[0])
			}
		}
	}
}
