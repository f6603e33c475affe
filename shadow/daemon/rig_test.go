package daemon_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/daemon/config"
	"github.com/shadowd/shadowd/shadow/secret"
)

const namespacesYAML = `
namespaces:
  lang: {document: "users/{id}", fields: [language], value: 'doc.?language.orValue("")', ttl: 300s, risk: low}
  byok: {document: "users/{id}", fields: [byok], value: 'doc.?byok.orValue({})', allows: 'value.?active.orValue(false)', ttl: 300s}
stages:
  - {name: language, namespaces: [lang], mode: live, min_duration: 0s, min_entities: 1, max_stale: 1, max_stale_changes: 1}
  - {name: keys, namespaces: [byok], mode: live}
`

// quick shortens the waits, for the tests that aren't about them.
const quick = "verify: {settle: 1s, window: 1s, budget: 100000, control_rate: 0}\n"

// stores are a source and a Redis. A daemon may reach them by other addresses than the test does.
type stores struct {
	t                testing.TB
	firestore, redis string
	shadowURL        string
	source           *writer.Writer
}

func newStores(t testing.TB, firestore, redis string) *stores {
	source, err := writer.Dial(firestore, sandbox.Project)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	return &stores{t: t, firestore: firestore, redis: redis, source: source}
}

func embedded(t testing.TB) *stores {
	s, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return newStores(t, s.FirestoreAddr, strings.TrimPrefix(s.RedisURL, "redis://"))
}

func withRealRedis(t testing.TB) *stores {
	s := embedded(t)
	s.redis = testenv.Redis(t)
	return s
}

func (s *stores) write(id, field string, value any) time.Time {
	s.t.Helper()
	at, err := s.source.Update(s.t.Context(), "users/"+id, map[string]any{field: value})
	if err != nil {
		s.t.Error(err)
	}
	return at
}

func (s *stores) config(more string) (*config.Config, error) {
	if !strings.Contains(more, "namespaces:") {
		more += namespacesYAML
	}
	if !strings.Contains(more, "state:") {
		more += fmt.Sprintf("state: {url: 'redis://%s/1'}\n", s.redis)
	}
	text := fmt.Sprintf("source: {project: %s}\nlive: {url: 'redis://%s/0'}\nshadow: {url: '%s'}\n%s",
		sandbox.Project, s.redis, cmp.Or(s.shadowURL, "redis://"+s.redis+"/1"), more)
	return config.Parse("test.yaml", strings.NewReader(text), func(string) (string, bool) { return s.firestore, true }, nil)
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// rig is a daemon under test.
type rig struct {
	*daemon.Daemon
	t     testing.TB
	log   *lockedBuffer
	token string
	stop  func()
}

var key = secret.Random()

func (s *stores) launch(more string, change ...func(*daemon.Options)) *rig {
	s.t.Helper()
	c, err := s.config(more)
	if err != nil {
		s.t.Fatal(err)
	}
	r := &rig{t: s.t, log: new(lockedBuffer)}
	opts := daemon.Options{Config: c, Key: key, Listen: "127.0.0.1:0", Log: slog.New(slog.NewJSONHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	for _, apply := range change {
		apply(&opts)
	}
	if r.Daemon, err = daemon.Start(s.t.Context(), opts); err != nil {
		s.t.Fatal(err)
	}
	r.token, r.stop = opts.Token, sync.OnceFunc(func() { r.Close() })
	s.t.Cleanup(func() {
		if r.stop(); s.t.Failed() {
			s.t.Log(r.log)
		}
	})
	return r
}

func (s *stores) start(more string, change ...func(*daemon.Options)) *rig {
	s.t.Helper()
	r := s.launch(more, change...)
	r.awaitReady(true)
	return r
}

func (r *rig) awaitReady(want bool) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint("readiness to be ", want), func() bool { return r.Readiness().Ready == want })
}

// request takes headers as pairs of a name and a value.
func (r *rig) request(method, path string, body io.Reader, headers ...string) (int, string) {
	r.t.Helper()
	request, _ := http.NewRequest(method, r.URL()+path, body)
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (r *rig) post(path, body string, headers ...string) (int, string) {
	r.t.Helper()
	return r.request(http.MethodPost, path, strings.NewReader(body), headers...)
}

func (r *rig) text(path string, headers ...string) string {
	r.t.Helper()
	status, text := r.request(http.MethodGet, path, nil, headers...)
	if status != http.StatusOK {
		r.t.Fatalf("GET %s: %d %s", path, status, text)
	}
	return text
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

func (r *rig) send(lines ...string) api.IngestReply {
	r.t.Helper()
	status, text := r.post("/v1/events", strings.Join(lines, "\n"))
	if status != http.StatusAccepted {
		r.t.Fatalf("%d %s", status, text)
	}
	return decode[api.IngestReply](r.t, text)
}

func (r *rig) findings() []api.Finding {
	return decode[api.Findings](r.t, r.text("/v1/findings")).Findings
}

func (r *rig) awaitFindings(n int) []api.Finding {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint(n, " findings"), func() bool { return r.metric(api.MetricEpisodes) >= float64(n) })
	return r.findings()
}

func (r *rig) gate(stage string) api.Gate { return decode[api.Gate](r.t, r.text("/v1/gates/"+stage)) }

func (r *rig) metric(name string, labels ...string) float64 {
	r.t.Helper()
	return testenv.Metric(r.text("/metrics"), name, labels...)
}

func (r *rig) awaitIdle() {
	r.t.Helper()
	testenv.Eventually(r.t, "every verdict", func() bool { return r.metric(api.MetricQueuedEvents) == 0 && r.metric(api.MetricWaitingReads) == 0 })
}

func jsonOf(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func unix(at time.Time) float64 { return float64(at.UnixMicro()) / 1e6 }

// read began at from, and ends now.
func read(namespace, id string, from time.Time, result api.Result, value any) string {
	return jsonOf(api.Event{Op: api.OpRead, Namespace: namespace, ID: id, At: unix(from), Took: time.Since(from).Seconds(), Result: result, Value: json.RawMessage(jsonOf(value))})
}

func hit(id string, value any) string { return read("lang", id, time.Now(), api.ResultHit, value) }
func off(id string, value any) string { return read("lang", id, time.Now(), api.ResultDisabled, value) }

func invalidation(id string) string {
	return jsonOf(api.Event{Op: api.OpInvalidate, Namespace: "lang", ID: id, At: unix(time.Now())})
}

func sender(name string, seq int64) string {
	return jsonOf(api.Sender{Op: api.OpSender, Sender: name, Seq: seq, SentAt: unix(time.Now()), Closing: true})
}

// pastTolerance waits until a read would be stale rather than raced. The source's clock can't be moved.
func pastTolerance(write time.Time) { time.Sleep(time.Until(write.Add(1010 * time.Millisecond))) }
