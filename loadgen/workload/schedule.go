package workload

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/shadowd/shadowd/shadow/projection"
)

// Kind says what an Op does.
type Kind uint8

// The kinds of Op.
const (
	Read Kind = iota
	Change
	UnrelatedWrite
)

// Op is one operation, due At after the start.
type Op struct {
	At   time.Duration
	Kind Kind
	// Entity counts from 0, and Namespace indexes those configured.
	Entity, Namespace int
}

// Schedule is the operations of a run, and what is known of them beforehand.
type Schedule struct {
	// Ops streams them in time order, the same each time.
	Ops        iter.Seq2[Op, error]
	Duration   time.Duration
	Entities   int
	Namespaces []int
	// Reads and Writes are the numbers to expect.
	Reads, Writes float64
	// ValueBytes is how large a value should be, or zero for as small as can be.
	ValueBytes func(entity, namespace int) int
	// Note, if set, is something that the user should know.
	Note string
}

// Schedule draws the workload's operations on the configured namespaces.
func (w Workload) Schedule(configured []*projection.Namespace) (*Schedule, error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	chosen, err := w.Choose(configured)
	if err != nil {
		return nil, err
	}
	s := &Schedule{Entities: w.Entities, Namespaces: chosen, ValueBytes: func(int, int) int { return 0 }}
	for _, segment := range w.segments() {
		s.Duration, s.Reads = s.Duration+segment.length, s.Reads+segment.reads()
	}
	if s.Reads == 0 {
		return nil, fmt.Errorf("workload %s has no reads: give it a duration, or stages with a rate", w.Name)
	}
	s.Writes = s.Reads * (w.Changes + w.UnrelatedWrites)
	s.Ops = func(yield func(Op, error) bool) { w.draw(chosen, s.Reads, yield) }
	return s, nil
}

func (w *Workload) draw(namespaces []int, reads float64, yield func(Op, error) bool) {
	random, popularity := rand.New(rand.NewPCG(w.Seed, 0)), newZipf(w.Entities, w.Zipf)
	readsAtOnce := 1
	if w.Burst {
		readsAtOnce = len(namespaces)
	}
	gap := func() float64 { return float64(readsAtOnce) }
	if w.Arrivals == Poisson {
		gap = poissonGaps(random, reads, math.Ceil(reads/float64(readsAtOnce)))
	}
	for at := range arrivals(w.segments(), gap) {
		write := func(kind Kind, share float64) bool {
			return random.Float64() >= share || yield(Op{at, kind, popularity.draw(random), namespaces[random.IntN(len(namespaces))]}, nil)
		}
		entity, first := popularity.draw(random), random.IntN(len(namespaces))
		for i := range readsAtOnce {
			read := Op{at, Read, entity, namespaces[(first+i)%len(namespaces)]}
			if !yield(read, nil) || !write(Change, w.Changes) || !write(UnrelatedWrite, w.UnrelatedWrites) {
				return
			}
		}
	}
}

// zipf holds cumulative weights. The standard library's Zipf can't take an exponent of 1 or less.
type zipf []float64

func newZipf(entities int, exponent float64) zipf {
	z, total := make(zipf, entities), 0.0
	for i := range z {
		total += math.Pow(float64(i+1), -exponent)
		z[i] = total
	}
	return z
}

func (z zipf) draw(random *rand.Rand) int {
	return sort.SearchFloat64s(z, random.Float64()*z[len(z)-1])
}
