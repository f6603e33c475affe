package scorecard

import (
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/secret"
)

// note keeps the oracle's view of a read, and the naive comparison's.
func (w *world) note(s *session, o outcome, reported micros) {
	w.card.Reads++
	e := episode{s.id, namespaceNames[o.namespace], o.superseded}
	if o.wrong {
		w.card.WrongReads++
		if _, known := w.causes[e]; !known {
			w.causes[e] = o.cause
			w.card.Episodes[s.mode][o.cause]++
		}
	}
	if o.hit && o.value != s.truth(o.namespace, reported) {
		w.card.Naive.FlaggedReads++
		w.flaggedByNaive[e] = true
	}
}

// collect keeps findings outside a Tally, which holds only so many.
func collect(tally *shadow.Tally, findings map[string]*api.Finding) {
	for id, finding := range tally.Findings {
		if known := findings[id]; known != nil {
			shadow.MergeFinding(known, finding)
		} else {
			findings[id] = finding
		}
	}
}

func (w *world) score(findings map[string]*api.Finding, key *secret.Key) error {
	judge, found := &w.card.Judge, map[episode]bool{}
	for _, f := range findings {
		id, err := key.OpenID(f.SealedID)
		if err != nil {
			return err
		}
		e, said := episode{id: id, namespace: f.Namespace}, divergent
		if f.Verdict != api.Divergent {
			said = string(f.Cause)
		}
		if !f.SupersededAt.IsZero() {
			e.superseded = f.SupersededAt.UnixMicro()
		}
		judge.FlaggedReads += f.Reads
		cause, planted := w.causes[e]
		if !planted || found[e] || f.Mode == api.ModeControl {
			judge.FalseAlarms++
			judge.mistake("false alarm: %v, %s in %s mode", e, said, f.Mode)
			continue
		}
		if found[e] = true; said == cause {
			judge.RightCause++
		} else {
			judge.mistake("wrong cause: %v is %s, not %s", e, cause, said)
		}
	}
	judge.Found = len(found)
	for e, cause := range w.causes {
		if !found[e] {
			judge.mistake("missed: %v, %s", e, cause)
		}
		if !found[e] && cause != divergent {
			judge.MissedStale++
		}
		if !w.flaggedByNaive[e] && cause != divergent {
			w.card.Naive.MissedStale++
		}
		if w.flaggedByNaive[e] {
			w.card.Naive.Found++
		}
	}
	w.card.Naive.FalseAlarms = len(w.flaggedByNaive) - w.card.Naive.Found
	return nil
}
