package expr

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/registry"
	"github.com/theory/jsonpath/spec"
)

// Select returns the values that the query finds in object. Null counts as absent, as it does in Kubernetes.
// It fails only past a limit.
func (q *Query) Select(object map[string]any) (values []any, err error) {
	err = within(context.Background(), func(b *budget) error {
		path, err := b.parseQuery(q.text)
		if err != nil {
			return err
		}
		values = slices.DeleteFunc(path.Select(object), func(value any) bool { return value == nil })
		// Callers print the values, and those that a descent finds contain each other.
		for _, value := range values {
			b.spend(b.measure(value).reading(), 0)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s cannot be evaluated: %w", q, err)
	}
	return values, nil
}

// Locate returns where in object the query finds values. It fails only past a limit.
func (q *Query) Locate(object map[string]any) ([]spec.NormalizedPath, error) {
	// Select is within limits, and does the same work.
	if _, err := q.Select(object); err != nil {
		return nil, err
	}
	path, err := jsonpath.Parse(q.text)
	if err != nil {
		return nil, err
	}
	return slices.Collect(path.SelectLocated(object).Paths()), nil
}

// parseQuery returns a path that pays from b. The library has no limits and passes no state along,
// so each evaluation gets a path of its own, with its functions and segments wrapped.
func (b *budget) parseQuery(source string) (*jsonpath.Path, error) {
	var options []jsonpath.Option
	var arguments []spec.FuncExprArg
	if strings.Contains(source, "(") {
		functions := registry.New()
		for _, name := range []string{"length", "count", "value", "match", "search"} {
			plain := *functions.Get(name)
			// The library exposes the queries among a function's arguments only to its validator.
			validate := func(args []spec.FuncExprArg) error {
				arguments = append(arguments, args...)
				return plain.Validate(args)
			}
			*functions.Get(name) = *spec.Extension(name, plain.ReturnType(), validate, func(args []spec.PathValue) spec.PathValue { return b.callInQuery(&plain, args) })
		}
		options = append(options, jsonpath.WithRegistry(functions))
	}
	path, err := jsonpath.NewParser(options...).Parse(source)
	if err != nil {
		return nil, err
	}
	b.wrapSegments(path.Query())
	for _, argument := range arguments {
		if query, ok := argument.(*spec.PathQuery); ok {
			b.wrapSegments(query)
		}
	}
	return path, nil
}

func (b *budget) callInQuery(function *spec.FuncExtension, args []spec.PathValue) spec.PathValue {
	subject, isText := textInQuery(args[0])
	b.spend(float64(len(subject))/32, 0)
	if len(args) == 2 { // match or search
		source, isPattern := textInQuery(args[1])
		return spec.Logical(isText && isPattern && b.searchInQuery(subject, source, function.Name() == "match"))
	}
	return function.Evaluate(args)
}

// dotOrQuoted finds each "." of a regular expression, and the escapes and classes in which it is a plain character.
var dotOrQuoted = regexp.MustCompile(`(?s)\\.|\[(?:\[:\w+:\]|\\.|[^\]\\])*\]|\.`)

// searchInQuery is the RFC's match, if whole, or search. The library's compile the pattern for each item.
func (b *budget) searchInQuery(subject, source string, whole bool) bool {
	b.spend(4*float64(len(source)), 0)
	source = dotOrQuoted.ReplaceAllStringFunc(source, func(found string) string {
		if found == "." {
			return `[^\n\r]`
		}
		return found
	})
	if whole {
		source = `\A(?:` + source + `)\z`
	}
	p, err := b.compile(source)
	if err != nil {
		return false // as the RFC asks
	}
	b.spend(p.searching(subject), 0)
	return p.MatchString(subject)
}

func textInQuery(arg spec.PathValue) (string, bool) {
	if value, ok := arg.(*spec.ValueType); ok && value != nil {
		s, ok := value.Value().(string)
		return s, ok
	}
	return "", false
}

func (b *budget) wrapSegments(query *spec.PathQuery) {
	segments := query.Segments()
	for i, segment := range segments {
		paid := &paidSegment{Selector: spec.Wildcard(), budget: b, segment: segment}
		for _, selector := range segment.Selectors() {
			if filter, ok := selector.(*spec.FilterSelector); ok {
				paid.filterSteps += float64(len(filter.String())) / 4
				paid.wrapFilter(filter.LogicalOr)
			}
		}
		segments[i] = spec.Child(paid)
	}
}

// paidSegment wraps a whole segment as a selector. Only selectors are interfaces, and so can be made to pay from the budget.
type paidSegment struct {
	spec.Selector // for the unexported methods, which are not used after parsing
	budget        *budget
	segment       *spec.Segment

	// What the filters cost for each item: steps, and comparisons of whole values in the item or in the object.
	filterSteps, itemComparisons, rootComparisons float64
}

// twoQueries matches a comparison without a literal, as the library prints it.
var twoQueries = regexp.MustCompile(`(?s)^(?:[@$]|value\().*[])@$]$`)

func (s *paidSegment) wrapFilter(filter spec.LogicalOr) {
	for _, term := range slices.Concat(filter...) {
		switch term := term.(type) {
		case *spec.ParenExpr:
			s.wrapFilter(term.LogicalOr)
		case *spec.NotParenExpr:
			s.wrapFilter(term.LogicalOr)
		case *spec.ExistExpr:
			s.budget.wrapSegments(term.PathQuery)
		case *spec.NonExistExpr:
			s.budget.wrapSegments(term.PathQuery)
		case *spec.CompExpr:
			switch printed := term.String(); {
			case !twoQueries.MatchString(printed):
			case strings.Contains(printed, "@"):
				s.itemComparisons++
			default:
				s.rootComparisons++
			}
		}
	}
}

// Select implements spec.Selector.
func (s *paidSegment) Select(current, root any) []any { return s.appendSelected(nil, current, root) }

// appendSelected descends by itself, since the library copies all that it has found at each level.
func (s *paidSegment) appendSelected(found []any, current, root any) []any {
	for _, selector := range s.segment.Selectors() {
		before := len(found)
		s.budget.spend(2, 0)
		switch selector := selector.(type) {
		case *spec.FilterSelector:
			for _, item := range children(current) {
				s.payForFilter(item, root)
				if selector.Eval(item, root) {
					found = append(found, item)
				}
			}
		case spec.SliceSelector:
			list, _ := current.([]any)
			s.budget.spend(0, 16*float64(len(list))) // the library makes room for all of it
			found = append(found, selector.Select(current, root)...)
		default:
			found = append(found, selector.Select(current, root)...)
		}
		n := float64(len(found) - before)
		s.budget.spend(n, 2*perValue*n)
	}
	if s.segment.IsDescendant() {
		for _, child := range children(current) {
			found = s.appendSelected(found, child, root)
		}
	}
	return found
}

func (s *paidSegment) payForFilter(item, root any) {
	s.budget.spend(s.filterSteps, 0)
	if s.itemComparisons > 0 {
		s.budget.spend(s.itemComparisons*s.budget.measure(item).comparing(), 0)
	}
	if s.rootComparisons > 0 {
		s.budget.spend(s.rootComparisons*s.budget.measure(root).comparing(), 0)
	}
}

func children(value any) []any { return spec.Wildcard().Select(value, nil) }
