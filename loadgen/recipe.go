package loadgen

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/sandbox/writer"
	"github.com/shadowd/shadowd/shadow/projection"
)

// testField is the name under which a test adds a field of its own.
const testField = "loadtest"

// recipe gives a namespace its nth value. It is found by trying writes on the projection itself.
type recipe struct {
	ns *projection.Namespace
	// sides alternate. They differ in the answer of `allows`, or in the value where there is no counter.
	sides [2]assignments
	// counter, if set, makes a value for counterPath that never repeats.
	counter     counter
	counterPath []string
	changes     []*projection.Namespace
}

type counter func(n int64, text string) any

var (
	distantFuture = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	counters      = []counter{
		func(_ int64, text string) any { return text },
		func(_ int64, text string) any { return []any{text} },
		func(n int64, _ string) any { return n + 1 },
		func(n int64, _ string) any { return distantFuture.Add(time.Duration(n) * time.Microsecond) },
	}
)

func (r *recipe) assignments(n int64, padding int) assignments {
	if r.counter == nil {
		return r.sides[n&1]
	}
	// The name keeps two namespaces that count in one field from writing the same value.
	return r.sides[n&1].with(r.counterPath, r.counter(n, fmt.Sprint(r.ns.Name, "-", n, strings.Repeat(".", padding))))
}

func discoverRecipe(ns *projection.Namespace, all []*projection.Namespace) (*recipe, error) {
	paths, values := candidates(ns)
	r := &recipe{ns: ns}
	if ns.Allows != "" {
		r.sides = findSides(paths, values, func(a assignments) (any, bool) {
			value, ok := project(ns, a)
			granted, known := ns.Grants(value)
			return granted, ok && known
		})
	}
	if !r.addCounter(paths, all) && r.sides[0] == nil {
		r.sides = findSides(paths, values, func(a assignments) (any, bool) {
			value, ok := project(ns, a)
			return projection.DigestOf(value), ok
		})
		if r.sides[0] == nil {
			return nil, fmt.Errorf("namespace %s: no write to %s was found that changes its value; check that `value` depends on them",
				ns.Name, strings.Join(ns.Fields, ", "))
		}
		// One field may have to be set before another shows.
		if shown := (&recipe{ns: ns, sides: [2]assignments{r.sides[0], r.sides[0]}}); shown.addCounter(paths, all) {
			r = shown
		}
	}
	r.changes = r.readers(all)
	return r, nil
}

func project(ns *projection.Namespace, a assignments) (value any, ok bool) {
	value, err := ns.Project(a.applyTo(nil))
	return value, err == nil && projection.DigestOf(value).Comparable()
}

// candidates are the fields and values worth trying, going by what the expressions mention.
func candidates(ns *projection.Namespace) (paths [][]string, values []any) {
	value, allows := ns.Mentions()
	add := func(path []string) {
		if !slices.ContainsFunc(paths, func(known []string) bool { return slices.Equal(known, path) }) {
			paths = append(paths, path)
		}
	}
	for _, path := range slices.Concat(value.Paths, ns.FieldPaths()) {
		add(path)
		for _, inner := range allows.Paths {
			add(slices.Concat(path, inner))
		}
	}
	values = []any{true, false, testField, int64(1), distantFuture, time.Unix(0, 0).UTC()}
	for _, constant := range slices.Concat(value.Constants, allows.Constants) {
		switch c := constant.(type) {
		case string:
			values = append(values, c, []any{c})
		case int64:
			values = append(values, c, c-1, c+1)
		case float64:
			values = append(values, c, c-1, c+1)
		}
	}
	return paths, append(values, []any{}, writer.DeleteField)
}

// findSides looks for two writes of the same fields with different outcomes. It returns nils if there are none.
func findSides(paths [][]string, values []any, outcome func(assignments) (any, bool)) [2]assignments {
	const tries = 50_000
	usual, _ := outcome(nil)
	unusual := func(a assignments) bool {
		got, ok := outcome(a)
		return ok && got != usual
	}
	random := rand.New(rand.NewPCG(1, 1))
	var found assignments
	for try := 0; !unusual(found); try++ {
		if try == tries {
			return [2]assignments{}
		}
		found = nil
		for range 1 + random.IntN(2*len(paths)) {
			found = found.with(paths[random.IntN(len(paths))], values[random.IntN(len(values))])
		}
	}
	for i := len(found) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(found), i, i+1); unusual(fewer) {
			found = fewer
		}
	}
	// A value of the same type makes the likelier document, so those go first.
	for _, anyType := range []bool{false, true} {
		for _, a := range found {
			for _, value := range values {
				other := found.with(a.path, value)
				if got, ok := outcome(other); ok && got == usual && (anyType || reflect.TypeOf(value) == reflect.TypeOf(a.value)) {
					return [2]assignments{found, other}
				}
			}
		}
	}
	return [2]assignments{}
}

// addCounter picks the counter that disturbs the fewest other namespaces, and best keeps the value's shape.
func (r *recipe) addCounter(paths [][]string, all []*projection.Namespace) bool {
	base, least := *r, 0
	defaults, _ := project(r.ns, nil)
	for _, path := range paths {
		for _, path := range [][]string{path, slices.Concat(path, []string{testField})} {
			for _, count := range counters {
				trial := base
				trial.counter, trial.counterPath = count, path
				if !trial.counts() {
					continue
				}
				value, _ := project(r.ns, trial.assignments(0, 0))
				cost := 2 * len(trial.readers(all))
				if !sameShape(defaults, value) {
					cost++
				}
				if least == 0 || cost < least {
					*r, least = trial, cost
				}
			}
		}
	}
	return r.counter != nil
}

// counts reports whether the counter gives distinct values, small and large, and leaves the sides as they are.
func (r *recipe) counts() bool {
	seen := map[projection.Digest]bool{}
	for _, n := range []int64{0, 1, 2, 3, 1e9, 1e9 + 1, 1e9 + 2} {
		value, ok := project(r.ns, r.assignments(n, 0))
		side, _ := project(r.ns, r.sides[n&1])
		granted, _ := r.ns.Grants(value)
		wanted, _ := r.ns.Grants(side)
		digest := projection.DigestOf(value)
		if !ok || seen[digest] || granted != wanted {
			return false
		}
		seen[digest] = true
	}
	return true
}

// readers lists the namespaces that fetch a field which the recipe writes.
func (r *recipe) readers(all []*projection.Namespace) (readers []*projection.Namespace) {
	written := r.assignments(0, 0)
	for _, ns := range all {
		if ns.Document == r.ns.Document && slices.ContainsFunc(ns.FieldPaths(), func(path []string) bool {
			return slices.ContainsFunc(written, func(a assignment) bool { return overlap(a.path, path) })
		}) {
			readers = append(readers, ns)
		}
	}
	return readers
}

// sameShape reports whether value has the types of a projection's defaults.
func sameShape(defaults, value any) bool {
	members, _ := defaults.(map[string]any)
	others, _ := value.(map[string]any)
	for name, member := range members {
		if !sameShape(member, others[name]) {
			return false
		}
	}
	return defaults == nil || reflect.TypeOf(defaults) == reflect.TypeOf(value)
}
