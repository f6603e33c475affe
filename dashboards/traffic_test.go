package dashboards_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/mirror"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/stores"
)

// One stage passes, one fails and one is inconclusive. The sandbox supplies the stores.
const configuration = `
verify: {settle: 1s, window: 1s}
namespaces:
  language: {document: "users/{id}", fields: [language], value: "doc.?language.orValue(false)", ttl: 300s, risk: low}
  byok: {document: "users/{id}", fields: [byok], value: "doc.?byok.orValue(false)", allows: value == true, ttl: 300s}
stages:
  - {name: deploy, namespaces: [language], mode: control, min_duration: 0s}
  - {name: enable, namespaces: [language], max_stale_changes: 0.5, max_stale: 0.5}
  - {name: monitor, namespaces: [byok], mode: live}
`

const (
	users     = 30
	forgotten = 3 // users whose writer forgets to invalidate
	traceID   = "4bf92f3577b34da6a3ce929d0e0e4736"
)

func serve(t *testing.T) *testenv.Daemon {
	return testenv.Serve(t, testenv.FreePort(t), "", "--sandbox", "--config", testenv.WriteFile(t, "shadowd.yaml", configuration)).AwaitReady()
}

// app caches two flags of each user: byok with the cache on, and language with it off.
type app struct {
	t          *testing.T
	daemon     *testenv.Daemon
	metricsURL string
	source     *writer.Writer
	mirror     *mirror.Client
	flags      []fscache.Projection[bool]
}

func startApp(t *testing.T, daemon *testenv.Daemon) *app {
	t.Setenv(fscache.NamespaceFlag("byok"), "true")
	var embedded api.Sandbox
	daemon.Get("/sandbox", &embedded)
	a := &app{t: t, daemon: daemon, source: must(writer.Dial(embedded.FirestoreAddr, embedded.Project)), mirror: must(mirror.New(mirror.Options{URL: daemon.URL}))}
	registry, redis := prometheus.NewRegistry(), must(stores.Open(embedded.RedisURL+"/0", store.Options{}))
	cache := must(fscache.New(fscache.Options{
		Store: redis, Registerer: registry, Mirror: a.mirror, Timeout: time.Minute,
		Policies: []fscache.Policy{{Namespace: "language", TTL: 300 * time.Second}, {Namespace: "byok", TTL: 300 * time.Second}},
		Flags:    must(fscache.FlagsFromEnv(os.LookupEnv)),
	}))
	a.flags = []fscache.Projection[bool]{must(fscache.Of[bool](cache, "language")), must(fscache.Of[bool](cache, "byok"))}
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	a.metricsURL = server.URL
	t.Cleanup(func() {
		server.Close()
		_, _ = redis.Close(), a.source.Close()
	})
	return a
}

func (a *app) eachEntity(do func(n int, id string)) {
	for n := range users {
		do(n, fmt.Sprint("user-", n))
		do(n, fmt.Sprint("loadtest-run-", n))
	}
}

func (a *app) readAll(truth bool) {
	a.eachEntity(func(_ int, id string) {
		for _, flag := range a.flags {
			must(flag.Get(a.t.Context(), id, func(context.Context) (bool, error) {
				time.Sleep(time.Millisecond) // so that the source has a latency to show
				return truth, nil
			}))
		}
	})
}

func (a *app) writeAll(value bool) {
	a.eachEntity(func(n int, id string) {
		must(a.source.Set(a.t.Context(), "users/"+id, map[string]any{"language": value, "byok": value}))
		for _, flag := range a.flags {
			if n >= forgotten && flag.Invalidate(a.t.Context(), id) != nil {
				a.t.Error("an invalidation failed")
			}
		}
	})
}

// run grants and revokes both flags, and then mirrors a traced stale read and a divergent one.
func (a *app) run() {
	a.writeAll(true)
	a.readAll(true)
	a.readAll(true)
	a.writeAll(false)
	time.Sleep(1100 * time.Millisecond) // past the tolerance, on a clock that a test can't move
	a.readAll(false)
	a.readAll(false)
	if err := a.mirror.Close(a.t.Context()); err != nil {
		a.t.Fatal(err)
	}
	hit := func(id, value string) string {
		return string(must(json.Marshal(api.Event{
			Op: api.OpRead, Namespace: "byok", ID: id, At: float64(time.Now().UnixMicro()) / 1e6, Result: api.ResultHit,
			Value: json.RawMessage(value), Traceparent: "00-" + traceID + "-00f067aa0ba902b7-01",
		})))
	}
	a.daemon.Call("/v1/events", []byte(strings.Join([]string{hit("user-0", "true"), hit("user-9", `"another user's"`), "not an event"}, "\n")))
}
