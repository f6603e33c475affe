package shadow

import (
	"cmp"
	"slices"
	"sync"

	"github.com/shadowd/shadowd/shadow/api"
)

const maxSourceTries = 3

// hearing is a job from its first source read to its last verdict.
type hearing struct {
	doc        *document
	namespaces namespaceSet
	// Both are taken from their ends. Later reads are decided first, since a reply also proves the
	// time before its read_time. The earliest wrong one is explained first, so that its episode serves the rest.
	undecided, wrong []*read

	facts        timeline
	probe        Micros // the instant to read next, or zero for now
	notBefore    Micros
	failures     int
	rereads      int
	clockDiffers bool

	// Set by the latest call to the source.
	answer   fact
	answered bool
	took     Micros
	skewed   bool
}

// Most hearings are over in one round, so the next round uses them again.
var hearings = sync.Pool{New: func() any { return new(hearing) }}

func newHearing(j *job) *hearing {
	h := hearings.Get().(*hearing)
	h.doc, h.namespaces = j.doc, j.namespaces
	for r := j.latest; r != nil; r = r.earlier {
		h.undecided = append(h.undecided, r)
	}
	slices.Reverse(h.undecided)
	slices.SortStableFunc(h.undecided, func(a, b *read) int { return cmp.Compare(a.to, b.to) })
	return h
}

func (h *hearing) close() {
	*h = hearing{undecided: h.undecided, facts: emptied(h.facts)}
	hearings.Put(h)
}

func (h *hearing) mayReadAgain(needed Micros) bool {
	const maxRereads = 3
	ahead := needed - h.facts.horizon()
	return ahead > 0 && ahead <= maxAhead && h.rereads < maxRereads
}

// resume takes a hearing as far as its timeline allows, and queues it again if that isn't to the end.
func (e *Engine) resume(h *hearing, now Micros) {
	if !h.answered {
		e.tally.SourceErrors++
		if h.failures++; h.failures >= maxSourceTries || slices.ContainsFunc(h.undecided, (*read).isOwn) {
			e.abandonHearing(h, "the source did not answer")
			return
		}
		h.notBefore = now + Micros(h.failures)*second
		e.jobs.resumed = append(e.jobs.resumed, h)
		return
	}
	e.takeAnswer(h)
	probe := e.decideAll(h)
	if probe == 0 {
		probe = e.explainAll(h, now)
	}
	switch h.probe = probe; probe {
	case 0:
		h.close()
		return
	case readAgain:
		h.rereads++
		h.probe, h.notBefore = 0, now+last(h.undecided).to+e.tolerance-h.facts.horizon()
	}
	e.jobs.resumed = append(e.jobs.resumed, h)
}

func (e *Engine) takeAnswer(h *hearing) {
	e.tally.SourceReads++
	isFirst := len(h.facts) == 0
	if isFirst && h.undecided[0].mode == api.ModeLive {
		e.budget.sampleReads++
	} else {
		e.budget.otherReads++
	}
	if h.skewed {
		e.tally.ClockDisagreements++
	}
	h.facts.add(h.answer)
	h.answered, h.clockDiffers = false, h.clockDiffers || h.skewed
	if !isFirst {
		return
	}
	for _, r := range h.undecided {
		truth := h.answer.digest(r.entity.ns)
		if live := r.entity.live; live != nil && !h.skewed {
			live.proof.value, live.proof.from, live.proof.to = truth, h.answer.from, h.answer.to
		}
		if r.isOwn() {
			r.reply.answered, r.reply.truth, r.reply.fields, r.reply.SourceSeconds = true, truth, h.answer.fields, toSeconds(h.took)
		}
	}
}

func (e *Engine) decideAll(h *hearing) (probe Micros) {
	for ; len(h.undecided) > 0; h.undecided = dropLast(h.undecided) {
		r := last(h.undecided)
		if r.isOwn() && r.reply.Result != api.ResultHit {
			e.finish(r) // a miss only wanted the value
			continue
		}
		verdict, probe := e.decide(h, r)
		switch {
		case probe != 0:
			r.probes++
			return probe
		case verdict != "":
			e.settleRead(r, verdict)
		default:
			r.probes = 0
			e.markSuspect(r)
			h.wrong = append(h.wrong, r)
		}
	}
	return 0
}

func (e *Engine) explainAll(h *hearing, now Micros) (probe Micros) {
	for ; len(h.wrong) > 0; h.wrong = dropLast(h.wrong) {
		r := last(h.wrong)
		if r.episode, probe = e.explain(h, r); probe != 0 {
			r.probes++
			return probe
		}
		if r.episode == nil {
			e.settleRead(r, api.Unverified)
			continue
		}
		r.episode.wrongThrough = max(r.episode.wrongThrough, min(r.to+e.tolerance, h.facts.horizon()))
		r.access, r.heldAt = h.accessOf(r, r.episode.grant), now
		e.track(r.entity, now)
		e.held = append(e.held, r)
	}
	return 0
}

func (e *Engine) abandonHearing(h *hearing, reason string) {
	for _, r := range append(h.undecided, h.wrong...) {
		e.abandon(r, reason)
	}
}
