package shadow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

const slotWidth = 20 * millisecond

// queued is an Event on our clock. It keeps nothing of its batch's body, which is mostly values that a digest stands for.
type queued struct {
	origin   *origin
	id       string
	at, took Micros
	result   api.Result
	value    projection.Digest
	size     int32 // of the value's text, or zero without one
	details  *details
	next     *queued // in its slot

	namespace    uint8
	invalidation bool
	control      bool // picked as a control read
	late         bool
	future       bool
}

// newQueued corrects an event's time. Nothing is reported before it
// happens, so a later time is a bad clock, and holds no place in the queue.
func newQueued(event *Event, o *origin, clockSlack Micros) queued {
	q := queued{
		origin: o, id: event.ID, at: event.At + o.correction, took: event.Took, result: event.Result, value: event.Value,
		size: int32(len(event.Text)), namespace: uint8(event.Namespace), invalidation: event.Invalidation,
	}
	q.future = q.at > o.arrived+clockSlack
	if q.late = q.future; q.invalidation {
		q.at = q.due()
	}
	return q
}

func (q *queued) due() Micros {
	if q.future {
		return q.origin.arrived
	}
	return q.at
}

func (q *queued) end() Micros { return q.at + q.took }

func (q *queued) hasValue() bool { return q.size > 0 }

func (q *queued) bytes() int { return len(q.id) + q.details.bytes() }

// schedule puts events from many senders into the order of their times.
type schedule struct {
	slots         map[int64]*slot
	released      int64 // the first slot that is still open
	events, bytes int
}

type slot struct{ first, last *queued }

func newSchedule(start Micros) schedule {
	return schedule{slots: map[int64]*slot{}, released: start / slotWidth}
}

func (s *schedule) isFullFor(batch *Batch) bool {
	return s.events > 0 && (s.events+len(batch.Events) > maxQueuedEvents || s.bytes+batch.size > MaxQueuedBytes)
}

func (s *schedule) add(event *queued) {
	number := event.due() / slotWidth
	if number < s.released {
		number, event.late = s.released-1, true
	}
	if known := s.slots[number]; known != nil {
		known.last.next, known.last = event, event
	} else {
		s.slots[number] = &slot{event, event}
	}
	s.events, s.bytes = s.events+1, s.bytes+event.bytes()
}

// release appends to events, in order, those of the slots that end by until, stopping
// once it has limit of them. No event before reached will come any more, unless late.
func (s *schedule) release(events []*queued, until Micros, limit int) (_ []*queued, reached Micros) {
	end := until / slotWidth
	for _, number := range slices.Sorted(maps.Keys(s.slots)) {
		if number >= end && number >= s.released {
			break
		}
		if len(events) >= limit {
			end = number
			break
		}
		first := len(events)
		for event := s.slots[number].first; event != nil; event = event.next {
			events = append(events, event)
		}
		slices.SortStableFunc(events[first:], func(a, b *queued) int { return cmp.Compare(a.due(), b.due()) })
		delete(s.slots, number)
	}
	s.released = max(s.released, end)
	return events, s.released * slotWidth
}

// finish frees the place of a released event.
func (s *schedule) finish(event *queued) { s.events, s.bytes = s.events-1, s.bytes-event.bytes() }
