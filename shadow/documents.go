package shadow

import (
	"hash/maphash"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
	"github.com/shadowd/shadowd/shadow/secret"
)

// documents lists what we remember under one path, such as users/{id}. With a million
// ids, each lookup misses the processor's caches, so an event makes only this one.
type documents struct {
	home *projection.Namespace // any with this path
	seed maphash.Seed
	// byHash grows without reading the ids again. Of two that collide, the second finds no room.
	byHash map[uint64]*document
}

// document is one id, with what each of its namespaces holds for it.
type document struct {
	table  *documents
	id     string
	digest secret.Digest
	test   bool
	listed bool

	job      *job // that still takes reads
	entities *entity
	logs     *invalidationLog
}

func newDocuments(home *projection.Namespace) *documents {
	return &documents{home, maphash.MakeSeed(), map[uint64]*document{}}
}

func (t *documents) hash(id string) uint64 { return maphash.String(t.seed, id) }

func (t *documents) lookUp(id string) *document {
	if doc := t.byHash[t.hash(id)]; doc != nil && doc.id == id {
		return doc
	}
	return nil
}

// document returns the listed one, or else a fresh one.
func (e *Engine) document(ns *namespace, id string) *document {
	if doc := ns.documents.lookUp(id); doc != nil {
		return doc
	}
	return &document{table: ns.documents, id: id, digest: e.opts.Key.Digest(id), test: e.testRun(id) != ""}
}

// current is doc, unless another has been listed for its id since.
func (doc *document) current() *document {
	if !doc.listed {
		if listed := doc.table.lookUp(doc.id); listed != nil {
			return listed
		}
	}
	return doc
}

// list returns the current document, listed if there is room.
func (doc *document) list() *document {
	if doc.listed {
		return doc
	}
	hash := doc.table.hash(doc.id)
	if doc.table.byHash[hash] == nil {
		doc.table.byHash[hash], doc.listed = doc, true
	}
	return doc.current()
}

func (doc *document) unlistIfEmpty() {
	if doc.listed && doc.job == nil && doc.entities == nil && doc.logs == nil {
		delete(doc.table.byHash, doc.table.hash(doc.id))
		doc.listed = false
	}
}

func (doc *document) entity(ns *namespace, s side) *entity {
	ent := doc.entities
	for ent != nil && (ent.ns != ns || ent.side != s) {
		ent = ent.sibling
	}
	return ent
}

func (doc *document) log(ns *namespace) *invalidationLog {
	log := doc.logs
	for log != nil && log.ns != ns {
		log = log.sibling
	}
	return log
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
	doc := e.document(ns, id)
	if ent := doc.entity(ns, s); ent != nil {
		return ent
	}
	ent := &entity{document: doc, ns: ns, side: s}
	if s == liveSide {
		ent.live = new(liveEntity)
	}
	return ent
}

// track keeps ent for a while, if there is room.
func (e *Engine) track(ent *entity, now Micros) *entity {
	if ent.touched = now; ent.tracked || e.tracked >= MaxEntities {
		return ent
	}
	if doc := ent.list(); doc.listed && doc.entity(ent.ns, ent.side) == nil {
		doc.entities, ent.sibling, ent.tracked = ent, doc.entities, true
		e.tracked++
	}
	return ent
}

// forgetIdle looks at a random part of each table, so that all is seen about once a minute.
func (e *Engine) forgetIdle(now, elapsed Micros) {
	for _, table := range e.tables {
		visits := 1 + int64(len(table.byHash))*min(elapsed, minute)/minute
		for _, doc := range table.byHash {
			e.forgetIdleEntities(doc, now)
			e.forgetIdleLogs(doc, now)
			if doc.unlistIfEmpty(); doc.listed {
				visits--
			}
			if visits == 0 {
				break
			}
		}
	}
}

func (e *Engine) forgetIdleEntities(doc *document, now Micros) {
	for link := &doc.entities; *link != nil; {
		if ent := *link; now-ent.touched > ent.ns.memory() {
			e.forgetServed(ent)
			*link, ent.sibling, ent.tracked = ent.sibling, nil, false
			e.tracked--
		} else {
			link = &ent.sibling
		}
	}
}

func (e *Engine) forgetIdleLogs(doc *document, now Micros) {
	for link := &doc.logs; *link != nil; {
		if log := *link; now-log.latest > log.ns.memory() {
			*link = log.sibling
			e.tracked--
		} else {
			link = &log.sibling
		}
	}
}
