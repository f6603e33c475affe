package shadow

import (
	"bytes"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

const (
	// maxWait is how long a read may wait for the budget, or for senders to report.
	maxWait = 2 * minute
	// A served value is kept only to describe it if it proves divergent, so a large one isn't.
	maxKeptText  = 4 << 10
	maxKeptTexts = 64 << 20
)

// read is a value that waits for its verdict.
type read struct {
	entity      *entity
	origin      *origin
	profile     *profile
	mode        api.Mode
	from, to    Micros
	value       projection.Digest
	text        []byte
	traceparent string
	reply       *reply // for a read that we made ourselves
	*inquiry

	// wasServed marks an audit of a hit that the app really served.
	wasServed bool
	differs   bool // known to differ from the source
	suspect   bool // counted in Pending
}

// inquiry is what a read needs once it is more than a plain match.
type inquiry struct {
	// For a shadow hit, fetched is the value that the app read from the source instead.
	fetched projection.Digest
	filled  fill

	probes  int
	assumed bool   // wrong, given that its document was missing between two probes
	deleted Micros // just before those probes, or zero
	fields  []string
	grant   grant
	access  api.Access
	episode *episode
	heldAt  Micros
}

func newRead(ent *entity, mode api.Mode, event *Event) *read {
	return &read{
		entity: ent, origin: event.origin, profile: event.origin.profile, mode: mode,
		from: event.At, to: event.At + event.Took, value: event.Value, traceparent: event.traceparent,
	}
}

func (r *read) isOwn() bool { return r.reply != nil }

func (r *read) isFair() bool { return r.mode == api.ModeShadow || r.mode == api.ModeLive }

func (e *Engine) keepText(r *read, text []byte) {
	if len(text) <= maxKeptText && e.jobs.textBytes < maxKeptTexts {
		r.text = bytes.Clone(text)
		e.jobs.textBytes += len(text)
	}
}

// job is the reads of one document that share its source reads.
type job struct {
	home       *namespace // any of its namespaces
	id         string
	namespaces namespaceSet
	due        Micros
	class      priority
	started    bool
	undecided  []*read
	wrong      []*read

	facts        timeline
	probe        Micros // the instant to read next, or zero for now
	notBefore    Micros
	failures     int
	rereads      int
	clockDiffers bool

	// Set by the latest call to the source.
	answer timeline // one fact, or nil
	took   Micros
	skewed bool
}

func (j *job) mayReadAgain(needed Micros) bool {
	const maxRereads = 3
	ahead := needed - j.facts.horizon()
	return ahead > 0 && ahead <= maxAhead && j.rereads < maxRereads
}

// jobQueues orders the jobs. A job that moves up is queued again, and passed over in its old place.
type jobQueues struct {
	immediate []*job // asked for by a check
	resumed   []*job // need another read
	waiting   [priorities][]*job
	counts    [priorities]int
	reads     int
	textBytes int
}

// ahead counts the waiting jobs that come no later than those of class.
func (q *jobQueues) ahead(class priority) (jobs int) {
	for _, count := range q.counts[:class+1] {
		jobs += count
	}
	return jobs
}

// submit makes a read wait for the next source read of its document.
func (e *Engine) submit(r *read, class priority) {
	q, ent := &e.jobs, r.entity
	j := ent.ns.documents[ent.id]
	r.origin.outstanding++
	q.reads++
	ent.ns.addPending(e.runOf(ent), 1, 0)
	if q.reads > MaxWaitingReads || (j == nil && class != background && !e.budget.affords(q.ahead(class), maxWait)) {
		e.abandon(r, "the budget is spent")
		return
	}
	e.markSuspect(r)
	if j == nil {
		j = &job{home: ent.ns, id: ent.id, class: class, due: min(r.from, r.origin.arrived) + e.window}
		if r.isOwn() {
			j.due = r.from
		}
		j.due = max(j.due, r.origin.arrived)
		ent.ns.documents[ent.id] = j
		q.counts[class]++
		q.waiting[class] = append(q.waiting[class], j)
	} else if class < j.class {
		q.counts[j.class]--
		j.class = class
		q.counts[class]++
		q.waiting[class] = append(q.waiting[class], j)
	}
	if r.isOwn() && class == urgent {
		q.immediate = append(q.immediate, j)
	}
	j.namespaces |= 1 << ent.ns.index
	j.undecided = append(j.undecided, r)
}

// markSuspect tells the gates of a mismatch before it has a verdict.
func (e *Engine) markSuspect(r *read) {
	if r.differs && !r.suspect && r.mode != api.ModeControl {
		r.suspect = true
		r.entity.ns.addPending(e.runOf(r.entity), 0, 1)
	}
}

func (q *jobQueues) start(j *job) {
	j.started = true
	q.counts[j.class]--
	delete(j.home.documents, j.id)
}

// takeJobs returns the jobs to read for now, as many as limit and the budget allow.
func (e *Engine) takeJobs(now Micros, limit int) (taken []*job) {
	q := &e.jobs
	limit = min(limit, e.budget.available(now))
	// Explaining a few documents must not keep the others from being decided, so at first it gets only half.
	taken = q.takeResumed(taken, now, (limit+1)/2)
	take := func(queue *[]*job, evenIfEarly bool) {
		for ; len(*queue) > 0; (*queue)[0], *queue = nil, (*queue)[1:] {
			switch j := (*queue)[0]; {
			case j.started:
			case now-j.due > maxWait && j.class != background:
				q.start(j)
				e.abandonJob(j, "the budget is spent")
			case len(taken) < limit && (j.due <= now || evenIfEarly):
				q.start(j)
				taken = append(taken, j)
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

func (q *jobQueues) takeResumed(taken []*job, now Micros, limit int) []*job {
	q.resumed = slices.DeleteFunc(q.resumed, func(j *job) bool {
		ready := len(taken) < limit && j.notBefore <= now
		if ready {
			taken = append(taken, j)
		}
		return ready
	})
	return taken
}

func (e *Engine) abandonJob(j *job, reason string) {
	for _, r := range append(j.undecided, j.wrong...) {
		e.abandon(r, reason)
	}
	j.undecided, j.wrong = nil, nil
}

// Abandon counts everything that is still in hand as not verified. Run must have returned.
func (e *Engine) Abandon() {
	e.mu.Lock()
	defer e.mu.Unlock()
	const reason = "shadowd is shutting down"
	events, _ := e.schedule.release(e.now()+retention, MaxQueuedEvents*2)
	for _, due := range events {
		e.tally.Abandoned++
		e.finishEvent(e.namespaces[due.event.Namespace], due.event)
	}
	for _, j := range e.jobs.resumed {
		e.abandonJob(j, reason)
	}
	for _, queue := range e.jobs.waiting {
		for _, j := range queue {
			if !j.started {
				e.jobs.start(j)
				e.abandonJob(j, reason)
			}
		}
	}
	for _, r := range e.held {
		e.abandon(r, reason)
	}
	e.jobs.resumed, e.held = nil, nil
}
