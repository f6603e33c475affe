package projection

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// mask is a tree of field names. A nil subtree takes the whole field.
type mask map[string]mask

var (
	plainSegment   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	leadingSegment = regexp.MustCompile("^(?:`((?:[^`\\\\]|\\\\.)+)`|([^.`*]+))(\\.|$)")
	escapedInPath  = regexp.MustCompile(`\\(.)`)
	pathEscaper    = strings.NewReplacer(`\`, `\\`, "`", "\\`")
)

func splitFieldPath(path string) ([]string, error) {
	var segments []string
	for more := true; more; {
		found := leadingSegment.FindStringSubmatch(path)
		if found == nil {
			return nil, errors.New("write names joined by dots, with backquotes round a name that holds a dot")
		}
		segments = append(segments, escapedInPath.ReplaceAllString(found[1], "$1")+found[2])
		path, more = path[len(found[0]):], found[3] != ""
	}
	return segments, nil
}

// JoinFieldPath writes names as a Firestore field path.
func JoinFieldPath(segments []string) string {
	quoted := slices.Clone(segments)
	for i, segment := range quoted {
		if !plainSegment.MatchString(segment) {
			quoted[i] = "`" + pathEscaper.Replace(segment) + "`"
		}
	}
	return strings.Join(quoted, ".")
}

func (m mask) add(path []string) {
	below, known := m[path[0]]
	switch {
	case len(path) == 1:
		m[path[0]] = nil
	case !known:
		m[path[0]] = mask{}
		m[path[0]].add(path[1:])
	case below != nil:
		below.add(path[1:])
	}
}

// reaches reports whether a masked document can hold anything at path.
func (m mask) reaches(path []string) bool {
	if m == nil || len(path) == 0 {
		return true
	}
	below, known := m[path[0]]
	return known && below.reaches(path[1:])
}

func (m mask) paths(parent []string) (paths [][]string) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		path := append(slices.Clone(parent), name)
		if m[name] == nil {
			paths = append(paths, path)
		}
		paths = append(paths, m[name].paths(path)...)
	}
	return paths
}

// apply hides what was fetched only for other namespaces.
func (m mask) apply(doc map[string]any) map[string]any {
	whole := 0
	for name, below := range m {
		if _, present := doc[name]; present && below == nil {
			whole++
		}
	}
	if whole == len(doc) {
		return doc
	}
	kept := make(map[string]any, len(m))
	for name, below := range m {
		value, present := doc[name]
		if below != nil {
			nested, _ := value.(map[string]any)
			nested = below.apply(nested)
			value, present = nested, len(nested) > 0
		}
		if present {
			kept[name] = value
		}
	}
	return kept
}

// Mask returns the Firestore field paths that one read needs to serve all of namespaces.
func Mask(namespaces ...*Namespace) []string {
	union := mask{}
	for _, ns := range namespaces {
		for _, path := range ns.FieldPaths() {
			union.add(path)
		}
	}
	var paths []string
	for _, path := range union.paths(nil) {
		paths = append(paths, JoinFieldPath(path))
	}
	return paths
}

// FieldPaths returns the fields of the namespace, each split into its names.
func (ns *Namespace) FieldPaths() [][]string { return ns.mask.paths(nil) }

// Mentions is what an expression spells out: the field paths that it selects, and its constants.
type Mentions struct {
	Paths     [][]string
	Constants []any
}

// Mentions returns those of `value`, over the document, and of `allows`, over the value.
func (ns *Namespace) Mentions() (value, allows Mentions) {
	if ns.allows != nil {
		allows = ns.allows.mentions()
	}
	return ns.value.mentions(), allows
}
