package shadow

import "github.com/shadowd/shadowd/shadow/projection"

// side separates the cache that we simulate from the one that the app runs.
type side uint8

const (
	shadowSide side = iota
	liveSide
)

// entity is one id in one namespace, on one side. A million are kept, so what
// few of them need lives behind a pointer.
type entity struct {
	*document
	sibling *entity
	ns      *namespace
	side    side
	tracked bool
	// filledInStep is the trip to the shadow store that writes the latest fill.
	filledInStep uint32
	touched      Micros
	fill         fill // the latest
	past         *past
	live         *liveEntity // once the app has read it
}

// fill is one value stored in a cache.
type fill struct {
	value      projection.Digest
	start, end Micros // of the read that fetched it
	expires    Micros
}

// past exists once an entity has changed or been wrong.
type past struct {
	fills    []fill // before the latest
	trial    trial
	episodes []*episode
	// The latest mismatch that got no verdict.
	unresolvedValue projection.Digest
	unresolvedAt    Micros
}

const maxPastFills = 16

func (ent *entity) remember() *past {
	if ent.past == nil {
		ent.past = new(past)
	}
	return ent.past
}

func (ent *entity) setFill(f fill) {
	if old := ent.fill; old.end != 0 && (old.value != f.value || ent.past != nil) {
		p := ent.remember()
		p.fills = append(p.fills[max(0, len(p.fills)-maxPastFills+1):], old)
	}
	ent.fill = f
}

// fillsOf lists the known fills with value, oldest first.
func (ent *entity) fillsOf(value projection.Digest) (fills []fill) {
	if ent.past != nil {
		for _, f := range ent.past.fills {
			if f.value == value {
				fills = append(fills, f)
			}
		}
	}
	if ent.fill.end != 0 && ent.fill.value == value {
		fills = append(fills, ent.fill)
	}
	return fills
}
