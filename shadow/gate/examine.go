package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
)

// examination is one namespace's evidence, set against one stage.
type examination struct {
	*Stage
	namespace string
	critical  bool
	at        Moment
	ledger    *Ledger
	// drills is empty unless the stage counts test runs.
	drills          *Ledger
	counts          *shadow.Counts
	hour, day       Bucket
	pending         shadow.Pending
	otherDefinition bool
}

func (p *Plan) examine(b *Book, stage *Stage, namespace string, at Moment) *examination {
	e := &examination{
		Stage: stage, namespace: namespace, critical: p.namespaces[namespace].Critical(), at: at,
		ledger: p.Ledger(b, namespace, stage.Mode, at.Run), drills: new(Ledger), pending: b.pending(namespace, at.Run),
	}
	if stage.Drills && at.Run == "" {
		e.drills = p.Ledger(b, namespace, stage.Mode, allRuns)
	}
	e.counts, e.hour, e.day = &e.ledger.Fair.Counts, e.ledger.lastHour(at.Now), e.ledger.lastDay(at.Now)
	side := "ledger/" + namespace + "/" + string(sideOf(stage.Mode)) + "/"
	e.otherDefinition = slices.ContainsFunc(b.names(side), func(name string) bool { return !strings.HasPrefix(name, side+p.definitions[namespace]) })
	return e
}

func (e *examination) checks() []api.Check {
	var checks []api.Check
	if e.at.Run == "" {
		checks = append(checks, e.checkSilence(), e.checkDuration())
	}
	if e.Mode != api.ModeControl {
		checks = append(checks, e.checkDivergent())
		if e.critical {
			checks = append(checks, e.checkCriticalStale())
		}
		changes := e.changes()
		checks = append(checks, e.checkStaleChanges(changes), e.checkStaleShare(changes),
			e.checkRecent("last_hour", "hour", e.hour), e.checkRecent("last_day", "day", e.day), e.checkUnexplained(),
			e.checkEntities(), e.checkHitRate(), e.checkRaced(), e.checkUnverified(), e.checkErrors(), e.checkLatency())
	}
	checks = append(checks, e.checkControl(), e.checkPolicy())
	for i := range checks {
		checks[i].Namespace = e.namespace
	}
	return checks
}

func (e *examination) causes() map[api.Cause]int64 {
	causes := map[api.Cause]int64{}
	for _, cause := range api.Causes {
		counter := shadow.Episodes(cause)
		if n := e.counts[counter] + e.ledger.Audit[counter] + e.drills.Fair.Counts[counter]; n > 0 {
			causes[cause] = n
		}
	}
	return causes
}

// mainCause is a clause that names the commonest cause, if one is known.
func (e *examination) mainCause() string {
	causes, commonest := e.causes(), api.UnknownCause
	delete(causes, api.UnknownCause)
	for _, cause := range api.Causes {
		if causes[cause] > causes[commonest] {
			commonest = cause
		}
	}
	switch len(causes) {
	case 0:
		return ""
	case 1:
		return "; the cause is " + string(commonest)
	}
	return "; the main cause is " + string(commonest)
}

func (e *examination) wrongAccess(access api.Access) int64 {
	counter := shadow.WrongAccess(access)
	return e.counts[counter] + e.ledger.Audit[counter] + e.drills.Fair.Counts[counter]
}

func (e *examination) coverage() api.Coverage {
	c := api.Coverage{
		Namespace: e.namespace, Since: e.ledger.Since, Reads: e.counts.Reads(), Hits: e.counts.Hits(), Verdicts: map[api.Verdict]int64{},
		Entities: e.ledger.Entities, TestedChanges: e.ledger.All.Tested, StaleChanges: e.ledger.All.Stale,
		DrillChanges: e.drills.All.Tested, StaleDrillChanges: e.drills.All.Stale,
		AuditedWrong: e.ledger.Audit[shadow.Verdicts(api.Stale)] + e.ledger.Audit[shadow.Verdicts(api.Divergent)],
		WrongGrants:  e.wrongAccess(api.WrongGrant), WrongDenials: e.wrongAccess(api.WrongDenial), Causes: e.causes(),
	}
	for _, verdict := range api.Verdicts {
		c.Verdicts[verdict] = e.counts[shadow.Verdicts(verdict)]
	}
	return c
}

func (e *examination) notTested() (notes []string) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, e.namespace+": "+fmt.Sprintf(format, args...))
		}
	}
	skipped := e.counts[shadow.Verdicts(api.Skipped)]
	note(skipped > 0, "%s of hits were outside the sample that the budget allows.", human.Share(human.Ratio(skipped, e.counts.Hits())))
	note(e.drills.All.Tested > 0, "%s came from drills, which test only the write paths that they drive.", human.Plural(e.drills.All.Tested, "change"))
	note(e.counts.Reads() > 0 && e.controlReads() == 0, "no control read has compared our projection with the app's.")
	note(e.otherDefinition, "evidence from another TTL, version, projection, tolerance or source is set aside.")
	return notes
}

// eta adds how long some more will take, given how many came in the last day.
func (e *examination) eta(check *api.Check, more, inLastDay int64) {
	observed := min(e.ledger.Observed, 24*time.Hour).Seconds()
	if inLastDay > 0 && observed > 0 && e.at.Run == "" {
		check.ETASeconds = float64(more) * observed / float64(inLastDay)
		check.Message += ", about " + human.Seconds(check.ETASeconds) + " at today's rate"
	}
}
