package shadow

import "math"

const (
	clockSamples = 16
	// leastStep is the smallest error for which time services set a clock. Below it they change its speed.
	leastStep = 100 * millisecond
	// usualTransit is the most that is put down to the network rather than to a slow clock.
	usualTransit = 250 * millisecond
	// longestTransit is longer than any client waits for an answer.
	longestTransit = 20 * second
)

// senderClock estimates a sender's clock from its batches.
type senderClock struct {
	samples    []clockSample // at most one a second
	lastOffset Micros
	// slowest is the largest offset that events still on their way may bear, and when it was first seen to be over.
	slowest clockSample
	// jumpedAt is when the clock was last seen to have jumped. What was stamped before then can't be placed.
	jumpedAt Micros
}

// clockSample is arrival minus sent_at: the clock's error plus the time in transit.
type clockSample struct{ arrived, offset Micros }

// noteJump looks for a sign that a clock was set: a batch that is faster than any could be, or older than its own events.
func (s *senders) noteJump(from *sender, batch *Batch, arrived Micros) {
	sentAt := toMicros(batch.Sender.SentAt)
	jumped := len(from.clock.samples) > 0 && arrived-sentAt < from.clock.leastOffset(0)-s.clockSlack
	for i := range batch.Events {
		jumped = jumped || batch.Events[i].At > sentAt+s.clockSlack
	}
	if jumped {
		from.clock.jumpedAt = arrived
		s.lose(max(from.through, arrived-retention), arrived)
	}
}

// correctClock trusts the smallest recent offset, which holds the least time in transit.
func (s *senders) correctClock(from *sender, batch *Batch, o *origin) {
	clock, offset := &from.clock, o.arrived-toMicros(batch.Sender.SentAt)
	if len(clock.samples) == 0 {
		clock.lastOffset = offset
	}
	clock.add(clockSample{o.arrived, offset})
	o.clock = clock
	least := clock.leastOffset(0)
	if least < 0 || least > usualTransit {
		o.correction = least
	} else {
		o.clockLag = least
	}
	// This batch was either slow, or stamped by a clock that was set back. Later ones can't tell, as it may be set again.
	if slowest := clock.slowestSince(batch.earliest()+least, o.arrived, offset); slowest-least > leastStep {
		o.clockLag = slowest - o.correction
	}
	if o.clockLag > s.clockSlack {
		o.perhapsSetBack = o.clockLag
	}
	o.perhapsTransit = s.perhapsTransit(o, !from.seen.overlaps(1, 1))
}

// delayed is t with a lag that the batch may have, but nothing happens after it was reported.
func (o *origin) delayed(t, lag Micros) Micros { return min(t+lag, max(t, o.arrived)) }

// perhapsTransit is how much of a correction may be one slow batch. A first batch that seems late had a slow clock or a slow
// way. One from a clock that is ahead gives no such bound, nor does one in mid-stream, which has often just sat out an outage.
func (s *senders) perhapsTransit(o *origin, midStream bool) Micros {
	switch {
	case max(o.correction, -o.correction) <= usualTransit || s.confirms(o.clock, o.correction):
		return 0
	case midStream || o.correction < 0:
		return longestTransit
	case o.correction <= longestTransit:
		return o.correction
	}
	return 0
}

// confirms reports that batches of two different seconds show this offset, which one slow batch can't.
func (s *senders) confirms(clock *senderClock, offset Micros) bool {
	agreeing := 0
	for _, sample := range clock.samples {
		if max(sample.offset-offset, offset-sample.offset) <= s.clockSlack/2 {
			agreeing++
		}
	}
	return agreeing > 1
}

// mayBeTransit reports that a read is wrong only by a correction which may just be a slow batch.
func (e *Engine) mayBeTransit(r *read) bool {
	o := r.origin
	return o.perhapsTransit > 0 && !e.senders.confirms(o.clock, o.correction) && r.from-o.perhapsTransit-e.tolerance < r.episode.wrongFrom
}

func (c *senderClock) add(sample clockSample) {
	if last := len(c.samples) - 1; last >= 0 && c.samples[last].arrived/second == sample.arrived/second {
		c.samples[last] = clockSample{sample.arrived, min(c.samples[last].offset, sample.offset)}
	} else {
		c.samples = append(c.samples[max(0, len(c.samples)-clockSamples+1):], sample)
	}
}

// slowestSince takes a batch's offset, and returns the largest that the clock may have had since its events began.
func (c *senderClock) slowestSince(began, arrived, offset Micros) Micros {
	if c.slowest.arrived < began || c.slowest.offset <= c.lastOffset {
		c.slowest = clockSample{arrived, c.lastOffset}
	}
	c.lastOffset = offset
	return max(offset, c.slowest.offset)
}

// earliest is the first time that a batch speaks of, by its sender's clock.
func (b *Batch) earliest() Micros {
	earliest := toMicros(b.Sender.Through)
	for i := range b.Events {
		earliest = min(earliest, b.Events[i].At)
	}
	return earliest
}

func (c *senderClock) leastOffset(since Micros) Micros {
	least := Micros(math.MaxInt64)
	for _, sample := range c.samples {
		if sample.arrived >= since {
			least = min(least, sample.offset)
		}
	}
	return least
}

// doubts reports that the time of a read can't be trusted: it is in the future, its
// sender's clock has jumped, or later batches show that it was corrected too far.
func (s *senders) doubts(o *origin, at Micros) bool {
	if isFuture := at > o.arrived+s.clockSlack; isFuture || o.clock == nil {
		return isFuture
	}
	return at <= o.clock.jumpedAt || o.clock.leastOffset(o.arrived) < o.correction-s.clockSlack
}
