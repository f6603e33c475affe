package store

import (
	"cmp"
	"errors"
	"regexp"
	"time"
)

// DefaultPrefix begins the names of tables and collections.
const DefaultPrefix = "shadowd"

// Options are the settings that every backend takes. The zero value works.
type Options struct {
	// Now decides expiry, except on a Verbatim store. It defaults to time.Now.
	Now func() time.Time
	// Prefix names the tables or collections, as in PREFIX_cache. It is no part
	// of a value's key. A URL's prefix parameter wins over it.
	Prefix string
	// ReadOnly is for a store that is only observed: writes fail with
	// ErrReadOnly, and nothing is created or cleaned up.
	ReadOnly bool
}

// The prefix is spliced into SQL and resource names.
var prefixPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// withDefaults fills in what is unset and checks the rest.
func (o Options) withDefaults() (Options, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Prefix = cmp.Or(o.Prefix, DefaultPrefix)
	if !prefixPattern.MatchString(o.Prefix) {
		return o, errors.New("the prefix must be a letter and up to 63 more letters, digits or underscores")
	}
	return o, nil
}
