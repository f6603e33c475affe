package daemon_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/mirror"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

func TestOnTheEmulatorWithDefaultSettings(t *testing.T) {
	t.Parallel()
	emulator := testenv.FirestoreEmulator(t)
	t.Run("faults are found, named and dated", func(t *testing.T) {
		t.Parallel()
		s := newStores(t, emulator, testenv.Redis(t))
		s.write("forgotten", "language", "en")
		s.write("raced", "language", "en")
		r := s.start("")
		r.send(off("forgotten", "en"))
		slowRead := time.Now()
		writes := map[api.Cause]time.Time{api.MissedInvalidation: s.write("forgotten", "language", "de"), api.FillRace: s.write("raced", "language", "de")}
		invalidated := invalidation("raced")
		time.Sleep(time.Millisecond)
		r.send(invalidated, read("lang", "raced", slowRead, api.ResultDisabled, "en"))
		s.write("forgotten", "unrelated", 1)
		pastTolerance(writes[api.FillRace])
		readAt := time.Now()
		r.send(read("lang", "forgotten", readAt, api.ResultDisabled, "de"), read("lang", "raced", readAt, api.ResultDisabled, "de"))
		for _, f := range r.awaitFindings(2) {
			if want := readAt.Sub(writes[f.Cause]).Seconds(); math.Abs(f.AgeSeconds-want) > 0.001 || f.Verdict != api.Stale || f.Mode != api.ModeShadow {
				t.Errorf("got %+v, want an age of %v", f, want)
			}
			t.Logf("%s was found %v after its write", f.Cause, time.Since(writes[f.Cause]))
			delete(writes, f.Cause)
		}
		if len(writes) > 0 {
			t.Errorf("not found: %v", writes)
		}
	})
	t.Run("a correct app gives no finding", func(t *testing.T) {
		t.Parallel()
		s := newStores(t, emulator, testenv.Redis(t))
		r := s.start("")
		runCorrectApp(t, s, r)
		r.awaitIdle()
		if findings := r.findings(); len(findings) > 0 || r.metric(api.MetricVerdicts, `mode="live"`, `verdict="match"`) == 0 {
			t.Errorf("got %+v after %v verdicts", findings, r.metric(api.MetricVerdicts))
		}
	})
}

// runCorrectApp has several instances of the Go cache read and write the same few users at once.
func runCorrectApp(t *testing.T, s *stores, r *rig) {
	var instances sync.WaitGroup
	for instance := range uint64(3) {
		client, err := mirror.New(mirror.Options{URL: r.URL()})
		if err != nil {
			t.Fatal(err)
		}
		live, _ := redisstore.Open("redis://"+s.redis+"/0", store.Options{})
		flags, _ := fscache.FlagsFromEnv(func(name string) (string, bool) {
			value, ok := map[string]string{fscache.GlobalFlag: "true"}[name]
			return value, ok
		})
		cache, err := fscache.New(fscache.Options{Store: live, Flags: flags, Mirror: client, Policies: []fscache.Policy{{Namespace: "lang", TTL: 300 * time.Second}}})
		if err != nil {
			t.Fatal(err)
		}
		languages, _ := fscache.Of[string](cache, "lang")
		instances.Go(func() {
			defer live.Close()
			defer client.Close(t.Context())
			random := rand.New(rand.NewPCG(instance, 0))
			for range 300 {
				id := fmt.Sprint("user", random.IntN(5))
				var err error
				if time.Sleep(5 * time.Millisecond); random.IntN(20) == 0 {
					s.write(id, "language", fmt.Sprint("l", random.IntN(3)))
					err = languages.Invalidate(t.Context(), id)
				} else {
					_, err = languages.Get(t.Context(), id, func(ctx context.Context) (language string, err error) {
						err = r.Source.Read(ctx, []string{"users/" + id}, []string{"language"}, time.Time{}, func(_ int, doc shadow.Document) {
							language, _ = doc.Fields["language"].(string)
						})
						return language, err
					})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	instances.Wait()
}

func TestAFaultIsFoundThroughEveryShadowStore(t *testing.T) {
	t.Parallel()
	for backend, start := range testenv.Stores {
		t.Run(backend, func(t *testing.T) {
			s := embedded(t)
			s.shadowURL = start(t)
			s.write("u", "language", "en")
			r := s.start(quick)
			testenv.Eventually(t, "a hit, once the emulator has warmed up", func() bool {
				r.send(off("u", "en"))
				r.awaitIdle()
				return r.metric(api.MetricVerdicts, `verdict="match"`) > 0
			})
			pastTolerance(s.write("u", "language", "de"))
			r.send(off("u", "de"))
			if f := r.awaitFindings(1)[0]; f.Cause != api.MissedInvalidation {
				t.Errorf("got %+v", f)
			}
		})
	}
}

// plant stores a live entry as the app would, and returns its key.
func (s *stores) plant(client redis.Cmdable, version int, namespace, id string, value any) string {
	key := fscache.Key(version, namespace, 1, id)
	envelope := fscache.Envelope{Version: 1, CreatedAt: time.Now(), FreshUntil: time.Now().Add(time.Hour), Payload: []byte(jsonOf(value))}
	if err := client.Set(s.t.Context(), key, envelope.Encode(), 0).Err(); err != nil {
		s.t.Fatal(err)
	}
	return key
}

func (s *stores) redisClient(db int) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.redis, DB: db})
	s.t.Cleanup(func() { client.Close() })
	return client
}

func TestAuditOfACluster(t *testing.T) {
	t.Parallel()
	s, nodes := embedded(t), testenv.RedisCluster(t)
	live := redis.NewClusterClient(&redis.ClusterOptions{Addrs: nodes})
	defer live.Close()
	for i := range 50 {
		s.write(fmt.Sprint("u", i), "language", "en")
		s.plant(live, 1, "lang", fmt.Sprint("u", i), "en")
	}
	s.plant(live, 1, "lang", "u1", "another user's")
	s.plant(live, 2, "lang", "u0", "en")
	s.plant(live, 1, "consent", "u0", true)
	live.Set(t.Context(), fscache.Key(1, "lang", 1, "torn"), `{"v": 1, "pay`, 0)
	written := s.write("u2", "language", "de")
	s.write("u3", "language", "de")
	s.plant(live, 1, "lang", "u3", "en")
	pastTolerance(written.Add(100 * time.Millisecond))

	c, _ := s.config(quick)
	c.Live.URL = "redis+cluster://" + nodes[0]
	auditor, err := daemon.NewAuditor(t.Context(), c, key)
	if err != nil {
		t.Fatal(err)
	}
	defer auditor.Close()
	survey, err := auditor.Audit(t.Context(), func(*shadow.Survey) {})
	want := `{"keys":53,"current":51,"malformed":1,"abandoned_versions":{"fs:v2:lang:v1:b64:":1},"unconfigured_namespaces":{"consent":1},"expired":0,"verdicts":{"divergent":1,"match":47,"stale":2}}`
	if err != nil || jsonOf(survey) != want {
		t.Errorf("got %s, %v", jsonOf(survey), err)
	}
	causes := map[string]api.Cause{}
	findings, _ := auditor.Findings()
	for _, f := range findings {
		id, _ := key.OpenID(f.SealedID)
		causes[id] = f.Cause
	}
	if jsonOf(causes) != `{"u1":"unknown","u2":"missed_invalidation","u3":"fill_race"}` {
		t.Errorf("got %v", causes)
	}
	if err := auditor.Save(t.Context()); err != nil || s.start(quick).gate("language").Verdict != api.Fail {
		t.Errorf("the audit didn't fail the gate: %v", err)
	}
}

func TestTheDaemonLooksAtTheLiveCacheItself(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		prompt func(*rig)
	}{
		"continuously":           {"audit: {every: 200ms}\n", func(*rig) {}},
		"for a read of no value": {"", func(r *rig) { r.send(strings.Replace(hit("u", nil), `,"value":null`, "", 1)) }},
		"after an invalidation":  {"", func(r *rig) { r.send(invalidation("u")) }},
		"for a check": {"", func(r *rig) {
			_, text := r.post("/v1/check", `{"namespace": "lang", "id": "u"}`)
			if reply := decode[api.CheckReply](r.t, text); reply.Result != api.ResultHit || reply.Verdict != api.Stale || reply.CacheSeconds == 0 || reply.SourceSeconds == 0 {
				r.t.Errorf("got %s", text)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := embedded(t)
			live := s.redisClient(0)
			s.write("u", "language", "en")
			planted := live.Get(t.Context(), s.plant(live, 1, "lang", "u", "en")).Val()
			pastTolerance(s.write("u", "language", "de"))
			r := s.start(quick + c.config)
			c.prompt(r)
			if f := r.awaitFindings(1)[0]; f.Mode != api.ModeAudit || f.Verdict != api.Stale {
				t.Errorf("got %+v", f)
			}
			if keys := live.Keys(t.Context(), "*").Val(); len(keys) != 1 || live.Get(t.Context(), keys[0]).Val() != planted {
				t.Error("the live cache was changed")
			}
		})
	}
}
