package shadow

import (
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

// The most source reads spent on one read: deciding it, walking back to its
// value version by version, and then halving towards the superseding write.
const (
	maxDecideProbes = 64
	maxWalkProbes   = 96
	maxLeapProbes   = 48
)

const (
	// readAgain, in place of an instant to probe, asks for a later reply than the timeline has.
	readAgain Micros = -1
	// maxAhead is how far beyond the source's clock a read may end and still be waited for.
	maxAhead = 10 * second
)

func (e *Engine) newSearch(facts timeline, r *read, value projection.Digest) *search {
	s := &search{
		facts: facts, ns: r.entity.ns, value: value,
		stride: max(e.tolerance, 50*millisecond), pivot: r.from, landmarks: []Micros{r.to, r.from},
	}
	for _, f := range slices.Backward(r.entity.fillsOf(value)) {
		s.landmarks = append(s.landmarks, (f.start+f.end)/2, f.start, f.end)
	}
	return s
}

// decide says whether a value was right: match, raced, or unverified. For a value
// that is proved wrong it gives no verdict, and explain goes on from there.
func (e *Engine) decide(h *hearing, r *read) (verdict api.Verdict, probe Micros) {
	ns, facts := r.entity.ns, h.facts
	if h.clockDiffers {
		return api.Unverified, 0
	}
	if _, ok := facts.holding(ns, r.value, r.from, r.to); ok {
		return api.Match, 0
	}
	r.openInquiry()
	s := e.newSearch(facts, r, r.value)
	lo, hi := r.from-e.tolerance, r.origin.delayed(r.to, r.origin.perhapsSetBack)+e.tolerance
	if r.isOwn() {
		hi = min(hi, max(r.to, facts.horizon())) // we read the cache before the source, so it can't hold a later value
	}
	during := s.latest(r.from, r.to)
	around := during
	if !during.found && during.probe == 0 {
		around = s.latest(lo, hi)
	}
	switch {
	case during.found:
		return api.Match, 0
	case around.probe != 0 && r.probes < maxDecideProbes:
		return "", around.probe
	case around.found && during.unproved && h.mayReadAgain(r.to):
		return "", readAgain
	case around.found && facts[around.index].from > r.to+e.tolerance:
		return api.Unverified, 0
	case around.found:
		e.compare(h, r, around.index)
		return api.Raced, 0
	case around.probe == 0 && h.mayReadAgain(hi):
		return "", readAgain
	}
	// Whatever the outcome, the value is now a known mismatch if the source holds another during the read.
	r.differs = r.differs || during.wrongFrom <= r.to
	if around.probe != 0 || around.unproved {
		return api.Unverified, 0
	}
	r.assumed, r.deleted = around.assumed, around.deleted
	return e.confirmFetched(h, r, lo, hi), 0
}

// confirmFetched guards a shadow mismatch. If our projection isn't even the value
// that the app fetched, it is the projection that is in doubt, not the cache.
func (e *Engine) confirmFetched(h *hearing, r *read, lo, hi Micros) api.Verdict {
	if r.fetched.Comparable() {
		if _, ok := h.facts.holding(r.entity.ns, r.fetched, lo, hi); !ok {
			return api.Unverified
		}
	}
	return ""
}

// explain finds the episode of a read that is proved wrong. It returns neither
// an episode nor a probe for a value that was true only later.
func (e *Engine) explain(h *hearing, r *read) (ep *episode, probe Micros) {
	ns := r.entity.ns
	s := e.newSearch(h.facts, r, r.value)
	lo, hi := r.from-2*max(ns.ttl, toMicros(r.profile.policy(ns).TTL)), r.from-e.tolerance-1
	known := r.entity.episodeBefore(r, lo)
	if known != nil {
		lo = max(lo, known.wrongThrough+1)
	}
	earlier := s.latest(lo, hi)
	if fetched, ok := r.lastFetch(); ok && earlier.probe == 0 && earlier.assumed && fetched.start > earlier.wrongFrom {
		// The app fetched this value where our probes found no document, so they passed over a short life.
		e.compare(h, r, -1)
		return r.entity.openEpisode(&episode{verdict: api.Stale, wrongFrom: min(fetched.end, hi)}, r), 0
	}
	switch {
	case earlier.found:
		return e.staleEpisode(h, r, earlier.index, earlier.wrongFrom), 0
	case earlier.probe != 0 && r.probes < maxWalkProbes:
		return nil, earlier.probe
	case known != nil:
		return known, 0
	}
	proved := earlier.probe == 0 && !earlier.unproved
	if !proved {
		index, found, probe := s.leap(lo, earlier.wrongFrom-1)
		if probe != 0 && r.probes < maxWalkProbes+maxLeapProbes {
			return nil, probe
		}
		if found {
			return e.staleEpisode(h, r, index, earlier.wrongFrom), 0
		}
	}
	later := s.latest(r.to+1, h.facts.horizon())
	if _, ok := h.facts.holding(ns, r.value, r.to+1, h.facts.horizon()); ok {
		return nil, 0
	}
	if later.probe != 0 && r.probes < maxWalkProbes+maxLeapProbes {
		return nil, later.probe
	}
	ep = &episode{verdict: api.Stale, wrongFrom: max(earlier.wrongFrom, lo)}
	if proved && later.probe == 0 && !later.unproved {
		ep.verdict, ep.assumedSince = api.Divergent, r.from
		if earlier.assumed || later.assumed {
			ep.assumedSince = lo
		}
	}
	e.compare(h, r, -1)
	return r.entity.openEpisode(ep, r), 0
}

// lastFetch is the latest fill with a read's value that began before it.
func (r *read) lastFetch() (fill, bool) {
	for _, f := range slices.Backward(r.entity.fillsOf(r.value)) {
		if f.start <= r.from {
			return f, true
		}
	}
	return fill{}, false
}

// leap serves documents that are written too often to walk. It tries the likely
// instants for the value, and then halves the gap to the write that followed.
func (s *search) leap(lo, hi Micros) (index int, found bool, probe Micros) {
	lo = max(lo, s.facts.horizon()-retention)
	if index, found = s.facts.holding(s.ns, s.value, lo, hi); found {
		if left, right := s.facts[index].to, s.facts[index+1].from; left+1 < right {
			probe = (left + right) / 2
		}
		return index, true, probe
	}
	instants := s.landmarks
	for back := 2 * (s.pivot - hi); back > 0 && s.pivot-back > lo; back += back/2 + 1 {
		instants = append(instants, s.pivot-back)
	}
	for _, t := range append(instants, lo) {
		if t >= lo && t <= hi && s.facts[s.facts.after(t)].from > t {
			return 0, false, t
		}
	}
	return 0, false, 0
}

// staleEpisode opens the episode of a value that was last true in the fact at index.
func (e *Engine) staleEpisode(h *hearing, r *read, index int, wrongFrom Micros) *episode {
	ns, facts := r.entity.ns, h.facts
	ep := &episode{verdict: api.Stale, explained: true, superseded: facts[index].to + 1, wrongFrom: wrongFrom}
	successor := facts[index+1].digest(ns)
	for _, f := range facts[index+1:] {
		if f.digest(ns) != successor {
			ep.nextChange = f.from
			break
		}
	}
	e.compare(h, r, index)
	return r.entity.openEpisode(ep, r)
}
