package shadow

import (
	"context"
	"slices"
)

const maxRechecks = 100_000

// recheck is a live entry that is to be audited once due.
type recheck struct {
	ns  *namespace
	id  string
	due Micros
}

func (e *Engine) planRecheck(ns *namespace, event *queued, due Micros) {
	if len(e.rechecks) >= maxRechecks {
		e.tallyOf(event.origin).Unchecked++
		return
	}
	e.rechecks = append(e.rechecks, recheck{ns, event.id, due})
}

// Recheck audits the live entries of reads that came without a value, and of invalidations.
func (e *Engine) Recheck(ctx context.Context) {
	var owns []ownRead
	e.mu.Lock()
	now := e.now()
	e.rechecks = slices.DeleteFunc(e.rechecks, func(r recheck) bool {
		if r.due <= now {
			owns = append(owns, ownRead{ns: r.ns, id: r.id})
		}
		return r.due <= now
	})
	e.mu.Unlock()
	for page := range slices.Chunk(owns, keysPerCall) {
		_ = e.readLive(ctx, page) // each read's result says so
		e.submitAudits(page, ordinary)
	}
}
