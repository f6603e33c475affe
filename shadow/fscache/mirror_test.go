package fscache_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/mirror"
)

func mirrorTo(t testing.TB, opts mirror.Options, handler http.HandlerFunc) *mirror.Client {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler(w, r)
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(daemon.Close)
	opts.URL = daemon.URL
	client, err := mirror.New(opts)
	must(t, err)
	t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

func discard(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

// slowStore takes a second of the test's clock to write.
type slowStore struct {
	*faulty
	seconds *atomic.Int64
}

func (s slowStore) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	s.seconds.Add(1)
	return s.faulty.Set(ctx, key, value, ttl)
}

func TestMirrorReportsWhatHappened(t *testing.T) {
	var seconds atomic.Int64
	clock := func() time.Time { return time.Unix(1781460000+seconds.Load(), 0) }
	var mu sync.Mutex
	var got []string
	var sender api.Sender
	client := mirrorTo(t, mirror.Options{Now: clock}, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body)
		}
		lines := json.NewDecoder(body)
		_ = lines.Decode(&sender)
		for e := (api.Event{}); lines.Decode(&e) == nil; e = (api.Event{}) {
			got = append(got, fmt.Sprintf("%s %s %s %gs %s", e.ID, e.Op, e.Result, e.Took, e.Value))
		}
	})
	s := slowStore{newFaulty(), &seconds}
	app := start[string](t, s, allOn, func(o *fscache.Options) { o.Mirror, o.Now = client, clock })

	app.read("a", "é")
	app.read("a", "unused")
	finish := app.beginRead(t.Context(), "b", "old")
	must(t, app.Invalidate(t.Context(), "b"))
	_, err := finish()
	must(t, err)
	s.set = errDown
	app.read("c", "en")
	must(t, app.cache.SetFlags(env{fscache.GlobalVersionFlag: "4"}.flags(t)))
	app.read("d", "en")
	must(t, client.Close(t.Context()))

	mu.Lock()
	defer mu.Unlock()
	slices.Sort(got)
	want := []string{
		`a read hit 0s "\u00e9"`, `a read miss 1s "\u00e9"`, `b invalidate invalidate 0s `, `b read set_error 0s "old"`,
		`c read set_error 1s "en"`, `d read disabled 0s "en"`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("mirrored %q\nwant     %q", got, want)
	}
	if sender.GlobalVersion != 4 || sender.Policies[namespace] != (api.Policy{TTL: 300, Version: 1}) {
		t.Errorf("the sender is %+v", sender)
	}
}

type countsEncodings struct{ times *int }

func (c countsEncodings) MarshalJSON() ([]byte, error) {
	*c.times++
	return []byte("1"), nil
}

func TestUnsampledValuesAreNotEncoded(t *testing.T) {
	client := mirrorTo(t, mirror.Options{SampleRate: 1e-9}, discard)
	app := start[countsEncodings](t, newFaulty(), env{}, func(o *fscache.Options) { o.Mirror = client })
	var unsampled, sampled int
	app.read("u", countsEncodings{&unsampled})
	app.read(api.DefaultTestPrefix+"run-1", countsEncodings{&sampled})
	if unsampled != 0 || sampled != 1 {
		t.Errorf("encoded an unsampled value %d times and a sampled one %d", unsampled, sampled)
	}
}
