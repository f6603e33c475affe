package alerts

import (
	"fmt"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
)

// limitRules records each namespace's limits as series, so that one alert serves all namespaces.
func limitRules(namespaces []*projection.Namespace, plan *gate.Plan) (rules []Rule, err error) {
	for _, ns := range namespaces {
		s, err := strictest(ns, plan)
		if err != nil {
			return nil, err
		}
		for _, limit := range []struct {
			name  string
			value float64
		}{
			{"max_stale", s.MaxStale}, {"min_hit_rate", s.MinHitRate}, {"max_errors", s.MaxErrors},
			{"max_control_mismatch", s.MaxControlMismatch}, {"max_silence", s.MaxSilence.Seconds()},
		} {
			rules = append(rules, Rule{Record: "namespace:shadowd_limit:" + limit.name, Expr: fmt.Sprintf("vector(%g)", limit.value), Labels: map[string]string{"namespace": ns.Name}})
		}
	}
	return rules, nil
}

// strictest combines the stages that judge a namespace. A control stage judges no cache, so its defaults for one don't count.
func strictest(ns *projection.Namespace, plan *gate.Plan) (gate.Stage, error) {
	stages := slices.DeleteFunc(slices.Clone(plan.Stages), func(s gate.Stage) bool { return !slices.Contains(s.Namespaces, ns.Name) })
	limits, err := defaultStage(ns)
	if first := slices.IndexFunc(stages, func(s gate.Stage) bool { return s.Mode != api.ModeControl }); first >= 0 {
		limits = stages[first]
	} else if len(stages) > 0 {
		limits.MaxControlMismatch, limits.MaxSilence = stages[0].MaxControlMismatch, stages[0].MaxSilence
	}
	for _, s := range stages {
		limits.MaxControlMismatch, limits.MaxSilence = min(limits.MaxControlMismatch, s.MaxControlMismatch), min(limits.MaxSilence, s.MaxSilence)
		if s.Mode != api.ModeControl {
			limits.MaxStale, limits.MaxErrors, limits.MinHitRate = min(limits.MaxStale, s.MaxStale), min(limits.MaxErrors, s.MaxErrors), max(limits.MinHitRate, s.MinHitRate)
		}
	}
	return limits, err
}

// defaultStage has the limits that the namespace would get in a stage that names none.
func defaultStage(ns *projection.Namespace) (s gate.Stage, err error) {
	s.SetDefaults()
	s.Name, s.Namespaces = "default", []string{ns.Name}
	plan, err := gate.NewPlan([]gate.Stage{s}, []*projection.Namespace{ns}, "", 0)
	if err != nil {
		return s, err
	}
	return plan.Stages[0], nil
}
