package fscache_test

import (
	"context"
	"errors"
	"maps"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/memory"
)

type counts = map[string]int

var errDown = errors.New("down")

// faulty is a memory store that can be made to fail.
type faulty struct {
	*memory.Store
	get, set, del error
}

func (f *faulty) Get(ctx context.Context, key string) ([]byte, error) {
	if f.get != nil {
		return nil, f.get
	}
	return f.Store.Get(ctx, key)
}

func (f *faulty) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if f.set != nil {
		return f.set
	}
	return f.Store.Set(ctx, key, value, ttl)
}

func (f *faulty) Delete(ctx context.Context, keys ...string) error {
	if err := errors.Join(f.del, ctx.Err()); err != nil {
		return err
	}
	return f.Store.Delete(ctx, keys...)
}

func newFaulty() *faulty { return &faulty{Store: memory.New(store.Options{})} }

func TestEveryFailureFallsBackToTheSource(t *testing.T) {
	for name, c := range map[string]struct {
		flags           env
		get, set        error
		planted, source string
		want            counts
	}{
		"a miss":          {flags: allOn, want: counts{"miss": 1, "set": 1, "hit": 1}},
		"off by default":  {want: counts{"disabled": 2}},
		"a read error":    {flags: allOn, get: errDown, want: counts{"redis_error": 2}},
		"a write error":   {flags: allOn, set: errDown, want: counts{"miss": 2, "set_error": 2}},
		"a corrupt row":   {flags: allOn, get: store.ErrCorrupt, want: counts{"decode_error": 2, "set": 2}},
		"too large":       {flags: allOn, source: strings.Repeat("é", 43_000), want: counts{"miss": 2, "payload_too_large": 2}},
		"malformed":       {flags: allOn, planted: `[1]`, want: counts{"decode_error": 1, "set": 1, "hit": 1}},
		"another type":    {flags: allOn, planted: `{"v": 1, "fresh_until": 9e9, "payload": 7}`, want: counts{"decode_error": 1, "set": 1, "hit": 1}},
		"expired":         {flags: allOn, planted: `{"v": 1, "fresh_until": 5, "payload": "old"}`, want: counts{"stale": 1, "set": 1, "hit": 1}},
		"another version": {flags: allOn, planted: `{"v": 2, "fresh_until": 9e9, "payload": "old"}`, want: counts{"stale": 1, "set": 1, "hit": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFaulty()
			if c.planted != "" {
				must(t, s.Set(t.Context(), keyOf("u"), []byte(c.planted), time.Hour))
			}
			s.get, s.set = c.get, c.set
			app, source := start[string](t, s, c.flags), "en"+c.source
			for range 2 {
				if app.read("u", source) != source {
					t.Error("a read did not return the source's value")
				}
			}
			if got := app.counts(); !maps.Equal(got, c.want) || int(app.fetches.Load()) != 2-c.want["hit"] {
				t.Errorf("counted %v with %d fetches, want %v", got, app.fetches.Load(), c.want)
			}
			if isStored := stored(t, s.Store, "u") != nil; isStored != (c.want["set"] > 0) {
				t.Errorf("stored: %t", isStored)
			}
		})
	}
}

func TestAHangingRedisFallsBackToTheSource(t *testing.T) {
	proxy := testenv.Proxy(t, testenv.Redis(t))
	s := openRedis(t, proxy.Addr)
	start[string](t, s, allOn).read("u", "cached")
	app := start[string](t, s, allOn, func(o *fscache.Options) { o.Timeout = 100 * time.Millisecond })
	proxy.Hang()
	if got := app.read("u", "fetched"); got != "fetched" || !maps.Equal(app.counts(), counts{"redis_error": 1}) {
		t.Errorf("read %q and counted %v", got, app.counts())
	}
	proxy.Restore()
	testenv.Eventually(t, "a hit", func() bool { return app.read("u", "fetched") == "cached" })
}

func TestEntriesExpireWithTheirJitteredTTL(t *testing.T) {
	now := time.Unix(1781460000, 0)
	clock := func() time.Time { return now }
	s := memory.New(store.Options{Now: clock})
	app := start[string](t, s, allOn, func(o *fscache.Options) { o.Now = clock })
	ttls := map[time.Duration]bool{}
	for i := range 2000 {
		id := strconv.Itoa(i)
		app.read(id, "en")
		envelope, err := fscache.ParseEnvelope(stored(t, s, id))
		must(t, err)
		ttls[envelope.FreshUntil.Sub(now)] = true
		if now = envelope.FreshUntil.Add(-time.Millisecond); app.read(id, "fr") != "en" {
			t.Fatal("the entry went early")
		}
		if now = envelope.FreshUntil; stored(t, s, id) != nil {
			t.Fatal("the store kept the entry past fresh_until")
		}
	}
	if len(ttls) != 61 || !ttls[270*time.Second] || !ttls[330*time.Second] {
		t.Errorf("want the 61 TTLs from 270 s to 330 s, got %v", ttls)
	}
}

func TestFlags(t *testing.T) {
	own, percent, entities := fscache.NamespaceFlag(namespace), fscache.PercentFlag(namespace), fscache.EntitiesFlag(namespace)
	if own != "FIRESTORE_CACHE_USER_LANGUAGE_ENABLED" {
		t.Errorf("the namespace's flag is %s", own)
	}
	for _, c := range []struct {
		flags       env
		least, most int // of 1,000 entities
	}{
		{env{}, 0, 0},
		{env{fscache.GlobalFlag: "YES"}, 1000, 1000},
		{env{own: "On"}, 1000, 1000},
		{env{fscache.GlobalFlag: "", own: "1"}, 1000, 1000},
		{env{fscache.GlobalFlag: "true", own: ""}, 0, 0},
		{env{fscache.GlobalFlag: "false", own: "true", entities: "1"}, 0, 0},
		{env{percent: "50"}, 0, 0},
		{env{own: "true", percent: "20"}, 160, 240},
		{env{own: "true", entities: "1, 2"}, 2, 2},
		{env{own: "true", entities: ""}, 0, 0},
		{env{own: "true", entities: "1", percent: "0"}, 1, 1},
	} {
		app, enabled := start[string](t, newFaulty(), c.flags), 0
		for i := range 1000 {
			if app.Enabled(strconv.Itoa(i)) {
				enabled++
			}
		}
		if enabled < c.least || enabled > c.most {
			t.Errorf("%v enables %d entities", c.flags, enabled)
		}
	}
	for _, version := range []string{"two", "02", "-1", " 2"} {
		if _, err := fscache.FlagsFromEnv(env{fscache.GlobalVersionFlag: version}.lookup); err == nil {
			t.Errorf("the global version %q was taken", version)
		}
	}
}

func TestSetFlagsChangesARunningCache(t *testing.T) {
	app := start[string](t, newFaulty(), allOn)
	app.read("u", "en")
	if app.cache.SetFlags(env{fscache.GlobalFlag: "1", fscache.PercentFlag(fscache.UserAIProfile): "101", fscache.GlobalVersionFlag: "2"}.flags(t)) == nil || app.read("u", "fr") != "en" {
		t.Error("bad flags must be refused and change nothing")
	}
	must(t, app.cache.SetFlags(env{fscache.GlobalFlag: "1", fscache.GlobalVersionFlag: "2"}.flags(t)))
	if app.read("u", "fr") != "fr" || app.read("u", "de") != "fr" {
		t.Error("a new global version must abandon the old entries")
	}
}

func TestAfterWriteInvalidatesEvenWhereReadsAreOff(t *testing.T) {
	s := newFaulty()
	for _, policy := range fscache.AppPolicies() {
		must(t, s.Set(t.Context(), fscache.Key(1, policy.Namespace, 1, "u"), []byte("1"), time.Hour))
	}
	writer := start[string](t, s, env{fscache.GlobalFlag: "false"})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, writer.cache.AfterWrite(ended, "set_user_language_preference", "u"))
	for _, policy := range fscache.AppPolicies() {
		text, _ := s.Get(t.Context(), fscache.Key(1, policy.Namespace, 1, "u"))
		if (text != nil) != (policy.Namespace == fscache.UserAIProfile) {
			t.Errorf("%s holds %q", policy.Namespace, text)
		}
	}
	if writer.cache.AfterWrite(t.Context(), "misspelt", "u") == nil {
		t.Error("an unknown write was taken")
	}
	s.del = errDown
	if err := writer.Invalidate(t.Context(), "u"); !errors.Is(err, errDown) || !maps.Equal(writer.counts(), counts{"invalidate": 1, "invalidate_error": 1}) {
		t.Errorf("a failed invalidation gave %v and counted %v", err, writer.counts())
	}
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	one := func(p fscache.Policy) []fscache.Policy { return []fscache.Policy{p} }
	for want, opts := range map[string]fscache.Options{
		"can delete":    {Store: struct{ store.Store }{newFaulty()}},
		"read-only":     {Store: memory.New(store.Options{ReadOnly: true})},
		"underscores":   {Store: newFaulty(), Policies: one(fscache.Policy{Namespace: "a:b", TTL: time.Second})},
		"whole seconds": {Store: newFaulty(), Policies: one(fscache.Policy{Namespace: "a", TTL: 300})},
		"two policies":  {Store: newFaulty(), Policies: append(fscache.AppPolicies(), fscache.AppPolicies()...)},
		"no policy":     {Store: newFaulty(), Invalidations: fscache.AppInvalidations()},
	} {
		if _, err := fscache.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLinksNothingHeavy(t *testing.T) {
	deps, err := exec.Command(testenv.Program(t, "go"), "list", "-deps", ".").Output()
	must(t, err)
	if heavy := regexp.MustCompile(`cel\.dev|sqlite|aws|cloud\.google\.com|shadow/daemon`).Find(deps); heavy != nil {
		t.Errorf("an app that imports fscache links %s", heavy)
	}
}
