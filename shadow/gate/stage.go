// Package gate keeps the evidence of a rollout, and decides from it whether each stage may go on.
package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/projection"
)

// Stage is one step of a rollout, as the configuration writes it.
type Stage struct {
	Name       string   `yaml:"name"`
	After      []string `yaml:"after"`
	Namespaces []string `yaml:"namespaces"`
	Mode       api.Mode `yaml:"mode"`
	Drills     bool     `yaml:"drills"`
	Review     string   `yaml:"review"`

	MinDuration     time.Duration `yaml:"min_duration"`
	MaxSilence      time.Duration `yaml:"max_silence"`
	MinEntities     int64         `yaml:"min_entities"`
	MaxStale        float64       `yaml:"max_stale"`
	MaxStaleChanges float64       `yaml:"max_stale_changes"`
	MinHitRate      float64       `yaml:"min_hit_rate"`

	MaxRaced           float64 `yaml:"max_raced"`
	MaxUnverified      float64 `yaml:"max_unverified"`
	MaxErrors          float64 `yaml:"max_errors"`
	MaxControlMismatch float64 `yaml:"max_control_mismatch"`
	MaxLatencyRatio    float64 `yaml:"max_latency_ratio"`
	Queries            []Query `yaml:"queries"`
}

// Query is a check of the user's own, in PromQL.
type Query struct {
	Name  string   `yaml:"name"`
	Query string   `yaml:"query"`
	Min   *float64 `yaml:"min"`
	Max   *float64 `yaml:"max"`
}

// byRisk marks a limit that defaults by whether the stage is critical.
const byRisk = -1

// SetDefaults gives every limit its default.
func (s *Stage) SetDefaults() {
	*s = Stage{
		Mode: api.ModeShadow, MinDuration: 24 * time.Hour, MaxSilence: 10 * time.Minute, MinEntities: 100,
		MaxStale: byRisk, MaxStaleChanges: byRisk,
		MaxRaced: 0.01, MaxUnverified: 0.01, MaxErrors: 0.01, MaxControlMismatch: 0.001, MaxLatencyRatio: 1,
	}
}

// StageError says what is wrong with one key of a stage, and how to fix it.
type StageError struct {
	Index        int
	Key, Problem string
}

func (e *StageError) Error() string {
	return fmt.Sprintf("stage %d: %s: %s", e.Index+1, e.Key, e.Problem)
}

// Plan is the stages of a rollout, with the namespaces that they judge.
type Plan struct {
	Stages      []Stage
	namespaces  map[string]*projection.Namespace
	definitions map[string]string
}

// NewPlan checks stages. Evidence counts only for the source and tolerance that
// it was gathered with, so those are named too. Its error is a *StageError.
func NewPlan(stages []Stage, namespaces []*projection.Namespace, source string, tolerance time.Duration) (*Plan, error) {
	p := &Plan{namespaces: map[string]*projection.Namespace{}, definitions: map[string]string{}}
	for _, ns := range namespaces {
		p.namespaces[ns.Name] = ns
		p.definitions[ns.Name] = fingerprint(source, tolerance, ns.TTL, ns.Version, ns.Document, projection.Mask(ns), strings.Fields(ns.Value))
	}
	for i, stage := range stages {
		stage.Mode = api.Mode(strings.ToLower(string(stage.Mode)))
		if key, problem := p.check(&stage); problem != "" {
			return nil, &StageError{i, key, problem}
		}
		p.Stages = append(p.Stages, stage)
	}
	return p, nil
}

func fingerprint(parts ...any) string {
	text, _ := json.Marshal(parts)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

var stageName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

func (p *Plan) check(s *Stage) (key, problem string) {
	switch {
	case !stageName.MatchString(s.Name):
		return "name", "give the stage a name of up to 64 letters, digits, `_`, `.` and `-`"
	case p.Stage(s.Name) != nil:
		return "name", "an earlier stage has this name"
	case s.Mode != api.ModeShadow && s.Mode != api.ModeLive && s.Mode != api.ModeControl:
		return "mode", "write `shadow`, `live` or `control`; an audit is no fair sample, so it can't pass a gate"
	case len(s.Namespaces) == 0:
		return "namespaces", "list the namespaces that this stage judges"
	case s.MaxSilence <= 0:
		return "max_silence", "give a duration above zero"
	case s.Review != "" && !strings.HasPrefix(s.Review, "https://") && !strings.HasPrefix(s.Review, "http://"):
		return "review", "give a link to the design review, beginning with https://"
	}
	for i, name := range s.Namespaces {
		if p.namespaces[name] == nil || slices.Contains(s.Namespaces[:i], name) {
			return "namespaces", fmt.Sprintf("%q is repeated, or is not under `namespaces`", name)
		}
	}
	for _, name := range s.After {
		if p.Stage(name) == nil {
			return "after", fmt.Sprintf("%q is not the name of an earlier stage", name)
		}
	}
	for i, q := range s.Queries {
		if q.Name == "" || q.Query == "" || (q.Min == nil && q.Max == nil) || slices.ContainsFunc(s.Queries[:i], func(other Query) bool { return other.Name == q.Name }) {
			return "queries", "each needs a `name` of its own, a PromQL `query`, and a `min` or a `max`"
		}
	}
	return s.checkLimits(len(p.critical(s)) > 0)
}

func (s *Stage) checkLimits(critical bool) (key, problem string) {
	defaultStale, defaultChanges := 0.001, 0.05
	if critical {
		defaultStale, defaultChanges = 0.00001, 0.001
	}
	if s.MaxStale == byRisk {
		s.MaxStale = defaultStale
	}
	if s.MaxStaleChanges == byRisk {
		s.MaxStaleChanges = defaultChanges
	}
	for _, share := range []struct {
		key          string
		value, least float64
	}{
		{"max_stale", s.MaxStale, 1e-9}, {"max_stale_changes", s.MaxStaleChanges, 0.0001}, {"min_hit_rate", s.MinHitRate, 0}, {"max_raced", s.MaxRaced, 0},
		{"max_unverified", s.MaxUnverified, 0}, {"max_errors", s.MaxErrors, 0}, {"max_control_mismatch", s.MaxControlMismatch, 0},
	} {
		if !(share.value >= share.least && share.value <= 1) {
			return share.key, fmt.Sprintf("give a share from %g to 1, as 0.05 for 5%%", share.least)
		}
	}
	if !(s.MaxLatencyRatio > 0) {
		return "max_latency_ratio", "give a number above zero"
	}
	return "", ""
}

// Stage returns the stage with a name, or nil.
func (p *Plan) Stage(name string) *Stage {
	if i := slices.IndexFunc(p.Stages, func(s Stage) bool { return s.Name == name }); i >= 0 {
		return &p.Stages[i]
	}
	return nil
}

func (p *Plan) critical(s *Stage) []string {
	return slices.DeleteFunc(slices.Clone(s.Namespaces), func(name string) bool { return !p.namespaces[name].Critical() })
}

// definition changes with anything that a recorded pass of the stage rested on.
func (p *Plan) definition(s *Stage) string {
	limits := *s
	limits.After, limits.Review = nil, "" // neither changes what the evidence showed
	parts := []any{limits, p.critical(s)}
	for _, name := range s.Namespaces {
		parts = append(parts, name, p.definitions[name])
	}
	return fingerprint(parts...)
}
