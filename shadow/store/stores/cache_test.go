package stores_test

import (
	"context"
	"testing"
	"time"

	"github.com/shadowd/shadowd/shadow/fscache"
	"github.com/shadowd/shadowd/shadow/store"
)

func checkUnderCache(t *testing.T, url string) {
	flags, err := fscache.FlagsFromEnv(func(name string) (string, bool) {
		value, isSet := map[string]string{fscache.GlobalFlag: "true"}[name]
		return value, isSet
	})
	must(t, err)
	cache, err := fscache.New(fscache.Options{Store: open(t, url, store.Options{}), Policies: fscache.AppPolicies(), Flags: flags, Timeout: time.Minute})
	must(t, err)
	language, err := fscache.Of[string](cache, fscache.UserLanguage)
	must(t, err)
	read := func(source, want string) {
		t.Helper()
		got, err := language.Get(t.Context(), "uid", func(context.Context) (string, error) { return source, nil })
		if got != want || err != nil {
			t.Errorf("with %q at the source, Get = %q, %v; want %q", source, got, err, want)
		}
	}
	read("en", "en")
	read("fr", "en")
	must(t, language.Invalidate(t.Context(), "uid"))
	read("fr", "fr")
}
