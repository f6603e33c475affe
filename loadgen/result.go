package loadgen

import (
	"fmt"
	"time"

	"github.com/shadowd/shadowd/internal/human"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/shadow/api"
)

// ResultVersion is the format of a Result, and the newest that ReadResult takes.
const ResultVersion = 1

// Result is the outcome of a load test. It keeps its histograms, so results merge exactly.
type Result struct {
	Version  int       `json:"version"`
	Run      string    `json:"run"`
	Revision string    `json:"revision,omitempty"`
	Workload string    `json:"workload"`
	Mode     Mode      `json:"mode"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	// AskedRate and AchievedRate are reads a second, in each arm.
	AskedRate    float64 `json:"asked_rate"`
	AchievedRate float64 `json:"achieved_rate"`

	// An arm is nil unless Mode ran it.
	Off   *Arm `json:"cache_off,omitempty"`
	On    *Arm `json:"cache_on,omitempty"`
	Check *Arm `json:"check,omitempty"`
	// Saved is what the cache's hits spared the source.
	Saved Saving `json:"saved"`
	// ReadPrice is dollars for 100,000 source reads.
	ReadPrice float64 `json:"read_price"`

	Writes      int64    `json:"writes"`
	WriteErrors int64    `json:"write_errors"`
	Lateness    Lateness `json:"lateness"`
	Truth       Truth    `json:"truth"`

	Interrupted bool `json:"interrupted,omitempty"`
	// FirstError is the first reason for which a read or a write failed.
	FirstError string `json:"first_error,omitempty"`
	// Error is what kept the run from getting its verdicts, or from cleaning up.
	Error string `json:"error,omitempty"`
	// Failures says why the run failed. It is empty for one that passed.
	Failures []string `json:"failures"`
}

// Arm is the reads made one way.
type Arm struct {
	Reads   int64                `json:"reads"`
	Results map[api.Result]int64 `json:"results"`
	// Verdicts are those that /v1/check gave.
	Verdicts map[api.Verdict]int64 `json:"verdicts,omitempty"`
	// Errors counts the reads that got no value. A fallback is not one.
	Errors      int64   `json:"errors"`
	HitRate     float64 `json:"hit_rate"`
	SourceReads int64   `json:"source_reads"`
	Dollars     float64 `json:"dollars"`
	// Latency runs from each read's scheduled start.
	Latency Latency `json:"latency"`
}

func newArm() *Arm { return &Arm{Results: map[api.Result]int64{}, Verdicts: map[api.Verdict]int64{}} }

// Saving is source reads that were not made.
type Saving struct {
	SourceReads int64   `json:"source_reads"`
	Dollars     float64 `json:"dollars"`
	// DollarsPerMonth is for 30 days of the same traffic.
	DollarsPerMonth float64 `json:"dollars_per_month"`
}

// Lateness is how long after its scheduled time the work began.
type Lateness struct {
	Latency
	LimitSeconds float64 `json:"limit_seconds"`
	// Late counts the operations that began past the limit, and Dropped those of them that were given up.
	Late    int64 `json:"late"`
	Dropped int64 `json:"dropped"`
}

// Truth compares what was planted with what the daemon found.
type Truth struct {
	// Judged is false for a run without a daemon, or one that didn't wait for it.
	Judged bool                     `json:"judged"`
	Faults map[workload.Fault]Score `json:"faults"`
	// Total adds up the faults that should give a finding.
	Total Score `json:"total"`
	// FalseAlarms are findings that nothing in the run explains.
	FalseAlarms int64 `json:"false_alarms"`
	// Incidental findings are true but weren't planted: an invalidation failed or took too long,
	// or an audit looked at an entry that a version bump had abandoned.
	Incidental int64 `json:"incidental"`
	// Unjudged events never reached the daemon, or had no verdict in time.
	Unjudged int64 `json:"unjudged"`
}

// Score counts the episodes of a fault. One is Planted if it played out as meant; an outage can spoil it.
type Score struct {
	Asked      int64 `json:"asked"`
	Planted    int64 `json:"planted"`
	Found      int64 `json:"found"`
	RightCause int64 `json:"right_cause"`
}

func (s Score) plus(other Score) Score {
	return Score{s.Asked + other.Asked, s.Planted + other.Planted, s.Found + other.Found, s.RightCause + other.RightCause}
}

func newResult(mode Mode) *Result {
	r := &Result{Version: ResultVersion, Mode: mode, Truth: Truth{Faults: map[workload.Fault]Score{}}}
	if mode == CacheOff || mode == Compare {
		r.Off = newArm()
	}
	if mode.usesCache() {
		r.On = newArm()
	}
	if mode == DaemonCheck {
		r.Check = newArm()
	}
	return r
}

func (r *Result) arms() [3]*Arm { return [...]*Arm{r.Off, r.On, r.Check} }

func (r *Result) dollars(reads int64) float64 { return float64(reads) * r.ReadPrice / 100_000 }

// summarize derives every field that is not a count.
func (r *Result) summarize() {
	const month = 30 * 24 * 3600
	var errorCount int64
	for _, arm := range r.arms() {
		if arm != nil {
			arm.HitRate, arm.Dollars = human.Ratio(arm.Results[api.ResultHit], arm.Reads), r.dollars(arm.SourceReads)
			arm.Latency.summarize()
			errorCount += arm.Errors
		}
	}
	if r.On != nil {
		hits := r.On.Results[api.ResultHit]
		r.Saved = Saving{hits, r.dollars(hits), human.Ratio(r.dollars(hits), r.Seconds) * month}
	}
	r.Lateness.summarize()
	r.Failures = []string{}
	r.failIf(r.Interrupted, "the run was interrupted")
	r.failIf(r.Lateness.Late > 0, "%s began over %s late, and %s of them never ran: lower the rate, or raise the concurrency",
		human.Plural(r.Lateness.Late, "operation"), human.Seconds(r.Lateness.LimitSeconds), human.Count(r.Lateness.Dropped))
	r.failIf(errorCount+r.WriteErrors > 0, "%s and %s failed, the first with: %s",
		human.Plural(errorCount, "read"), human.Plural(r.WriteErrors, "write"), r.FirstError)
	r.summarizeTruth()
	r.failIf(r.Error != "", "%s", r.Error)
}

func (r *Result) summarizeTruth() {
	t := &r.Truth
	t.Total = Score{}
	for _, fault := range workload.Faults {
		score := t.Faults[fault]
		r.failIf(score.Asked > 0 && score.Planted == 0 && !r.Interrupted, "no %s could be planted", fault)
		if !fault.Harmless() {
			t.Total = t.Total.plus(score)
		}
	}
	if t.Judged {
		r.failIf(t.Total.Found < t.Total.Planted, "the daemon missed %s: check that its verify.budget covers this load",
			human.Plural(t.Total.Planted-t.Total.Found, "planted episode"))
		r.failIf(t.Total.RightCause < t.Total.Found, "the daemon gave the wrong cause for %s", human.Plural(t.Total.Found-t.Total.RightCause, "episode"))
		r.failIf(t.FalseAlarms > 0, "the daemon raised %s", human.Plural(t.FalseAlarms, "false alarm"))
		r.failIf(t.Unjudged > 0, "%s never reached the daemon, or had no verdict in time", human.Plural(t.Unjudged, "event"))
	}
}

func (r *Result) failIf(failed bool, format string, args ...any) {
	if failed {
		r.Failures = append(r.Failures, fmt.Sprintf(format, args...))
	}
}
