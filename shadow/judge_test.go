package shadow_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/projection"
)

func TestLiveVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		event, verdicts string
		findings        []string
	}{
		"before the write":      {hit(9.999999, "en"), "1 match", nil},
		"spanning the write":    {readIn("lang", "u", 9.9, 0.2, api.ResultHit, "de"), "1 match", nil},
		"at the write":          {hit(10, "en"), "1 raced", nil},
		"just inside tolerance": {hit(10.999999, "en"), "1 raced", nil},
		"just past tolerance":   {hit(11, "en"), "1 stale", []string{"missed_invalidation 1×1"}},
		"true only later":       {hit(5, "de"), "1 unverified", nil},
		"never true":            {hit(11, "fr"), "1 divergent", []string{"unknown 0×1"}},
		"from the future":       {hit(500, "de"), "1 unverified", nil},
		"older than history":    {hit(-4000, "en"), "1 unverified", nil},
		"incomparable":          {hit(11, map[string]string{"__firestore_cache_type__": "datetime", "iso": "2026-01-01T00:00:00"}), "1 unverified", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := changed(t)
			w.send(11.2, c.event)
			w.expect(api.ModeLive, c.verdicts, c.findings...)
		})
	}
}

func TestAnEpisodeIsExplainedOnce(t *testing.T) {
	w := changed(t)
	for at := 11.0; at < 40; at++ {
		w.write(at, "u", "other", at)
	}
	w.send(30, hit(30, "en"))
	w.finish()
	first := w.tally.SourceReads
	w.send(39.5, hit(39.25, "en"), hit(39.5, "en"))
	w.expect(api.ModeLive, "3 stale", "missed_invalidation 29.5×3")
	if again := w.tally.SourceReads - first; again > first/2 {
		t.Errorf("the first read took %d source reads, and the next two %d", first, again)
	}
	if f := w.findings()[0]; !slices.Equal(f.Fields, []string{"language"}) || f.SupersededAt.UnixMicro() != micros(10) {
		t.Errorf("got %+v", f)
	}
}

func TestChangeAndChangeBackMakeTwoEpisodes(t *testing.T) {
	w := changed(t)
	w.write(15, "u", "language", "en")
	w.write(20, "u", "language", "de")
	w.send(24, hit(13, "en"), hit(17, "en"), hit(24, "en"))
	w.expect(api.ModeLive, "1 match, 2 stale", "missed_invalidation 3×1", "missed_invalidation 4×1")
}

func TestBusyDocuments(t *testing.T) {
	busy := func(t *testing.T) *world {
		w := changed(t)
		for at := 10.05; at < 40; at += 0.05 {
			w.write(at, "u", "other", at)
		}
		return w
	}
	t.Run("the write is found by halving", func(t *testing.T) {
		w := busy(t)
		w.send(40, hit(40, "en"))
		w.finish()
		f := w.findings()[0]
		if f.Cause != api.MissedInvalidation || f.SupersededAt.UnixMicro() != micros(10) || !f.AgeIsLowerBound || w.tally.SourceReads > 200 {
			t.Errorf("got %+v after %d reads", f, w.tally.SourceReads)
		}
	})
	t.Run("a wrong value left unexplained is stale", func(t *testing.T) {
		w := busy(t)
		w.send(40, hit(40, "fr"))
		w.finish()
		if f := w.findings()[0]; f.Verdict != api.Stale || !f.AgeIsLowerBound || f.AgeSeconds < 1 || w.evidence("lang", api.ModeLive).Counts[shadow.UnexplainedReads] != 1 {
			t.Errorf("got %+v", f)
		}
	})
}

func TestMissingDocuments(t *testing.T) {
	t.Run("a deletion has an exact age", func(t *testing.T) {
		w := changed(t)
		w.remove(20.123456, "u")
		w.send(50, hit(50, "de"), hit(50, ""))
		w.expect(api.ModeLive, "1 match, 1 stale", "missed_invalidation 29.8765×1")
	})
	t.Run("a deletion just after a stale read doesn't hide it", func(t *testing.T) {
		w := changed(t)
		w.remove(20.5, "u")
		w.send(21, hit(20, "en"), invalidation("u", 20.51, api.ResultInvalidate))
		w.expect(api.ModeLive, "1 stale", "missed_invalidation 10×1")
	})
	t.Run("a second invalidation may be of a life between two probes", func(t *testing.T) {
		w := changed(t)
		w.remove(20.5, "u")
		w.send(21, hit(20, "en"), invalidation("u", 20.51, api.ResultInvalidate), invalidation("u", 20.7, api.ResultInvalidate))
		w.expect(api.ModeLive, "1 unverified")
	})
	t.Run("a cached absence goes stale", func(t *testing.T) {
		w := newWorld(t)
		w.write(10, "u", "language", "en")
		w.send(15, hit(15, ""))
		w.expect(api.ModeLive, "1 stale", "missed_invalidation 5×1")
	})
	t.Run("a short life is found by its fill", func(t *testing.T) {
		w := newWorld(t)
		w.write(10.3, "u", "language", "en")
		w.remove(10.4, "u")
		w.send(10.5, miss(10.35, 0.001, "en"))
		w.send(50, hit(50, "en"))
		w.expect(api.ModeLive, "1 stale", "missed_invalidation 39.6×1")
	})
	t.Run("a value for a document that never was", func(t *testing.T) {
		w := newWorld(t)
		w.send(50, hit(50, "en"))
		w.expect(api.ModeLive, "1 divergent", "unknown 0×1")
	})
}

func TestAnIncomparableTruthIsNeverWrong(t *testing.T) {
	w := newWorld(t)
	w.write(0, "u", "language", projection.Incomparable{})
	w.send(10, hit(10, "en"))
	w.expect(api.ModeLive, "1 unverified")
}

func TestCauses(t *testing.T) {
	version := func(v int) func(*api.Sender) {
		return func(s *api.Sender) { s.GlobalVersion, s.Closing = v, true }
	}
	for cause, writer := range map[api.Cause][]string{
		api.MissedInvalidation:  {invalidation("u", 9.5, api.ResultInvalidate), miss(9.99, 0.02, "en")},
		api.FailedInvalidation:  {invalidation("u", 10.01, api.ResultInvalidateError)},
		api.SkippedInvalidation: {invalidation("u", 10.01, api.ResultDisabled)},
		api.FillRace:            {miss(9.9, 0.3, "en"), invalidation("u", 10.01, api.ResultInvalidate)},
		api.VersionSkew:         {senderLine("new", 1, 10.5, version(2)), invalidation("u", 10.01, api.ResultInvalidate)},
		api.UnknownCause:        {senderLine("lossy", 1, 10.5, version(1), func(s *api.Sender) { s.Lost = 1 })},
	} {
		t.Run(string(cause), func(t *testing.T) {
			w := changed(t)
			w.send(5, miss(5, 0.01, "en"))
			w.send(10.5, writer...)
			w.send(13, senderLine("reader", 1, 13, version(1)), hit(13, "en"))
			w.expect(api.ModeLive, "1 stale", string(cause)+" 3×1")
		})
	}
}

func TestAnInvalidationBelongsToTheLaterOfTwoCloseChanges(t *testing.T) {
	for cause, failedAt := range map[api.Cause][]float64{api.MissedInvalidation: {10.51}, api.FailedInvalidation: {10.51, 10.6}} {
		w := changed(t)
		w.write(10.5, "u", "language", "fr")
		for _, at := range failedAt {
			w.send(11, invalidation("u", at, api.ResultInvalidateError))
		}
		w.send(13, hit(13, "en"))
		w.expect(api.ModeLive, "1 stale", string(cause)+" 3×1")
	}
}

func TestWrongGrantsAndDenials(t *testing.T) {
	w := newWorld(t)
	active := func(on bool) map[string]any { return map[string]any{"active": on} }
	served := func(id string, at float64, on bool) string {
		return readIn("byok", id, at, 0, api.ResultHit, active(on))
	}
	for id, before := range map[string]bool{"revoked": true, "added": false} {
		w.write(0, id, "byok", active(before))
		w.write(10, id, "byok", active(!before))
	}
	w.send(13, served("revoked", 10.5, true), served("revoked", 12, true), served("added", 13, false), served("nobody", 12.5, true))
	w.finish()
	counts := w.evidence("byok", api.ModeLive).Counts
	if grants, denials := counts[shadow.WrongAccess(api.WrongGrant)], counts[shadow.WrongAccess(api.WrongDenial)]; grants != 3 || denials != 1 {
		t.Errorf("got %d wrong grants and %d wrong denials", grants, denials)
	}
	var got []string
	for _, f := range w.findings() {
		got = append(got, fmt.Sprint(f.Verdict, " ", f.Access, f.Fields))
	}
	if want := []string{"stale wrong_grant[active]", "divergent wrong_grant[active]", "stale wrong_denial[active]"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOneReadSettlesADocument(t *testing.T) {
	w := newWorld(t)
	for user := range 300 {
		id := fmt.Sprint("u", user)
		w.write(-5, id, "language", "en")
		w.send(1, readIn("lang", id, 0.5, 0, api.ResultHit, "en"), readIn("byok", id, 1, 0, api.ResultHit, struct{}{}))
	}
	w.send(5.2, readIn("lang", "u7", 5.2, 0, api.ResultHit, "en")) // covered by a reply that comes before its turn
	w.expect(api.ModeLive, "301 match")
	if w.tally.SourceReads != 300 || w.calls != 2 {
		t.Errorf("%d documents were read in %d calls", w.tally.SourceReads, w.calls)
	}
}

func TestSourceTrouble(t *testing.T) {
	t.Run("an outage gives no verdict, and work resumes", func(t *testing.T) {
		w := changed(t)
		w.sourceDown = true
		w.send(12, hit(12, "de"), hit(12, "en"))
		w.expect(api.ModeLive, "2 unverified")
		w.sourceDown = false
		w.send(40, hit(40, "de"))
		w.expect(api.ModeLive, "1 match, 2 unverified")
	})
	for _, skew := range []float64{-5, 5} {
		t.Run(fmt.Sprint("our clock is off by ", skew), func(t *testing.T) {
			w := changed(t)
			w.sourceSkew = skew
			w.send(12, hit(7, "en"), hit(12, "en"))
			w.expect(api.ModeLive, "2 unverified")
		})
	}
}

func TestControlReadsFindAProjectionThatDiffers(t *testing.T) {
	w := changed(t, func(o *shadow.Options) { o.Verify.ControlRate = 0.01 })
	for i := range 1100 {
		w.send(1, off(float64(i)/1100, 0, "en"))
	}
	w.expect(api.ModeControl, "110 match")
	w = changed(t, func(o *shadow.Options) { o.Verify.ControlRate = 0.01 })
	w.send(1, off(1, 0, "EN"))
	w.expect(api.ModeControl, "1 divergent", "unknown 0×1")
}

func TestOnlyOurOwnVersionIsRechecked(t *testing.T) {
	for version, verdicts := range map[int]string{1: "1 stale", 2: ""} {
		w := changed(t, func(o *shadow.Options) { o.Recheck = true })
		entry := fscache.Envelope{Version: 1, CreatedAt: w.clock(), FreshUntil: w.clock().Add(time.Minute), Payload: []byte(`"en"`)}
		if err := w.live.Set(t.Context(), fscache.Key(1, "lang", 1, "u"), entry.Encode(), time.Minute); err != nil {
			t.Fatal(err)
		}
		w.send(10.1, senderLine("pod", 1, 10.1, func(s *api.Sender) { s.GlobalVersion, s.Closing = version, true }), invalidation("u", 10.01, api.ResultDisabled))
		if w.finish(); w.verdicts(api.ModeAudit) != verdicts {
			t.Errorf("version %d: got %q", version, w.verdicts(api.ModeAudit))
		}
		for _, f := range w.findings() {
			if f.Entity != key.Digest("u").String() {
				t.Errorf("the finding is of %s", f.Entity)
			}
		}
	}
}
