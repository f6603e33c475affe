package api

import "time"

// Decision is the verdict of a gate or of one of its checks.
type Decision string

// The decisions.
const (
	Pass         Decision = "pass"
	Fail         Decision = "fail"
	Inconclusive Decision = "inconclusive"
)

// Decisions lists every Decision.
var Decisions = [...]Decision{Pass, Inconclusive, Fail}

// Worse returns the decision that is further from a pass.
func (d Decision) Worse(other Decision) Decision {
	if d == Fail || other == Pass {
		return d
	}
	return other
}

// Gate answers GET /v1/gates/{stage}.
type Gate struct {
	Stage   string   `json:"stage"`
	Verdict Decision `json:"verdict"`
	// Summary gives the decision and its main reason in one sentence.
	Summary    string   `json:"summary"`
	Mode       Mode     `json:"mode"`
	Namespaces []string `json:"namespaces"`
	Run        string   `json:"run,omitempty"`
	Checks     []Check  `json:"checks"`
	Limits     Limits   `json:"limits"`
	// Pending counts the events of Run that have no verdict yet.
	Pending   int        `json:"pending"`
	Coverage  []Coverage `json:"coverage"`
	NotTested []string   `json:"not_tested"`
	Resets    []Reset    `json:"resets"`
	// PassedAt is set while a recorded pass lets later stages go on.
	PassedAt time.Time `json:"passed_at,omitzero"`
}

// Gates answers GET /v1/gates. Its Verdict is the worst, with a recorded pass counting as one.
type Gates struct {
	Verdict Decision `json:"verdict"`
	Summary string   `json:"summary"`
	Gates   []Gate   `json:"gates"`
}

// Unit says how to show the numbers of a Check.
type Unit string

// The units.
const (
	UnitShare   Unit = "share"
	UnitCount   Unit = "count"
	UnitSeconds Unit = "seconds"
	UnitNumber  Unit = "number"
)

// Check is one condition of a gate.
type Check struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace,omitempty"`
	Verdict   Decision `json:"verdict"`
	Unit      Unit     `json:"unit,omitempty"`
	Value     *float64 `json:"value"`
	// Bound is the one-sided 99.9% bound that the verdict rests on, where there is one.
	Bound   *float64 `json:"bound"`
	Limit   *float64 `json:"limit"`
	Samples int64    `json:"samples"`
	Message string   `json:"message"`
	// ETASeconds is how long the missing evidence will take at today's rate, where that can be told.
	ETASeconds float64 `json:"eta_seconds,omitempty"`
}

// Limits are a stage's limits, for tools that set their own thresholds by them.
type Limits struct {
	MaxStale        float64 `json:"max_stale"`
	MaxStaleChanges float64 `json:"max_stale_changes"`
	MinHitRate      float64 `json:"min_hit_rate"`
	MinEntities     int64   `json:"min_entities"`
	MaxRaced        float64 `json:"max_raced"`
	MaxUnverified   float64 `json:"max_unverified"`
	MaxErrors       float64 `json:"max_errors"`
	// Critical lists the namespaces in which one stale read fails.
	Critical []string `json:"critical"`
}

// Coverage is the evidence of one namespace behind a gate.
type Coverage struct {
	Namespace     string            `json:"namespace"`
	Since         time.Time         `json:"since,omitzero"`
	Reads         int64             `json:"reads"`
	Hits          int64             `json:"hits"`
	Verdicts      map[Verdict]int64 `json:"verdicts"`
	Entities      int64             `json:"entities"`
	TestedChanges int64             `json:"tested_changes"`
	StaleChanges  int64             `json:"stale_changes"`
	// Drill changes came from test runs, and are not among those above.
	DrillChanges      int64           `json:"drill_changes"`
	StaleDrillChanges int64           `json:"stale_drill_changes"`
	AuditedWrong      int64           `json:"audited_wrong"`
	WrongGrants       int64           `json:"wrong_grants"`
	WrongDenials      int64           `json:"wrong_denials"`
	Causes            map[Cause]int64 `json:"causes"`
}

// Reset records that a stage's evidence was discarded.
type Reset struct {
	At     time.Time `json:"at"`
	Stage  string    `json:"stage"`
	Reason string    `json:"reason"`
}

// ResetRequest is the body of POST /v1/gates/{stage}/reset.
type ResetRequest struct {
	Reason string `json:"reason"`
}

// Serving answers GET /v1/namespaces/{namespace}/serving: who still reads the app's cache.
type Serving struct {
	Namespace string    `json:"namespace"`
	Now       time.Time `json:"now"`
	// LastHits is when each revision last served a hit. A sender without one is "".
	LastHits map[string]time.Time `json:"last_hits"`
	// LastCachedRead is the latest read with the cache on. Misses fill the cache, so they count.
	LastCachedRead   time.Time `json:"last_cached_read,omitzero"`
	LastUncachedRead time.Time `json:"last_uncached_read,omitzero"`
}
