package shadow

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/shadowd/shadowd/shadow/projection"
)

// History is the source of truth, readable as of any instant of the past hour.
type History interface {
	// Read calls found once for each of paths, in any order and never concurrently.
	// A zero at means now. Its error must not quote a path.
	Read(ctx context.Context, paths, mask []string, at time.Time, found func(index int, doc Document)) error
}

// Document is one reply. It proves Fields from Updated to Read, or for a missing document only at Read.
type Document struct {
	Exists        bool
	Fields        map[string]any
	Updated, Read Micros
}

// retention is how far back we ask, a little inside Firestore's hour.
const retention = 58 * minute

// fact is a span of time, both ends included, in which a document is proved unchanged.
type fact struct {
	from, to Micros
	missing  bool
	views    []view
}

// view is a fact as one namespace projects it.
type view struct {
	ns     *namespace
	digest projection.Digest
	value  any
}

func (f *fact) view(ns *namespace) *view {
	return &f.views[slices.IndexFunc(f.views, func(v view) bool { return v.ns == ns })]
}

func newFact(doc Document, namespaces []*namespace) fact {
	f := fact{from: doc.Updated, to: doc.Read, views: make([]view, len(namespaces))}
	if !doc.Exists {
		f.from, f.missing = doc.Read, true
	}
	for i, ns := range namespaces {
		f.views[i].ns = ns
		if value, err := ns.Project(doc.Fields); err == nil {
			f.views[i].value, f.views[i].digest = value, projection.DigestOf(value)
		}
	}
	return f
}

// timeline is what is proved of one document, in time order, with gaps.
type timeline []fact

// after returns the index of the first fact that ends at or after t.
func (facts timeline) after(t Micros) int {
	return sort.Search(len(facts), func(i int) bool { return facts[i].to >= t })
}

// horizon is the latest time that may be asked about: the source has answered for it.
func (facts timeline) horizon() Micros { return facts[len(facts)-1].to }

func (facts *timeline) add(f fact) {
	i := facts.after(f.from)
	if i < len(*facts) && (*facts)[i].from <= f.to {
		known := &(*facts)[i] // the same version, now proved for longer
		known.from, known.to = min(known.from, f.from), max(known.to, f.to)
		return
	}
	*facts = slices.Insert(*facts, i, f)
}

// holding returns the latest known fact from lo to hi in which ns projects to value.
func (facts timeline) holding(ns *namespace, value projection.Digest, lo, hi Micros) (index int, ok bool) {
	for i := min(facts.after(hi), len(facts)-1); i >= 0 && facts[i].to >= lo; i-- {
		if facts[i].from <= hi && facts[i].view(ns).digest == value {
			return i, true
		}
	}
	return 0, false
}
