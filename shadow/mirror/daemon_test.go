package mirror_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/mirror"
)

// Answers of the mock daemon, beside HTTP statuses.
const (
	down    = -1
	hanging = -2
)

type request struct {
	api.Sender
	at     time.Time
	header http.Header
	lines  []string
	status int
}

// mockDaemon is a transport, so that tests run on synctest's clock.
type mockDaemon struct {
	mu       sync.Mutex
	status   int
	reply    string
	requests []request
	log      bytes.Buffer
}

func (d *mockDaemon) answer(status int, reply string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.status, d.reply = status, reply
}

// received returns the requests since the last call.
func (d *mockDaemon) received() []request {
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	requests := d.requests
	d.requests = nil
	return requests
}

func (d *mockDaemon) taken() []request {
	return slices.DeleteFunc(d.received(), func(r request) bool { return r.status != http.StatusAccepted })
}

func (d *mockDaemon) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	lines := strings.Split(strings.TrimSuffix(string(body), "\n"), "\n")
	got := request{at: time.Now(), header: req.Header, lines: lines[1:]}
	if err := json.Unmarshal([]byte(lines[0]), &got.Sender); err != nil {
		return nil, err
	}
	d.mu.Lock()
	got.status = d.status
	d.requests = append(d.requests, got)
	reply := d.reply
	d.mu.Unlock()
	switch got.status {
	case down:
		return nil, errors.New("connection refused")
	case hanging:
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	w := httptest.NewRecorder()
	if got.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "60")
	}
	w.WriteHeader(got.status)
	_, _ = w.WriteString(reply)
	return w.Result(), nil
}

// scenario runs test with a client whose first batch has been taken.
func scenario(t *testing.T, opts mirror.Options, test func(*testing.T, *mirror.Client, *mockDaemon)) {
	synctest.Test(t, func(t *testing.T) {
		d := &mockDaemon{status: http.StatusAccepted}
		opts.URL, opts.HTTPClient, opts.Logger = "http://127.0.0.1", &http.Client{Transport: d}, slog.New(slog.NewTextHandler(&d.log, nil))
		c, err := mirror.New(opts)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = closeWithin(c, time.Second) }()
		if hello := d.received(); len(hello) != 1 || hello[0].Seq != 1 {
			t.Fatalf("the client announced itself with %+v", hello)
		}
		test(t, c, d)
	})
}

func closeWithin(c *mirror.Client, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return c.Close(ctx)
}

func hit(id, value string) mirror.Read {
	return mirror.Read{Namespace: "ns", ID: id, At: time.Now(), Result: api.ResultHit, Value: []byte(value)}
}

func seconds(at time.Time) float64 { return float64(at.UnixMicro()) / 1e6 }
