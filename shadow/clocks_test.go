package shadow_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

func TestClockCorrection(t *testing.T) {
	for _, skew := range []float64{-30, 30} {
		w := changed(t)
		w.send(9, senderLine("pod", 1, 9+skew), hit(8.5+skew, "en"))
		w.send(13, senderLine("pod", 2, 13+skew), hit(12+skew, "de"), hit(13+skew, "en"))
		w.expect(api.ModeLive, "2 match, 1 stale", "missed_invalidation 3×1")
	}
	for _, jump := range []float64{-30, 30} {
		t.Run(fmt.Sprint("a writer's clock jumps by ", jump), func(t *testing.T) {
			w := changed(t)
			w.send(1, senderLine("writer", 1, 1), off(1, 0, "en"))
			w.send(10.2, senderLine("writer", 2, 10.2+jump), invalidation("u", 10.01+min(jump, 0), ""))
			w.send(14, off(14, 0, "de"))
			w.send(15, senderLine("writer", 3, 15+jump, func(s *api.Sender) { s.Closing = true }))
			if w.finish(); len(w.findings()) > 0 {
				t.Errorf("got %+v", w.findings()[0])
			}
		})
	}
	t.Run("a read from the near future is never wrong", func(t *testing.T) {
		w := changed(t)
		w.send(9, hit(12, "en"))
		w.expect(api.ModeLive, "1 unverified")
	})
	t.Run("a sender's only batch is slow", func(t *testing.T) {
		w := changed(t)
		closing := func(s *api.Sender) { s.Closing = true }
		w.send(11.4, senderLine("brief", 1, 10, closing), hit(9.9, "en"))
		w.send(15, senderLine("brief too", 1, 13.6, closing), hit(13.5, "en")) // stale by either clock
		w.expect(api.ModeLive, "1 unverified, 1 stale", "missed_invalidation 4.9×1")
	})
	t.Run("the only batch that reaches a new owner is slow, and its clock is wrong too", func(t *testing.T) {
		for _, skew := range []float64{-30, 30} {
			w := changed(t)
			w.send(17, senderLine("pod", 41, 10+skew), hit(9.9+skew, "en"))
			w.expect(api.ModeLive, "1 unverified")
		}
	})
	t.Run("a writer's only batch is slow", func(t *testing.T) {
		w := changed(t)
		w.send(1, off(1, 0, "en"))
		w.send(11.2, off(11.2, 0, "de"))
		w.send(11.5, senderLine("brief", 1, 10.1, func(s *api.Sender) { s.Closing = true }), invalidation("u", 10.01, ""))
		w.expect(api.ModeShadow, "")
	})
	t.Run("a clock is set back, and a later batch of the same second doesn't show it", func(t *testing.T) {
		w := changed(t)
		w.write(20, "u", "language", "en")
		w.send(25.1, senderLine("pod", 1, 25.1))
		w.send(25.5, senderLine("pod", 2, 15.5), hit(15.4, "en"))
		w.send(26.5, senderLine("pod", 3, 16.5))
		w.expect(api.ModeLive, "1 unverified")
	})
	t.Run("a slow batch is stale by either reading", func(t *testing.T) {
		w := changed(t)
		w.send(1, senderLine("pod", 1, 1))
		w.send(15, senderLine("pod", 2, 13, func(s *api.Sender) { s.Closing = true }), hit(13, "en"))
		w.expect(api.ModeLive, "1 stale", "missed_invalidation 3×1")
	})
	t.Run("a first batch is slow, and its clock is ahead", func(t *testing.T) {
		w := changed(t)
		w.send(10.1, invalidation("u", 10.01, ""))
		w.send(10.3, senderLine("pod", 1, 30+9.9), off(30+9.8, 0, "en"))
		w.send(13, senderLine("pod", 2, 30+13), off(30+13, 0, "de"))
		w.expect(api.ModeShadow, "")
	})
	t.Run("doubt from the batch before ends at an event's arrival", func(t *testing.T) {
		w := changed(t)
		w.send(1, senderLine("pod", 1, 1))
		w.send(18, senderLine("pod", 2, 2))
		w.send(19, senderLine("pod", 3, 19), invalidation("u", 19, ""), hit(19, "en"))
		w.write(25, "u", "language", "en")
		w.send(22, off(21, 0, "de"), off(22, 0, "de"))
		w.expect(api.ModeShadow, "1 match", "unknown 9×1")
	})
	t.Run("a slow first batch is not a slow clock", func(t *testing.T) {
		w := changed(t)
		w.send(13, senderLine("pod", 1, 9), hit(9, "en"))
		w.send(14, senderLine("pod", 2, 14))
		w.expect(api.ModeLive, "1 unverified")
	})
}

// steppingClock is a sender's clock, which is set now and then.
type steppingClock []struct{ since, skew float64 }

func newSteppingClock(random *rand.Rand, until float64) steppingClock {
	clock := make(steppingClock, 1+random.IntN(4))
	for i := range clock {
		if i > 0 {
			clock[i].since = clock[i-1].since + 1 + random.Float64()*until/3
		}
		if random.IntN(3) > 0 {
			clock[i].skew = math.Copysign(0.13*math.Round(math.Pow(250, random.Float64())), random.NormFloat64())
		}
	}
	return clock
}

func (c steppingClock) at(t float64) (shown float64) {
	for _, step := range c {
		if step.since <= t {
			shown = t + step.skew
		}
	}
	return shown
}

func (c steppingClock) steps(from, to float64) (n int) {
	for _, step := range c {
		if from < step.since && step.since <= to {
			n++
		}
	}
	return n
}

type timedLines struct {
	at    float64
	lines []string
}

// soundTraffic is what one pod of a cache that is never stale sends: reads of u, and the invalidations of its own writes.
func soundTraffic(w *world, random *rand.Rand, name string, writes []float64, until float64) (batches []timedLines) {
	clock, interval := newSteppingClock(random, until), []float64{0.1, 0.25, 1}[random.IntN(3)]
	batches = []timedLines{{0.001, []string{senderLine(name, 1, clock.at(0))}}}
	for seq, from, free := int64(2), 0.0, 0.0; from < until; seq++ {
		to := from + interval
		sent, transit := max(to, free), 0.001
		switch trouble := random.IntN(int(40 / interval)); {
		case clock.steps(from, max(to, free)+6) > 1: // a setting that no batch shows can't be known
		case trouble == 0:
			sent += 5 * random.Float64() // after retries
		case trouble == 1:
			transit = 5 * random.Float64()
		}
		lines := []string{senderLine(name, seq, clock.at(sent), func(s *api.Sender) { s.Through, s.Closing = epoch+clock.at(to), to >= until })}
		for at := from + random.ExpFloat64()/3; at < to; at += random.ExpFloat64() / 3 {
			value := w.versionAt("u", micros(at)).fields["language"]
			lines = append(lines, hit(clock.at(at), value), off(clock.at(at), 0, value))
		}
		for _, at := range writes {
			if from <= at && at < to {
				lines = append(lines, invalidation("u", clock.at(at), ""))
			}
		}
		from, free = to, sent+transit
		batches = append(batches, timedLines{free, lines})
	}
	return batches
}

func TestSteppingClocksRaiseNoFalseAlarm(t *testing.T) {
	const until = 40
	var hits, matches int64
	for seed := range uint64(*histories / 40) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		var writes [2][]float64
		w.write(-500, "u", "language", "0")
		for at, value := 0.5, 0; at < until; at += 0.1 + 3*random.ExpFloat64() {
			value = (value + 1 + random.IntN(2)) % 3 // so that values come back
			w.write(at, "u", "language", fmt.Sprint(value))
			pod := random.IntN(2)
			writes[pod] = append(writes[pod], at)
		}
		batches := append(soundTraffic(w, random, "a", writes[0], until), soundTraffic(w, random, "b", writes[1], until)...)
		slices.SortStableFunc(batches, func(a, b timedLines) int { return cmp.Compare(a.at, b.at) })
		for _, batch := range batches {
			w.send(batch.at, batch.lines...)
		}
		if w.finish(); len(w.findings()) > 0 {
			t.Errorf("seed %d: %+v", seed, w.findings()[0])
		}
		live := w.evidence("lang", api.ModeLive)
		hits, matches = hits+live.Counts[shadow.Lookups(api.ResultHit)], matches+live.Counts[shadow.Verdicts(api.Match)]
	}
	if matches < hits*3/4 {
		t.Errorf("only %d of %d hits matched", matches, hits)
	}
}
