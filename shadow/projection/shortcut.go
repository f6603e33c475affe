package projection

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/shadowd/shadowd/internal/pyjson"
)

// shortcut digests the usual projections without running CEL or building their value:
// a field with a default, as in doc.?a.b.orValue(""), or a map of such fields. CEL stays
// the definition. It takes every other expression, and any document of another shape.
type shortcut struct {
	path     []string
	fallback any
	members  []namedShortcut // sorted, for a map
}

type namedShortcut struct {
	name string
	*shortcut
}

// shortcutOf returns nil for an expression of any other form.
func (e *expression) shortcutOf(node ast.Expr) *shortcut {
	if node.Kind() == ast.MapKind {
		return e.mapShortcut(node.AsMap().Entries())
	}
	call := node.AsCall()
	if call.FunctionName() != "orValue" {
		return nil
	}
	path, selects := e.selection(call.Target())
	fallback, constant := constantOf(call.Args()[0])
	if !selects || !constant || !e.beginsOptional(call.Target()) {
		return nil
	}
	return &shortcut{path: path, fallback: fallback}
}

// beginsOptional reports that a chain begins with `.?`, which makes every later step optional too.
func (e *expression) beginsOptional(node ast.Expr) bool {
	if node.Kind() == ast.SelectKind {
		return !node.AsSelect().IsTestOnly() && e.beginsOptional(node.AsSelect().Operand())
	}
	call := node.AsCall()
	return call.FunctionName() == operators.OptSelect && (call.Args()[0].Kind() == ast.IdentKind || e.beginsOptional(call.Args()[0]))
}

func constantOf(node ast.Expr) (value any, ok bool) {
	switch node.Kind() {
	case ast.LiteralKind:
		return plain(node.AsLiteral()), true
	case ast.ListKind:
		return []any{}, node.AsList().Size() == 0
	case ast.MapKind:
		return map[string]any{}, node.AsMap().Size() == 0
	}
	return nil, false
}

func (e *expression) mapShortcut(entries []ast.EntryExpr) *shortcut {
	s := &shortcut{members: []namedShortcut{}}
	for _, entry := range entries {
		name, isText := entry.AsMapEntry().Key().AsLiteral().(types.String)
		member := namedShortcut{string(name), e.shortcutOf(entry.AsMapEntry().Value())}
		at, repeated := slices.BinarySearchFunc(s.members, member, func(a, b namedShortcut) int { return strings.Compare(a.name, b.name) })
		if !isText || repeated || member.shortcut == nil || entry.AsMapEntry().IsOptional() || member.name == pyjson.TagKey {
			return nil
		}
		s.members = slices.Insert(s.members, at, member)
	}
	return s
}

// write reports false for a document in which a path leads through something other than a map.
func (s *shortcut) write(c *canonical, doc map[string]any) bool {
	if s.members != nil {
		c.out = append(c.out, '{')
		for _, member := range s.members {
			if c.out = appendText(c.out, member.name); !member.write(c, doc) {
				return false
			}
		}
		c.out = append(c.out, '}')
		return true
	}
	var value any = doc
	for _, name := range s.path {
		fields, isMap := value.(map[string]any)
		if !isMap {
			return false
		}
		var present bool
		if value, present = fields[name]; !present {
			value = s.fallback
			break
		}
	}
	c.value(value)
	return true
}

// Digest is the digest of what Project returns for doc. It is not comparable if Project fails.
func (ns *Namespace) Digest(doc map[string]any) Digest {
	if ns.shortcut != nil {
		c := canonicals.Get().(*canonical)
		written := ns.shortcut.write(c, ns.mask.apply(doc))
		if digest := c.finish(); written {
			return digest
		}
	}
	value, err := ns.Project(doc)
	if err != nil {
		return Digest{}
	}
	return DigestOf(value)
}
