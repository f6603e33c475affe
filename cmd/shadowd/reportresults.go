package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/shadowd/shadowd/loadgen"
	"github.com/shadowd/shadowd/loadgen/workload"
	"github.com/shadowd/shadowd/reports"
)

// readResults merges the results of load tests, or lists those of stores.
func readResults(paths []string) (value any, page *reports.Page, err error) {
	var tests []*loadgen.Result
	var stores loadgen.StoreResults
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		var listed loadgen.StoreResults
		if json.Unmarshal(text, &listed) == nil && len(listed) > 0 && !slices.ContainsFunc(listed, func(r *loadgen.StoreResult) bool { return r == nil || r.Store == "" }) {
			stores = append(stores, listed...)
			continue
		}
		test, err := loadgen.ReadResult(bytes.NewReader(text))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		tests = append(tests, test)
	}
	switch {
	case len(tests) == 0:
		return stores, storesPage(stores), nil
	case len(stores) > 0:
		return nil, nil, errors.New("a load test and a store comparison make two reports; give the files of one")
	}
	merged, err := loadgen.Merge(tests...)
	if err != nil {
		return nil, nil, err
	}
	return merged, loadPage(merged), nil
}

func reportedLatency(l loadgen.Latency) reports.Latency {
	return reports.Latency{
		P50: reports.Percentile(l.P50), P90: reports.Percentile(l.P90), P99: reports.Percentile(l.P99), P999: reports.Percentile(l.P999), MaxSeconds: l.MaxSeconds,
	}
}

func loadPage(r *loadgen.Result) *reports.Page {
	test := reports.LoadTest{
		Run: r.Run, Workload: r.Workload, Started: r.Started, Seconds: r.Seconds, AskedRate: r.AskedRate, AchievedRate: r.AchievedRate, Writes: r.Writes,
		Lateness: reportedLatency(r.Lateness.Latency), SavedDollarsAMonth: r.Saved.DollarsPerMonth,
		Judged: r.Truth.Judged, FalseAlarms: r.Truth.FalseAlarms, Failures: r.Failures,
	}
	addArm := func(name string, arm *loadgen.Arm) {
		if arm != nil {
			test.Arms = append(test.Arms, reports.Arm{
				Name: name, Cached: arm == r.On, Reads: arm.Reads, Errors: arm.Errors, SourceReads: arm.SourceReads, Dollars: arm.Dollars,
				Results: arm.Results, Verdicts: arm.Verdicts, Latency: reportedLatency(arm.Latency),
			})
		}
	}
	addArm("cache off", r.Off)
	addArm("cache on", r.On)
	addArm("/v1/check", r.Check)
	for _, fault := range workload.Faults {
		if s := r.Truth.Faults[fault]; s.Asked > 0 {
			test.Faults = append(test.Faults, reports.Fault{
				Name: string(fault), Harmless: fault.Harmless(), Asked: s.Asked, Planted: s.Planted, Found: s.Found, RightCause: s.RightCause,
			})
		}
	}
	return test.Page()
}

func storesPage(results loadgen.StoreResults) *reports.Page {
	var stores []reports.Store
	for _, r := range results {
		stores = append(stores, reports.Store{
			Name: r.Store, Get: reportedLatency(r.Get), Set: reportedLatency(r.Set), Throughput: r.Throughput,
			DollarsPerMillion: r.DollarsPerMillion, PriceBasis: r.PriceBasis, Failures: r.Failures,
		})
	}
	return reports.StoresPage(stores)
}
