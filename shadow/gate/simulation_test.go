package gate_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

var weeks = flag.Int("weeks", 2, "how many weeks to simulate for each cache")

// simulateWeek polls a gate every five minutes, over a cache in which a change goes stale with a given chance.
// Changes fall on 100,000 entities by Zipf's law, and a hotter entity's change exposes more reads.
func simulateWeek(t *testing.T, seed uint64, changesPerPoll, staleChance float64) (passed, failed bool) {
	const hitsPerPoll, entities = 1_000_000, 100_000
	source := rand.NewPCG(seed, math.Float64bits(staleChance))
	random := rand.New(source)
	zipf := rand.NewZipf(random, 1.01, 1, entities)
	// Only the limit on changes is at stake, so that no other check can hide a wrong pass.
	r := newRollout(t, func(r *rollout) {
		r.stages = r.stages[:1]
		r.stages[0].MaxStaleChanges, r.stages[0].MaxStale, r.stages[0].MinDuration, r.stages[0].MinEntities = 0.01, 1, 0, 0
	})
	for range week / poll {
		r.add(shadow.Series{Namespace: "ns", Mode: api.ModeShadow}, func(e *shadow.Evidence) {
			e.Counts[shadow.Lookups(api.ResultHit)], e.Counts[shadow.Verdicts(api.Match)], e.Entities = hitsPerPoll, hitsPerPoll, []uint64{hash(0)}
			for range int(distuv.Poisson{Lambda: changesPerPoll, Src: source}.Rand()) {
				rank := zipf.Uint64()
				change, exposed := shadow.Change{Entity: hash(rank)}, int64(1+10_000/(rank+1))
				if random.Float64() < staleChance {
					change.Outcome = shadow.StaleChange
					e.Counts[shadow.Verdicts(api.Stale)] += exposed
					e.Counts[shadow.Verdicts(api.Match)] -= exposed
				}
				e.Changes = append(e.Changes, change)
				e.Counts[shadow.ExposedReads] += exposed
			}
		})
		verdict := r.gates()[0].Verdict
		if failed = failed || verdict == api.Fail; verdict == api.Pass {
			return true, failed
		}
	}
	return false, failed
}

func TestErrorRates(t *testing.T) {
	for _, c := range []struct {
		name                string
		chance              float64
		leastPass, mostPass float64
	}{{"twice the limit", 0.02, 0, 0.005}, {"at the limit", 0.01, 0, 0.05}, {"a fifth of the limit", 0.002, 0.95, 1}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var passes, failures float64
			for seed := range uint64(*weeks) {
				passed, failed := simulateWeek(t, seed, []float64{3, 30}[seed%2], c.chance)
				if passed {
					passes++
				}
				if failed {
					failures++
				}
			}
			share := passes / float64(*weeks)
			t.Logf("of %d weeks, %.2f%% ever passed, and %.2f%% failed before that", *weeks, 100*share, 100*failures/float64(*weeks))
			if share < c.leastPass || share > c.mostPass {
				t.Fail()
			}
		})
	}
}
