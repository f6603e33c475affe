package conformance

import (
	"time"

	"github.com/shadowd/shadowd/shadow/store"
)

// A step writes text for ttl, or with no ttl expects to read it. Empty text is a miss. Times are milliseconds.
type step struct {
	at        int64
	key, text string
	ttl       int64
}

var timelines = []struct {
	name  string
	blobs bool
	steps []step
}{
	{"a value expires exactly at its TTL", false, []step{{0, "k", "1", 10_000}, {9_999, "k", "1", 0}, {10_000, "k", "", 0}}},
	{"an expired value stays gone", false, []step{{0, "k", "1", 1_000}, {5_000, "k", "", 0}, {5_000, "k", "", 0}}},
	{"a rewrite extends the expiry", false, []step{{0, "k", "1", 10_000}, {5_000, "k", "2", 10_000}, {13_000, "k", "2", 0}}},
	{"a rewrite shortens the expiry", false, []step{{0, "k", "1", 3_600_000}, {0, "k", "2", 1_000}, {1_000, "k", "", 0}}},
	{"a TTL can be a fraction of a second", false, []step{{0, "k", "1", 500}, {499, "k", "1", 0}, {500, "k", "", 0}}},
	{"an expired key can be written again", false, []step{{0, "k", "1", 1_000}, {2_000, "k", "", 0}, {2_000, "k", "2", 10_000}, {2_000, "k", "2", 0}}},
	{"each key has its own expiry", false, []step{{0, "a", "1", 1_000}, {0, "b", "2", 100_000}, {1_000, "a", "", 0}, {1_000, "b", "2", 0}}},
	{"a blob's rewrite replaces its type and expiry", true, []step{
		{0, "k", "image/png", 10_000}, {5_000, "k", "image/webp", 10_000}, {14_999, "k", "image/webp", 0}, {15_000, "k", "", 0},
	}},
}

func expiryCases() (cases []testCase) {
	for _, timeline := range timelines {
		cases = append(cases, testCase{timeline.name, func(t *trial) {
			space := keySpace{t, timeline.blobs}
			if _, ownClock := t.store.(store.Verbatim); ownClock {
				space.followInRealTime(timeline.steps)
			} else {
				space.followExactly(timeline.steps)
			}
		}})
	}
	return cases
}

// keySpace is the values, or the blobs with their content type as the text.
type keySpace struct {
	*trial
	blobs bool
}

func (s keySpace) write(step step, ttl time.Duration) {
	if s.blobs {
		s.succeeds("PutBlob", s.store.PutBlob(s.ctx, s.prefix+step.key, store.Blob{Bytes: []byte{1}, ContentType: step.text}, ttl))
	} else {
		s.succeeds("Set", s.store.Set(s.ctx, s.key(step.key), []byte(step.text), ttl))
	}
}

func (s keySpace) read(step step) string {
	if !s.blobs {
		return s.get(s.prefix + step.key)
	}
	if blob := s.getBlob(s.prefix + step.key); blob != nil {
		return blob.ContentType
	}
	return ""
}

func (s keySpace) followExactly(steps []step) {
	// Ahead of the real time, so that nobody else's sweep takes a short-lived entry.
	// These few writes set off no sweep of their own.
	start := s.now().Add(longTTL).UnixMilli()
	for _, step := range steps {
		s.clock.Store(start + step.at)
		if step.ttl > 0 {
			s.write(step, time.Duration(step.ttl)*time.Millisecond)
			continue
		}
		got := s.read(step)
		s.expect(got == step.text, "at +%d ms the store gave %q, want %q", step.at, got, step.text)
	}
}

// followInRealTime is for a server whose clock can't be set. It runs at ten times
// the speed, and judges a read only where its timing leaves no doubt.
func (s keySpace) followInRealTime(steps []step) {
	const tick, rounding = time.Millisecond / 10, 2 * time.Millisecond
	start := time.Now()
	liveUntil, goneAfter := map[string]time.Time{}, map[string]time.Time{}
	for _, step := range steps {
		due, ttl := start.Add(time.Duration(step.at)*tick), time.Duration(step.ttl)*tick
		switch {
		case ttl > 0:
			time.Sleep(time.Until(due))
			liveUntil[step.key] = time.Now().Add(ttl - rounding)
			s.write(step, ttl)
			goneAfter[step.key] = time.Now().Add(ttl + rounding)
		case step.text == "":
			time.Sleep(time.Until(goneAfter[step.key]))
			s.expect(s.read(step) == "", "an entry outlived its TTL")
		default:
			time.Sleep(min(time.Until(due), time.Until(liveUntil[step.key])*3/4))
			got := s.read(step)
			s.expect(got == step.text || got == "" && time.Now().After(liveUntil[step.key]), "before its expiry an entry gave %q, want %q", got, step.text)
		}
	}
}
