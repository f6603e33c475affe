package shadow

import (
	"encoding/json"
	"slices"

	"github.com/shadowd/shadowd/shadow/api"
)

// Counter indexes Counts.
type Counter int

// LookupResults lists the results that lookups are counted by. ResultSet counts as a miss.
var LookupResults = [...]api.Result{api.ResultHit, api.ResultMiss, api.ResultExpired, api.ResultRedisError,
	api.ResultDecodeError, api.ResultSetError, api.ResultPayloadTooLarge}

// The counters, beside those of Lookups, Verdicts, Episodes and WrongAccess.
const (
	// WeightedHits is the hits in thousandths, scaled up by each sender's sample rate.
	WeightedHits Counter = iota
	// ExposedReads came after a tested change, while the old entry could have been served.
	ExposedReads
	// UnresolvedReads are unverified, and known to differ from the source.
	UnresolvedReads
	// UnexplainedReads are stale, with no time found at which their value was true.
	UnexplainedReads
	// FollowedUpStale are skipped live hits that an audit later proved stale.
	FollowedUpStale
	// OtherPolicyReads came from senders whose TTL or version differs from ours.
	OtherPolicyReads
	LateReads
	UntrackedReads
	FailedFills
	FailedInvalidations
	wrongGrants
	wrongDenials
	firstLookup
	firstVerdict = firstLookup + Counter(len(LookupResults))
	firstEpisode = firstVerdict + Counter(len(api.Verdicts))
	counters     = firstEpisode + Counter(len(api.Causes))
)

// counterNames are the counters' names in stored evidence, so they must not change.
var counterNames = func() []string {
	names := []string{"weighted_hits", "exposed_reads", "unresolved_reads", "unexplained_reads", "followed_up_stale",
		"other_policy_reads", "late_reads", "untracked_reads", "failed_fills", "failed_invalidations", "wrong_grants", "wrong_denials"}
	for _, result := range LookupResults {
		names = append(names, "lookup."+string(result))
	}
	for _, verdict := range api.Verdicts {
		names = append(names, "verdict."+string(verdict))
	}
	for _, cause := range api.Causes {
		names = append(names, "episode."+string(cause))
	}
	return names
}()

// Lookups counts the reads with a result.
func Lookups(result api.Result) Counter {
	if result == api.ResultSet {
		result = api.ResultMiss
	}
	return firstLookup + Counter(slices.Index(LookupResults[:], result))
}

// Verdicts counts the hits with a verdict.
func Verdicts(verdict api.Verdict) Counter {
	return firstVerdict + Counter(slices.Index(api.Verdicts[:], verdict))
}

// Episodes counts the findings with a cause.
func Episodes(cause api.Cause) Counter {
	return firstEpisode + Counter(slices.Index(api.Causes[:], cause))
}

// WrongAccess counts the raced, stale and divergent reads that got access wrong.
func WrongAccess(access api.Access) Counter {
	if access == api.WrongGrant {
		return wrongGrants
	}
	return wrongDenials
}

// Counts is a value for each Counter.
type Counts [counters]int64

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	for i, n := range other {
		c[i] += n
	}
}

// Reads is every lookup.
func (c *Counts) Reads() int64 { return sum(c[firstLookup:firstVerdict]) }

// Hits is the lookups that the cache answered.
func (c *Counts) Hits() int64 { return c[Lookups(api.ResultHit)] }

// Judged is the hits that have a verdict other than skipped.
func (c *Counts) Judged() int64 { return sum(c[firstVerdict:firstEpisode]) - c[Verdicts(api.Skipped)] }

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}

// MarshalJSON writes the counters that aren't zero, by name.
func (c Counts) MarshalJSON() ([]byte, error) {
	named := map[string]int64{}
	for i, n := range c {
		if n != 0 {
			named[counterNames[i]] = n
		}
	}
	return json.Marshal(named)
}

// UnmarshalJSON undoes MarshalJSON.
func (c *Counts) UnmarshalJSON(text []byte) error {
	var named map[string]int64
	err := json.Unmarshal(text, &named)
	for i, name := range counterNames {
		c[i] = named[name]
	}
	return err
}

// Totals are the parts of Evidence that simply add up.
type Totals struct {
	Counts        Counts    `json:"counts"`
	CacheLatency  Histogram `json:"cache_latency"`
	SourceLatency Histogram `json:"source_latency"`
	StaleAge      Histogram `json:"stale_age"`
	PayloadSize   Histogram `json:"payload_size"`
}

// Add adds other to t.
func (t *Totals) Add(other *Totals) {
	t.Counts.Add(&other.Counts)
	t.CacheLatency.Add(&other.CacheLatency)
	t.SourceLatency.Add(&other.SourceLatency)
	t.StaleAge.Add(&other.StaleAge)
	t.PayloadSize.Add(&other.PayloadSize)
}
