package shadow_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

func newSimulation(ttls ...time.Duration) *shadow.Simulation {
	return shadow.NewSimulation([][]time.Duration{ttls, nil}, shadow.DefaultVerify, key)
}

func simulate(s *shadow.Simulation, arrived float64, lines ...string) {
	s.Ingest(parser.Parse([]byte(strings.Join(lines, "\n")), time.UnixMicro(micros(arrived))))
}

func TestSimulationGivesTheEnginesHits(t *testing.T) {
	w, s := newWorld(t), newSimulation(5*time.Second, ttl*time.Second, time.Hour)
	random := rand.New(rand.NewPCG(5, 6))
	ids := rand.NewZipf(random, 1.1, 2, 300)
	for second := 1.0; second <= 400; second++ {
		lines := []string{senderLine("pod", int64(second), second+7, func(s *api.Sender) { s.SampleRate = 0.25 })} // its clock is fast
		for range 20 {
			id, at := fmt.Sprint("u", ids.Uint64()), second+7-random.Float64()
			switch random.IntN(40) {
			case 0, 1:
				lines = append(lines, invalidation(id, at, api.ResultDisabled))
			case 2:
				lines = append(lines, invalidation(id, at, api.ResultInvalidateError))
			default:
				lines = append(lines, readIn("lang", id, at, random.Float64()/2, api.ResultDisabled, ""))
			}
		}
		w.send(second, lines...)
		simulate(s, second, lines...)
	}
	w.finish()
	want := w.evidence("lang", api.ModeShadow).Counts
	results, observed := s.Finish()
	got := results[0]
	if got.Reads != want.Reads() || got.ByTTL[1].Hits != want.Hits() || got.ByTTL[1].ScaledHits*1000 != float64(want[shadow.WeightedHits]) {
		t.Errorf("got %+v of %d reads; the engine has %d hits of %d", got.ByTTL[1], got.Reads, want.Hits(), want.Reads())
	}
	if got.ByTTL[0].Hits >= want.Hits() || got.ByTTL[2].Hits <= want.Hits() || got.IfLost[1].Hits <= want.Hits() {
		t.Errorf("longer TTLs and lost invalidations should give more hits: %+v", got)
	}
	if observed.Round(time.Second) != 400*time.Second {
		t.Errorf("observed %v", observed)
	}
}

func TestSimulationCountsStaleHits(t *testing.T) {
	for name, test := range map[string]struct {
		lines         []string
		stale, ifLost int64
	}{
		"invalidated": {[]string{off(1, 0, "en"), invalidation("u", 10, api.ResultDisabled), off(20, 0, "de"), off(30, 0, "de")}, 0, 2},
		"missed":      {[]string{off(1, 0, "en"), off(20, 0, "de"), off(90, 0, "de")}, 1, 1},
		"failed":      {[]string{off(1, 0, "en"), invalidation("u", 10, api.ResultInvalidateError), off(20, 0, "de")}, 1, 1},
		"raced":       {[]string{off(1, 0, "en"), off(9.5, 0, "de"), invalidation("u", 10, api.ResultDisabled)}, 0, 1},
		"fill race":   {[]string{off(9, 2, "en"), invalidation("u", 10, api.ResultDisabled), off(20, 0, "de")}, 1, 1},
	} {
		s := newSimulation(time.Minute)
		simulate(s, 100, test.lines...)
		if results, _ := s.Finish(); results[0].ByTTL[0].StaleHits != test.stale || results[0].IfLost[0].StaleHits != test.ifLost {
			t.Errorf("%s: got %+v, want %d stale hits, and %d without invalidations", name, results[0], test.stale, test.ifLost)
		}
	}
}
