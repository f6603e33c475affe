package scorecard

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/shadowd/shadowd/shadow/api"
)

const readsPerSession = 200

// session is all that happens to one user. It is drawn whole before any of it is played.
type session struct {
	id         string
	mode       api.Mode
	start, end micros
	versions   []version
	reads      []read
	removals   []removal
	// foreign, if set, is when another user's value lands in the cache for foreignNamespace.
	foreign          micros
	foreignNamespace int
}

// version is the document from a write on.
type version struct {
	at     micros
	user   user
	values [namespaceCount]string
	// faults is what was wrong with the write's invalidation of each namespace.
	faults [namespaceCount]api.Cause
}

// read begins at `at`. If it misses, it sees the source at `fetched` and stores the value at `stored`.
type read struct {
	namespace           int
	at, fetched, stored micros
}

// removal is an invalidation, which with a fault removes nothing.
type removal struct {
	namespace int
	at        micros
	fault     api.Cause
}

func (s *session) versionAt(t micros) int {
	return sort.Search(len(s.versions), func(i int) bool { return s.versions[i].at > t }) - 1
}

func (s *session) truth(namespace int, t micros) string {
	return s.versions[s.versionAt(t)].values[namespace]
}

type dice struct{ *rand.Rand }

func (d dice) between(least, most micros) micros { return least + d.Int64N(most-least) }
func (d dice) oneIn(n int) bool                  { return d.IntN(n) == 0 }

var languages = []string{"en", "de", "日本語", "pt-BR"}

func drawSession(d dice, id string, start micros) *session {
	s := &session{id: id, mode: api.ModeLive, start: start, end: start + d.between(20*second, 3*ttl)}
	if d.oneIn(2) {
		// The shadow cache jitters its TTLs privately, so the oracle knows what it holds only until the first could end.
		s.mode, s.end = api.ModeShadow, start+d.between(20*second, ttl*8/10)
	}
	first := user{exists: true, language: languages[d.IntN(len(languages))], active: d.oneIn(2)}
	if d.oneIn(10) {
		first = user{} // the session signs up
	}
	s.versions = []version{{at: start - 24*3600*second, user: first, values: first.values()}}
	for range readsPerSession {
		at, took := d.between(s.start, s.end), d.between(2*millisecond, 40*millisecond)
		if d.oneIn(50) {
			took = d.between(100*millisecond, 900*millisecond)
		}
		s.reads = append(s.reads, read{d.IntN(namespaceCount), at, at + d.between(0, took), at + took})
	}
	pause := []micros{3 * second, 20 * second, 60 * second}[d.IntN(3)]
	for at := start + d.between(second, 10*second); at < s.end; at += d.between(20*millisecond, pause) {
		if !s.write(d, at) {
			break
		}
	}
	if s.mode == api.ModeLive && d.oneIn(20) {
		s.foreign, s.foreignNamespace = d.between(s.start, s.end), d.IntN(byok)
	}
	slices.SortFunc(s.reads, func(a, b read) int { return cmp.Compare(a.at, b.at) })
	return s
}

// write adds a write and its invalidations, and reports whether the account lives on.
func (s *session) write(d dice, at micros) bool {
	before := s.versions[len(s.versions)-1]
	u := before.user
	switch kind := d.IntN(100); {
	case !u.exists:
		u = user{exists: true, language: languages[0]}
	case kind < 60:
		u.lastSeen = at
	case kind < 75:
		u.language = languages[(slices.Index(languages, u.language)+1+d.IntN(len(languages)-1))%len(languages)]
	case kind < 87:
		u.words++
	case kind < 99:
		u.active = !u.active
	default:
		u = user{}
	}
	after := version{at: at, user: u, values: u.values()}
	for namespace := range namespaceCount {
		if after.values[namespace] != before.values[namespace] {
			after.faults[namespace] = s.invalidate(d, namespace, at)
		}
	}
	s.versions = append(s.versions, after)
	return u.exists
}

func (s *session) invalidate(d dice, namespace int, written micros) (fault api.Cause) {
	faults := []api.Cause{api.FillRace, api.MissedInvalidation, api.FailedInvalidation, api.SkippedInvalidation, api.VersionSkew}
	if s.mode == api.ModeShadow {
		faults = faults[:3] // with the cache off, every instance skips, and none has a key to get wrong
	}
	if d.oneIn(6) {
		fault = faults[d.IntN(len(faults))]
	}
	at := written + d.between(millisecond, 30*millisecond)
	if fault == "" && d.oneIn(5) {
		at = written + d.between(100*millisecond, tolerance*9/10) // slow, but in time
	}
	switch fault {
	case api.MissedInvalidation:
		return fault
	case api.FillRace:
		// The entry is evicted just before the write, and the read that refills it is slow.
		s.removals = append(s.removals, removal{namespace, written - 15*millisecond, ""})
		s.reads = append(s.reads, read{namespace, written - 10*millisecond, written - 5*millisecond, at + d.between(50*millisecond, 600*millisecond)})
		fault = ""
	}
	s.removals = append(s.removals, removal{namespace, at, fault})
	return fault
}
