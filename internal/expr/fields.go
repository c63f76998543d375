package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Fields lists what the expression reads of the variable root, as JSONPaths. If root is empty,
// each variable is taken for a top-level field.
func (e *Expression) Fields(root string) []string {
	var fields []string
	tree, bound := e.ast.NativeRep(), sets.New[string]()
	for _, loop := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		c := loop.AsComprehension()
		bound.Insert(c.IterVar(), c.IterVar2(), c.AccuVar())
	}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		path := "$"
		if name := node.AsIdent(); root == "" && !bound.Has(name) {
			path = Child(path, name)
		} else if name != root {
			continue
		}
		for _, name := range selectedFrom(node) {
			path = Child(path, name)
		}
		if path != "$" && !slices.Contains(fields, path) {
			fields = append(fields, path)
		}
	}
	return fields
}

// Paths lists what the expression reads of a variable, each as the field names that lead there.
// An empty path stands for the whole variable.
func (e *Expression) Paths(variable string) (paths [][]string) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(e.ast.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if node.AsIdent() == variable {
			paths = append(paths, selectedFrom(node))
		}
	}
	return paths
}

// selectedFrom returns the constant field names that are selected from node, one after the other.
func selectedFrom(node ast.NavigableExpr) (names []string) {
	for parent, ok := node.Parent(); ok; parent, ok = parent.Parent() {
		name, selects := selected(parent)
		if !selects {
			break
		}
		names = append(names, name)
	}
	return names
}

// selected returns the constant name that e selects from its operand.
func selected(e ast.Expr) (string, bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().FieldName(), true
	}
	call := e.AsCall()
	if !slices.Contains([]string{operators.OptSelect, operators.Index, operators.OptIndex}, call.FunctionName()) || call.Args()[1].Kind() != ast.LiteralKind {
		return "", false
	}
	name, ok := call.Args()[1].AsLiteral().Value().(string)
	return name, ok
}

// Mentions reports whether source, in any of our languages, has word as a string literal.
func Mentions(source, word string) bool {
	return strings.Contains(source, `"`+word+`"`) || strings.Contains(source, `'`+word+`'`)
}

// Reads reports whether the expression mentions the top-level variable at all.
// A loop variable of the same name counts too, so false is certain.
func (e *Expression) Reads(variable string) bool {
	idents := ast.MatchDescendants(ast.NavigateAST(e.ast.NativeRep()), ast.KindMatcher(ast.IdentKind))
	return slices.ContainsFunc(idents, func(node ast.NavigableExpr) bool { return strings.TrimPrefix(node.AsIdent(), ".") == variable })
}
