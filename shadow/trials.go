package shadow

import "github.com/shadowd/shadowd/shadow/projection"

// trial follows an entity's latest change. It is a tested change once the entity
// is read more than `tolerance` later, before the old entry would have expired.
type trial struct {
	truth projection.Digest // the latest value that came from the source
	old   fill              // the entry that the change outdated, if there was one
	// noticed is a time by which the write had certainly happened.
	noticed Micros
	counted bool
	// cleanValue is the old value of the latest change that was counted clean, at cleanAt.
	cleanValue projection.Digest
	cleanAt    Micros
}

// noteTruth takes a value that was read from the source at the time at.
func (e *Engine) noteTruth(ent *entity, truth projection.Digest, at Micros) {
	previous := ent.fill.value
	if ent.past != nil && ent.past.trial.truth.Comparable() {
		previous = ent.past.trial.truth
	}
	if truth == previous || !truth.Comparable() || !previous.Comparable() {
		return
	}
	t := &ent.remember().trial
	t.truth, t.old, t.noticed, t.counted = truth, fill{}, at, false
	if ent.fill.value == previous {
		t.old = ent.fill
		if invalidated, ok := ent.invalidations().emptied(ent.fill.start, at); ok {
			t.noticed = invalidated
		}
	}
}

// noteRead counts a read that could have been stale and wasn't. The stale ones are counted with their verdicts.
func (e *Engine) noteRead(ent *entity, served projection.Digest, at Micros, evidence *Evidence) {
	if ent.past == nil {
		return
	}
	t := &ent.past.trial
	if served != t.truth || at <= t.noticed+e.tolerance || at >= t.old.expires {
		return
	}
	// An entry that went by an eviction or an error tests nothing.
	if _, invalidated := ent.invalidations().emptied(t.old.start, at); !invalidated {
		return
	}
	evidence.Counts[ExposedReads]++
	if t.counted {
		return
	}
	t.counted = true
	for _, ep := range ent.past.episodes {
		if ep.counted && ep.value == t.old.value && ep.wrongThrough >= t.old.start {
			return
		}
	}
	t.cleanValue, t.cleanAt = t.old.value, at
	evidence.Changes = append(evidence.Changes, Change{Entity: ent.digest.Uint64(), Outcome: CleanChange})
}

// countStaleChange counts the change behind an episode, once, even if it first looked clean.
func (ent *entity) countStaleChange(ep *episode, evidence *Evidence) {
	if ep.counted {
		return
	}
	ep.counted = true
	change := Change{Entity: ent.digest.Uint64(), Outcome: StaleChange}
	if t := &ent.remember().trial; t.cleanValue == ep.value && t.cleanAt >= ep.wrongFrom {
		change.Outcome, t.cleanValue = StaleAfterAll, projection.Digest{}
	}
	evidence.Changes = append(evidence.Changes, change)
}

// countUnresolvedChange counts a mismatch that got no verdict, once for all the reads of its entry.
func (ent *entity) countUnresolvedChange(r *read, evidence *Evidence) {
	p := ent.remember()
	if p.unresolvedValue != r.value || r.from-p.unresolvedAt > 2*ent.ns.ttl {
		p.unresolvedValue, p.unresolvedAt = r.value, r.from
		evidence.Changes = append(evidence.Changes, Change{Entity: ent.digest.Uint64(), Outcome: UnresolvedChange})
	}
}
