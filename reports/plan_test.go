package reports_test

import (
	"math"
	"testing"

	"github.com/shadowd/shadowd/reports"
	"github.com/shadowd/shadowd/shadow/ttlplan"
)

// planOf has a namespace to change, one that loses money, and one without reads.
func planOf(name string) *ttlplan.Plan {
	plan := &ttlplan.Plan{Summary: "Cache " + name + " for 5 min.", Until: start, Seconds: 7200, Events: 2_950_000, ReadPrice: 0.0356, Caveats: []string{"Left out: " + name}}
	for i, n := range []ttlplan.Namespace{
		{Name: name, TTLSeconds: 60, Reads: 2_900_000, Action: ttlplan.Change, RecommendedSeconds: 300, Reason: "It nets more."},
		{Name: "byok", TTLSeconds: 30, Reads: 50_000, Critical: true, Action: ttlplan.LeaveOff, Reason: "It costs more than it saves."},
	} {
		for _, ttl := range []float64{10, 30, 60, 300, 900, 3600} {
			hitRate := ttl / (ttl + 20*math.Pow(9, float64(i)))
			saved := 1200 * hitRate / math.Pow(30, float64(i))
			n.Candidates = append(n.Candidates, ttlplan.Candidate{TTLSeconds: ttl, TooLong: ttl > 1800, HitRate: hitRate, StaleShareIfLost: ttl / 1e5 / float64(i+1),
				RedisBytes: 4e5 * math.Sqrt(ttl) / float64(4*i+1), SavedDollars: saved, VerificationDollars: 46, NetDollars: saved - 46})
		}
		plan.Namespaces = append(plan.Namespaces, n)
	}
	plan.Namespaces = append(plan.Namespaces, ttlplan.Namespace{Name: "unread", Action: ttlplan.RecordMore, Reason: "It has no reads."})
	return plan
}

func TestPlanPage(t *testing.T) {
	inOrder(t, written(t, reports.PlanPage(planOf("lang")).Markdown), "**Cache lang for 5 min.**", `Net saving a month: \$1,079`, "1 of 3",
		"| lang | low | change to 5 min | It nets more. |", "| byok | critical | leave off |", "| unread | low | record more |",
		"Hit rate", "| 15 min | 97.8% | 83.3% |\n\n", "Stale exposure", "Redis memory",
		"| configured |", "| **5 min** | **93.8%** |", "**recommended**", "recording too short", "Left out: lang")
}
