package shadow

import (
	"hash/maphash"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/secret"
)

// documents lists what we remember under one path, such as users/{id}. With a million
// ids, each lookup misses the processor's caches, so an event makes only this one.
type documents struct {
	path string
	seed maphash.Seed
	// places holds no pointers or ids, so neither its growth nor the collector chases them
	// through memory. Of two ids whose hashes collide, the second finds no room.
	places map[uint64]int
	listed []*document
	swept  int // the place that forgetIdle has reached
}

// document is one id, with what each of its namespaces holds for it.
type document struct {
	table  *documents
	id     string
	digest secret.Digest // set by track, so an audit of a right entry never pays for it
	test   bool
	listed bool

	job      *job // that still takes reads
	entities *entity
	logs     *invalidationLog
}

func newDocuments(path string) *documents {
	return &documents{path: path, seed: maphash.MakeSeed(), places: map[uint64]int{}}
}

func (t *documents) hash(id string) uint64 { return maphash.String(t.seed, id) }

func (t *documents) lookUp(id string) *document {
	if place, known := t.places[t.hash(id)]; known && t.listed[place].id == id {
		return t.listed[place]
	}
	return nil
}

func (e *Engine) newDocument(ns *namespace, id string) document {
	return document{table: ns.documents, id: id, test: e.testRun(id) != ""}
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
	t, hash := doc.table, doc.table.hash(doc.id)
	if _, taken := t.places[hash]; !taken {
		t.places[hash], t.listed, doc.listed = len(t.listed), append(t.listed, doc), true
	}
	return doc.current()
}

// unlistIfEmpty gives the place of a document that holds nothing to the last one.
func (doc *document) unlistIfEmpty() {
	if !doc.listed || doc.job != nil || doc.entities != nil || doc.logs != nil {
		return
	}
	t, hash := doc.table, doc.table.hash(doc.id)
	place, heir := t.places[hash], last(t.listed)
	t.listed[place], t.places[t.hash(heir.id)] = heir, place
	t.listed, doc.listed = dropLast(t.listed), false
	delete(t.places, hash)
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
	doc := ns.documents.lookUp(id)
	var ent *entity
	if doc == nil {
		// One object is less work for the collector than two.
		both := &struct {
			doc document
			ent entity
		}{doc: e.newDocument(ns, id)}
		doc, ent = &both.doc, &both.ent
	} else if ent = doc.entity(ns, s); ent != nil {
		return ent
	} else {
		ent = new(entity)
	}
	ent.document, ent.ns, ent.side = doc, ns, s
	return ent
}

// track keeps ent for a while, if there is room.
func (e *Engine) track(ent *entity, now Micros) *entity {
	if ent.touched = now; ent.tracked {
		return ent
	}
	if ent.digest == (secret.Digest{}) {
		ent.digest = e.opts.Key.Digest(ent.id)
	}
	if e.tracked >= maxEntities {
		return ent
	}
	if doc := ent.list(); doc.listed && doc.entity(ent.ns, ent.side) == nil {
		doc.entities, ent.sibling, ent.tracked = ent, doc.entities, true
		e.tracked++
	}
	return ent
}

// forgetIdle goes on through each table, at a pace that sees all of it about once a minute.
func (e *Engine) forgetIdle(now, elapsed Micros) {
	for _, t := range e.tables {
		for visits := 1 + int64(len(t.listed))*min(elapsed, minute)/minute; visits > 0 && len(t.listed) > 0; {
			t.swept %= len(t.listed)
			doc := t.listed[t.swept]
			e.forgetIdleEntities(doc, now)
			e.forgetIdleLogs(doc, now)
			if doc.unlistIfEmpty(); doc.listed {
				t.swept, visits = t.swept+1, visits-1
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
