package loadgen

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
)

// paceReads runs 30 s at 2,000 a second, on a virtual clock, against a server that takes 1 ms but stalls at 10 s.
func paceReads(t *testing.T, stall time.Duration) (result *Result) {
	synctest.Test(t, func(t *testing.T) {
		w := workload.Default()
		w.Rate, w.Duration, w.Arrivals = 2000, 30*time.Second, workload.Constant
		schedule, _ := w.Schedule(appNamespaces)
		m := &meter{result: newResult(CacheOn), start: time.Now(), lateAfter: DefaultLateAfter}
		workers := newPool(16, func(op workload.Op) {
			if !m.beginAlone(m.result.On, op, time.Now()) {
				return
			}
			if since := time.Since(m.start) - 10*time.Second; since >= 0 {
				time.Sleep(stall - since)
			}
			time.Sleep(time.Millisecond)
			m.Lock()
			defer m.Unlock()
			m.endRead(m.result.On, op, api.ResultHit, time.Now(), nil)
		})
		err := drive(t.Context(), m.start, schedule.Ops, func(due []workload.Op) {
			for _, op := range due {
				workers.begin(op)
			}
		})
		if workers.finish(); err != nil {
			t.Fatal(err)
		}
		m.stop(schedule, false)
		m.result.summarize()
		result = m.result
	})
	return result
}

func TestAStallShowsInFull(t *testing.T) {
	calm, stalled, stuck := paceReads(t, 0), paceReads(t, 1400*time.Millisecond), paceReads(t, 8*time.Second)
	if math.Abs(calm.AchievedRate-2000) > 20 || calm.On.Latency.P99.Seconds > 0.003 || len(calm.Failures) > 0 {
		t.Errorf("without a stall:\n%v", calm)
	}
	if p99 := stalled.On.Latency.P99; p99.Low <= 1 || p99.Low > p99.Seconds || p99.High <= p99.Seconds || !strings.Contains(stalled.String(), "late, and 0 of them") {
		t.Errorf("with a stall of 1.4 s:\n%v", stalled)
	}
	if stuck.Lateness.Dropped == 0 || stuck.On.Reads+stuck.Lateness.Dropped != 60_000 || stuck.On.Latency.Count != 60_000 {
		t.Errorf("dropped work must still be counted and timed:\n%v", stuck)
	}
}

func TestResultsMergeExactlyThroughTheirFiles(t *testing.T) {
	whole, parts := newResult(CacheOn), []*Result{newResult(CacheOn), newResult(CacheOn)}
	for i := range 5000 {
		for _, r := range []*Result{whole, parts[i/4000]} {
			(&meter{result: r}).endRead(r.On, workload.Op{}, api.ResultHit, time.Time{}.Add(time.Duration(i*i)*time.Microsecond), nil)
		}
	}
	whole.summarize()
	for i, part := range parts {
		part.Started = time.Unix(1e9, int64(i))
		text, err := json.Marshal(part)
		if err == nil {
			parts[i], err = ReadResult(bytes.NewReader(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	merged, err := Merge(parts...)
	if err != nil || !reflect.DeepEqual(merged.On, whole.On) {
		t.Fatalf("got %v, %v; want %v", merged, err, whole)
	}
	for _, refused := range []struct {
		more *Result
		want string
	}{{newResult(CacheOff), "differ in mode"}, {parts[1], "count twice"}, {merged, "count twice"}} {
		if _, err := Merge(parts[0], parts[1], refused.more); err == nil || !strings.Contains(err.Error(), refused.want) {
			t.Errorf("got %v, want %q", err, refused.want)
		}
	}
	for text, want := range map[string]string{
		`{"version": 2}`: "format 2", `{}`: "not a result", `{"version": 1, "mode": "on", "lateness": {"histogram": "AAAA"}}`: "damaged",
	} {
		if _, err := ReadResult(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTheSearchFindsTheKnee(t *testing.T) {
	for _, knee := range []float64{70, 9000} {
		c, err := searchRates(1000, time.Second, func(rate float64) (*Result, error) {
			r := newResult(Compare)
			r.On.Latency.P99.Seconds = rate / knee
			return r, nil
		})
		if err != nil || c.Rate > knee || c.Rate < knee/capacityPrecision {
			t.Errorf("for %v, got %v, %v", knee, c, err)
		}
	}
}

func TestAnInterruptedSearchClaimsNoHighestRate(t *testing.T) {
	for name, last := range map[string]struct {
		result *Result
		err    error
	}{
		"during a run": {result: &Result{Interrupted: true}},
		"between runs": {err: context.Canceled},
	} {
		c, err := searchRates(100, time.Second, func(rate float64) (*Result, error) {
			if rate > 200 {
				return last.result, last.err
			}
			return newResult(CacheOn), nil
		})
		if !errors.Is(err, last.err) || !c.Interrupted || c.Rate != 200 || !strings.Contains(c.String(), "interrupted") || strings.Contains(c.String(), "highest rate that held") {
			t.Errorf("%s: got %v, %v", name, c, err)
		}
	}
}

func TestTheDaemonIsScoredOnEachKindOfMistake(t *testing.T) {
	var l ledger
	for second := range int64(3) {
		l.plant(planted{workload.FillRace, "language", time.Unix(second, 0)})
	}
	l.excuse(time.Unix(3, 0))
	finding := func(second int64, cause api.Cause) api.Finding {
		return api.Finding{Namespace: "language", Verdict: api.Stale, Cause: cause, SupersededAt: time.Unix(second, 0)}
	}
	r := newResult(CacheOn)
	r.Truth = l.score(map[workload.Fault]int{workload.FillRace: 4},
		[]api.Finding{finding(0, api.FillRace), finding(1, api.UnknownCause), finding(3, api.FailedInvalidation), finding(4, api.FillRace)})
	r.Truth.Judged = true
	if r.summarize(); r.Truth.Total != (Score{4, 3, 2, 1}) || r.Truth.Incidental != 1 || r.Truth.FalseAlarms != 1 || len(r.Failures) != 3 {
		t.Errorf("%+v, %q", r.Truth, r.Failures)
	}
}
