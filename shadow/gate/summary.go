package gate

import (
	"fmt"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow/api"
)

func notTested(stage *Stage, run string) []string {
	notes := map[api.Mode][]string{
		api.ModeControl: {"Staleness: this stage shows only that reads are mirrored, and that our projections equal the app's."},
		api.ModeShadow:  {"Skipped and failed invalidations and version skew in the app's own cache, which happen only once it is on."},
		api.ModeLive:    {"Writers that made no change while we watched, such as a rare batch job."},
	}[stage.Mode]
	if run != "" {
		notes = append(notes, "The app's real traffic, `after`, `review`, `min_duration` and `max_silence`: a test run is judged alone, and its pass is not recorded.")
	}
	return notes
}

// summarize names the first check that decided the gate, or the one that will take longest.
func summarize(gate *api.Gate) string {
	var deciding *api.Check
	others := -1
	for i := range gate.Checks {
		if check := &gate.Checks[i]; check.Verdict == gate.Verdict {
			if others++; deciding == nil || (deciding.ETASeconds > 0 && check.ETASeconds > deciding.ETASeconds) {
				deciding = check
			}
		}
	}
	if gate.Verdict == api.Pass {
		var hits, changes, stale int64
		for _, c := range gate.Coverage {
			hits, changes, stale = hits+c.Hits-c.Verdicts[api.Skipped], changes+c.TestedChanges+c.DrillChanges, stale+c.StaleChanges+c.StaleDrillChanges
		}
		if gate.Mode == api.ModeControl {
			return gate.Stage + " passes: reads are mirrored, and our projections equal the app's."
		}
		return fmt.Sprintf("%s passes: %s of %s left a stale read, over %s.", gate.Stage, human.Count(stale), human.Plural(changes, "tested change"), human.Plural(hits, "judged hit"))
	}
	reason, _, _ := strings.Cut(deciding.Message, ". ")
	if deciding.Namespace != "" && len(gate.Namespaces) > 1 {
		reason = "in " + deciding.Namespace + ", " + reason
	}
	switch {
	case gate.Verdict == api.Fail:
		return fmt.Sprintf("%s fails: %s.", gate.Stage, reason)
	case !gate.PassedAt.IsZero():
		return fmt.Sprintf("%s passed on %s, but is inconclusive now: %s.", gate.Stage, gate.PassedAt.Format(time.DateOnly), reason)
	case others > 0:
		reason += " (and " + human.Plural(others, "more open check") + ")"
	}
	return fmt.Sprintf("%s is inconclusive: %s.", gate.Stage, reason)
}
