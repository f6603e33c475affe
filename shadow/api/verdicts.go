package api

import "time"

// Mode says where a judged value came from.
type Mode string

// The modes. Only ModeShadow and ModeLive are fair samples.
const (
	ModeShadow  Mode = "shadow"
	ModeLive    Mode = "live"
	ModeAudit   Mode = "audit"
	ModeControl Mode = "control"
)

// Modes lists every Mode.
var Modes = [...]Mode{ModeShadow, ModeLive, ModeAudit, ModeControl}

// Verdict says when a value was the true projection.
type Verdict string

// The verdicts. Skipped marks a hit that was never compared.
const (
	Match      Verdict = "match"
	Raced      Verdict = "raced"
	Unverified Verdict = "unverified"
	Stale      Verdict = "stale"
	Divergent  Verdict = "divergent"
	Skipped    Verdict = "skipped"
)

// Verdicts lists every Verdict.
var Verdicts = [...]Verdict{Match, Raced, Unverified, Stale, Divergent, Skipped}

// Cause says why a cache kept a superseded value.
type Cause string

// The causes.
const (
	MissedInvalidation  Cause = "missed_invalidation"
	FailedInvalidation  Cause = "failed_invalidation"
	SkippedInvalidation Cause = "skipped_invalidation"
	FillRace            Cause = "fill_race"
	VersionSkew         Cause = "version_skew"
	UnknownCause        Cause = "unknown"
)

// Causes lists every Cause.
var Causes = [...]Cause{MissedInvalidation, FailedInvalidation, SkippedInvalidation, FillRace, VersionSkew, UnknownCause}

// Access says how a wrong value changed the answer of a namespace's `allows`.
type Access string

// The two ways to get access wrong.
const (
	WrongGrant  Access = "wrong_grant"
	WrongDenial Access = "wrong_denial"
)

// Finding is one episode: an entity, a wrong value and the write that superseded it.
type Finding struct {
	ID string `json:"id"`
	// At is the latest wrong read, and AgeSeconds the value's age then.
	At         time.Time `json:"at"`
	FirstAt    time.Time `json:"first_at"`
	Namespace  string    `json:"namespace"`
	Mode       Mode      `json:"mode"`
	Verdict    Verdict   `json:"verdict"`
	Cause      Cause     `json:"cause"`
	AgeSeconds float64   `json:"age_seconds"`
	// AgeIsLowerBound is set where the history was too long to prove in full.
	AgeIsLowerBound bool      `json:"age_is_lower_bound,omitempty"`
	SupersededAt    time.Time `json:"superseded_at,omitzero"`
	Reads           int64     `json:"reads"`
	// Entity is a keyed digest of the id. SealedID opens with the secret.
	Entity   string   `json:"entity"`
	SealedID string   `json:"sealed_id"`
	Fields   []string `json:"fields"`
	Revision string   `json:"revision"`
	Access   Access   `json:"access,omitempty"`
	Run      string   `json:"run,omitempty"`
	TraceID  string   `json:"trace_id,omitempty"`
	Timeline []Moment `json:"timeline,omitempty"`
}

// Moment is one step of a finding's timeline.
type Moment struct {
	At     time.Time `json:"at"`
	What   string    `json:"what"` // fill, write or invalidation
	Detail string    `json:"detail"`
}

// Findings answers GET /v1/findings, latest first.
type Findings struct {
	Findings []Finding `json:"findings"`
	// Warning is set while the state Redis can't be reached.
	Warning string `json:"warning,omitempty"`
}

// Fix says what to change so that this finding does not recur.
func (f Finding) Fix() string {
	if f.Mode == ModeControl {
		return "The app read this value from Firestore itself, so the namespace's `fields` or `value` differs from the app's projection. Correct the configuration."
	}
	if f.Verdict == Divergent {
		return "This value was never the entity's projection in two TTLs. Look for a key collision, another writer of the cache, or a projection that differs from the app's."
	}
	return f.Cause.Fix()
}

// Fix says what to change so that this cause does not recur.
func (c Cause) Fix() string {
	switch c {
	case MissedInvalidation:
		return "No invalidation followed the write. Find the writer (another service, a console edit, a deletion, a field that two namespaces share) and invalidate after it commits."
	case FailedInvalidation:
		return "The invalidation failed and was not retried. Retry it, and look into the Redis errors."
	case SkippedInvalidation:
		return "The writing instance had this namespace off, so it did not invalidate. Turn the flag on everywhere before any instance reads the cache, and wait one TTL after turning it off."
	case FillRace:
		return "A read fetched the old value, and stored it after the write. Let an invalidation cancel fills in flight, or invalidate again a few seconds later."
	case VersionSkew:
		return "The writer invalidated another version's key. Keep the cache off while a new version rolls out, or invalidate both versions."
	default:
		return "The mirrored events do not show why. Check that every writer mirrors its invalidations, and that it deletes the key that readers use."
	}
}

// CheckRequest is the body of POST /v1/check. POST /v1/checks takes a list of them.
type CheckRequest struct {
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
}

// MaxChecks is the longest list that POST /v1/checks takes.
const MaxChecks = 1000

// CheckReply is one read through cache and source. Only a hit has a Verdict.
type CheckReply struct {
	Namespace     string  `json:"namespace"`
	Mode          Mode    `json:"mode"`
	Result        Result  `json:"result"`
	Verdict       Verdict `json:"verdict,omitempty"`
	Cause         Cause   `json:"cause,omitempty"`
	AgeSeconds    float64 `json:"age_seconds,omitempty"`
	Finding       string  `json:"finding,omitempty"`
	CacheSeconds  float64 `json:"cache_seconds"`
	SourceSeconds float64 `json:"source_seconds"`
	// Error says why the source was not read.
	Error string `json:"error,omitempty"`
}
