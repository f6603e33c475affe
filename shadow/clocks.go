package shadow

import "math"

const (
	clockSamples = 16
	// usualTransit is the most that is put down to the network rather than to a slow clock.
	usualTransit = 250 * millisecond
	// longestTransit is longer than any client waits for an answer.
	longestTransit = 20 * second
)

// senderClock estimates a sender's clock from its batches.
type senderClock struct {
	samples []clockSample // at most one a second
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
func (s *senders) correctClock(from *sender, o *origin, offset Micros) {
	clock := &from.clock
	clock.add(clockSample{o.arrived, offset})
	o.clock = clock
	if least := clock.leastOffset(0); least < 0 || least > usualTransit {
		o.correction = least
	} else {
		o.clockLag = least
	}
	// This batch was either slow, or stamped by a clock that has just been set back.
	if lag := offset - o.correction; lag > s.clockSlack {
		o.clockLag = lag
	}
}

// perhapsTransit is how much of a correction may be one slow batch. A sender's first batch gets the
// likeliest reading. One that we meet in mid-stream has often just sat out the outage that brought it here.
func (s *senders) perhapsTransit(o *origin, midStream bool) Micros {
	switch {
	case max(o.correction, -o.correction) <= usualTransit || s.confirms(o.clock, o.correction):
		return 0
	case midStream:
		return longestTransit
	case o.correction > 0 && o.correction <= longestTransit:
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
// sender's clock has jumped, or later batches disagree with the correction that it was given.
func (s *senders) doubts(o *origin, at Micros) bool {
	if isFuture := at > o.arrived+s.clockSlack; isFuture || o.clock == nil {
		return isFuture
	}
	drift := o.clock.leastOffset(o.arrived) - o.correction
	return at <= o.clock.jumpedAt || max(drift, -drift) > s.clockSlack
}
