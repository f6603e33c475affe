package shadow

import (
	"slices"

	"github.com/shadowd/shadowd/shadow/projection"
)

// namespace is a projection with all that we remember of its traffic.
type namespace struct {
	*projection.Namespace
	index     int
	ttl       Micros
	documents *documents
	pending   map[string]Pending // by test run
	mirrored  bool

	realControls, testControls controlSample
}

// namespaceSet has a bit for the index of each namespace.
type namespaceSet uint64

func newNamespaces(projections []*projection.Namespace) (namespaces []*namespace, tables []*documents) {
	for i, p := range projections {
		shared := slices.IndexFunc(tables, func(table *documents) bool { return table.path == p.Document })
		if shared < 0 {
			shared, tables = len(tables), append(tables, newDocuments(p.Document))
		}
		namespaces = append(namespaces, &namespace{
			Namespace: p, index: i, ttl: p.TTL.Microseconds(), documents: tables[shared], pending: map[string]Pending{},
		})
	}
	return namespaces, tables
}

func (e *Engine) namespace(name string) *namespace {
	if i := slices.IndexFunc(e.namespaces, func(ns *namespace) bool { return ns.Name == name }); i >= 0 {
		return e.namespaces[i]
	}
	return nil
}

// memory is how long an idle entity or invalidation can still bear on a verdict.
func (ns *namespace) memory() Micros { return 2*ns.ttl + maxWait + minute }

func (ns *namespace) addPending(run string, reads, suspects int) {
	if run == "" {
		if reads = 0; suspects == 0 {
			return
		}
	}
	pending := Pending{ns.Name, run, ns.pending[run].Reads + reads, ns.pending[run].Suspects + suspects}
	if ns.pending[run] = pending; pending.Reads == 0 && pending.Suspects == 0 {
		delete(ns.pending, run)
	}
}
