package scorecard

import (
	"cmp"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

const divergent = string(api.Divergent)

// episode is an entity's wrong value, known by the write that superseded it. Another user's entry has none.
type episode struct {
	id, namespace string
	superseded    micros
}

// entry is what a cache holds for one namespace.
type entry struct {
	value           string
	stored, expires micros
}

// outcome is how a read went.
type outcome struct {
	read
	hit   bool
	value string
	took  micros
	// wrong is set for a hit whose value was not true within the tolerance, and cause says why.
	wrong bool
	cause string
	// superseded is when the value last stopped being true, or zero.
	superseded micros
}

// play takes the session's reads through a cache like the app's.
func (s *session) play(d dice) (outcomes []outcome) {
	for namespace := range namespaceCount {
		// pending holds what is yet to happen to the entry. A removal stores nothing.
		var pending []entry
		for _, r := range s.removals {
			if r.namespace == namespace && r.fault == "" {
				pending = append(pending, entry{stored: r.at})
			}
		}
		if s.foreign != 0 && s.foreignNamespace == namespace {
			pending = append(pending, entry{foreignValues[namespace], s.foreign, s.foreign + ttl})
		}
		var held entry
		for _, r := range s.reads {
			if r.namespace != namespace {
				continue
			}
			// Where a fill and a removal fall in one microsecond, the removal wins.
			slices.SortFunc(pending, func(a, b entry) int {
				return cmp.Or(cmp.Compare(a.stored, b.stored), cmp.Compare(b.expires, a.expires))
			})
			for ; len(pending) > 0 && pending[0].stored <= r.at; pending = pending[1:] {
				held = pending[0]
			}
			o := outcome{read: r, hit: r.at < held.expires, value: s.truth(namespace, r.fetched), took: r.stored - r.at}
			if !o.hit {
				pending = append(pending, entry{o.value, r.stored, r.stored + d.between(ttl*9/10, ttl*11/10)})
			} else {
				if o.value = held.value; s.mode == api.ModeLive {
					o.took = d.between(100, millisecond)
				}
				s.examine(&o, held)
			}
			outcomes = append(outcomes, o)
		}
	}
	return outcomes
}

// examine walks back from a hit to the last version that had its value.
func (s *session) examine(o *outcome, held entry) {
	last := s.versionAt(o.at + o.took + tolerance)
	for last >= 0 && s.versions[last].values[o.namespace] != o.value {
		last--
	}
	switch {
	case last < 0:
		o.wrong, o.cause = true, divergent
	case last+1 < len(s.versions):
		write := s.versions[last+1]
		o.superseded, o.wrong, o.cause = write.at, write.at <= o.at-tolerance, string(write.faults[o.namespace])
		if slices.ContainsFunc(s.removals, func(r removal) bool {
			return r.namespace == o.namespace && r.fault == "" && write.at <= r.at && r.at < held.stored
		}) {
			o.cause = string(api.FillRace)
		}
	}
}
