package shadow_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

var histories = flag.Int("histories", 4000, "how many random histories the judge meets the oracle on")

const (
	historiesPerWorld = 10
	horizon           = 30.0 // seconds of reads and writes
	tolerance         = 1e6
)

type timedLine struct {
	at   float64
	text string
}

type servedRead struct {
	from, to int64
	value    string
}

// history is one entity's life. Each is a test run of its own, so its verdicts are counted apart.
type history struct {
	id, run  string
	mode     api.Mode
	events   []timedLine
	hits     []servedRead
	faulty   map[int64]bool // the writes that may leave a stale shadow entry
	flickers bool           // it existed for less than the tolerance at some time
	deleted  bool
	// Probes of a missing document can pass over a whole life, and then date an episode from the deletion before it.
	lifeBetweenAbsences bool
}

func (w *world) languageAt(id string, at int64) string {
	language, _ := w.versionAt(id, at).fields["language"].(string)
	return language
}

// lastTrue is the oracle: it tries both ends of the range and every write in it,
// and returns when value last stopped being true.
func (w *world) lastTrue(id, value string, lo, hi int64) (end int64, ok bool) {
	instants := []int64{lo, hi}
	for _, v := range w.docs[id] {
		instants = append(instants, v.at-1, v.at)
	}
	for _, at := range instants {
		if lo <= at && at <= hi && w.languageAt(id, at) == value {
			end, ok = max(end, at+1), true
		}
	}
	return end, ok
}

func randomHistory(w *world, random *rand.Rand, number int) *history {
	h := &history{run: fmt.Sprint("h", number), mode: api.ModeLive, faulty: map[int64]bool{}}
	h.id = "loadtest-" + h.run + "-0"
	if number%3 == 0 {
		h.mode = api.ModeShadow
	}
	instant := func(limit float64) float64 { return float64(random.IntN(int(limit*1000))) / 1000 }
	if random.IntN(4) > 0 {
		w.write(-500, h.id, "language", "en")
	} else {
		h.deleted = true
	}
	invalidated, created := map[float64]float64{}, -500.0
	for at := instant(8) + 1; at < horizon; at += 0.001 + instant([]float64{0.3, 4, 15}[random.IntN(3)]) {
		existed, brief := w.versionAt(h.id, micros(at)).fields != nil, false
		switch random.IntN(5) {
		case 0:
			w.write(at, h.id, "other", at)
		case 1:
			w.remove(at, h.id)
			brief = existed && at-created <= 1
			h.flickers, h.deleted, h.lifeBetweenAbsences = h.flickers || brief, true, h.lifeBetweenAbsences || (existed && created > 0)
		default:
			w.write(at, h.id, "language", []string{"en", "de", "fr"}[random.IntN(3)])
		}
		if !existed {
			created = at
		}
		// A life shorter than the tolerance that nobody mirrors leaves no trace in Firestore, so no judge could know of it.
		if h.faulty[micros(at)] = !brief && random.IntN(5) == 0; !h.faulty[micros(at)] {
			invalidated[at] = at + instant(0.3)
			h.events = append(h.events, timedLine{invalidated[at], invalidation(h.id, invalidated[at], "")})
		}
	}
	for range 2 + random.IntN(8) {
		at, took := 0.5+instant(horizon), instant([]float64{0.01, 0.6}[random.IntN(2)])
		if h.mode == api.ModeLive {
			h.addHit(w, random, at, took)
			continue
		}
		fetched := w.languageAt(h.id, micros(at+took*random.Float64()))
		h.events = append(h.events, timedLine{at + took, readIn("lang", h.id, at, took, api.ResultDisabled, fetched)})
		for write, done := range invalidated {
			if at <= write && done < at+took {
				h.faulty[micros(write)] = true
			}
		}
	}
	return h
}

// addHit serves a value that some earlier miss fetched, or now and then one from nowhere.
func (h *history) addHit(w *world, random *rand.Rand, at, took float64) {
	value := "never"
	if random.IntN(12) > 0 {
		filled := float64(int(max(0, at-[]float64{0.5, 3, 30}[random.IntN(3)]*random.Float64())*1000)) / 1000
		value = w.languageAt(h.id, micros(filled))
		h.events = append(h.events, timedLine{filled, readIn("lang", h.id, filled, 0, api.ResultMiss, value)})
	}
	h.hits = append(h.hits, servedRead{micros(at), micros(at + took), value})
	h.events = append(h.events, timedLine{at + took, readIn("lang", h.id, at, took, api.ResultHit, value)})
}

// deliver spreads events over two senders. On a rough network, batches are lost, repeated and held up.
func deliver(w *world, random *rand.Rand, events []timedLine, rough bool) (lost bool) {
	type delivery struct {
		at    float64
		lines []string
	}
	const batches = int(horizon) + 4
	var bySender [2][batches][]string
	for _, event := range events {
		batch := &bySender[random.IntN(2)][int(event.at)+1]
		*batch = append(*batch, event.text)
	}
	var deliveries []delivery
	for sender := range bySender {
		for n, lines := range bySender[sender] {
			sent := float64(n)
			lines = append([]string{senderLine(fmt.Sprint("pod", sender), int64(n+1), sent, func(s *api.Sender) { s.Closing = n == batches-1 })}, lines...)
			switch fate := random.IntN(40); {
			case !rough || fate > 4 || n == 0:
				deliveries = append(deliveries, delivery{sent, lines})
			case fate == 0:
				lost = true
			case fate <= 2:
				deliveries = append(deliveries, delivery{sent, lines}, delivery{sent + 5*random.Float64(), lines})
			default:
				deliveries = append(deliveries, delivery{sent + 9*random.Float64(), lines})
			}
		}
	}
	slices.SortStableFunc(deliveries, func(a, b delivery) int { return cmp.Compare(a.at, b.at) })
	for _, d := range deliveries {
		w.runUntil(d.at, 1)
		if err := w.ingest(d.lines...); err != nil && !errors.Is(err, shadow.ErrRepeat) {
			w.t.Fatal(err)
		}
	}
	w.finish()
	return lost
}

// checkLive compares the judge with the oracle. Where nothing got in the way, they must agree exactly.
func (h *history) checkLive(w *world, got *shadow.Counts, exact bool) error {
	var want shadow.Counts
	staleReads := map[int64]int64{}
	for _, r := range h.hits {
		verdict := api.Divergent
		if _, ok := w.lastTrue(h.id, r.value, r.from, r.to); ok {
			verdict = api.Match
		} else if _, ok := w.lastTrue(h.id, r.value, r.from-tolerance, r.to+tolerance); ok {
			verdict = api.Raced
		} else if end, ok := w.lastTrue(h.id, r.value, r.from-2*ttl*1e6, r.from); ok {
			verdict = api.Stale
			staleReads[end]++
		}
		want[shadow.Verdicts(verdict)]++
	}
	more := func(verdicts ...api.Verdict) (n int64) {
		for _, v := range verdicts {
			n += got[shadow.Verdicts(v)] - want[shadow.Verdicts(v)]
		}
		return n
	}
	switch {
	case more(api.Match, api.Raced) > 0, more(api.Match) > 0 && !h.flickers:
		return errors.New("a wrong value passed")
	case more(api.Stale, api.Divergent) > 0, more(api.Stale) > got[shadow.UnexplainedReads], more(api.Divergent) > 0:
		return errors.New("a false alarm")
	case exact && !h.flickers && (!h.deleted || more(api.Unverified)+got[shadow.UnexplainedReads] == 0) && (more(api.Match) != 0 || more(api.Raced) != 0 || more(api.Stale) != 0 || more(api.Divergent) != 0):
		return fmt.Errorf("the oracle has %s", line(want))
	}
	for _, f := range w.tally.Findings {
		if f.Run == h.run && !f.SupersededAt.IsZero() && !h.lifeBetweenAbsences && f.Reads > staleReads[f.SupersededAt.UnixMicro()] {
			return fmt.Errorf("the oracle has no episode like %+v", f)
		}
	}
	return nil
}

func (h *history) checkShadow(w *world) error {
	for _, f := range w.tally.Findings {
		if f.Run == h.run && (f.Verdict != api.Stale || !h.faulty[f.SupersededAt.UnixMicro()]) && !h.explainsUnexplained(f) {
			return fmt.Errorf("a false alarm: %+v", f)
		}
	}
	return nil
}

// explainsUnexplained accepts a stale read with no write named, where a faulty write ended a brief life.
func (h *history) explainsUnexplained(f *api.Finding) bool {
	return f.Verdict == api.Stale && f.SupersededAt.IsZero() && h.flickers && slices.Contains(slices.Collect(maps.Values(h.faulty)), true)
}

func TestJudgeAgainstOracle(t *testing.T) {
	var total shadow.Counts
	for seed := range *histories / historiesPerWorld {
		random, w := rand.New(rand.NewPCG(uint64(seed), 1)), newWorld(t)
		var all []*history
		var events []timedLine
		for n := range historiesPerWorld {
			all = append(all, randomHistory(w, random, n))
			events = append(events, all[n].events...)
		}
		rough := seed%2 == 1
		deliver(w, random, events, rough)
		for _, h := range all {
			got := &w.tally.Of(shadow.Series{Namespace: "lang", Mode: h.mode, Run: h.run}).Counts
			total.Add(got)
			err := h.checkShadow
			if h.mode == api.ModeLive {
				err = func(w *world) error { return h.checkLive(w, got, !rough) }
			}
			if err := err(w); err != nil || got.Judged() != got.Hits() {
				t.Log(h.events)
				t.Fatalf("seed %d, %s: %v\njudge: %s\ndocument: %v", seed, h.run, err, line(got), w.docs[h.id])
			}
		}
	}
	t.Logf("%d histories: %s", *histories, line(total))
	for _, verdict := range []api.Verdict{api.Match, api.Raced, api.Unverified, api.Stale, api.Divergent} {
		if total[shadow.Verdicts(verdict)] == 0 {
			t.Errorf("no history gave %s", verdict)
		}
	}
}
