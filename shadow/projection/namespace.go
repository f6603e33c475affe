// Package projection defines what a namespace caches, and when two values are equal.
package projection

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"

	"github.com/shadowd/shadowd/shadow/api"
)

// Spec is a namespace as the configuration writes it.
type Spec struct {
	Document string        `yaml:"document"`
	Fields   []string      `yaml:"fields"`
	Value    string        `yaml:"value"`
	Allows   string        `yaml:"allows"`
	TTL      time.Duration `yaml:"ttl"`
	Version  int           `yaml:"version"`
	Risk     string        `yaml:"risk"`
}

// SpecError says what is wrong with one key of a Spec, and how to fix it.
type SpecError struct{ Key, Problem string }

func (e *SpecError) Error() string { return e.Key + ": " + e.Problem }

// Namespace is a compiled Spec, safe for concurrent use.
type Namespace struct {
	Name string
	Spec

	beforeID, afterID string
	mask              mask
	value, allows     *expression
	shortcut          *shortcut
	named             map[string]bool // field names that may be shown
}

var namespaceName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// Compile checks spec. Its error is a *SpecError.
func Compile(name string, spec Spec) (*Namespace, error) {
	spec.Version = cmp.Or(spec.Version, 1)
	spec.Risk = cmp.Or(strings.ToLower(spec.Risk), "critical")
	ns := &Namespace{Name: name, Spec: spec, mask: mask{}, named: map[string]bool{}}
	switch {
	case !namespaceName.MatchString(name):
		return nil, &SpecError{"", "a namespace's name is part of keys and flags: use up to 64 letters, digits, `_`, `.` and `-`"}
	case spec.TTL < time.Second:
		return nil, &SpecError{"ttl", "give the app's TTL, of at least 1s, as in `ttl: 300s`"}
	case spec.Version < 1:
		return nil, &SpecError{"version", "give the policy's version, from 1"}
	case spec.Risk != "low" && spec.Risk != "critical":
		return nil, &SpecError{"risk", "write `low` or `critical`"}
	}
	for _, step := range []func() *SpecError{ns.compileDocument, ns.compileFields, ns.compileValue, ns.compileAllows} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return ns, nil
}

func (ns *Namespace) compileDocument() *SpecError {
	segments := strings.Split(ns.Document, "/")
	if len(segments)%2 != 0 || strings.Count(ns.Document, "{") != 1 || !slices.Contains(segments, "{id}") ||
		slices.ContainsFunc(segments, func(segment string) bool { return api.CheckID(segment) != nil }) {
		return &SpecError{"document", "give a document's path with `{id}` as one segment, as in `users/{id}`"}
	}
	ns.beforeID, ns.afterID, _ = strings.Cut(ns.Document, "{id}")
	return nil
}

func (ns *Namespace) compileFields() *SpecError {
	if len(ns.Fields) == 0 {
		return &SpecError{"fields", "list the fields that the projection reads, as in `fields: [language]`; whole documents are never cached"}
	}
	for _, field := range ns.Fields {
		path, err := splitFieldPath(field)
		if err != nil {
			return &SpecError{"fields", fmt.Sprintf("%q is not a field path: %v", field, err)}
		}
		ns.mask.add(path)
		ns.allowNames(path)
	}
	return nil
}

func (ns *Namespace) compileValue() *SpecError {
	if strings.TrimSpace(ns.Value) == "" {
		return &SpecError{"value", "give the projection as CEL over `doc`, as in `doc.?language.orValue(\"\")`"}
	}
	var err error
	if ns.value, err = compileExpression(ns.Value, "doc", cel.MapType(cel.StringType, cel.DynType)); err != nil {
		return &SpecError{"value", err.Error()}
	}
	for _, path := range ns.value.selections() {
		if !ns.mask.reaches(path) {
			return &SpecError{"value", fmt.Sprintf("it reads %s, which is never fetched: add that to `fields`", JoinFieldPath(path))}
		}
	}
	if ofMissing, err := ns.Project(nil); err != nil || !DigestOf(ofMissing).Comparable() {
		return &SpecError{"value", "it gives no value for a missing document: give each field a default, as in `doc.?language.orValue(\"\")`"}
	}
	ns.allowNames(ns.value.names())
	ns.shortcut = ns.value.shortcutOf(ns.value.checked.NativeRep().Expr())
	return nil
}

func (ns *Namespace) compileAllows() *SpecError {
	if ns.Allows == "" {
		return nil
	}
	var err error
	if ns.allows, err = compileExpression(ns.Allows, "value", cel.DynType); err != nil {
		return &SpecError{"allows", err.Error()}
	}
	ofMissing, _ := ns.Project(nil)
	if _, known := ns.Grants(ofMissing); !known {
		return &SpecError{"allows", "it must be true or false for any value, a missing document's too, as in `value.?active.orValue(false)`"}
	}
	ns.allowNames(ns.allows.names())
	return nil
}

func (ns *Namespace) allowNames(names []string) {
	for _, name := range names {
		ns.named[name] = true
	}
}

// Critical reports whether one stale read is too many.
func (ns *Namespace) Critical() bool { return ns.Risk != "low" }

// Path is the document of the entity id.
func (ns *Namespace) Path(id string) string { return ns.beforeID + id + ns.afterID }

// Project returns what the app would cache for doc, which is nil for a missing
// document. Values are nil, bool, int64, *big.Int, float64, string, time.Time,
// []any, map[string]any and Incomparable.
func (ns *Namespace) Project(doc map[string]any) (any, error) {
	return ns.value.eval(ns.mask.apply(doc))
}

// Grants evaluates `allows` on a projected value. Without an answer, known is false.
func (ns *Namespace) Grants(value any) (granted, known bool) {
	if ns.allows == nil {
		return false, false
	}
	answer, _ := ns.allows.eval(value)
	granted, known = answer.(bool)
	return granted, known
}

// DifferingFields names where two values differ. Map keys can be user text, so
// it goes no deeper than the names that the configuration spells out.
func (ns *Namespace) DifferingFields(a, b any) []string {
	fields := map[string]bool{}
	ns.collectDifferences(a, b, nil, fields)
	return slices.Sorted(maps.Keys(fields))
}

func (ns *Namespace) collectDifferences(a, b any, path []string, fields map[string]bool) {
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	differsHere := !isMapA || !isMapB
	if !differsHere {
		either := maps.Clone(mapA)
		maps.Copy(either, mapB)
		for name := range either {
			valueA, inA := mapA[name]
			valueB, inB := mapB[name]
			switch {
			case inA == inB && DigestOf(valueA) == DigestOf(valueB):
			case ns.named[name]:
				ns.collectDifferences(valueA, valueB, append(slices.Clone(path), name), fields)
			default:
				differsHere = true
			}
		}
	}
	switch {
	case differsHere && len(path) > 0:
		fields[JoinFieldPath(path)] = true
	case differsHere:
		for _, field := range ns.Fields {
			fields[field] = true
		}
	}
}
