package shadow_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/store"
)

func (w *world) outcomes(mode api.Mode) (outcomes []shadow.Outcome) {
	for _, change := range w.evidence("lang", mode).Changes {
		outcomes = append(outcomes, change.Outcome)
	}
	return outcomes
}

func TestShadowCache(t *testing.T) {
	clean, stale := []shadow.Outcome{shadow.CleanChange}, []shadow.Outcome{shadow.StaleChange}
	for name, c := range map[string]struct {
		around   []string
		verdicts string
		findings []string
		outcomes []shadow.Outcome
	}{
		"invalidated":       {[]string{invalidation("u", 10.01, api.ResultDisabled)}, "2 match", nil, clean},
		"read in the gap":   {[]string{off(10.1, 0, "de"), invalidation("u", 10.2, "")}, "2 match, 1 raced", nil, clean},
		"forgotten":         {nil, "1 match, 2 stale", []string{"missed_invalidation 4×2"}, stale},
		"failed":            {[]string{invalidation("u", 10.01, api.ResultInvalidateError)}, "1 match, 2 stale", []string{"failed_invalidation 4×2"}, stale},
		"overtaken by fill": {[]string{invalidation("u", 10.01, ""), off(9.9, 0.3, "en"), invalidation("u", 9, "")}, "1 match, 2 stale", []string{"fill_race 4×2"}, stale},
	} {
		t.Run(name, func(t *testing.T) {
			w := changed(t)
			w.send(2, off(1, 0.01, "en"), off(2, 0.01, "en"))
			w.send(10.5, c.around...)
			w.send(14, off(14, 0.01, "de"), off(13, 0.01, "de"))
			w.expect(api.ModeShadow, c.verdicts, c.findings...)
			if got := w.outcomes(api.ModeShadow); !slices.Equal(got, c.outcomes) {
				t.Errorf("tested changes: got %v, want %v", got, c.outcomes)
			}
			if !strings.Contains(c.verdicts, ",") && w.tally.SourceReads != 0 {
				t.Errorf("equal values cost %d source reads", w.tally.SourceReads)
			}
		})
	}
}

func TestAChangeIsTestedOnlyByAnExposedRead(t *testing.T) {
	for name, at := range map[string]float64{"within tolerance": 10.9, "after the entry would have expired": 68} {
		t.Run(name, func(t *testing.T) {
			w := changed(t)
			w.send(1, off(1, 0, "en"))
			w.send(10.1, invalidation("u", 10.01, ""))
			w.send(at, off(at, 0, "de"))
			if w.finish(); len(w.outcomes(api.ModeShadow)) != 0 {
				t.Error("the change was counted")
			}
		})
	}
}

func TestALiveChangeThatFirstLookedCleanCountsOnce(t *testing.T) {
	w := changed(t)
	w.send(1, miss(1, 0.01, "en"))
	w.send(10.5, invalidation("u", 10.01, ""))
	w.send(12, miss(12, 0.01, "de"))
	w.send(14, hit(14, "de"), hit(14, "en"))
	if w.finish(); !slices.Equal(w.outcomes(api.ModeLive), []shadow.Outcome{shadow.CleanChange, shadow.StaleAfterAll}) {
		t.Errorf("got %v", w.outcomes(api.ModeLive))
	}
}

func TestALateReadNeverFills(t *testing.T) {
	w := changed(t)
	w.send(12, off(9, 0, "en"))
	w.send(14, off(14, 0, "de"))
	w.expect(api.ModeShadow, "")
}

func TestALostInvalidationIsNoStaleVerdict(t *testing.T) {
	heartbeats := func(w *world, from int64, change ...func(*api.Sender)) {
		for at := range int64(3) {
			w.send(float64(15+at), senderLine("writer", from+at, float64(15+at), change...))
		}
	}
	for name, c := range map[string]struct {
		writer   func(*world)
		verdicts string
	}{
		"it reported in full": {func(w *world) { heartbeats(w, 2) }, "1 stale"},
		"it said goodbye":     {func(w *world) { w.send(15, senderLine("writer", 2, 15, func(s *api.Sender) { s.Closing = true })) }, "1 stale"},
		"its gap was filled":  {func(w *world) { heartbeats(w, 3); w.send(22, senderLine("writer", 2, 14.9)) }, "1 stale"},
		"it left a gap":       {func(w *world) { heartbeats(w, 3) }, "1 unverified"},
		"it lost some":        {func(w *world) { heartbeats(w, 2, func(s *api.Sender) { s.Lost = 1 }) }, "1 unverified"},
		"it vanished":         {func(*world) {}, "1 unverified"},
		"it has a backlog":    {func(w *world) { heartbeats(w, 2, func(s *api.Sender) { s.Through = epoch + 9 }) }, "1 unverified"},
		"it was late":         {func(w *world) { w.send(18, senderLine("writer", 2, 18), invalidation("u", 10.01, "")) }, "1 unverified"},
	} {
		t.Run(name, func(t *testing.T) {
			w := changed(t)
			w.send(1, off(1, 0, "en"))
			w.send(9, senderLine("writer", 1, 9))
			w.send(14, off(14, 0, "de"))
			c.writer(w)
			if w.finish(); w.verdicts(api.ModeShadow) != c.verdicts {
				t.Errorf("got %q, want %q", w.verdicts(api.ModeShadow), c.verdicts)
			}
		})
	}
}

func TestOnlyARejectedInvalidationCastsDoubt(t *testing.T) {
	for rejected, verdicts := range map[string]string{
		`{"op":"invalidate","namespace":"lang","id":"u","at":1800000010010}`:    "1 unverified",
		`{"op":"sender","sender":"other","seq":1,"lost":1}`:                     "1 unverified",
		`{"op":"invalidate","namespace":"lang","id":"u","at":`:                  "1 unverified",
		`{"op":"invalidate","namespace":"not_ours","id":"u","at":1800000010.1}`: "1 stale",
		`{"op":"read","namespace":"lang","id":"u","at":1800000010010}`:          "1 stale",
	} {
		w := changed(t)
		w.send(1, off(1, 0, "en"))
		w.runUntil(10.1, 1)
		if err := w.engine.Ingest(parser.Parse([]byte(senderLine("pod", 1, 10.1, func(s *api.Sender) { s.Closing = true })+"\n"+rejected), w.clock())); err != nil {
			t.Fatal(err)
		}
		w.send(14, off(14, 0, "de"))
		if w.finish(); w.verdicts(api.ModeShadow) != verdicts {
			t.Errorf("%s: got %s", rejected, w.verdicts(api.ModeShadow))
		}
	}
}

func TestSequenceNumbers(t *testing.T) {
	w := changed(t)
	w.send(1, senderLine("pod", 1, 1), hit(1, "en"))
	w.send(2, senderLine("pod", 2, 2), hit(2, "en"))
	for _, repeat := range [][]string{{senderLine("pod", 1, 2.5), hit(1, "en")}, {senderLine("pod", 2, 2.5), hit(2, "en")}} {
		if err := w.ingest(repeat...); !errors.Is(err, shadow.ErrRepeat) {
			t.Errorf("got %v", err)
		}
	}
	// The same name after a restart.
	w.send(3, senderLine("pod", 1, 3), hit(3, "en"))
	w.send(4, senderLine("pod", 2, 4), hit(4, "en"))
	w.expect(api.ModeLive, "4 match")
}

// flakyStore can lose its entries or fail.
type flakyStore struct {
	store.Store
	evicting, down bool
	sizes          []int
}

func (s *flakyStore) Get(ctx context.Context, key string) ([]byte, error) {
	if s.down {
		return nil, errors.New("down")
	}
	if s.evicting {
		return nil, nil
	}
	return s.Store.Get(ctx, key)
}

func (s *flakyStore) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	s.sizes = append(s.sizes, len(value))
	return s.Store.Set(ctx, key, value, ttl)
}

func TestAnEvictionIsNoTestedChange(t *testing.T) {
	flaky := &flakyStore{evicting: true}
	w := changed(t, func(o *shadow.Options) { flaky.Store, o.Shadow = o.Shadow, flaky })
	w.send(1, off(1, 0, "en"), miss(1, 0, "en"))
	for _, at := range []float64{12, 14} {
		w.send(at, off(at, 0, "de"), miss(at, 0, "de"))
	}
	if w.finish(); len(w.outcomes(api.ModeShadow))+len(w.outcomes(api.ModeLive)) > 0 {
		t.Error("a change that nobody invalidated counted as clean")
	}
}

func TestAHitWithoutAValueStillShowsWhoServes(t *testing.T) {
	w := changed(t)
	w.send(1, senderLine("pod", 1, 1, func(s *api.Sender) { s.Revision = "v7" }), strings.Replace(hit(1, nil), `,"value":null`, "", 1))
	if w.finish(); w.evidence("lang", api.ModeLive).Serving["v7"] != micros(1) {
		t.Errorf("got %v", w.evidence("lang", api.ModeLive).Serving)
	}
}

func TestTheRealStoreDecidesHits(t *testing.T) {
	flaky := new(flakyStore)
	w := changed(t, func(o *shadow.Options) { flaky.Store, o.Shadow = o.Shadow, flaky })
	long := strings.Repeat("x", 5000)
	for _, state := range []struct{ evicting, down bool }{{}, {}, {evicting: true}, {down: true}, {}} {
		flaky.evicting, flaky.down = state.evicting, state.down
		w.send(w.now+1, off(w.now+1, 0, long))
		w.finish()
	}
	w.send(w.now, readIn("lang", "big", w.now, 0, api.ResultDisabled, strings.Repeat("x", 256_000)))
	w.expect(api.ModeShadow, "2 match")
	counts := w.evidence("lang", api.ModeShadow).Counts
	if counts[shadow.Lookups(api.ResultMiss)] != 2 || counts[shadow.Lookups(api.ResultRedisError)] != 1 || counts[shadow.Lookups(api.ResultPayloadTooLarge)] != 1 {
		t.Errorf("got %s", line(counts))
	}
	if len(flaky.sizes) != 2 || flaky.sizes[0] < 5050 || flaky.sizes[0] > 5150 {
		t.Errorf("stored %v bytes", flaky.sizes)
	}
}
