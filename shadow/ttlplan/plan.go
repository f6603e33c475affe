// Package ttlplan replays a recording through the shadow cache at several TTLs,
// and recommends one for each namespace.
package ttlplan

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/shadow"
	"github.com/shadowd/shadowd/shadow/api"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
)

var ladder = []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}

const (
	// A cache starts empty, so a recording tells about a TTL only if it is this many times as long.
	ttlsToRecord = 4
	maxTTLs      = 16
	// redisEntryBytes is about what Redis spends on a key with an expiry, besides its name and value.
	redisEntryBytes = 90
	// A recording doesn't hold the length of an id, so keys are sized for that of a Firebase uid.
	usualIDBytes = 28
)

// Options say what to plan for.
type Options struct {
	Namespaces []*projection.Namespace
	// Stages give each namespace its limit on stale hits: the strictest max_stale, or else 0.1%.
	Stages []gate.Stage
	Verify shadow.Verify
	// ReadPrice is dollars for 100,000 source reads.
	ReadPrice float64
	// TTLs replace the ladder from 10 s to 1 h. A namespace's own TTL is always tried.
	TTLs []time.Duration
	// Tests counts the traffic of test runs too.
	Tests bool
}

// Plan is the advice for every namespace.
type Plan struct {
	// Summary is one sentence.
	Summary    string      `json:"summary"`
	Until      time.Time   `json:"until"`
	Seconds    float64     `json:"seconds"`
	Events     int64       `json:"events"`
	ReadPrice  float64     `json:"read_price"`
	Namespaces []Namespace `json:"namespaces"`
	Caveats    []string    `json:"caveats"`
}

// Namespace is the advice for one namespace, and the figures behind it.
type Namespace struct {
	Name       string  `json:"name"`
	Critical   bool    `json:"critical"`
	TTLSeconds float64 `json:"ttl_seconds"`
	// MaxStale is the share of hits that may be stale.
	MaxStale      float64 `json:"max_stale"`
	Reads         int64   `json:"reads"`
	Invalidations int64   `json:"invalidations"`
	Action        Action  `json:"action"`
	// RecommendedSeconds is set for Keep and Change.
	RecommendedSeconds float64     `json:"recommended_seconds,omitempty"`
	Reason             string      `json:"reason"`
	Candidates         []Candidate `json:"candidates"`
	Caveats            []string    `json:"caveats"`
}

// Candidate is what one TTL would do. Memory and dollars are for all traffic, not only the mirrored sample.
type Candidate struct {
	TTLSeconds float64 `json:"ttl_seconds"`
	// TooLong marks a TTL that the recording is too short for. Its figures are too low, and it is never recommended.
	TooLong    bool    `json:"too_long"`
	HitRate    float64 `json:"hit_rate"`
	StaleHits  int64   `json:"stale_hits"`
	StaleShare float64 `json:"stale_share"`
	// StaleShareIfLost is the share of hits that would be stale if no invalidation arrived.
	StaleShareIfLost float64 `json:"stale_share_if_lost"`
	RedisBytes       float64 `json:"redis_bytes"`
	// Dollars are for a month.
	SavedDollars        float64 `json:"saved_dollars"`
	VerificationDollars float64 `json:"verification_dollars"`
	NetDollars          float64 `json:"net_dollars"`
}

// New streams a recording, in memory bounded by the entities that the longest TTL keeps.
func New(recorded io.Reader, opts Options) (*Plan, error) {
	ttls, err := opts.ladders()
	if err != nil {
		return nil, err
	}
	played, err := replay(recorded, &opts, ttls)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Until: played.until.UTC(), Seconds: played.observed.Seconds(), Events: played.events, ReadPrice: opts.ReadPrice, Caveats: played.caveats()}
	e := estimator{&opts, played, ttls}
	for i := range opts.Namespaces {
		plan.Namespaces = append(plan.Namespaces, e.namespace(i))
	}
	plan.Summary = plan.summarize()
	return plan, nil
}

func (o *Options) ladders() (ttls [][]time.Duration, err error) {
	if len(o.TTLs) > maxTTLs {
		return nil, fmt.Errorf("give at most %d TTLs", maxTTLs)
	}
	if slices.ContainsFunc(o.TTLs, func(ttl time.Duration) bool { return ttl < time.Second || ttl%time.Second != 0 }) {
		return nil, errors.New("give each TTL in whole seconds, from 1s: the app's cache has no finer ones")
	}
	tried := o.TTLs
	if len(tried) == 0 {
		tried = ladder
	}
	for _, ns := range o.Namespaces {
		ttls = append(ttls, slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(tried), ns.TTL)))))
	}
	return ttls, nil
}

// estimator turns the counts of a replay into rates, bytes and dollars.
type estimator struct {
	*Options
	*replayed
	ttls [][]time.Duration
}

func (e estimator) namespace(index int) Namespace {
	ns, result := e.Namespaces[index], &e.results[index]
	n := Namespace{
		Name: ns.Name, Critical: ns.Critical(), TTLSeconds: ns.TTL.Seconds(), MaxStale: e.maxStale(ns),
		Reads: result.Reads, Invalidations: result.Invalidations, Caveats: namespaceCaveats(result),
	}
	keyBytes := len(fscache.Key(1, ns.Name, ns.Version, strings.Repeat("x", usualIDBytes)))
	for i, ttl := range e.ttls[index] {
		cache, lost := &result.ByTTL[i], &result.IfLost[i]
		c := Candidate{
			TTLSeconds: ttl.Seconds(), TooLong: e.observed < ttlsToRecord*ttl, HitRate: human.Ratio(cache.Hits, result.Reads),
			StaleHits: cache.StaleHits, StaleShare: human.Ratio(cache.StaleHits, cache.Hits), StaleShareIfLost: human.Ratio(lost.StaleHits, lost.Hits),
			RedisBytes:   cache.PeakBytes + cache.PeakEntries*float64(keyBytes+redisEntryBytes),
			SavedDollars: e.dollars(cache.ScaledHits), VerificationDollars: e.dollars(e.verifications(index, i)),
		}
		c.NetDollars = c.SavedDollars - c.VerificationDollars
		n.Candidates = append(n.Candidates, c)
	}
	n.advise()
	return n
}

func (e estimator) dollars(reads float64) float64 {
	return DollarsAMonth(reads, max(e.observed, time.Second), e.ReadPrice)
}

// verifications shares the budget by demand, with the other namespaces at their own TTLs.
func (e estimator) verifications(index, rung int) float64 {
	demand := func(index, rung int) float64 {
		result := &e.results[index]
		return float64(result.ByTTL[rung].Verifications) + e.Verify.ControlRate*float64(result.Reads-result.ByTTL[rung].Hits)
	}
	own := demand(index, rung)
	total := own
	for other, ns := range e.Namespaces {
		if other != index {
			total += demand(other, slices.Index(e.ttls[other], ns.TTL))
		}
	}
	return own * min(1, human.Ratio(e.Verify.Budget*e.observed.Seconds(), total))
}

func (e estimator) maxStale(ns *projection.Namespace) float64 {
	const withoutStage = 0.001
	if ns.Critical() {
		return 0
	}
	var limits []float64
	for _, stage := range e.Stages {
		if slices.Contains(stage.Namespaces, ns.Name) && stage.Mode != api.ModeControl {
			limits = append(limits, stage.MaxStale)
		}
	}
	if len(limits) == 0 {
		return withoutStage
	}
	return slices.Min(limits)
}

func namespaceCaveats(result *shadow.Simulated) []string {
	caveats := []string{}
	note := func(reads int64, text string) {
		if reads > 0 {
			caveats = append(caveats, human.Share(human.Ratio(reads, result.Reads))+" of reads "+text)
		}
	}
	note(result.CachedReads, "were served by the app's own cache, which hides a change until its entry goes, so staleness may be higher.")
	note(result.ReadsWithoutValue, "have no value, so they can't show as stale, and memory is too low.")
	note(result.LateReads, "came late or from a bad clock, and filled nothing, so hit rates are too low.")
	return caveats
}
