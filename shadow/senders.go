package shadow

import (
	"hash/crc32"
	"math"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

const (
	// senderPatience is how long a silent sender, or a gap in its batches, is waited for.
	senderPatience = 15 * second
	senderMemory   = 10 * minute
	maxSeqRanges   = 256
)

// senders knows how far the mirrored events can be trusted to be whole.
type senders struct {
	byName     map[string]*sender
	active     int
	clockSlack Micros
	// reported is the time through which every active sender has reported without a gap.
	reported Micros
	// losses are the times in which an invalidation may have been lost.
	losses spans
}

func newSenders(verify Verify) senders {
	return senders{byName: map[string]*sender{}, clockSlack: verify.ClockSlack().Microseconds()}
}

type sender struct {
	seen       spans    // sequence numbers
	next       int64    // the first number that is neither seen nor given up
	ahead      []report // arrived beyond a gap, by number
	gapSince   Micros
	through    Micros
	heard      Micros
	gone       bool
	closed     bool
	firstBatch uint32 // tells a repeat of batch 1 from a restart under the same name
	latestSent Micros
	clock      senderClock
}

type report struct {
	seq     int64
	through Micros
	lost    bool
	closing bool
}

// Fingerprint tells batches with the same sender and seq apart by their events.
func (b *Batch) Fingerprint() uint32 {
	sum := uint32(0)
	for i := range b.Events {
		sum = crc32.Update(sum, crc32.IEEETable, b.Events[i].Line)
	}
	return sum
}

// isRepeat reports whether the batch was taken before.
func (s *senders) isRepeat(batch *Batch) bool {
	known := s.byName[batch.Sender.Sender]
	return known != nil && known.seen.overlaps(batch.Sender.Seq, batch.Sender.Seq) && !known.restartedBy(batch)
}

func (s *sender) restartedBy(batch *Batch) bool {
	if batch.Sender.Seq != 1 || !s.seen.overlaps(1, 1) || toMicros(batch.Sender.SentAt) <= s.latestSent {
		return false
	}
	return batch.Fingerprint() != s.firstBatch || (len(batch.Events) == 0 && s.next > 2)
}

// hear notes that a sender is alive, though its batch was not taken.
func (s *senders) hear(line *api.Sender, now Micros) {
	if known := s.byName[line.Sender]; known != nil {
		known.heard = max(known.heard, now)
	}
}

// take records a new batch, and sets the clock correction of its origin.
func (s *senders) take(batch *Batch, o *origin) {
	line := batch.Sender
	from := s.byName[line.Sender]
	if from != nil && from.restartedBy(batch) {
		s.retire(from, o.arrived)
		from = nil
	}
	isNew := from == nil
	if isNew {
		from = &sender{next: line.Seq, through: o.arrived - senderPatience, gone: true, closed: true}
		s.byName[line.Sender] = from
	}
	if line.Seq == 1 {
		from.firstBatch = batch.Fingerprint()
	}
	from.heard, from.latestSent = max(from.heard, o.arrived), max(from.latestSent, toMicros(line.SentAt))
	from.seen.add(line.Seq, line.Seq, maxSeqRanges)
	s.noteJump(from, batch, o.arrived)
	s.correctClock(from, batch, o)
	through := toMicros(line.Through) + o.correction
	if isNew {
		from.through = through - senderPatience
		if line.Seq > 1 {
			s.lose(from.through, through+o.clockLag)
		}
	}
	if line.Seq < from.next {
		return
	}
	if from.gone {
		if !from.closed {
			s.lose(from.through, through)
		}
		from.gone, from.closed = false, false
		s.active++
	}
	if len(from.ahead) == 0 {
		from.gapSince = o.arrived
	}
	at, _ := slices.BinarySearchFunc(from.ahead, line.Seq, func(r report, seq int64) int { return int(r.seq - seq) })
	from.ahead = slices.Insert(from.ahead, at, report{line.Seq, through, line.Lost > 0 || batch.LostInvalidation, line.Closing})
	s.catchUp(from, len(from.ahead) > maxSeqRanges)
}

// catchUp takes the reports that follow without a gap, or with giveUp all of them.
func (s *senders) catchUp(from *sender, giveUp bool) {
	for len(from.ahead) > 0 && (giveUp || from.ahead[0].seq == from.next) {
		r := from.ahead[0]
		from.ahead = from.ahead[1:]
		if r.lost || r.seq != from.next {
			s.lose(from.through, r.through)
		}
		from.next, from.through = r.seq+1, max(from.through, r.through)
		if r.closing && len(from.ahead) == 0 {
			from.gone, from.closed = true, true
			s.active--
		}
	}
}

// retire stops waiting for a sender that never said goodbye.
func (s *senders) retire(from *sender, now Micros) {
	if s.catchUp(from, true); !from.gone {
		s.lose(from.through, now)
		from.gone = true
		s.active--
	}
}

func (s *senders) lose(from, to Micros) {
	const maxLosses = 4096
	s.losses.add(min(from, to), to, maxLosses)
}

// review gives up on silent senders and old gaps, and works out how far the rest have reported.
func (s *senders) review(now Micros) {
	s.reported = math.MaxInt64
	for name, from := range s.byName {
		switch {
		case now-from.heard > senderPatience:
			s.retire(from, now)
		case now-from.gapSince > senderPatience:
			s.catchUp(from, true)
		}
		if !from.gone {
			s.reported = min(s.reported, from.through)
		} else if now-from.heard > senderMemory || len(s.byName) >= maxSenders {
			delete(s.byName, name)
		}
	}
}

// Inherit lets e drop the repeats of batches that previous took, across a reload.
func (e *Engine) Inherit(previous *Engine) {
	previous.mu.Lock()
	defer previous.mu.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, from := range previous.senders.byName {
		heir := *from
		heir.seen, heir.ahead, heir.clock.samples = slices.Clone(from.seen), slices.Clone(from.ahead), slices.Clone(from.clock.samples)
		e.senders.byName[name] = &heir
	}
	e.senders.active = previous.senders.active
}
