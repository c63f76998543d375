package expr

import "github.com/google/cel-go/common/ast"

// nodes lists e and all below it, children first.
func nodes(e ast.Expr) []ast.Expr {
	var all []ast.Expr
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) { all = append(all, e) }))
	return all
}

// editor makes new nodes for a syntax tree.
type editor struct {
	ast.ExprFactory
	lastID int64
}

func newEditor(tree *ast.AST) *editor { return &editor{ast.NewExprFactory(), ast.MaxID(tree)} }

func (e *editor) id() int64 {
	e.lastID++
	return e.lastID
}

func (e *editor) call(function string, args ...ast.Expr) ast.Expr {
	return e.NewCall(e.id(), function, args...)
}

// setLoop replaces three parts of a comprehension.
func (e *editor) setLoop(node, iterRange, accuInit, condition ast.Expr) {
	loop := node.AsComprehension()
	node.SetKindCase(e.NewComprehensionTwoVar(0, iterRange, loop.IterVar(), loop.IterVar2(), loop.AccuVar(), accuInit, condition, loop.LoopStep(), loop.Result()))
}
