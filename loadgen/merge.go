package loadgen

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// ReadResult reads a Result that was written as JSON.
func ReadResult(in io.Reader) (*Result, error) {
	var raw json.RawMessage
	var head struct{ Version int }
	if err := json.NewDecoder(in).Decode(&raw); err != nil || json.Unmarshal(raw, &head) != nil || head.Version < 1 {
		return nil, errors.New("this is not a result file of `shadowd load --out`")
	} else if head.Version > ResultVersion {
		return nil, fmt.Errorf("the result has format %d, and this shadowd reads up to %d: upgrade it", head.Version, ResultVersion)
	}
	r := new(Result)
	if err := json.Unmarshal(raw, r); err != nil {
		return nil, fmt.Errorf("the result file is damaged: %w", err)
	}
	return Merge(r)
}

// Merge adds up runs that took place at the same time on several machines, as if they were one.
func Merge(results ...*Result) (*Result, error) {
	if len(results) == 0 {
		return nil, errors.New("there is no result to merge")
	}
	first := results[0]
	sum := newResult(first.Mode)
	if err := sum.Mode.check(); err != nil {
		return nil, err
	}
	sum.Run, sum.Revision, sum.Workload, sum.Started = first.Run, first.Revision, first.Workload, first.Started
	sum.ReadPrice, sum.Truth.Judged = first.ReadPrice, true
	for i, r := range results {
		// A merged result keeps the start of its first run, so this also finds it beside its own parts.
		if slices.ContainsFunc(results[:i], func(earlier *Result) bool { return earlier.Started.Equal(r.Started) }) {
			return nil, fmt.Errorf("the run that began at %s is in two of the results, and would count twice", r.Started.Format(time.RFC3339))
		}
		if r.Mode != first.Mode || r.ReadPrice != first.ReadPrice {
			return nil, fmt.Errorf("the runs %s and %s differ in mode or price, so they can't be merged", first.Run, r.Run)
		}
		sum.add(r)
	}
	sum.summarize()
	return sum, nil
}

func (r *Result) add(more *Result) {
	if more.Started.Before(r.Started) {
		r.Started = more.Started
	}
	r.Seconds, r.Interrupted = max(r.Seconds, more.Seconds), r.Interrupted || more.Interrupted
	r.FirstError, r.Error = cmp.Or(r.FirstError, more.FirstError), cmp.Or(r.Error, more.Error)
	r.AskedRate += more.AskedRate
	r.AchievedRate += more.AchievedRate
	r.Writes += more.Writes
	r.WriteErrors += more.WriteErrors
	for i, arm := range r.arms() {
		if other := more.arms()[i]; arm != nil && other != nil {
			arm.Reads += other.Reads
			arm.Errors += other.Errors
			arm.SourceReads += other.SourceReads
			addCounts(arm.Results, other.Results)
			addCounts(arm.Verdicts, other.Verdicts)
			arm.Latency.Histogram.add(&other.Latency.Histogram)
		}
	}
	r.Lateness.Histogram.add(&more.Lateness.Histogram)
	r.Lateness.LimitSeconds = max(r.Lateness.LimitSeconds, more.Lateness.LimitSeconds)
	r.Lateness.Late += more.Lateness.Late
	r.Lateness.Dropped += more.Lateness.Dropped
	r.Truth.Judged = r.Truth.Judged && more.Truth.Judged
	r.Truth.FalseAlarms += more.Truth.FalseAlarms
	r.Truth.Incidental += more.Truth.Incidental
	r.Truth.Unjudged += more.Truth.Unjudged
	for fault, score := range more.Truth.Faults {
		r.Truth.Faults[fault] = r.Truth.Faults[fault].plus(score)
	}
}

func addCounts[K comparable](into, more map[K]int64) {
	for key, n := range more {
		into[key] += n
	}
}
