package shadow

import (
	"context"
	"math/bits"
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
	Exists bool
	// Fields may be reused once found returns.
	Fields        map[string]any
	Updated, Read Micros
}

// retention is how far back we ask, a little inside Firestore's hour.
const retention = 58 * minute

// fact is a span of time, both ends included, in which a document is proved unchanged.
type fact struct {
	from, to Micros
	missing  bool
	fields   map[string]any
	// digests has one for each of namespaces, in order.
	namespaces namespaceSet
	digests    []projection.Digest
}

func (f *fact) digest(ns *namespace) projection.Digest {
	return f.digests[bits.OnesCount64(uint64(f.namespaces)&(1<<ns.index-1))]
}

// value is only needed to describe a mismatch, so it isn't kept.
func (f *fact) value(ns *namespace) any {
	value, _ := ns.Project(f.fields)
	return value
}

func cloneValue(value any) any {
	switch v := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			fields[name] = cloneValue(field)
		}
		return fields
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = cloneValue(element)
		}
		return list
	}
	return value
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
		if facts[i].from <= hi && facts[i].digest(ns) == value {
			return i, true
		}
	}
	return 0, false
}
