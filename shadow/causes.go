package shadow

import (
	"cmp"
	"fmt"
	"slices"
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
	for _, i := range c.invalidations {
		followsThisWrite := ep.nextChange == 0 || i.at < max(ep.nextChange, write+e.tolerance)
		if cause := failure(i); cause != "" && followsThisWrite {
			return cause
		}
	}
	if !c.whole {
		return api.UnknownCause
	}
	return api.MissedInvalidation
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
