package shadow

import (
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

// maxWait is how long a read may wait for the budget, or for senders to report.
const maxWait = 2 * minute

// job is the reads of one document that wait to share its source reads.
type job struct {
	doc        *document
	latest     *read // nil once the job has started
	namespaces namespaceSet
	due        Micros
	class      priority
}

// jobQueues orders the jobs. A job that moves up is queued again, and passed over in its old place.
type jobQueues struct {
	immediate   []*job // asked for by a check
	waiting     [priorities][]*job
	resumed     []*hearing // need another read
	counts      [priorities]int
	reads       int
	detailBytes int
}

// ahead counts the waiting jobs that come no later than those of class.
func (q *jobQueues) ahead(class priority) (jobs int) {
	for _, count := range q.counts[:class+1] {
		jobs += count
	}
	return jobs
}

func (q *jobQueues) wait(j *job, class priority) {
	j.class = class
	q.counts[class]++
	q.waiting[class] = append(q.waiting[class], j)
}

// submit makes a read wait for the next source read of its document.
func (e *Engine) submit(r *read, class priority) {
	q, ent := &e.jobs, r.entity
	if q.detailBytes >= maxKeptDetails {
		r.details = nil
	}
	r.origin.outstanding++
	q.reads, q.detailBytes = q.reads+1, q.detailBytes+r.details.bytes()
	ent.ns.addPending(e.runOf(ent), 1, 0)
	doc := ent.list()
	j := doc.job
	if q.reads > maxWaitingReads || (j == nil && class != background && !e.budget.affords(q.ahead(class), maxWait)) {
		doc.unlistIfEmpty()
		e.abandon(r, "the budget is spent")
		return
	}
	e.markSuspect(r)
	if j == nil {
		j = &job{doc: doc, due: min(r.from, r.origin.arrived) + e.window}
		if r.isOwn() {
			j.due = r.from
		}
		j.due, doc.job = max(j.due, r.origin.arrived), j
		q.wait(j, class)
	} else if class < j.class {
		q.counts[j.class]--
		q.wait(j, class)
	}
	if r.isOwn() && class == urgent {
		q.immediate = append(q.immediate, j)
	}
	j.namespaces |= 1 << ent.ns.index
	j.latest, r.earlier = r, j.latest
}

// markSuspect tells the gates of a mismatch before it has a verdict.
func (e *Engine) markSuspect(r *read) {
	if r.differs && !r.suspect && r.mode != api.ModeControl {
		r.suspect = true
		r.entity.ns.addPending(e.runOf(r.entity), 0, 1)
	}
}

// start closes a job to further reads.
func (q *jobQueues) start(j *job) *hearing {
	h := newHearing(j)
	q.counts[j.class]--
	j.latest, j.doc.job = nil, nil
	j.doc.unlistIfEmpty()
	return h
}

// takeRound returns the hearings to read for now, as many as limit and the budget allow.
func (e *Engine) takeRound(now Micros, limit int) (taken []*hearing) {
	q := &e.jobs
	limit = min(limit, e.budget.available(now))
	// Explaining a few documents must not keep the others from being decided, so at first it gets only half.
	taken = q.takeResumed(taken, now, (limit+1)/2)
	take := func(queue *[]*job, evenIfEarly bool) {
		for ; len(*queue) > 0; (*queue)[0], *queue = nil, (*queue)[1:] {
			switch j := (*queue)[0]; {
			case j.latest == nil:
			case now-j.due > maxWait && j.class != background:
				e.abandonHearing(q.start(j), "the budget is spent")
			case len(taken) < limit && (j.due <= now || evenIfEarly):
				taken = append(taken, q.start(j))
			default:
				return
			}
		}
	}
	take(&q.immediate, true)
	for class := range q.waiting {
		take(&q.waiting[class], e.draining)
	}
	taken = q.takeResumed(taken, now, limit)
	e.budget.spend(now, len(taken))
	return taken
}

func (q *jobQueues) takeResumed(taken []*hearing, now Micros, limit int) []*hearing {
	q.resumed = slices.DeleteFunc(q.resumed, func(h *hearing) bool {
		ready := len(taken) < limit && h.notBefore <= now
		if ready {
			taken = append(taken, h)
		}
		return ready
	})
	return taken
}

// Abandon counts everything that is still in hand as not verified. Run must have returned.
func (e *Engine) Abandon() {
	e.mu.Lock()
	defer e.mu.Unlock()
	const reason = "shadowd is shutting down"
	events, _ := e.schedule.release(nil, e.now()+retention, maxQueuedEvents*2)
	for _, event := range events {
		e.tally.Abandoned++
		e.finishEvent(event)
	}
	for _, h := range e.jobs.resumed {
		e.abandonHearing(h, reason)
	}
	for _, queue := range e.jobs.waiting {
		for _, j := range queue {
			if j.latest != nil {
				e.abandonHearing(e.jobs.start(j), reason)
			}
		}
	}
	for _, r := range e.held {
		e.abandon(r, reason)
	}
	e.jobs.resumed, e.held = nil, nil
}
