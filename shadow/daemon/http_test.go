package daemon_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/daemon"
)

func withTokens(o *daemon.Options) { o.Token, o.ReadToken = "write", "read" }

func TestAccess(t *testing.T) {
	t.Parallel()
	open, locked := embedded(t).start(quick), embedded(t).start(quick, withTokens)
	for _, c := range []struct {
		r       *rig
		request string
		headers []string
		want    int
	}{
		{locked, "POST /v1/events", nil, 202},
		{locked, "POST /v1/events", []string{"Authorization", "Bearer read"}, 403},
		{locked, "POST /v1/gates/keys/reset", []string{"Authorization", "Bearer read"}, 403},
		{locked, "POST /v1/check", []string{"Authorization", "Bearer read"}, 403},
		{locked, "GET /v1/gates/keys", []string{"Authorization", "Bearer read"}, 200},
		{locked, "GET /", []string{"Authorization", "Basic OnJlYWQ="}, 200},
		{locked, "GET /metrics", []string{"Authorization", "Bearer writ"}, 401},
		{locked, "GET /v1/findings", []string{"Authorization", ""}, 401},
		{locked, "GET /-/ready", []string{"Authorization", ""}, 200},
		{open, "POST /v1/events", []string{"Origin", "https://example.com"}, 403},
		{open, "POST /v1/gates/keys/reset", []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{open, "GET /v1/findings", []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{open, "GET /v1/findings", []string{"Host", "rebound.example.com"}, 403},
		{open, "GET /", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		{open, "GET /debug/pprof/", nil, 404},
		{open, "POST /sandbox/change", nil, 404},
		{open, "GET /v1/gates/nothing", nil, 404},
		{open, "GET /v1/gates/keys?run=", nil, 400},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if status, text := c.r.request(method, path, nil, c.headers...); status != c.want {
			t.Errorf("%s %v: got %d %.100s", c.request, c.headers, status, text)
		}
	}
	c, _ := embedded(t).config(quick)
	if _, err := daemon.Start(t.Context(), daemon.Options{Config: c, Key: key, Listen: "0.0.0.0:0"}); err == nil || !strings.Contains(err.Error(), daemon.TokenVariable) {
		t.Errorf("off loopback without a token: %v", err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer lender.Close()
	r := embedded(t).start(quick, func(o *daemon.Options) { o.TLS = &tls.Config{Certificates: lender.TLS.Certificates} })
	response, err := lender.Client().Get(r.URL() + "/-/ready")
	if err != nil || response.TLS == nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	response.Body.Close()
}

func gzipped(r io.Reader) *bytes.Buffer {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.Copy(w, r)
	w.Close()
	return &out
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestBodies(t *testing.T) {
	t.Parallel()
	r := embedded(t).start(quick)
	events := "\ufeff" + hit("u", "") + "\r\n\r\n" + fmt.Sprintf(`{"op":"read","namespace":"lang","id":"u","at":%d,"result":"hit","value":""}`, time.Now().UnixMilli())
	_, text := r.request(http.MethodPost, "/v1/events", gzipped(strings.NewReader(events)), "Content-Encoding", "gzip")
	if want := `{"accepted":1,"rejected":1,"errors":[{"line":3,"message":"at looks like milliseconds; give Unix seconds"}]}`; strings.TrimSpace(text) != want {
		t.Errorf("got %s", text)
	}
	if reply := r.send(strings.Repeat(hit("u", strings.Repeat("x", 100_000))+"\n", 30), hit("u", strings.Repeat("x", api.MaxLineBytes))); reply.Accepted != 30 || reply.Rejected != 1 {
		t.Errorf("got %+v", reply)
	}
	for name, c := range map[string]struct {
		body     io.Reader
		encoding string
		want     int
	}{
		"a gzip bomb":      {gzipped(io.LimitReader(endless{}, api.MaxBodyBytes+1)), "gzip", 413},
		"an endless line":  {endless{}, "", 413},
		"torn gzip":        {io.LimitReader(gzipped(strings.NewReader(events)), 30), "gzip", 400},
		"another encoding": {strings.NewReader(events), "br", 415},
	} {
		if status, text := r.request(http.MethodPost, "/v1/events", c.body, "Content-Encoding", c.encoding); status != c.want {
			t.Errorf("%s: got %d %s", name, status, text)
		}
	}
}

func TestASlowSenderIsCutOffAndBlocksNobody(t *testing.T) {
	t.Parallel()
	r := embedded(t).start(quick)
	var slow []net.Conn
	for range 20 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL(), "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n{", api.MaxBodyBytes)
		slow = append(slow, conn)
	}
	r.send(hit("u", ""))
	if answer, _ := io.ReadAll(slow[0]); !bytes.HasPrefix(answer, []byte("HTTP/1.1 408")) {
		t.Errorf("got %s", answer)
	}
}

func TestFlaggerHooks(t *testing.T) {
	t.Parallel()
	s := embedded(t)
	r := s.start(quick, withTokens)
	hooks := func(stage, token string) string {
		call := fmt.Sprintf(`{"name": "app", "namespace": "prod", "phase": "Progressing", "checksum": "x", "metadata": {"stage": %q, "token": %q}}`, stage, token)
		confirm, _ := r.post("/v1/hooks/flagger/confirm", call, "Authorization", "")
		rollback, _ := r.post("/v1/hooks/flagger/rollback", call, "Authorization", "")
		return fmt.Sprint(confirm, rollback)
	}
	expect := func(stage, token, want string) {
		t.Helper()
		if got := hooks(stage, token); got != want {
			t.Errorf("%s: got %s, want %s", r.gate("language").Summary, got, want)
		}
	}
	expect("language", "read", "412 412")
	r.send(hit("u", ""))
	r.awaitIdle()
	expect("language", "read", "200 412")
	r.send(hit("u", "never"))
	r.awaitFindings(1)
	expect("language", "read", "412 200")
	expect("language", "wrong", "401 401")
	expect("misspelt", "read", "404 404")
	if status, text := r.post("/v1/gates/language/reset", `{"reason": "a test"}`); status != 200 || len(decode[api.Gate](t, text).Resets) != 1 {
		t.Errorf("got %d %s", status, text)
	}
	expect("language", "read", "412 412")
}

func TestQueriesOnARealPrometheus(t *testing.T) {
	t.Parallel()
	dir, addr := t.TempDir(), testenv.Addr(testenv.FreePort(t))
	if err := os.WriteFile(filepath.Join(dir, "empty.yml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, exec.Command(testenv.Program(t, "prometheus"), "--config.file", filepath.Join(dir, "empty.yml"), "--storage.tsdb.path", dir, "--web.listen-address", addr), addr)
	queries := `queries: [{name: low, query: 'vector(0.5)', max: 1}, {name: high, query: '2', max: 1}, {name: empty, query: no_such_metric, max: 1},
      {name: nan, query: 'vector(0) / 0', max: 1}, {name: typo, query: 'sum(', max: 1}]`
	r := embedded(t).start("prometheus: {url: 'http://" + addr + "'}\n" + strings.Replace(namespacesYAML, "name: keys,", "name: keys, "+queries+",", 1))
	testenv.Eventually(t, "each query's verdict", func() bool {
		var verdicts []api.Decision
		checks := r.gate("keys").Checks
		for _, check := range checks[len(checks)-5:] {
			verdicts = append(verdicts, check.Verdict)
		}
		return fmt.Sprint(verdicts) == "[pass fail inconclusive inconclusive inconclusive]"
	})
}
