package loadgen

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox"
	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/source"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

func onSandbox(t *testing.T, mode Mode, text string) (Options, *sandbox.Sandbox) {
	w, err := workload.Parse("test", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	embedded, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(embedded.Close)
	return Options{
		Workload: w, Mode: mode, Namespaces: appNamespaces, RedisURL: embedded.RedisURL, LateAfter: time.Minute,
		Source: source.Target{Project: sandbox.Project, Database: "(default)", Emulator: embedded.FirestoreAddr},
	}, embedded
}

func keysAt(t *testing.T, url string) (keys []string) {
	s, err := redisstore.Open(url, store.Options{})
	if err == nil {
		defer s.Close()
		err = s.Scan(t.Context(), "", func(page []string) error {
			keys = append(keys, page...)
			return nil
		})
	}
	if err != nil {
		t.Error(err)
	}
	return keys
}

func TestBothArmsMakeEveryReadAndTheBillIsRight(t *testing.T) {
	opts, embedded := onSandbox(t, Compare, "{rate: 1000, duration: 500ms, arrivals: constant, entities: 10, changes: 0.05, unrelated_writes: 0.05}")
	r, err := Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	const connectionTest = 1
	if r.Off.Reads != 500 || r.On.Reads != 500 || r.Writes == 0 || r.Saved.SourceReads == 0 || len(r.Failures) > 0 ||
		r.Saved.SourceReads != r.Off.SourceReads-r.On.SourceReads || embedded.Reads() != r.Off.SourceReads+r.On.SourceReads+connectionTest {
		t.Errorf("the source billed %d reads for\n%v", embedded.Reads(), r)
	}
}

func TestWarmthOutagesAndVersions(t *testing.T) {
	for text, want := range map[string]api.Result{
		"": api.ResultHit, "outages: [{for: 1h}]": api.ResultRedisError, "version_bump: 1ns, entities: 2000, zipf: 0": api.ResultMiss,
	} {
		opts, _ := onSandbox(t, CacheOn, "{rate: 200, duration: 500ms, warm: true, namespaces: [byok], "+text+"}")
		opts.Workload.Entities = min(opts.Workload.Entities, 2000)
		r, err := Run(t.Context(), opts)
		if err != nil || 2*r.On.Results[want] < r.On.Reads || len(r.Failures) > 0 || len(keysAt(t, opts.RedisURL)) > 0 {
			t.Errorf("%s: want mostly %s, and no key left; got %v, %v", text, want, r, err)
		}
	}
}

// progress calls a function with each line.
type progress func(line string)

func (p progress) Write(text []byte) (int, error) {
	p(string(text))
	return len(text), nil
}

func TestAnInterruptedRunStatesItsCostAndLeavesNothing(t *testing.T) {
	opts, _ := onSandbox(t, CacheOn, "{rate: 200, duration: 1h, entities: 20, changes: 0.5, warm: true}")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var lines, paths []string
	opts.Run, opts.Progress = "mine", progress(func(line string) {
		if lines = append(lines, line); len(lines) == 2 {
			for _, key := range keysAt(t, opts.RedisURL) {
				parts, _ := fscache.ParseKey(key)
				paths = append(paths, "users/"+parts.ID)
			}
			interrupt()
		}
	})
	r, err := Run(ctx, opts)
	if err != nil || !r.Interrupted || len(paths) == 0 || !strings.Contains(lines[0], "720,000 source reads") || len(keysAt(t, opts.RedisURL)) > 0 {
		t.Fatalf("%v, %v, %q", r, err, lines)
	}
	history, err := source.Open(t.Context(), opts.Source)
	if err != nil {
		t.Fatal(err)
	}
	defer history.Close()
	err = history.Read(t.Context(), paths, nil, time.Time{}, func(i int, doc shadow.Document) {
		if doc.Exists || !strings.HasPrefix(paths[i], "users/loadtest-mine-") {
			t.Errorf("%s is left behind, or is no test entity", paths[i])
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestARunThatEndsInAnErrorFailsInItsFileToo(t *testing.T) {
	var asked atomic.Bool
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusAccepted)
		} else if asked.Swap(true) {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "{}")
	}))
	defer daemon.Close()
	opts, _ := onSandbox(t, CacheOn, "{rate: 100, duration: 50ms, entities: 2}")
	opts.DaemonURL = daemon.URL
	r, err := Run(t.Context(), opts)
	if r == nil || err == nil {
		t.Fatalf("want both a result and an error, got %v, %v", r, err)
	}
	text, err := json.Marshal(r)
	if err == nil {
		r, err = ReadResult(bytes.NewReader(text))
	}
	if err != nil || !strings.Contains(r.String(), "FAIL: the daemon answered 502") {
		t.Errorf("got %v, %v", r, err)
	}
}

func TestRefusalsComeBeforeAnyWrite(t *testing.T) {
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for want, change := range map[string]func(*Options){
		"without an answer": func(o *Options) { o.DaemonURL = hangsUp.URL },
		"a run's name":      func(o *Options) { o.Run = "a/b" },
		"can't be planted": func(o *Options) {
			o.Mode, o.Workload.Faults = CacheOff, map[workload.Fault]int{workload.VersionSkew: 1}
		},
		"before its outage at 1s":       func(o *Options) { o.Workload.Outages = []workload.Outage{{At: time.Second, For: time.Second}} },
		"before its version bump at 2s": func(o *Options) { o.Workload.VersionBump = 2 * time.Second },
		"it must be off":                func(o *Options) { o.Mode = "both" },
		"the app's cache":               func(o *Options) { o.RedisURL = "redis://" + testenv.Addr(testenv.FreePort(t)) },
		"call the daemon":               func(o *Options) { o.DaemonURL = "http://" + testenv.Addr(testenv.FreePort(t)) },
	} {
		opts, _ := onSandbox(t, CacheOn, "duration: 1s")
		change(&opts)
		if _, err := Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The check is called alone, so that a broken guard can't reach for a real project.
func TestARealProjectMustBeNamed(t *testing.T) {
	for named, allowed := range map[string]bool{"": false, "staging": false, "production": true} {
		opts := Options{Mode: CacheOff, Source: source.Target{Project: "production"}, AllowProject: named}.withDefaults()
		if err := opts.check(); (err == nil) != allowed {
			t.Errorf("--allow-project %q: %v", named, err)
		}
	}
}

func TestBenchStoreMeasuresAndCleansUp(t *testing.T) {
	_, embedded := onSandbox(t, CacheOn, "")
	bench := DefaultStoreBench
	bench.Rate, bench.Duration, bench.MaxOperations = 1000, 300*time.Millisecond, 200
	r, err := BenchStore(t.Context(), embedded.RedisURL, bench)
	if err != nil || r.Set.Count == 0 || r.Get.Count < 4*r.Set.Count || r.Throughput == 0 || r.DollarsPerMillion != nil || len(keysAt(t, embedded.RedisURL)) > 0 {
		t.Errorf("%+v, %v", r, err)
	}
}
