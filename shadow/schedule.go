package shadow

import (
	"cmp"
	"maps"
	"slices"
)

const slotWidth = 20 * millisecond

// schedule puts events from many senders into the order of their times.
type schedule struct {
	slots         map[int64][]scheduled
	released      int64 // the first slot that is still open
	events, bytes int
}

type scheduled struct {
	due   Micros
	event *Event
}

func newSchedule(start Micros) schedule {
	return schedule{slots: map[int64][]scheduled{}, released: start / slotWidth}
}

func (s *schedule) isFullFor(batch *Batch) bool {
	return s.events > 0 && (s.events+len(batch.Events) > MaxQueuedEvents || s.bytes+batch.size > MaxQueuedBytes)
}

func (s *schedule) add(event *Event, due Micros) {
	slot := due / slotWidth
	if slot < s.released {
		slot, event.late = s.released-1, true
	}
	s.slots[slot] = append(s.slots[slot], scheduled{due, event})
	s.events++
	if event.origin.queued++; event.origin.queued == 1 {
		s.bytes += event.origin.size
	}
}

// release returns, in order, the events of the slots that end by until, stopping
// once it has limit of them. No event before reached will come any more, unless late.
func (s *schedule) release(until Micros, limit int) (events []scheduled, reached Micros) {
	end := until / slotWidth
	for _, slot := range slices.Sorted(maps.Keys(s.slots)) {
		if slot >= end && slot >= s.released {
			break
		}
		if len(events) >= limit {
			end = slot
			break
		}
		slices.SortStableFunc(s.slots[slot], func(a, b scheduled) int { return cmp.Compare(a.due, b.due) })
		events = append(events, s.slots[slot]...)
		delete(s.slots, slot)
	}
	s.released = max(s.released, end)
	return events, s.released * slotWidth
}

// finish frees the place of a released event.
func (s *schedule) finish(event *Event) {
	s.events--
	if event.origin.queued--; event.origin.queued == 0 {
		s.bytes -= event.origin.size
	}
}
