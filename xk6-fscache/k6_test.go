package fscache_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/fscache"
)

const token = "a token that only tests use"

// k6's exit codes.
const (
	exitThresholds = 99
	exitException  = 107
)

// serve starts a daemon on testdata/shadowd.yaml.
func serve(t testing.TB, firestore, redis string, args ...string) (url string) {
	t.Helper()
	testenv.Program(t, "k6")
	// go test repeats a cached result unless a file that this process looked at has changed.
	if err := fs.WalkDir(os.DirFS("."), ".", func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
		t.Fatal(err)
	}
	config, _ := filepath.Abs("testdata/shadowd.yaml")
	t.Setenv("REDIS", redis)
	t.Setenv("SHADOWD_TOKEN", token)
	return testenv.Serve(t, testenv.FreePort(t), firestore, append(args, "--config", config)...).AwaitReady().URL
}

func serveSandbox(t testing.TB) (url string) { return serve(t, "", "127.0.0.1:1", "--sandbox") }

type outcome struct {
	exit    int
	output  string
	Metrics map[string]struct {
		Rate float64
		// Thresholds is true for those that were crossed.
		Thresholds map[string]bool
	}
}

func runK6(t testing.TB, daemonURL, script string, args ...string) outcome {
	t.Helper()
	summary := filepath.Join(t.TempDir(), "summary.json")
	base := []string{"run", "--no-usage-report", "--quiet", "--no-color", "--address", "", "--summary-export", summary, "-e", "SHADOWD_URL=" + daemonURL, script}
	cmd := exec.CommandContext(t.Context(), "k6", append(base, args...)...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	o := outcome{exit: cmd.ProcessState.ExitCode(), output: string(output)}
	if text, err := os.ReadFile(summary); err == nil {
		if err := json.Unmarshal(text, &o); err != nil {
			t.Fatal(err)
		}
	}
	return o
}

func (o outcome) crossed() (metrics []string) {
	for name, metric := range o.Metrics {
		for _, crossed := range metric.Thresholds {
			if crossed {
				metrics = append(metrics, name)
			}
		}
	}
	return metrics
}

type scenario struct {
	name, script string
	// settings are NAME=value, with spaces between them.
	settings string
	exit     int
	crosses  []string
	shows    []string
}

func runScenarios(t *testing.T, daemonURL string, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			var args []string
			for setting := range strings.FieldsSeq(s.settings) {
				args = append(args, "-e", setting)
			}
			got := runK6(t, daemonURL, s.script, args...)
			if got.exit != s.exit {
				t.Errorf("exit %d, want %d", got.exit, s.exit)
			}
			for _, metric := range s.crosses {
				if !slices.Contains(got.crossed(), metric) {
					t.Errorf("crossed the thresholds of %v, want %s among them", got.crossed(), metric)
				}
			}
			for _, text := range s.shows {
				if !strings.Contains(got.output, text) {
					t.Errorf("the output lacks %q", text)
				}
			}
			if t.Failed() {
				t.Log(got.output)
			}
		})
	}
}

// brief has more readers than reads, so that a slow machine drops none.
const brief = "RATE=30 DURATION=1s READERS=35 ENTITIES=5 "

func TestAgainstTheSandbox(t *testing.T) {
	const (
		smoke, stage = "scripts/smoke.js", "scripts/stage.js"
		language     = brief + "STAGE=language "
		gate         = "fscache_gate_passed{stage:language}"
	)
	runScenarios(t, serveSandbox(t), []scenario{
		{name: "a correct cache", script: stage, settings: language, shows: []string{"✓ language passes: 0 of 40 tested changes", "fscache_hits", "fscache_cache_duration", "fscache_source_duration"}},
		{"a planted fault", stage, language + "FORGET=1", exitThresholds, []string{gate, "fscache_limit_used{stage:language,limit:max_stale_changes}"}, []string{"✗ language fails", "missed_invalidation"}},
		{"an inconclusive gate", stage, language + "CHANGES=0", exitThresholds, []string{gate}, []string{"✗ language is inconclusive", "more clean changes"}},
		{"dropped iterations", stage, language + "RATE=100000 READERS=1", exitThresholds, []string{"dropped_iterations"}, []string{"✓ language passes"}},
		{"no comparisons", "testdata/idle.js", "STAGE=language", exitThresholds, []string{gate, "fscache_judged_hits{stage:language}"}, nil},
		{"no comparisons and no stage", "testdata/idle.js", "", exitThresholds, []string{"fscache_verdicts{verdict:match}"}, nil},
		{"no teardown", stage, language + "K6_NO_TEARDOWN=true", exitThresholds, []string{gate}, nil},
		{name: "smoke", script: smoke},
		{"smoke with a planted fault", smoke, "FORGET=1", exitThresholds, []string{"fscache_verdicts{verdict:stale}"}, nil},
		{"a live stage without an app", stage, brief + "STAGE=monitor", exitException, nil, []string{"set APP_URL"}},
		{"a bad setting", stage, "RATE=fast", exitException, nil, []string{"RATE must be a number"}},
		{name: "each function", script: "testdata/module.js", shows: []string{fscache.Key(1, "user_language", 1, "zoë?>~😀")}},
	})
}

func TestAgainstThePythonApp(t *testing.T) {
	const drill, stage = "scripts/drill.js", "scripts/stage.js"
	python := testenv.Program(t, "python3")
	redis, firestore := testenv.Redis(t), testenv.FirestoreEmulator(t)
	daemonURL := serve(t, firestore, redis)
	startApp := func(cacheOn string) (setting string) {
		addr := testenv.Addr(testenv.FreePort(t))
		_, port, _ := strings.Cut(addr, ":")
		cmd := exec.Command(python, "-B", "../examples/python-app/app.py")
		cmd.Env = append(os.Environ(), "PYTHONPATH=../shadow/mirror/python", "PORT="+port, "REDIS_URL=redis://"+redis+"/0",
			"FIRESTORE_EMULATOR_HOST="+firestore, "SHADOWD_URL="+daemonURL, "FIRESTORE_CACHE_ENABLED="+cacheOn)
		testenv.Start(t, cmd, addr)
		return "APP_URL=http://" + addr + " "
	}
	cacheOff, cacheOn := startApp("false"), startApp("true")
	gates := []string{"fscache_gate_passed{stage:consider-entitlement}", "fscache_gate_passed{stage:consider-byok}"}
	runScenarios(t, daemonURL, []scenario{
		{name: "a clean drill", script: drill, settings: cacheOff, shows: []string{"✓ consider-entitlement passes", "✓ consider-byok passes"}},
		{"a drill of a forgetful writer", drill, cacheOff + "FORGET=1", exitThresholds, gates, []string{"user_byok, critical_stale: fail", "user_subscription, critical_stale: fail", "with 10 wrong grants"}},
		{name: "a live stage", script: stage, settings: brief + cacheOn + "STAGE=monitor", shows: []string{"✓ monitor passes"}},
		{"a change without the sandbox", "scripts/smoke.js", "", exitThresholds, []string{"fscache_errors"}, []string{"only `shadowd serve --sandbox`"}},
	})
}

// BenchmarkCheckRate runs the two scripts in turn, and swaps their order each round, so that a busy spell slows both.
func BenchmarkCheckRate(b *testing.B) {
	daemonURL := serveSandbox(b)
	rate := func(name string) float64 {
		got := runK6(b, daemonURL, "testdata/rate-"+name+".js", "--vus", "16", "--duration", "3s")
		if got.exit != 0 {
			b.Fatal(got.output)
		}
		return got.Metrics["iterations"].Rate
	}
	rate("bare") // fills the cache
	order, total := []string{"bare", "module"}, map[string]float64{}
	for b.Loop() {
		for _, name := range order {
			total[name] += rate(name)
		}
		slices.Reverse(order)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total["bare"]/float64(b.N), "bare-posts/s")
	b.ReportMetric(total["module"]/float64(b.N), "checks/s")
	b.ReportMetric(total["module"]/total["bare"], "ratio")
}
