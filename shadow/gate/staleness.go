package gate

import (
	"fmt"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

// doubtConfidence is how sure a recent rise must be to hold a pass back. Failing takes Confidence.
const doubtConfidence = 0.9

// changes is the tested changes, drills included, with the bounds of their stale share.
//
// Capping only an entity's clean changes would overstate the share wherever a few
// entities make most changes, and fail a good cache. So there are two fair samples,
// all changes and each entity's first ten, and a pass must hold for both.
type changes struct {
	all, capped  Trials
	lower, upper float64
}

func (e *examination) changes() changes {
	waiting := Trials{Unresolved: int64(min(e.pending.Suspects, 1))}
	c := changes{all: e.ledger.All.Plus(e.drills.All).Plus(waiting), capped: e.ledger.Capped.Plus(e.drills.Capped).Plus(waiting)}
	c.lower, c.upper = max(c.all.lowerBound(Confidence), c.capped.lowerBound(Confidence)), max(c.all.upperBound(), c.capped.upperBound())
	return c
}

// needed adds to a check's message how many clean changes would bring the upper bound within limit.
func (e *examination) needed(check *api.Check, c changes, limit float64) {
	var more int64
	for _, trials := range []Trials{c.all, c.capped} {
		stale, tested := trials.worst()
		more = max(more, trialsNeeded(stale, tested, limit))
	}
	check.Message += "; it needs " + human.Plural(more, "more clean change")
	e.eta(check, more, e.day.Capped.Tested-e.day.Capped.Stale)
	entities := human.Plural((more+changesPerEntity-1)/changesPerEntity, "test entity")
	check.Message += fmt.Sprintf(". A drill that changes %s %d times each would supply them", entities, changesPerEntity)
	if !e.Drills && e.at.Run == "" {
		check.Message += ", with `drills: true`"
	}
}

func (e *examination) checkStaleChanges(c changes) api.Check {
	check := measured("max_stale_changes", api.UnitShare, human.Ratio(c.all.Stale, c.all.Tested), e.MaxStaleChanges, c.all.Tested)
	check.Bound = &c.upper
	check.Message = fmt.Sprintf("%s of %s left a stale read", human.Count(c.all.Stale), human.Plural(c.all.Tested, "tested change"))
	if c.all.Unresolved > 0 {
		check.Message += fmt.Sprintf(", and %s more may have", human.Count(c.all.Unresolved))
	}
	switch {
	case c.lower > e.MaxStaleChanges:
		check.Verdict, check.Bound = api.Fail, &c.lower
		check.Message += fmt.Sprintf(", at least %s against a limit of %s%s", human.Share(c.lower), human.Share(e.MaxStaleChanges), e.mainCause())
	case c.upper > e.MaxStaleChanges:
		check.Verdict = api.Inconclusive
		e.needed(&check, c, e.MaxStaleChanges)
	}
	return check
}

// staleShare is the share of hits that were stale, with those that may have been.
func staleShare(counts *shadow.Counts, doubtful int64) float64 {
	return human.Ratio(counts[shadow.Verdicts(api.Stale)]+counts[shadow.UnresolvedReads]+doubtful, counts.Judged()+doubtful)
}

func (e *examination) checkStaleShare(c changes) api.Check {
	stale, judged := e.counts[shadow.Verdicts(api.Stale)], e.counts.Judged()
	observed, exposed := human.Ratio(stale, judged), min(1, human.Ratio(e.counts[shadow.ExposedReads], judged))
	check := measured("max_stale", api.UnitShare, observed, e.MaxStale, judged)
	check.Bound = new(c.upper * exposed)
	check.Message = fmt.Sprintf("%s of %s were stale", human.Count(stale), human.Plural(judged, "judged hit"))
	// Follow-ups are no sample, but what they proved is a floor under the true share.
	proved := human.Ratio(stale+e.ledger.Audit[shadow.FollowedUpStale], e.counts.Hits())
	switch worst := max(staleShare(e.counts, int64(e.pending.Suspects)), proved); {
	case observed > e.MaxStale && c.lower*exposed > e.MaxStale:
		check.Verdict, check.Bound = api.Fail, new(c.lower*exposed)
		check.Message += fmt.Sprintf(", at least %s against a limit of %s%s", human.Share(*check.Bound), human.Share(e.MaxStale), e.mainCause())
	case judged == 0:
		check.Verdict, check.Message = api.Inconclusive, "no hit has been judged"
	case worst > e.MaxStale:
		check.Verdict = api.Inconclusive
		check.Message += fmt.Sprintf("; with unresolved and audited ones that is %s, over the limit of %s%s", human.Share(worst), human.Share(e.MaxStale), e.mainCause())
	case *check.Bound > e.MaxStale:
		check.Verdict = api.Inconclusive
		check.Message += fmt.Sprintf(", but as many as %s could be", human.Share(*check.Bound))
		e.needed(&check, c, e.MaxStale/exposed)
	}
	return check
}

// checkRecent tests a recent span alone, so that a long clean past can't hide a regression.
func (e *examination) checkRecent(name, span string, recent Bucket) api.Check {
	check := measured(name, api.UnitShare, human.Ratio(recent.All.Stale, recent.All.Tested), e.MaxStaleChanges, recent.All.Tested)
	check.Bound = new(recent.All.lowerBound(Confidence))
	check.Message = fmt.Sprintf("in the last %s, %s of %s left a stale read", span, human.Count(recent.All.Stale), human.Plural(recent.All.Tested, "tested change"))
	stale, tested := recent.All.worst()
	switch share := staleShare(&recent.Counts, 0); {
	case *check.Bound > e.MaxStaleChanges:
		check.Verdict = api.Fail
		check.Message += e.mainCause()
	case LowerBound(stale, tested, doubtConfidence) > e.MaxStaleChanges:
		check.Verdict = api.Inconclusive
		check.Message += ", which may be a regression"
	case share > e.MaxStale:
		check.Verdict = api.Inconclusive
		check.Message += fmt.Sprintf(", and %s of hits were or may have been stale", human.Share(share))
	case recent.Counts.Judged() == 0 && e.at.Run == "":
		check.Verdict, check.Message = api.Inconclusive, "no hit was judged in the last "+span
	}
	return check
}

func (e *examination) checkDivergent() api.Check {
	divergent := e.ledger.wrong(api.Divergent) + e.drills.wrong(api.Divergent)
	check := measured("divergent", api.UnitCount, float64(divergent), 0, e.counts.Judged())
	check.Message = human.Plural(divergent, "read") + " had a value that was never true"
	if divergent > 0 {
		check.Verdict = api.Fail
	}
	return check
}

func (e *examination) checkCriticalStale() api.Check {
	stale := e.ledger.wrong(api.Stale) + e.drills.wrong(api.Stale)
	unresolved := e.counts[shadow.UnresolvedReads] + e.drills.Fair.Counts[shadow.UnresolvedReads] + int64(e.pending.Suspects)
	check := measured("critical_stale", api.UnitCount, float64(stale), 0, e.counts.Judged())
	check.Message = fmt.Sprintf("%s in a critical namespace, with %s and %s, raced ones included", human.Plural(stale, "stale read"),
		human.Plural(e.wrongAccess(api.WrongGrant), "wrong grant"), human.Plural(e.wrongAccess(api.WrongDenial), "wrong denial"))
	switch {
	case stale > 0:
		check.Verdict = api.Fail
		check.Message += e.mainCause()
	case unresolved > 0:
		check.Verdict, check.Message = api.Inconclusive, human.Plural(unresolved, "read")+" differed from the source without a verdict, and one stale read would fail"
	}
	return check
}

func (e *examination) checkUnexplained() api.Check {
	unexplained := e.counts[shadow.UnexplainedReads] + e.ledger.Audit[shadow.UnexplainedReads] + e.drills.Fair.Counts[shadow.UnexplainedReads]
	check := measured("unexplained", api.UnitCount, float64(unexplained), 0, e.counts.Judged())
	check.Message = human.Plural(unexplained, "wrong read") + " could not be explained"
	if unexplained > 0 {
		check.Verdict = api.Inconclusive
		check.Message += ", and may be divergent; inspect the findings, then reset the stage"
	}
	return check
}
