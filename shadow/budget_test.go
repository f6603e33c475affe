package shadow_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

var fullScale = flag.Bool("full-scale", false, "run the Zipf tests on 100,000 users at 4,100 reads a second")

func withBudget(perSecond float64) func(*shadow.Options) {
	return func(o *shadow.Options) { o.Verify.Budget = perSecond }
}

// zipfApp serves Zipf 0.99 traffic from a live cache, and knows which of its hits were stale.
type zipfApp struct {
	*world
	random     *rand.Rand
	cumulative []float64
	rate       int
	entries    map[int]appEntry
	stale      int64
}

type appEntry struct {
	value               string
	expires, superseded float64
}

func newZipfApp(t *testing.T, budgetPerRead float64) *zipfApp {
	users, rate := 5000, 205
	if *fullScale {
		users, rate = 100_000, 4100
	}
	app := &zipfApp{world: newWorld(t, withBudget(budgetPerRead*float64(rate))), random: rand.New(rand.NewPCG(1, 1)), rate: rate, entries: map[int]appEntry{}}
	total := 0.0
	for user := range users {
		total += math.Pow(float64(user+1), -0.99)
		app.cumulative = append(app.cumulative, total)
		app.write(-500, fmt.Sprint("u", user), "language", "en")
	}
	return app
}

func (app *zipfApp) pick() int {
	return sort.SearchFloat64s(app.cumulative, app.random.Float64()*app.cumulative[len(app.cumulative)-1])
}

// serve runs for some seconds. Each second it changes a user, with some chance; it forgets one invalidation in four.
func (app *zipfApp) serve(seconds int, changeChance float64) {
	for range seconds {
		var lines []string
		start := app.now
		if user := app.pick(); app.random.Float64() < changeChance {
			id := fmt.Sprint("u", user)
			app.write(start, id, "language", fmt.Sprint(start))
			if entry := app.entries[user]; app.random.IntN(4) > 0 {
				lines, app.entries[user] = append(lines, invalidation(id, start, "")), appEntry{}
			} else if entry.superseded == 0 {
				app.entries[user] = appEntry{entry.value, entry.expires, start + 1e-9}
			}
		}
		for i := range app.rate {
			user, at := app.pick(), start+(float64(i)+0.5)/float64(app.rate)
			id, entry, result := fmt.Sprint("u", user), app.entries[user], api.ResultHit
			if at >= entry.expires {
				entry, result = appEntry{value: app.languageAt(id, micros(at)), expires: at + ttl}, api.ResultMiss
				app.entries[user] = entry
			} else if entry.superseded != 0 && at > entry.superseded+1 {
				app.stale++
			}
			lines = append(lines, readIn("lang", id, at, 0, result, entry.value))
		}
		app.send(start+1, lines...)
	}
}

func TestATinyBudgetStillFindsMostStaleReads(t *testing.T) {
	app := newZipfApp(t, 0.014) // 2% of hits, since about seven reads in ten are hits
	app.serve(360, float64(app.rate)/2050)
	app.serve(2*ttl, 0)
	app.finish()
	live, audit := app.evidence("lang", api.ModeLive).Counts, app.evidence("lang", api.ModeAudit).Counts
	found, billed := live[shadow.Verdicts(api.Stale)]+audit[shadow.Verdicts(api.Stale)], float64(app.tally.SourceReads)
	t.Logf("found %d of %d stale reads, with %.2f%% as many source reads as hits; %d hits skipped", found, app.stale, 100*billed/float64(live.Hits()), live[shadow.Verdicts(api.Skipped)])
	if found > app.stale || float64(found) < 0.9*float64(app.stale) || billed > 0.02*float64(live.Hits()) || live[shadow.Verdicts(api.Unverified)] > 0 {
		t.Errorf("live %s", line(live))
	}
}

func TestReadsOfOneDocumentShareItsBill(t *testing.T) {
	app := newZipfApp(t, 1000)
	app.serve(ttl, 0)
	app.finish()
	before, hitsBefore := app.tally.SourceReads, app.evidence("lang", api.ModeLive).Counts.Hits()
	app.serve(ttl, 0)
	app.finish()
	perHit := float64(app.tally.SourceReads-before) / float64(app.evidence("lang", api.ModeLive).Counts.Hits()-hitsBefore)
	if t.Logf("%.3f billed reads for each live hit", perHit); perHit > 0.4 {
		t.Fail()
	}
}

func TestOverBudgetCriticalNamespacesComeFirst(t *testing.T) {
	const budget, seconds = 20, 40
	w := newWorld(t, withBudget(budget))
	for second := range seconds {
		var lines []string
		for n := range 200 {
			id := fmt.Sprint("u", second, "-", n)
			w.write(-1, id, "language", "en")
			if lines = append(lines, readIn("lang", id, w.now, 0, api.ResultHit, "en")); n >= 195 {
				lines = append(lines, readIn("byok", id, w.now, 0, api.ResultHit, struct{}{}))
			}
		}
		w.send(w.now+1, lines...)
		if w.tally.SourceReads > int64(budget*(w.now+1)) {
			t.Fatalf("%d source reads in %v s", w.tally.SourceReads, w.now)
		}
	}
	w.finish()
	byok, lang := w.evidence("byok", api.ModeLive).Counts, w.evidence("lang", api.ModeLive).Counts
	if byok.Judged() != 5*seconds || lang.Judged() < 5*seconds || lang.Judged() != lang[shadow.Verdicts(api.Match)] {
		t.Errorf("byok %s, lang %s", line(byok), line(lang))
	}
}

func TestAFullQueueTakesNothingOfABatch(t *testing.T) {
	w := changed(t)
	const eventsInAMebibyte = 256
	large := slices.Repeat([]string{hit(0, map[string]string{"kept": strings.Repeat("x", 4096-len(`{"kept":""}`))})}, eventsInAMebibyte)
	taken := int64(0)
	for ; w.ingest(large...) == nil; taken++ {
		if taken > shadow.MaxQueuedBytes>>20 {
			t.Fatal("the queue has no limit")
		}
	}
	refused := append([]string{senderLine("pod", 1, 0)}, large...)
	if err := w.ingest(refused...); !errors.Is(err, shadow.ErrFull) {
		t.Fatal(err)
	}
	w.finish()
	w.send(w.now, refused...) // not a repeat, as it was never taken
	if w.finish(); w.evidence("lang", api.ModeLive).Counts.Hits() != (taken+1)*eventsInAMebibyte {
		t.Errorf("took %d batches, counted %s", taken+1, line(w.evidence("lang", api.ModeLive).Counts))
	}
}

func TestEndlessRunNamesShareOneSeries(t *testing.T) {
	w := changed(t)
	for n := range 3000 {
		w.send(1, readIn("lang", fmt.Sprint("loadtest-", n, "-0"), 1, 0, api.ResultMiss, ""))
	}
	w.finish()
	var all shadow.Counts
	for _, evidence := range w.tally.Evidence {
		all.Add(&evidence.Counts)
	}
	if len(w.tally.Evidence) > 1100 || all.Reads() != 3000 {
		t.Errorf("%d reads in %d series", all.Reads(), len(w.tally.Evidence))
	}
}

func TestIdleEntitiesAreForgotten(t *testing.T) {
	w := changed(t)
	w.send(1, off(1, 0, "en"), hit(1, "en"), invalidation("other", 1, ""))
	if w.finish(); w.engine.Backlog().Entities != 3 {
		t.Fatalf("got %+v", w.engine.Backlog())
	}
	if w.runUntil(600, 10); w.engine.Backlog().Entities != 0 {
		t.Errorf("got %+v", w.engine.Backlog())
	}
}
