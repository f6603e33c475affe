package workload_test

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/projection"
)

var namespaces = []*projection.Namespace{
	{Name: "a", Spec: projection.Spec{Risk: "low"}}, {Name: "b", Spec: projection.Spec{Risk: "critical"}}, {Name: "c", Spec: projection.Spec{Risk: "low"}},
}

func Example() {
	w, err := workload.Parse("small.yaml", strings.NewReader("{rate: 4, duration: 1s, arrivals: constant}"))
	if err != nil {
		log.Fatal(err)
	}
	schedule, err := w.Schedule(namespaces)
	if err != nil {
		log.Fatal(err)
	}
	for op := range schedule.Ops {
		fmt.Print(op.At, " ")
	}
	// Output: 0s 250ms 500ms 750ms
}

func draw(t *testing.T, text string) (ops []workload.Op) {
	t.Helper()
	w, err := workload.Parse("w.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	schedule, err := w.Schedule(namespaces)
	if err != nil {
		t.Fatal(err)
	}
	for op := range schedule.Ops {
		ops = append(ops, op)
	}
	return ops
}

func TestRatesAreWithinOnePercent(t *testing.T) {
	for text, c := range map[string]struct {
		window time.Duration
		reads  []float64
	}{
		"{rate: 4100, duration: 30s}":                                 {30 * time.Second, []float64{123_000}},
		"{rate: 50, duration: 2s}":                                    {2 * time.Second, []float64{100}},
		"{rate: 99, duration: 2s, burst: true}":                       {2 * time.Second, []float64{198}},
		"{rate: 999, duration: 2s, arrivals: constant, burst: true}":  {time.Second, []float64{999, 999}},
		"{rate: 700, duration: 10m, ramp: firestore, entities: 1000}": {5 * time.Minute, []float64{500 * 300, 700 * 300}},
		`{arrivals: constant, stages: [{rate: 4000, for: 2s, ramp: true}, {rate: 0, for: 1s}, {rate: 1000, for: 1s}, {rate: 0, for: 1s, ramp: true}]}`: {
			time.Second, []float64{1000, 3000, 0, 1000, 500},
		},
	} {
		got := make([]float64, len(c.reads))
		for _, op := range draw(t, text) {
			got[op.At/c.window]++
		}
		if !slices.EqualFunc(got, c.reads, func(got, want float64) bool { return math.Abs(got-want) <= max(1, want/100) }) {
			t.Errorf("%s: got %v, want %v", text, got, c.reads)
		}
	}
}

func fits(observed, expected []float64) bool {
	return distuv.ChiSquared{K: float64(len(observed) - 1)}.Survival(stat.ChiSquare(observed, expected)) > 0.001
}

func TestKeysFitZipfAndNoNearbyExponent(t *testing.T) {
	for _, exponent := range []float64{0, 0.8, 1.21} {
		ops, observed := draw(t, fmt.Sprintf("{rate: 100000, duration: 1s, entities: 200, zipf: %v}", exponent)), make([]float64, 200)
		for _, op := range ops {
			observed[op.Entity]++
		}
		for _, tried := range []float64{exponent, exponent + 0.05} {
			expected, total := make([]float64, 200), 0.0
			for i := range expected {
				total += 1 / math.Pow(float64(i+1), tried)
			}
			for i := range expected {
				expected[i] = float64(len(ops)) / math.Pow(float64(i+1), tried) / total
			}
			if fits(observed, expected) != (tried == exponent) {
				t.Errorf("drawn at %v, tried against %v: the fit is %v", exponent, tried, tried != exponent)
			}
		}
	}
}

func TestPoissonGapsAreExponential(t *testing.T) {
	ops, observed := draw(t, "{rate: 1000, duration: 50s}"), make([]float64, 20)
	for i := 1; i < len(ops); i++ {
		observed[int(20*distuv.Exponential{Rate: 1000}.CDF((ops[i].At-ops[i-1].At).Seconds()))]++
	}
	if !fits(observed, slices.Repeat([]float64{float64(len(ops)-1) / 20}, 20)) {
		t.Error(observed)
	}
}

func TestTheSeedDecidesTheSchedule(t *testing.T) {
	const text = "{duration: 1s, changes: 0.1, unrelated_writes: 0.1, seed: %d}"
	first := draw(t, fmt.Sprintf(text, 7))
	if !slices.Equal(first, draw(t, fmt.Sprintf(text, 7))) || slices.Equal(first, draw(t, fmt.Sprintf(text, 8))) {
		t.Error("the schedule must depend on the seed, and on nothing else")
	}
}

func TestABurstReadsOneUsersChosenNamespaces(t *testing.T) {
	for pair := range slices.Chunk(draw(t, "{duration: 100ms, burst: true, risk: low}"), 2) {
		if a, b := pair[0], pair[1]; a.At != b.At || a.Entity != b.Entity || a.Namespace*b.Namespace != 0 || a.Namespace+b.Namespace != 2 {
			t.Fatal(pair)
		}
	}
}

func TestPresetsLoad(t *testing.T) {
	for _, name := range workload.Presets() {
		w, err := workload.Load(name)
		if err == nil && name != "replay" {
			_, err = w.Schedule(namespaces)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAShorterRunKeepsItsOutagesAndVersionBump(t *testing.T) {
	for duration, unit := range map[time.Duration]time.Duration{3 * time.Second: 100 * time.Millisecond, time.Hour: time.Second} {
		w, err := workload.Parse("w.yaml", strings.NewReader("{duration: 30s, version_bump: 10s, outages: [{at: 15s, for: 5s, delay: 50ms}]}"))
		if err != nil {
			t.Fatal(err)
		}
		w.SetDuration(duration)
		if want := (workload.Outage{At: 15 * unit, For: 5 * unit, Delay: 50 * time.Millisecond}); w.Duration != duration || w.VersionBump != 10*unit || w.Outages[0] != want {
			t.Errorf("for %s, got %+v", duration, w)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"duration: 1s\nrat: 5":                   "w.yaml:2: rat: unknown key",
		"duration: 1s\nrate: .nan":               "w.yaml:2: rate: give reads a second",
		"faults:\n  fill_race: 1\n  typo: 1":     "w.yaml:3: faults.typo: unknown fault",
		"stages:\n- {rate: 1, for: 1s}\n- {}":    "w.yaml:3: stages.1.for: give the stage's length",
		"rate: 5\nstages: [{rate: 1, for: 1s}]":  "w.yaml:1: rate: stages set the rate",
		"{duration: 1s, namespaces: [a, other]}": `"other" is not one of those configured (a, b, c)`,
		"rate: 5":                                "has no reads",
	} {
		w, err := workload.Parse("w.yaml", strings.NewReader(text))
		if err == nil {
			_, err = w.Schedule(namespaces)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
