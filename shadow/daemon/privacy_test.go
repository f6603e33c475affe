package daemon_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/redis/go-redis/v9"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
	"github.com/shadowd/shadowd/shadow/recording"
)

// dump reads every key and value of a database, with the evidence decompressed.
func dump(t *testing.T, client *redis.Client) string {
	var all strings.Builder
	pages, _ := zstd.NewReader(nil)
	defer pages.Close()
	for _, key := range client.Keys(t.Context(), "*").Val() {
		fmt.Fprintln(&all, key, client.Get(t.Context(), key).Val(), client.XRange(t.Context(), key, "-", "+").Val(), client.LRange(t.Context(), key, 0, -1).Val())
		for field, value := range client.HGetAll(t.Context(), key).Val() {
			text, _ := pages.DecodeAll([]byte(value), nil)
			fmt.Fprintln(&all, field, value, string(text))
		}
	}
	return all.String()
}

func TestNoIDOrValueIsReadableAnywhere(t *testing.T) {
	const id, traceID = "MARKER-id", "4bf92f3577b34da6a3ce929d0e0e4736"
	spans, recorded := new(lockedBuffer), new(lockedBuffer)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(spans, r.Body) }))
	defer receiver.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	tracer, flushSpans, err := daemon.TracerFromEnv(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	s := withRealRedis(t)
	r := s.start(quick+"state: {partitions: 2}\n", func(o *daemon.Options) {
		o.Tracer = tracer
		o.Recording, _ = recording.NewWriter(recorded, o.Config.Namespaces, key, o.Config.TestPrefix)
	})
	before, after := map[string]any{"active": true, "MARKER-key": "MARKER-old"}, map[string]any{"active": false, "MARKER-other-key": "MARKER-new"}
	s.write(id, "byok", before)
	r.send(read("byok", id, time.Now(), api.ResultDisabled, before))
	pastTolerance(s.write(id, "byok", after))
	traced := strings.Replace(read("byok", id, time.Now(), api.ResultHit, before), "{", `{"traceparent":"00-`+traceID+`-00f067aa0ba902b7-01",`, 1)
	_, reply := r.post("/v1/events", strings.Join([]string{
		read("byok", id, time.Now(), api.ResultDisabled, after), traced, hit(id, "MARKER-never"),
		hit("MARKER/slash", ""), `{"op":"MARKER"}`, `{"MARKER": MARKER}`, read("MARKER", id, time.Now(), "MARKER", ""), read("lang", id, time.Now(), "MARKER", ""),
	}, "\n"))
	outputs := map[string]string{"the reply": reply, "Redis, with events queued": dump(t, s.redisClient(1))}
	testenv.Eventually(t, "three findings", func() bool { return len(r.findings()) == 3 })
	for _, path := range []string{"/v1/findings", "/v1/gates", "/v1/report", "/", "/metrics"} {
		outputs[path] = r.text(path, "Accept", "application/openmetrics-text")
	}
	_, outputs["a check"] = r.post("/v1/check", `{"namespace": "byok", "id": "`+id+`"}`)
	_, outputs["a bad check"] = r.post("/v1/check", `{"namespace": "byok", "id": ["MARKER"]}`)
	r.stop()
	if err := flushSpans(t.Context()); err != nil {
		t.Fatal(err)
	}
	outputs["Redis"], outputs["the log"], outputs["the spans"], outputs["the recording"] = dump(t, s.redisClient(1)), r.log.String(), spans.String(), recorded.String()

	for name, text := range outputs {
		for _, marker := range []string{"MARKER", base64.RawURLEncoding.EncodeToString([]byte("MARKER")), hex.EncodeToString([]byte("MARKER"))} {
			if strings.Contains(text, marker) || text == "" {
				t.Errorf("%s holds %s, or nothing: %.300s", name, marker, text[max(0, strings.Index(text, marker)-100):])
			}
		}
	}
	rawTraceID, _ := hex.DecodeString(traceID)
	for name, wanted := range map[string][]string{
		"the spans":    {"ingest", "store.lookup", "store.fill", "source.read", "judge.finding", string(rawTraceID)},
		"/v1/findings": {traceID, `"wrong_grant"`}, "/metrics": {`# {trace_id="` + traceID + `"}`}, "Redis": {"sealed_id", "shadowd:shadow:byok:"},
		"Redis, with events queued": {"map[sealed:"},
	} {
		for _, text := range wanted {
			if !strings.Contains(outputs[name], text) {
				t.Errorf("%s lacks %q", name, text)
			}
		}
	}
}
