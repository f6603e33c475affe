package store_test

import (
	"testing"

	"github.com/shadowd/shadowd/shadow/store"
)

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"redis://user:secret@host:6379/1":                         "redis://host:6379/1",
		"redis://:se/cr@et@host":                                  "redis://host",
		"redis://:se?cret@host":                                   "redis://…",
		"redis+sentinel://host?password=se@cret":                  "redis+sentinel://…",
		"redis+sentinel://host?password=secret&master_name=m#ret": "redis+sentinel://host?master_name=m",
		"sqlite:///var/cache.db":                                  "sqlite:///var/cache.db",
		"user:secret@host":                                        "(a URL without scheme://)",
	} {
		if got := store.Redact(url); got != want {
			t.Errorf("Redact(%q) = %q, want %q", url, got, want)
		}
	}
}
