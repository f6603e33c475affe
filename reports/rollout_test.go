package reports_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

func TestRolloutLeadsWithTheDecision(t *testing.T) {
	page := twoDays(t, "the writer was fixed").Page()
	for _, write := range []func(io.Writer) error{page.HTML, page.Markdown} {
		inOrder(t, written(t, write), "enable-transcription_prefs fails", "1 of 4", "Stages", "Resets", "the writer was fixed", "Checks",
			"enable-transcription_prefs", "max_stale_changes", "25%", "passing checks", "Coverage", "72 / 288", "Not tested",
			"Latency, cache against source", "Hit rate", "Age of stale reads", "Savings a month",
			"missed_invalidation", "48 findings", api.MissedInvalidation.Fix(), "fill_race", "24 findings", api.FillRace.Fix())
	}
}

func TestRolloutSurvivesJSON(t *testing.T) {
	sent := twoDays(t, "v2")
	text, err := json.Marshal(sent)
	var received reports.Rollout
	if err != nil || json.Unmarshal(text, &received) != nil {
		t.Fatal("it does not encode and decode:", err)
	}
	if written(t, sent.Page().HTML) != written(t, received.Page().HTML) {
		t.Error("the page differs after a trip through JSON")
	}
	if strings.Contains(string(text), "sealed-id") {
		t.Error("a report is passed around, so it must hold no sealed id")
	}
	if latest := sent.Causes[0].Latest; len(latest) != 5 || sent.At.Sub(latest[0].At) > 2*time.Hour || !latest[0].At.After(latest[4].At) {
		t.Errorf("want the latest five findings, latest first; got %+v", latest)
	}
}

func TestSavingsAllowForSamplingAndVerification(t *testing.T) {
	r := newRollout(t, "lang")
	r.tick(0, func(tally *shadow.Tally) {
		r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeShadow}, 7000, 1) // before the span begins
	})
	r.tick(1000*time.Second, func(tally *shadow.Tally) {
		r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeShadow}, 75_000, 0)
		r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeLive}, 25_000, 0)
		r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeLive, Run: "drill"}, 9_000_000, 0)
		tally.SourceReads = 50_000
	})
	r.now = r.now.Add(time.Hour)
	// 1,000 hits a second save $922.75 a month, and 50 reads a second cost $46.14.
	inOrder(t, written(t, r.report("").Page().Markdown), `Net saving a month: \$877 (after \$46.14 for verification)`, "rests on hits with the cache on", "the shadow cache predicts")
	inOrder(t, written(t, r.report("drill").Page().Markdown), "test run drill", "of 9,000,000 mirrored reads", "A test run's hits save nothing")
}

func TestSavingsLeaveOutTheFirstTallyOfBothCaches(t *testing.T) {
	r := newRollout(t, "lang")
	for _, by := range []time.Duration{0, 10 * time.Second} {
		r.tick(by, func(tally *shadow.Tally) {
			r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeShadow}, 500, 0)
			r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeLive}, 500, 0)
		})
	}
	// The second tally alone falls in the span: 1,000 hits a second, once scaled up.
	inOrder(t, written(t, r.report("").Page().Markdown), `Net saving a month: \$923 `)
}

func TestRolloutWithoutEvidenceClaimsNothing(t *testing.T) {
	for _, rollout := range []reports.Rollout{newRollout(t, "lang").report(""), newRollout(t).report("")} {
		text := written(t, rollout.Page().HTML)
		inOrder(t, text, "inconclusive", "No read has been timed", "No read has been mirrored", "too little traffic")
		if strings.Contains(text, "NaN") || strings.Contains(text, "<svg") {
			t.Errorf("it draws what it doesn't have:\n%s", text)
		}
	}
}

func TestCheckCells(t *testing.T) {
	for want, check := range map[string]api.Check{
		"0% 1.23% 5%":  {Unit: api.UnitShare, Value: new(0.0), Bound: new(0.01234), Limit: new(0.05)},
		"90 s – 24 h":  {Unit: api.UnitSeconds, Value: new(90.0), Limit: new(86400.0)},
		"12,345 – 100": {Unit: api.UnitCount, Value: new(12345.0), Limit: new(100.0)},
		"– – 0.5":      {Unit: api.UnitNumber, Limit: new(0.5)},
	} {
		if value, bound, limit := reports.CheckCells(check); value+" "+bound+" "+limit != want {
			t.Errorf("got %s %s %s, want %s", value, bound, limit, want)
		}
	}
}

func BenchmarkStatusPage(b *testing.B) {
	rollout := twoDays(b, "v2")
	for b.Loop() {
		if err := rollout.Page().HTML(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

func TestRolloutDrawsItsFirstSecond(t *testing.T) {
	r := newRollout(t, "lang")
	r.tick(0, func(tally *shadow.Tally) {
		r.reads(tally, shadow.Series{Namespace: "lang", Mode: api.ModeLive}, 0, 3)
	})
	inOrder(t, written(t, r.report("").Page().HTML), "the reads of lang", "<svg", "100%", "00:00:00", "too little traffic")
}
