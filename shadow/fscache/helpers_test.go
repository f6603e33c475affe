package fscache_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/redisstore"
)

const namespace = fscache.UserLanguage

type env map[string]string

var allOn = env{fscache.GlobalFlag: "true"}

func (e env) lookup(name string) (string, bool) {
	value, isSet := e[name]
	return value, isSet
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (e env) flags(t testing.TB) fscache.Flags {
	flags, err := fscache.FlagsFromEnv(e.lookup)
	must(t, err)
	return flags
}

func keyOf(id string) string { return fscache.Key(1, namespace, 1, id) }

func openRedis(t testing.TB, addr string) store.Store {
	s, err := redisstore.Open("redis://"+addr+"?read_timeout=1m", store.Options{})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// instance is one process of an app.
type instance[T any] struct {
	fscache.Projection[T]
	t        testing.TB
	cache    *fscache.Cache
	registry *prometheus.Registry
	fetches  atomic.Int64
}

func start[T any](t testing.TB, s store.Store, flags env, adjust ...func(*fscache.Options)) *instance[T] {
	app := &instance[T]{t: t, registry: prometheus.NewRegistry()}
	opts := fscache.Options{
		Store: s, Policies: fscache.AppPolicies(), Invalidations: fscache.AppInvalidations(),
		Flags: flags.flags(t), Registerer: app.registry, Timeout: time.Minute,
	}
	for _, change := range adjust {
		change(&opts)
	}
	var err error
	app.cache, err = fscache.New(opts)
	must(t, err)
	app.Projection, err = fscache.Of[T](app.cache, namespace)
	must(t, err)
	return app
}

// read gets id while the source holds source.
func (app *instance[T]) read(id string, source T) T {
	value, err := app.Get(app.t.Context(), id, func(context.Context) (T, error) {
		app.fetches.Add(1)
		return source, nil
	})
	if err != nil {
		app.t.Error(err)
	}
	return value
}

// beginRead returns once its fetch has read source. That fetch ends, and the read with it, on finish.
func (app *instance[T]) beginRead(ctx context.Context, id string, source T) (finish func() (T, error)) {
	fetching, proceed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var value T
	var err error
	go func() {
		defer close(done)
		value, err = app.Get(ctx, id, func(ctx context.Context) (T, error) {
			close(fetching)
			<-proceed
			return source, ctx.Err()
		})
	}()
	<-fetching
	return func() (T, error) {
		close(proceed)
		<-done
		return value, err
	}
}

// counts returns the results of namespace that are above zero.
func (app *instance[T]) counts() map[string]int {
	families, err := app.registry.Gather()
	must(app.t, err)
	counts := map[string]int{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if n := int(series.GetCounter().GetValue()); n > 0 && series.GetLabel()[0].GetValue() == namespace {
				counts[series.GetLabel()[1].GetValue()] = n
			}
		}
	}
	return counts
}

func stored(t testing.TB, s store.Store, id string) []byte {
	text, err := s.Get(t.Context(), keyOf(id))
	must(t, err)
	return text
}
