package shadow

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
)

const (
	// longestPause is the longest gap between events that still counts as time observed.
	longestPause = 10 * minute
	// A census waits for this many events for each entity that the last one found,
	// or for the entities to double. So it costs little, and memory stays bounded.
	censusSpacing = 8
)

// Simulation takes traffic through the shadow cache at several TTLs at once, without
// a store, a source or a clock. Each read's own value stands for the truth.
type Simulation struct {
	key                       *secret.Key
	tolerance, settle, window Micros

	namespaces []*simulatedNamespace
	schedule   schedule
	senders    senders
	// latest is the latest event that has come, and now the latest that has been through the caches.
	latest, now, observed Micros
	untilCensus           int
}

// Simulated is what the traffic of one namespace did.
type Simulated struct {
	Reads, Invalidations int64
	// CachedReads were served by the app's own cache, so their values may be stale already.
	CachedReads, ReadsWithoutValue, LateReads int64
	// ByTTL is with the invalidations as they came, and IfLost without any.
	ByTTL, IfLost []SimulatedCache
}

// SimulatedCache is what one cache did.
type SimulatedCache struct {
	Hits int64
	// StaleHits differ from the read's own value, with no invalidation within tolerance.
	StaleHits int64
	// Verifications counts one source read for each entity and window with a hit.
	Verifications int64
	// These are scaled up by each sender's sample rate. Bytes are those of envelopes.
	ScaledHits, PeakEntries, PeakBytes float64
}

type simulatedNamespace struct {
	Simulated
	entities      map[string]*simulatedEntity
	invalidations map[string]*invalidationLog
	caches        []simulatedCache
}

type simulatedCache struct {
	*SimulatedCache
	ns    *namespace
	fills fillQueue
}

// simulatedEntity has one entity play its part in each cache in turn, which takes a third of the memory of one each.
type simulatedEntity struct {
	entity
	entries      []simulatedEntry
	bytes, scale float64
}

type simulatedEntry struct {
	fill          fill
	verifiedUntil Micros
}

// NewSimulation has, for each Event.Namespace, the TTLs to try. With an Engine's key it jitters them as that Engine does.
func NewSimulation(ttls [][]time.Duration, verify Verify, key *secret.Key) *Simulation {
	s := &Simulation{
		key: key, tolerance: verify.Tolerance.Microseconds(), settle: verify.Settle.Microseconds(), window: verify.Window.Microseconds(),
		schedule: newSchedule(0), senders: senders{byName: map[string]*sender{}},
	}
	for _, ladder := range ttls {
		n := &simulatedNamespace{entities: map[string]*simulatedEntity{}, invalidations: map[string]*invalidationLog{}}
		n.ByTTL, n.IfLost = make([]SimulatedCache, len(ladder)), make([]SimulatedCache, len(ladder))
		for i, ttl := range ladder {
			policy := &projection.Namespace{Spec: projection.Spec{TTL: ttl}}
			n.caches = append(n.caches,
				simulatedCache{SimulatedCache: &n.ByTTL[i], ns: &namespace{Namespace: policy, invalidations: n.invalidations}},
				simulatedCache{SimulatedCache: &n.IfLost[i], ns: &namespace{Namespace: policy}})
		}
		s.namespaces = append(s.namespaces, n)
	}
	return s
}

// Ingest takes batches in the order of their arrival, and owns them from then on. Only the length of an event's Text matters.
func (s *Simulation) Ingest(batch *Batch) {
	o := &origin{profile: faceValue, arrived: batch.Arrived.UnixMicro()}
	if line := batch.Sender; line != nil {
		o.profile = &profile{weight: sampleWeight(line.SampleRate)}
		from := s.senders.byName[line.Sender]
		if from == nil {
			from = new(sender)
			s.senders.byName[line.Sender] = from
		}
		from.heard = o.arrived
		s.senders.correctClock(from, o, o.arrived-toMicros(line.SentAt))
	}
	for i := range batch.Events {
		event := &batch.Events[i]
		// As in the Engine, a time after the batch's arrival is a bad clock.
		event.origin, event.late = o, event.At+o.correction > o.arrived+s.tolerance
		if event.At += o.correction; event.late {
			event.At = o.arrived
		}
		if event.Invalidation {
			s.namespaces[event.Namespace].logInvalidation(event)
		}
		s.schedule.add(event, event.At)
		s.latest = max(s.latest, event.At)
	}
	if until := s.latest - s.settle; until >= s.schedule.released*slotWidth+second {
		s.advance(until)
	}
}

// Finish returns the results by namespace, and how long the traffic lasted.
func (s *Simulation) Finish() (results []Simulated, observed time.Duration) {
	s.advance(s.latest + slotWidth)
	s.census()
	for _, n := range s.namespaces {
		results = append(results, n.Simulated)
	}
	return results, time.Duration(s.observed) * time.Microsecond
}

func (n *simulatedNamespace) logInvalidation(event *Event) {
	log := n.invalidations[event.ID]
	if log == nil {
		log = new(invalidationLog)
		n.invalidations[strings.Clone(event.ID)] = log
	}
	log.add(invalidation{at: event.At, latest: event.At + event.origin.clockLag, result: event.Result})
	n.Invalidations++
}

func (s *Simulation) advance(until Micros) {
	events, _ := s.schedule.release(until, math.MaxInt)
	for _, due := range events {
		if gap := due.due - s.now; gap > 0 && gap <= longestPause {
			s.observed += gap
		}
		s.now = max(s.now, due.due)
		if !due.event.Invalidation {
			s.read(s.namespaces[due.event.Namespace], due.event)
		}
		s.schedule.finish(due.event)
		if s.untilCensus--; s.untilCensus < 0 {
			s.census()
		}
	}
}

// in makes ent the entity of one cache.
func (ent *simulatedEntity) in(n *simulatedNamespace, cache int) *entity {
	ent.ns, ent.fill = n.caches[cache].ns, ent.entries[cache].fill
	return &ent.entity
}

func (n *simulatedNamespace) land(at Micros) {
	for i := range n.caches {
		n.caches[i].fills.land(at, func(f pendingFill) {
			ent := n.entities[f.entity.id]
			ent.entries[i].fill, ent.past = f.fill, nil // only the judge needs the past
		})
	}
}

func (s *Simulation) read(n *simulatedNamespace, event *Event) {
	n.land(event.At)
	n.countRead(event)
	ent := n.entities[event.ID]
	if ent == nil {
		ent = &simulatedEntity{entity: entity{id: strings.Clone(event.ID), digest: s.key.Digest(event.ID)}, entries: make([]simulatedEntry, len(n.caches))}
		n.entities[ent.id] = ent
		s.untilCensus -= censusSpacing
	}
	ent.scale = float64(event.origin.weight) / unsampledWeight
	fills := !event.late && fitsInCache(len(event.Text)) && (event.Value.Comparable() || event.Text == nil)
	for i := range n.caches {
		cache := &n.caches[i]
		if ent.in(n, i).holds(event.At) {
			s.hit(cache, ent, &ent.entries[i], event)
		} else if fills {
			f := ent.newFill(event.Value, event.At, event.At+event.Took)
			cache.fills.start(pendingFill{entity: &ent.entity, fill: f})
			ent.touched, ent.bytes = max(ent.touched, f.expires), float64(len(event.Text)+envelopeBytes)
		}
	}
}

func (n *simulatedNamespace) countRead(event *Event) {
	n.Reads++
	if event.Result == api.ResultHit {
		n.CachedReads++
	}
	if event.Text == nil {
		n.ReadsWithoutValue++
	}
	if event.late {
		n.LateReads++
	}
}

func (s *Simulation) hit(cache *simulatedCache, ent *simulatedEntity, entry *simulatedEntry, event *Event) {
	cache.Hits++
	cache.ScaledHits += ent.scale
	if event.At >= entry.verifiedUntil {
		entry.verifiedUntil = event.At + s.window
		cache.Verifications++
	}
	if served := entry.fill.value; served != event.Value && served.Comparable() && event.Value.Comparable() {
		if _, raced := ent.invalidations().emptied(event.At-s.tolerance, event.At+event.Took+s.tolerance); !raced {
			cache.StaleHits++
		}
	}
}

// census measures each cache, and forgets what no cache can serve any more.
func (s *Simulation) census() {
	s.untilCensus = 0
	for _, n := range s.namespaces {
		n.land(s.now)
		maps.DeleteFunc(n.entities, func(_ string, ent *simulatedEntity) bool { return ent.touched < s.now })
		maps.DeleteFunc(n.invalidations, func(id string, log *invalidationLog) bool {
			return log.latest < s.now-s.tolerance && n.entities[id] == nil
		})
		sizes := make([]struct{ entries, bytes float64 }, len(n.caches))
		for _, ent := range n.entities {
			for i := range sizes {
				if ent.in(n, i).holds(s.now) {
					sizes[i].entries, sizes[i].bytes = sizes[i].entries+ent.scale, sizes[i].bytes+ent.scale*ent.bytes
				}
			}
		}
		for i, cache := range n.caches {
			cache.PeakEntries, cache.PeakBytes = max(cache.PeakEntries, sizes[i].entries), max(cache.PeakBytes, sizes[i].bytes)
		}
		s.untilCensus += censusSpacing*len(n.entities) + len(n.invalidations)
	}
	maps.DeleteFunc(s.senders.byName, func(_ string, from *sender) bool { return from.heard < s.now-longestPause })
	s.untilCensus += len(s.senders.byName)
}
