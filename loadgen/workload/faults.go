package workload

import "github.com/shadowd/shadowd/shadow/api"

// Fault is something that a load test can plant in the cache.
type Fault string

// The five ways in which the cache goes stale. Each should give a finding with the cause of that name.
const (
	FillRace            = Fault(api.FillRace)
	MissedInvalidation  = Fault(api.MissedInvalidation)
	SkippedInvalidation = Fault(api.SkippedInvalidation)
	FailedInvalidation  = Fault(api.FailedInvalidation)
	VersionSkew         = Fault(api.VersionSkew)
)

const (
	// ForeignEntry is another user's entry, which should give a divergent finding.
	ForeignEntry Fault = "foreign_entry"
	// MalformedEntry should make the read fall back to the source.
	MalformedEntry Fault = "malformed_entry"
	// OversizedEntry is a value too large to cache.
	OversizedEntry Fault = "oversized_entry"
	// CleanChange is the control: a cached value is changed, invalidated and read again. A gate counts it as a tested change.
	CleanChange Fault = "clean_change"
)

// Faults lists every Fault.
var Faults = []Fault{
	FillRace, MissedInvalidation, SkippedInvalidation, FailedInvalidation, VersionSkew, ForeignEntry, MalformedEntry, OversizedEntry, CleanChange,
}

// Harmless reports that a fault should give no finding.
func (f Fault) Harmless() bool { return f == MalformedEntry || f == OversizedEntry || f == CleanChange }

// NeedsCache reports that a fault can't happen while the app's cache is off.
func (f Fault) NeedsCache() bool { return f != FillRace && f != MissedInvalidation && f != CleanChange }
