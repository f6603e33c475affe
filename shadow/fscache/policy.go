package fscache

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

// A namespace is part of keys and of the names of environment variables.
var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

// Policy defines one namespace: one small projection of a document, never the whole of it.
type Policy struct {
	Namespace string
	// TTL is whole seconds. Each entry gets its own, by JitterTTL.
	TTL time.Duration
	// Version is raised when the value's shape changes. It defaults to 1.
	Version int
}

func (p Policy) check() error {
	switch {
	case !namespacePattern.MatchString(p.Namespace):
		return fmt.Errorf("namespace %q: use only letters, digits and underscores", p.Namespace)
	case p.TTL < time.Second || p.TTL%time.Second != 0:
		return errors.New(p.Namespace + ": the TTL must be whole seconds, at least one")
	case p.Version < 0:
		return errors.New(p.Namespace + ": the version can't be negative")
	}
	return nil
}

// Invalidations lists, for each named write, the namespaces that it makes stale.
type Invalidations map[string][]string
