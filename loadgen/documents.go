package loadgen

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/shadow/projection"
)

// Documents makes and changes test documents for any namespaces. It is safe for concurrent use.
type Documents struct{ recipes []*recipe }

// NewDocuments works out, from each namespace's fields and expressions, what to write to change its projection.
func NewDocuments(namespaces []*projection.Namespace) (*Documents, error) {
	d := new(Documents)
	for _, ns := range namespaces {
		r, err := discoverRecipe(ns, namespaces)
		if err != nil {
			return nil, err
		}
		d.recipes = append(d.recipes, r)
	}
	return d, nil
}

// Write is one update of a test document.
type Write struct {
	// Fields is by field path, as writer.Update takes them.
	Fields map[string]any
	// Changes names each namespace that reads one of those fields, and so needs an invalidation.
	Changes []string
}

// Change returns the write that gives a namespace its nth value, from 0. Where it has
// `allows`, n and n+1 get opposite answers. A projection with few values, such as a
// boolean, alternates between two; any other never repeats.
func (d *Documents) Change(namespace string, n int64) (Write, error) {
	i := slices.IndexFunc(d.recipes, func(r *recipe) bool { return r.ns.Name == namespace })
	if i < 0 {
		return Write{}, fmt.Errorf("namespace %q is not configured", namespace)
	}
	return d.recipes[i].write(n, 0), nil
}

// Initial returns an entity's documents by path, as writer.SetMany takes them, with each namespace at its nth value.
func (d *Documents) Initial(id string, n int64) map[string]map[string]any {
	return d.padded(id, n, func(int) int { return 0 })
}

// padded is Initial with each namespace's value grown by some bytes, where it holds text.
func (d *Documents) padded(id string, n int64, padding func(namespace int) int) map[string]map[string]any {
	docs := map[string]map[string]any{}
	for i, r := range d.recipes {
		path := r.ns.Path(id)
		docs[path] = r.assignments(n, padding(i)).applyTo(docs[path])
	}
	return docs
}

func (r *recipe) write(n int64, padding int) Write {
	w := Write{Fields: map[string]any{}}
	for _, a := range r.assignments(n, padding) {
		w.Fields[projection.JoinFieldPath(a.path)] = a.value
	}
	for _, ns := range r.changes {
		w.Changes = append(w.Changes, ns.Name)
	}
	return w
}

// assignment sets one field, or with writer.DeleteField removes it.
type assignment struct {
	path  []string
	value any
}

// assignments never hold both a field and one inside it, which Firestore would refuse.
type assignments []assignment

func overlap(a, b []string) bool {
	shared := min(len(a), len(b))
	return slices.Equal(a[:shared], b[:shared])
}

// with returns a copy in which path has value.
func (all assignments) with(path []string, value any) assignments {
	kept := slices.DeleteFunc(slices.Clone(all), func(a assignment) bool { return overlap(a.path, path) })
	return append(kept, assignment{path, value})
}

// applyTo returns doc as it would be afterwards, leaving doc as it is.
func (all assignments) applyTo(doc map[string]any) map[string]any {
	for _, a := range all {
		doc = withField(doc, a.path, a.value)
	}
	return doc
}

func withField(doc map[string]any, path []string, value any) map[string]any {
	changed := make(map[string]any, len(doc)+1)
	maps.Copy(changed, doc)
	inner, isMap := doc[path[0]].(map[string]any)
	switch removes := value == writer.DeleteField; {
	case len(path) > 1 && (isMap || !removes):
		changed[path[0]] = withField(inner, path[1:], value)
	case !removes:
		changed[path[0]] = value
	case len(path) == 1:
		delete(changed, path[0])
	}
	return changed
}
