package shadow

import (
	"slices"
	"strconv"

	"github.com/shadowd/shadowd/internal/pyjson"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

const maxEpisodesPerEntity = 16

// episode is an entity, a wrong value and the write that superseded it. It is
// explained once and makes one finding, however often it is read.
type episode struct {
	value   projection.Digest
	control bool
	verdict api.Verdict
	// explained is set if the value was found to have been true, until superseded.
	explained              bool
	superseded, nextChange Micros
	// The value is proved wrong from wrongFrom to wrongThrough.
	wrongFrom, wrongThrough Micros
	// assumedSince begins the time in which a divergent value's document was taken to be missing throughout.
	assumedSince Micros
	fields       []string
	grant        grant

	finding *api.Finding // once a verdict stands
	counted bool         // as a tested change
}

// grant is the answer of `allows`.
type grant int8

const (
	unknownGrant grant = iota
	granted
	denied
)

func (ns *namespace) grantOf(value any) grant {
	switch allowed, known := ns.Grants(value); {
	case !known:
		return unknownGrant
	case allowed:
		return granted
	}
	return denied
}

// episodeBefore returns the latest episode of a read's value, unless it was superseded before lo.
func (ent *entity) episodeBefore(r *read, lo Micros) (latest *episode) {
	if ent.past == nil {
		return nil
	}
	for _, ep := range ent.past.episodes {
		if ep.value == r.value && ep.control == (r.mode == api.ModeControl) && ep.wrongFrom <= r.from &&
			ep.wrongThrough >= lo && (!ep.explained || ep.superseded > lo) && (latest == nil || ep.wrongFrom > latest.wrongFrom) {
			latest = ep
		}
	}
	return latest
}

func (ent *entity) openEpisode(ep *episode, r *read) *episode {
	ep.value, ep.control, ep.fields, ep.grant = r.value, r.mode == api.ModeControl, r.fields, r.grant
	p := ent.remember()
	if i := slices.IndexFunc(p.episodes, func(known *episode) bool {
		return ep.explained && known.superseded == ep.superseded && known.control == ep.control
	}); i >= 0 {
		return p.episodes[i]
	}
	p.episodes = append(p.episodes[max(0, len(p.episodes)-maxEpisodesPerEntity+1):], ep)
	return ep
}

// compare notes how a read's value differs from the truth. The value itself comes
// from the fact at index, in which it was true, or without one from the read.
func (e *Engine) compare(h *hearing, r *read, index int) {
	ns := r.entity.ns
	var value any
	switch {
	case index >= 0:
		value = h.facts[index].value(ns)
	case r.details != nil && r.details.text != nil:
		value, _ = pyjson.Decode(r.details.text)
	default:
		r.fields = slices.Sorted(slices.Values(ns.Fields))
		return
	}
	r.grant, r.fields = ns.grantOf(value), ns.DifferingFields(value, h.truthAt(r))
	r.access = h.accessOf(r, r.grant)
}

func (h *hearing) truthAt(r *read) any {
	return h.facts[h.facts.after(min(r.to, h.facts.horizon()))].value(r.entity.ns)
}

func (h *hearing) accessOf(r *read, served grant) api.Access {
	if served == unknownGrant {
		return ""
	}
	switch truth := r.entity.ns.grantOf(h.truthAt(r)); {
	case served == granted && truth == denied:
		return api.WrongGrant
	case served == denied && truth == granted:
		return api.WrongDenial
	}
	return ""
}

// findingID is the same for the same episode in any process that has the secret.
func (e *Engine) findingID(ent *entity, ep *episode) string {
	kind := [...]string{"shadow", "live"}[ent.side]
	if ep.control {
		kind = "control"
	}
	return e.opts.Key.Digest(kind, ent.ns.Name, ent.id, string(ep.value[:]), strconv.FormatInt(ep.superseded, 10)).String()
}
