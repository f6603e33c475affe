package shadow

import "github.com/shadowd/shadowd/shadow/projection"

// search looks back through a timeline for the latest instant at which a value was true.
// It does no reading: where the timeline has a gap, it names the instant to probe.
type search struct {
	facts timeline
	ns    *namespace
	value projection.Digest
	// A missing document has no update_time, so absence is proved only at the instants probed.
	// Two probes count as absence throughout when they are close: at most stride apart
	// near the read at pivot, and further apart the further back they are.
	stride, pivot Micros
	// landmarks are instants at which the value may have been read, so a stride never skips them.
	landmarks []Micros
}

// sighting is the outcome of a search.
type sighting struct {
	// probe, if not zero, is the instant that must be read before the search can go on.
	probe Micros
	found bool
	index int // of the fact found
	// wrongFrom is where the span that is proved to hold other values begins.
	wrongFrom Micros
	// unproved is set if part of what was passed over can't be read or compared.
	unproved bool
	// assumed is set if a gap between two probes was counted as absence.
	assumed bool
	// deleted is the time of a proved deletion before every such gap, or zero.
	deleted Micros
}

func (s *search) latest(lo, hi Micros) sighting {
	horizon := s.facts.horizon()
	seen := sighting{wrongFrom: hi + 1, unproved: hi > horizon}
	oldest := horizon - retention
	for cursor := min(hi, horizon); cursor >= lo; {
		seen.index = s.facts.after(cursor)
		f := &s.facts[seen.index]
		next := f.from - 1
		if f.from > cursor {
			if cursor < oldest {
				seen.unproved = true
				break
			}
			if seen.probe = s.probeInGap(seen.index, cursor, lo); seen.probe != 0 {
				seen.probe = max(seen.probe, oldest)
				break
			}
			seen.assumed, seen.deleted, next = true, 0, s.facts[seen.index-1].to
		} else if seen.assumed && seen.deleted == 0 && !f.missing {
			seen.deleted = f.to + 1
		}
		digest := f.digest(s.ns)
		if seen.found = digest == s.value; seen.found {
			break
		}
		if seen.unproved = seen.unproved || !digest.Comparable(); !seen.unproved {
			seen.wrongFrom = next + 1
		}
		cursor = next
	}
	return seen
}

// probeInGap picks the instant that best narrows the gap before a fact, or zero if the gap counts as absence.
func (s *search) probeInGap(index int, cursor, lo Micros) Micros {
	right := &s.facts[index]
	stride := max(s.stride, (s.pivot-right.from)/4, (cursor-s.pivot)/4)
	if !right.missing || right.from-cursor > stride {
		return cursor
	}
	if index == 0 || right.from-s.facts[index-1].to > stride {
		return max(right.from-stride, min(lo, cursor))
	}
	left := &s.facts[index-1]
	switch {
	case left.missing:
		for _, landmark := range s.landmarks {
			if left.to < landmark && landmark <= cursor && landmark >= lo && right.digest(s.ns) != s.value {
				return landmark
			}
		}
		return 0
	// A deletion lies in this gap. Only halving can find its time.
	case cursor < right.from-1:
		return cursor
	case lo > left.to:
		return lo
	}
	return (left.to + right.from) / 2
}
