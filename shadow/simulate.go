package shadow

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/secret"
)

// LongestPause is the longest gap between events that still counts as time observed.
const LongestPause = 10 * time.Minute

// A census waits for this many events for each entity that the last one found,
// or for the entities to double. So it costs little, and memory stays bounded.
const censusSpacing = 8

// Simulation takes traffic through the shadow cache at several TTLs at once, without
// a store, a source or a clock. Each read's own value stands for the truth.
type Simulation struct {
	key                       *secret.Key
	tolerance, settle, window Micros

	namespaces []*simulatedNamespace
	schedule   schedule
	released   []*queued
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
	ttl         time.Duration
	invalidated bool
	fills       fillQueue[*simulatedEntry]
}

// heard is what the cache knows of an entity's invalidations.
func (c *simulatedCache) heard(log *invalidationLog) *invalidationLog {
	if c.invalidated {
		return log
	}
	return nil
}

type simulatedEntity struct {
	digest       secret.Digest
	entries      []simulatedEntry // by cache
	lastExpiry   Micros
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
		schedule: newSchedule(0), senders: newSenders(verify),
	}
	for _, ladder := range ttls {
		n := &simulatedNamespace{entities: map[string]*simulatedEntity{}, invalidations: map[string]*invalidationLog{}}
		n.ByTTL, n.IfLost = make([]SimulatedCache, len(ladder)), make([]SimulatedCache, len(ladder))
		for i, ttl := range ladder {
			n.caches = append(n.caches,
				simulatedCache{SimulatedCache: &n.ByTTL[i], ttl: ttl, invalidated: true}, simulatedCache{SimulatedCache: &n.IfLost[i], ttl: ttl})
		}
		s.namespaces = append(s.namespaces, n)
	}
	return s
}

// Ingest takes batches in the order of their arrival. Only the length of an event's Text matters.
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
		from.seen.add(line.Seq, line.Seq, maxSeqRanges)
		s.senders.correctClock(from, batch, o)
	}
	events := make([]queued, len(batch.Events))
	for i := range events {
		event := &events[i]
		if *event = newQueued(&batch.Events[i], o, s.senders.clockSlack); event.invalidation {
			s.namespaces[event.namespace].logInvalidation(event)
		}
		event.at = event.due()
		s.schedule.add(event)
		s.latest = max(s.latest, event.at)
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

func (n *simulatedNamespace) logInvalidation(event *queued) {
	log := n.invalidations[event.id]
	if log == nil {
		log = new(invalidationLog)
		n.invalidations[strings.Clone(event.id)] = log
	}
	log.add(event.asInvalidation(version{}))
	n.Invalidations++
}

func (s *Simulation) advance(until Micros) {
	s.released, _ = s.schedule.release(emptied(s.released), until, math.MaxInt)
	for _, event := range s.released {
		if gap := event.at - s.now; gap > 0 && gap <= LongestPause.Microseconds() {
			s.observed += gap
		}
		s.now = max(s.now, event.at)
		if !event.invalidation {
			s.read(s.namespaces[event.namespace], event)
		}
		s.schedule.finish(event)
		if s.untilCensus--; s.untilCensus < 0 {
			s.census()
		}
	}
}

func (n *simulatedNamespace) land(at Micros) {
	for i := range n.caches {
		n.caches[i].fills.land(at, func(f pendingFill[*simulatedEntry]) { f.entity.fill = f.fill })
	}
}

func (s *Simulation) read(n *simulatedNamespace, event *queued) {
	n.land(event.at)
	n.countRead(event)
	ent, log := n.entities[event.id], n.invalidations[event.id]
	if ent == nil {
		ent = &simulatedEntity{digest: s.key.Digest(event.id), entries: make([]simulatedEntry, len(n.caches))}
		n.entities[strings.Clone(event.id)] = ent
		s.untilCensus -= censusSpacing
	}
	ent.scale = float64(event.origin.weight) / unsampledWeight
	fills := event.mayFill() && fitsInCache(int(event.size)) && (event.value.Comparable() || !event.hasValue())
	for i := range n.caches {
		cache, entry := &n.caches[i], &ent.entries[i]
		if entry.fill.serves(event.at, cache.heard(log)) {
			cache.ScaledHits += ent.scale
			s.hit(cache.SimulatedCache, entry, cache.heard(log), event)
		} else if fills {
			f := event.fill(ent.digest, cache.ttl)
			cache.fills.start(pendingFill[*simulatedEntry]{entity: entry, fill: f})
			ent.lastExpiry, ent.bytes = max(ent.lastExpiry, f.expires), float64(event.size+envelopeBytes)
		}
	}
}

func (n *simulatedNamespace) countRead(event *queued) {
	n.Reads++
	if event.result == api.ResultHit {
		n.CachedReads++
	}
	if !event.hasValue() {
		n.ReadsWithoutValue++
	}
	if event.late {
		n.LateReads++
	}
}

func (s *Simulation) hit(cache *SimulatedCache, entry *simulatedEntry, log *invalidationLog, event *queued) {
	cache.Hits++
	if event.at >= entry.verifiedUntil {
		entry.verifiedUntil = event.at + s.window
		cache.Verifications++
	}
	if served := entry.fill.value; served != event.value && served.Comparable() && event.value.Comparable() {
		if _, raced := log.emptied(event.at-s.tolerance, event.end()+s.tolerance); !raced {
			cache.StaleHits++
		}
	}
}

// census measures each cache, and forgets what no cache can serve any more.
func (s *Simulation) census() {
	s.untilCensus = 0
	for _, n := range s.namespaces {
		n.land(s.now)
		maps.DeleteFunc(n.entities, func(_ string, ent *simulatedEntity) bool { return ent.lastExpiry < s.now })
		maps.DeleteFunc(n.invalidations, func(id string, log *invalidationLog) bool {
			return log.latest < s.now-s.tolerance && n.entities[id] == nil
		})
		sizes := make([]struct{ entries, bytes float64 }, len(n.caches))
		for id, ent := range n.entities {
			log := n.invalidations[id]
			for i := range sizes {
				if ent.entries[i].fill.serves(s.now, n.caches[i].heard(log)) {
					sizes[i].entries, sizes[i].bytes = sizes[i].entries+ent.scale, sizes[i].bytes+ent.scale*ent.bytes
				}
			}
		}
		for i, cache := range n.caches {
			cache.PeakEntries, cache.PeakBytes = max(cache.PeakEntries, sizes[i].entries), max(cache.PeakBytes, sizes[i].bytes)
		}
		s.untilCensus += censusSpacing*len(n.entities) + len(n.invalidations)
	}
	maps.DeleteFunc(s.senders.byName, func(_ string, from *sender) bool { return from.heard < s.now-LongestPause.Microseconds() })
	s.untilCensus += len(s.senders.byName)
}
