package shadow

import (
	"cmp"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

// releaseHeld settles the wrong reads for which every sender has had its say.
func (e *Engine) releaseHeld(now Micros) {
	if len(e.held) == 0 {
		return
	}
	e.senders.review(now)
	e.held = slices.DeleteFunc(e.held, func(r *read) bool {
		reported := e.senders.reported >= e.lastRelevant(r)
		if !reported && !e.draining && now-r.heldAt <= maxWait {
			return false
		}
		if !reported {
			e.senders.lose(e.senders.reported, e.lastRelevant(r))
		}
		e.settleRead(r, e.standingVerdict(r))
		return true
	})
}

// lastRelevant is the time of the last invalidation that can bear on a wrong read.
func (e *Engine) lastRelevant(r *read) Micros {
	if r.assumed {
		return r.to + 2*e.tolerance
	}
	return r.from
}

// standingVerdict withdraws a wrong verdict that rests on events which may be lost or mistimed.
func (e *Engine) standingVerdict(r *read) api.Verdict {
	ep, losses := r.episode, e.senders.losses
	if e.senders.doubts(r.origin, r.from) || e.mayBeTransit(r) {
		return api.Unverified
	}
	if r.assumed && e.mayHideWrite(r) {
		return api.Unverified
	}
	if r.entity.side == shadowSide && r.mode != api.ModeControl {
		if _, emptied := r.entity.invalidations().emptied(r.filled.end, r.from); emptied {
			r.differs = false // its invalidation reached us late, so this was never a hit
			return api.Unverified
		}
		if losses.overlaps(cmp.Or(ep.superseded, r.filled.start), r.from) {
			return api.Unverified
		}
	}
	// A fill that we never heard of may have read the document in a life too short for our probes.
	if ep.verdict == api.Divergent && ep.finding == nil && ep.assumedSince < r.from && losses.overlaps(ep.assumedSince, r.from) {
		ep.verdict = api.Stale
	}
	return ep.verdict
}

// mayHideWrite reports that a write between two probes of a missing document may have made
// the value true for a moment. The invalidation of a proved deletion is no sign of one.
func (e *Engine) mayHideWrite(r *read) bool {
	from, to, explained := r.from-e.tolerance, e.lastRelevant(r), 0
	if r.deleted != 0 {
		from, explained = r.deleted, 1
	}
	return e.senders.losses.overlaps(from, to) || r.entity.invalidations().moreThan(explained, from, to)
}

// abandon ends a read that can't be judged. A fair one was admitted, so it counts as unverified.
func (e *Engine) abandon(r *read, reason string) {
	if r.isOwn() {
		if r.reply.Error = reason; r.reply.Result != api.ResultHit {
			e.finish(r)
			return
		}
	}
	if r.isFair() || r.differs || r.isOwn() {
		e.settleRead(r, api.Unverified)
	} else {
		e.settleRead(r, api.Skipped)
	}
}

func (e *Engine) settleRead(r *read, verdict api.Verdict) {
	evidence := e.evidenceOf(r.entity, r.mode, r.origin)
	if r.isFair() {
		evidence.countVerdict(r.entity, verdict)
	} else {
		evidence.Counts[Verdicts(verdict)]++
	}
	if r.isOwn() {
		r.reply.Verdict = verdict
	}
	switch verdict {
	case api.Unverified:
		if r.differs && r.isFair() {
			evidence.Counts[UnresolvedReads]++
			r.entity.countUnresolvedChange(r, evidence)
		}
	case api.Stale, api.Divergent:
		e.report(r, evidence)
		fallthrough
	case api.Raced:
		if r.access != "" {
			evidence.Counts[WrongAccess(r.access)]++
		}
	}
	e.finish(r)
}

func (e *Engine) finish(r *read) {
	suspects := 0
	if r.suspect {
		suspects = -1
	}
	r.entity.ns.addPending(e.runOf(r.entity), -1, suspects)
	e.jobs.reads--
	e.jobs.detailBytes -= r.details.bytes()
	if r.isOwn() {
		r.reply.settled()
	}
	e.done(r.origin)
}
