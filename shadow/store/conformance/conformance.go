// Package conformance checks that a store keeps the contract. It runs in tests
// and against a deployed store alike, and touches only keys under a scratch prefix.
package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shadowd/shadowd/shadow/store"
)

// KeyPrefix begins every key that the suite writes. Values are deleted
// afterwards where the store can delete; blobs expire within half an hour.
const KeyPrefix = "shadowd-check:"

const casesAtOnce = 4

// Status is how a case ended.
type Status string

// A case is skipped when it is for an extra or a rule that the store doesn't have.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Result is the outcome of one case.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail says why the case failed or was skipped.
	Detail string `json:"detail,omitempty"`
}

// Opener opens the store under test with the suite's options.
type Opener = func(store.Options) (store.Store, error)

type testCase struct {
	name string
	run  func(*trial)
}

// Run runs every case, each on a store of its own from open, which it may call concurrently.
func Run(ctx context.Context, open Opener) []Result {
	if err := reach(ctx, open); err != nil {
		return []Result{{"the store answers", Failed, err.Error()}}
	}
	cases := slices.Concat(valueCases, expiryCases(), ruleCases, blobCases, extraCases)
	results := make([]Result, len(cases))
	var group errgroup.Group
	group.SetLimit(casesAtOnce)
	for i, c := range cases {
		group.Go(func() error {
			results[i] = runCase(ctx, open, c)
			return nil
		})
	}
	_ = group.Wait() // failures are in the results
	return results
}

func reach(ctx context.Context, open Opener) error {
	s, err := open(store.Options{})
	if err != nil {
		return err
	}
	return errors.Join(store.Ping(ctx, s), s.Close())
}

func runCase(ctx context.Context, open Opener, c testCase) Result {
	t := &trial{ctx: ctx, open: open, prefix: KeyPrefix + rand.Text() + ":"}
	// The clock starts at the real time, or the platform's cleanup would take entries that are still live.
	t.clock.Store(time.Now().UnixMilli())
	var err error
	if t.store, err = open(store.Options{Now: t.now}); err != nil {
		return Result{c.name, Failed, err.Error()}
	}
	c.run(t)
	t.cleanUp()
	switch {
	case t.failure != nil:
		return Result{c.name, Failed, t.failure.Error()}
	case t.skipped != "":
		return Result{c.name, Skipped, t.skipped}
	}
	return Result{Name: c.name, Status: Passed}
}
