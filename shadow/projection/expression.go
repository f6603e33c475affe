package projection

import (
	"errors"
	"fmt"
	"math/big"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

// maxCost is the most that one evaluation of a looping expression may cost, in CEL's units.
const maxCost = 1_000_000

// expression is a CEL program over one variable.
type expression struct {
	variable string
	checked  *cel.Ast
	program  cel.Program
}

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.TwoVarComprehensions())
})

func compileExpression(source, variable string, variableType *cel.Type) (*expression, error) {
	env, err := baseEnv()
	if err == nil {
		env, err = env.Extend(cel.Variable(variable, variableType))
	}
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s (line %d, column %d of this CEL expression over `%s`)",
			first.Message, first.Location.Line(), first.Location.Column()+1, variable)
	}
	e := &expression{variable: variable, checked: checked}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	e.visit(func(node ast.Expr) {
		// Tracking cost slows every step, and without a loop the document's size bounds it.
		if node.Kind() == ast.ComprehensionKind {
			options = append(options[:1], cel.CostLimit(maxCost))
		}
	})
	e.program, err = env.Program(checked, options...)
	return e, err
}

func (e *expression) visit(visit func(ast.Expr)) {
	ast.PostOrderVisit(e.checked.NativeRep().Expr(), ast.NewExprVisitor(visit))
}

// selections lists every chain of constant field names that starts at the variable.
func (e *expression) selections() (paths [][]string) {
	e.visit(func(node ast.Expr) {
		if path, ok := e.selection(node); ok && len(path) > 0 {
			paths = append(paths, path)
		}
	})
	return paths
}

func (e *expression) selection(node ast.Expr) ([]string, bool) {
	switch node.Kind() {
	case ast.IdentKind:
		return nil, node.AsIdent() == e.variable
	case ast.SelectKind:
		path, ok := e.selection(node.AsSelect().Operand())
		return append(path, node.AsSelect().FieldName()), ok
	case ast.CallKind:
		switch call := node.AsCall(); call.FunctionName() {
		case operators.OptSelect, operators.Index, operators.OptIndex:
			path, ok := e.selection(call.Args()[0])
			name, isName := call.Args()[1].AsLiteral().(types.String)
			return append(path, string(name)), ok && isName
		}
	}
	return nil, false
}

// names lists the field names and strings that the expression spells out.
func (e *expression) names() (names []string) {
	e.visit(func(node ast.Expr) {
		if node.Kind() == ast.SelectKind {
			names = append(names, node.AsSelect().FieldName())
		} else if text, ok := node.AsLiteral().(types.String); ok {
			names = append(names, string(text))
		}
	})
	return names
}

func (e *expression) mentions() Mentions {
	m := Mentions{Paths: e.selections()}
	e.visit(func(node ast.Expr) {
		switch constant := node.AsLiteral().(type) {
		case types.String, types.Int, types.Double:
			m.Constants = append(m.Constants, constant.Value())
		}
	})
	return m
}

// binding gives the one variable its value, without the map that CEL would otherwise need.
type binding struct {
	name  string
	value any
}

func (b *binding) ResolveName(name string) (any, bool) { return b.value, name == b.name }
func (b *binding) Parent() interpreter.Activation      { return nil }

// CEL's own errors can quote the document.
var errEvaluation = errors.New("the expression fails on this document")

func (e *expression) eval(input any) (any, error) {
	result, _, err := e.program.Eval(&binding{e.variable, input})
	if err != nil {
		return nil, errEvaluation
	}
	return plain(result), nil
}

// Incomparable stands for a value that the cache can't encode.
type Incomparable struct{}

// plain turns a CEL value into the types that pyjson decodes to.
func plain(value ref.Val) any {
	switch v := value.(type) {
	case types.Null:
		return nil
	case types.Bool, types.Int, types.Double, types.String, types.Timestamp:
		return v.Value()
	case types.Uint:
		return new(big.Int).SetUint64(uint64(v))
	case traits.Mapper:
		return plainMap(v)
	case traits.Lister:
		list := make([]any, v.Size().(types.Int))
		for i := range list {
			list[i] = plain(v.Get(types.Int(i)))
		}
		return list
	}
	return Incomparable{}
}

func plainMap(value traits.Mapper) any {
	if fromDocument, ok := value.Value().(map[string]any); ok {
		return fromDocument
	}
	members := make(map[string]any, value.Size().(types.Int))
	for keys := value.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		name, isText := key.(types.String)
		if !isText {
			return Incomparable{}
		}
		members[string(name)] = plain(value.Get(key))
	}
	return members
}
