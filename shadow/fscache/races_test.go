package fscache_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
)

func TestRacesWithinAProcess(t *testing.T) {
	checkRaces(t, func(*testing.T) store.Store { return newFaulty() }, false)
}

func TestRacesAcrossProcessesOnRedis(t *testing.T) {
	addr := testenv.Redis(t)
	checkRaces(t, func(t *testing.T) store.Store { return openRedis(t, addr) }, true)
}

// In each case, a process has only the store in common with another. The id is the case's name.
func checkRaces(t *testing.T, open func(*testing.T) store.Store, acrossProcesses bool) {
	type list = []string
	run := func(name string, check func(t *testing.T, id string, s store.Store, reader, writer *instance[list])) {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			reader := start[list](t, s, allOn)
			writer := reader
			if acrossProcesses {
				writer = start[list](t, s, env{})
			}
			check(t, name, s, reader, writer)
		})
	}
	awaitMisses := func(t *testing.T, app *instance[list], n int) {
		testenv.Eventually(t, "the reads to miss", func() bool { return app.counts()["miss"] == n })
	}

	run("an invalidation cancels a fill", func(t *testing.T, id string, _ store.Store, reader, writer *instance[list]) {
		finish := reader.beginRead(t.Context(), id, list{"old"})
		must(t, writer.Invalidate(t.Context(), id))
		_, err := finish()
		must(t, err)
		if got := reader.read(id, list{"new"}); got[0] != "new" || reader.counts()["set_cancelled"] != 1 {
			t.Errorf("read %v and counted %v", got, reader.counts())
		}
	})

	run("a later read does not join an older fetch", func(t *testing.T, id string, _ store.Store, reader, writer *instance[list]) {
		finishOld := reader.beginRead(t.Context(), id, list{"old"})
		must(t, writer.Invalidate(t.Context(), id))
		finishNew := reader.beginRead(t.Context(), id, list{"new"})
		_, oldErr := finishOld()
		_, newErr := finishNew()
		must(t, errors.Join(oldErr, newErr))
		if got := reader.read(id, list{"not fetched"}); got[0] != "new" {
			t.Errorf("the cache holds %v", got)
		}
	})

	run("misses share a fetch but not a value", func(t *testing.T, id string, _ store.Store, reader, _ *instance[list]) {
		finish := reader.beginRead(t.Context(), id, list{"shared"})
		var followers sync.WaitGroup
		for range 8 {
			followers.Go(func() {
				got := reader.read(id, list{"own"})
				if got[0] != "shared" {
					t.Errorf("a follower got %v", got)
				}
				got[0] = "changed"
			})
		}
		awaitMisses(t, reader, 9)
		got, err := finish()
		if followers.Wait(); err != nil || got[0] != "shared" {
			t.Errorf("the leader got %v, %v", got, err)
		}
	})

	run("a cancellation is one caller's alone", func(t *testing.T, id string, _ store.Store, reader, _ *instance[list]) {
		ctx, cancel := context.WithCancel(t.Context())
		finish := reader.beginRead(ctx, id, list{"abandoned"})
		patient, impatient := make(chan list), make(chan error)
		go func() { patient <- reader.read(id, list{"own"}) }()
		go func() {
			_, err := reader.Get(ctx, id, nil)
			impatient <- err
		}()
		awaitMisses(t, reader, 3)
		cancel()
		followerErr := <-impatient
		_, leaderErr := finish()
		if got := <-patient; got[0] != "own" || !errors.Is(leaderErr, context.Canceled) || !errors.Is(followerErr, context.Canceled) {
			t.Errorf("got %v, and the cancelled callers %v and %v", got, leaderErr, followerErr)
		}
	})

	run("a failed fetch leaves nothing behind", func(t *testing.T, id string, s store.Store, reader, _ *instance[list]) {
		_, err := reader.Get(t.Context(), id, func(context.Context) (list, error) { return nil, errDown })
		if !errors.Is(err, errDown) || stored(t, s, id) != nil {
			t.Errorf("got %v, and the store holds %s", err, stored(t, s, id))
		}
		func() {
			defer func() { _ = recover() }()
			_, _ = reader.Get(t.Context(), id, func(context.Context) (list, error) { panic("in the fetch") })
		}()
		if got := reader.read(id, list{"en"}); got[0] != "en" {
			t.Errorf("after a panic, read %v", got)
		}
	})

	run("no read is older than a finished invalidation", func(t *testing.T, id string, _ store.Store, reader, writer *instance[list]) {
		const writes = 300
		var source, invalidated atomic.Int64
		var readers sync.WaitGroup
		for range 6 {
			readers.Go(func() {
				for floor := int64(0); floor < writes; floor = invalidated.Load() {
					got, err := reader.Get(t.Context(), id, func(context.Context) (list, error) {
						defer runtime.Gosched()
						return list{strconv.FormatInt(source.Load(), 10)}, nil
					})
					if version, _ := strconv.ParseInt(got[0], 10, 64); err != nil || version < floor {
						t.Errorf("read version %d after %d was invalidated: %v", version, floor, err)
						return
					}
					runtime.Gosched()
				}
			})
		}
		for range writes {
			version := source.Add(1)
			must(t, writer.Invalidate(t.Context(), id))
			invalidated.Store(version)
			runtime.Gosched()
		}
		readers.Wait()
	})
}

func TestAPlainDeleteCancelsAFillOnRedis(t *testing.T) {
	s := openRedis(t, testenv.Redis(t))
	app := start[string](t, s, allOn)
	finish := app.beginRead(t.Context(), "u", "old")
	if envelope, err := fscache.ParseEnvelope(stored(t, s, "u")); err != nil || envelope.Serves(1, time.Now()) {
		t.Errorf("a lease must be a well-formed envelope that never serves: %v", err)
	}
	must(t, s.(store.Deleter).Delete(t.Context(), keyOf("u")))
	if _, err := finish(); err != nil || stored(t, s, "u") != nil {
		t.Errorf("the fill survived: %v", err)
	}
}
