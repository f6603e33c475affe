package shadow

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
)

// longestFetch is how long after a write a fill may land and still have read before it.
const longestFetch = minute

// circumstances are the fill and the invalidations around an episode's write.
type circumstances struct {
	fill          fill // zero if it wasn't mirrored
	invalidations []invalidation
	whole         bool // no invalidation can be missing from them
}

func (e *Engine) circumstancesOf(r *read, ep *episode) circumstances {
	ent, write := r.entity, ep.superseded
	c := circumstances{fill: r.filled, whole: write >= e.started && e.opts.Owns(ent.id) && !e.senders.losses.overlaps(write, r.from)}
	if c.fill.end == 0 {
		for _, f := range ent.fillsOf(ep.value) {
			if f.start <= min(r.to, write+e.clockSlack) && f.end > c.fill.end {
				c.fill = f
			}
		}
	}
	if log := ent.invalidations(); log != nil {
		c.whole = c.whole && log.dropped < write
		for _, i := range log.entries {
			if i.latest >= write {
				c.invalidations = append(c.invalidations, i)
			}
		}
	}
	return c
}

func (e *Engine) causeOf(r *read, ep *episode, c circumstances) api.Cause {
	ns, write := r.entity.ns, ep.superseded
	if !ep.explained || ep.control {
		return api.UnknownCause
	}
	if r.isOwn() && r.entity.side == liveSide && !ns.mirrored {
		return causeByEnvelope(c.fill.end - write)
	}
	failure := func(i invalidation) api.Cause {
		switch {
		case i.result == api.ResultInvalidateError:
			return api.FailedInvalidation
		case r.entity.side == shadowSide:
			return ""
		case i.result == api.ResultDisabled:
			return api.SkippedInvalidation
		case i.version.differs(r.profile.version(ns)):
			return api.VersionSkew
		}
		return ""
	}
	for _, i := range slices.Backward(c.invalidations) {
		if failure(i) == "" && i.at <= r.from {
			// Only a fill can bring the value back after that. Its end and the invalidation's are each stamped a little late.
			if c.fill.end+e.clockSlack >= i.at && c.fill.end+e.clockSlack >= write {
				return api.FillRace
			}
			return api.UnknownCause
		}
	}
	for _, i := range c.ofWrite(ep, e.tolerance) {
		if cause := failure(i); cause != "" {
			return cause
		}
	}
	if !c.whole {
		return api.UnknownCause
	}
	return api.MissedInvalidation
}

// ofWrite returns the invalidations that may be those of an episode's own write. Where
// another change followed it closely, a lone one after both is more likely the later change's.
func (c circumstances) ofWrite(ep *episode, tolerance Micros) []invalidation {
	if ep.nextChange == 0 {
		return c.invalidations
	}
	before := func(t Micros) int {
		return sort.Search(len(c.invalidations), func(i int) bool { return c.invalidations[i].at >= t })
	}
	if before(ep.nextChange+tolerance) <= 1 {
		return c.invalidations[:before(ep.nextChange)]
	}
	return c.invalidations[:before(max(ep.nextChange, ep.superseded+tolerance))]
}

// causeByEnvelope serves where nothing is mirrored. An entry that is older than
// the write was never removed; why not, only the app's events could tell.
func causeByEnvelope(storedAfterWrite Micros) api.Cause {
	switch {
	case storedAfterWrite < 0:
		return api.MissedInvalidation
	case storedAfterWrite <= longestFetch:
		return api.FillRace
	}
	return api.UnknownCause
}

func (c circumstances) timeline(ep *episode) (moments []api.Moment) {
	const shownInvalidations = 4
	add := func(at Micros, what, detail string) {
		moments = append(moments, api.Moment{At: instant(at), What: what, Detail: detail})
	}
	if c.fill.end != 0 {
		if c.fill.start < c.fill.end {
			add(c.fill.start, "fill", "a miss began to fetch the value")
		}
		add(c.fill.end, "fill", "the value was stored")
	}
	if ep.explained {
		add(ep.superseded, "write", "the source changed")
		for _, i := range c.invalidations[:min(len(c.invalidations), shownInvalidations)] {
			detail := "result " + string(i.result)
			if i.version != (version{}) {
				detail += fmt.Sprintf(", global version %d, policy version %d", i.version.global, i.version.policy)
			}
			add(i.at, "invalidation", detail)
		}
	}
	slices.SortStableFunc(moments, func(a, b api.Moment) int { return cmp.Compare(a.At.UnixMicro(), b.At.UnixMicro()) })
	return moments
}

func instant(t Micros) time.Time { return time.UnixMicro(t).UTC() }
