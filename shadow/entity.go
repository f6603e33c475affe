package shadow

import (
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
)

// side separates the cache that we simulate from the one that the app runs.
type side uint8

const (
	shadowSide side = iota
	liveSide
)

// namespace is a projection with all that we remember of its traffic.
type namespace struct {
	*projection.Namespace
	index int
	ttl   Micros
	// documents holds the jobs that still take reads, by id. Namespaces of one document share it.
	documents     map[string]*job
	entities      [2]map[string]*entity
	invalidations map[string]*invalidationLog
	pending       map[string]Pending // by test run
	controls      [2]controlSample   // real and test traffic
	mirrored      bool
}

func newNamespaces(projections []*projection.Namespace) []*namespace {
	namespaces := make([]*namespace, len(projections))
	documents := map[string]map[string]*job{}
	for i, p := range projections {
		if documents[p.Document] == nil {
			documents[p.Document] = map[string]*job{}
		}
		namespaces[i] = &namespace{
			Namespace: p, index: i, ttl: p.TTL.Microseconds(), documents: documents[p.Document],
			entities: [2]map[string]*entity{{}, {}}, invalidations: map[string]*invalidationLog{}, pending: map[string]Pending{},
		}
	}
	return namespaces
}

func (e *Engine) namespace(name string) *namespace {
	if i := slices.IndexFunc(e.namespaces, func(ns *namespace) bool { return ns.Name == name }); i >= 0 {
		return e.namespaces[i]
	}
	return nil
}

func (ns *namespace) addPending(run string, reads, suspects int) {
	if run == "" {
		if reads = 0; suspects == 0 {
			return
		}
	}
	pending := Pending{ns.Name, run, ns.pending[run].Reads + reads, ns.pending[run].Suspects + suspects}
	if ns.pending[run] = pending; pending.Reads == 0 && pending.Suspects == 0 {
		delete(ns.pending, run)
	}
}

// entity is one id in one namespace, on one side. A million are kept, so what
// few of them need lives behind a pointer.
type entity struct {
	ns      *namespace
	id      string
	digest  secret.Digest
	side    side
	test    bool
	tracked bool
	// filledInStep is the trip to the shadow store that writes the latest fill.
	filledInStep uint32
	touched      Micros
	fill         fill // the latest
	past         *past
	live         *liveEntity
}

// fill is one value stored in a cache.
type fill struct {
	value      projection.Digest
	start, end Micros // of the read that fetched it
	expires    Micros
}

// past exists once an entity has changed or been wrong.
type past struct {
	fills    []fill // before the latest
	trial    trial
	episodes []*episode
	// The latest mismatch that got no verdict.
	unresolvedValue projection.Digest
	unresolvedAt    Micros
}

const maxPastFills = 16

func (ent *entity) remember() *past {
	if ent.past == nil {
		ent.past = new(past)
	}
	return ent.past
}

func (ent *entity) setFill(f fill) {
	if old := ent.fill; old.end != 0 && (old.value != f.value || ent.past != nil) {
		p := ent.remember()
		p.fills = append(p.fills[max(0, len(p.fills)-maxPastFills+1):], old)
	}
	ent.fill = f
}

// fillsOf lists the known fills with value, oldest first.
func (ent *entity) fillsOf(value projection.Digest) (fills []fill) {
	if ent.past != nil {
		for _, f := range ent.past.fills {
			if f.value == value {
				fills = append(fills, f)
			}
		}
	}
	if ent.fill.end != 0 && ent.fill.value == value {
		fills = append(fills, ent.fill)
	}
	return fills
}

func (e *Engine) testRun(id string) string { return api.TestRun(e.opts.TestPrefix, id) }

func (e *Engine) runOf(ent *entity) string {
	if !ent.test {
		return ""
	}
	return e.testRun(ent.id)
}

// find returns the entity that we track, or else a fresh one that we don't.
func (e *Engine) find(ns *namespace, s side, id string) *entity {
	if ent := ns.entities[s][id]; ent != nil {
		return ent
	}
	ent := &entity{ns: ns, id: id, side: s, digest: e.opts.Key.Digest(id), test: e.testRun(id) != ""}
	if s == liveSide {
		ent.live = new(liveEntity)
	}
	return ent
}

// track keeps ent for a while, if there is room.
func (e *Engine) track(ent *entity, now Micros) *entity {
	ent.touched = now
	if !ent.tracked && e.tracked < MaxEntities && ent.ns.entities[ent.side][ent.id] == nil {
		ent.ns.entities[ent.side][ent.id], ent.tracked = ent, true
		e.tracked++
	}
	return ent
}

// memory is how long an idle entity or invalidation can still bear on a verdict.
func (ns *namespace) memory() Micros { return 2*ns.ttl + maxWait + minute }

// forgetIdle looks at a random part of each table, so that all is seen about once a minute.
func (e *Engine) forgetIdle(now, elapsed Micros) {
	for _, ns := range e.namespaces {
		idleSince := now - ns.memory()
		for _, entities := range ns.entities {
			e.tracked -= sweep(entities, elapsed, func(ent *entity) bool {
				if ent.touched >= idleSince {
					return false
				}
				e.forgetServed(ent)
				ent.tracked = false
				return true
			})
		}
		e.tracked -= sweep(ns.invalidations, elapsed, func(log *invalidationLog) bool { return log.latest < idleSince })
	}
}

func sweep[V any](table map[string]V, elapsed Micros, forget func(V) bool) (forgotten int) {
	visits := 1 + int64(len(table))*min(elapsed, minute)/minute
	for id, value := range table {
		if forget(value) {
			delete(table, id)
			forgotten++
		} else if visits--; visits == 0 {
			break
		}
	}
	return forgotten
}
