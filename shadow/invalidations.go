package shadow

import (
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

const maxLoggedInvalidations = 64

// invalidationLog holds an entity's recent invalidations, in time order. They are
// logged on arrival, so one that comes late still counts from its own time.
type invalidationLog struct {
	entries []invalidation
	latest  Micros
	// dropped is the time of the latest one that no longer fits.
	dropped Micros

	ns      *namespace
	sibling *invalidationLog
}

type invalidation struct {
	at, latest Micros // a slow clock leaves room for doubt
	result     api.Result
	version    version
}

func (i invalidation) empties() bool { return i.result != api.ResultInvalidateError }

func (log *invalidationLog) add(i invalidation) {
	at := len(log.entries)
	for at > 0 && log.entries[at-1].at > i.at {
		at--
	}
	log.entries = slices.Insert(log.entries, at, i)
	log.latest = max(log.latest, i.at)
	if len(log.entries) > maxLoggedInvalidations {
		log.dropped, log.entries = log.entries[0].latest, log.entries[1:]
	}
}

// emptied returns the latest time from from to to at which the shadow entry was emptied.
func (log *invalidationLog) emptied(from, to Micros) (at Micros, ok bool) {
	if log == nil {
		return 0, false
	}
	for _, i := range slices.Backward(log.entries) {
		if i.at <= to && i.latest >= from && i.empties() {
			return i.at, true
		}
	}
	return to, log.dropped >= from
}

// moreThan reports whether more than n invalidations may lie from from to to.
func (log *invalidationLog) moreThan(n int, from, to Micros) bool {
	if log == nil {
		return false
	}
	for _, i := range log.entries {
		if i.at <= to && i.latest >= from {
			n--
		}
	}
	return n < 0 || log.dropped >= from
}

// logInvalidation makes room, past the limit, for the log of an entity that is tracked.
func (e *Engine) logInvalidation(ns *namespace, event *queued) {
	doc := ns.documents.lookUp(event.id)
	if doc == nil {
		doc = new(e.newDocument(ns, event.id))
	}
	log := doc.log(ns)
	if log == nil {
		fits := e.tracked < maxEntities || doc.entity(ns, shadowSide) != nil || doc.entity(ns, liveSide) != nil
		if !fits || !doc.list().listed {
			e.senders.lose(event.at, event.at)
			return
		}
		log = &invalidationLog{ns: ns, sibling: doc.logs}
		doc.logs = log
		e.tracked++
	}
	log.add(event.asInvalidation(event.origin.version(ns)))
}

func (q *queued) asInvalidation(v version) invalidation {
	return invalidation{q.at - q.origin.perhapsTransit, q.origin.delayed(q.at, q.origin.clockLag), q.result, v}
}

func (ent *entity) invalidations() *invalidationLog { return ent.current().log(ent.ns) }
