package readiness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/profile"
)

// test is a condition, and the verdict if it is true.
type test struct {
	field, source string
	then          Verdict
	eval          func(context.Context, expr.Variables) (bool, error)
	reads         []string
}

// celRule tries its tests in order.
type celRule struct {
	tests   []test
	message *expr.Expression
	// flux has the object's top-level fields for variables, and stops at the first test that reads an absent one.
	flux bool
}

func compileCEL(spec *v1alpha1.CELRule) (rule, error) {
	r := celRule{tests: []test{
		{field: "suspended", source: spec.Suspended, then: Verdict{State: Suspended}},
		{field: "progressing", source: spec.Progressing, then: Verdict{State: Progressing}},
		{field: "failed", source: spec.Failed, then: Verdict{State: Failed}},
		{field: "failing", source: spec.Failing, then: Verdict{State: Failed, Tentative: true}},
		{field: "ready", source: spec.Ready, then: Verdict{State: Ready}},
	}}
	if spec.Message != "" {
		var err error
		if r.message, err = expr.Compile(spec.Message, "object"); err != nil {
			return rule{}, at("message", err)
		}
	}
	return r.compile("object", func(source string) (*expr.Condition, error) { return expr.CompileCondition(source, "object") })
}

func compileFlux(spec *profile.FluxRule) (rule, error) {
	return celRule{flux: true, tests: []test{
		{field: "inProgress", source: spec.InProgress, then: Verdict{State: Progressing}},
		{field: "failed", source: spec.Failed, then: Verdict{State: Failed}},
		{field: "current", source: spec.Current, then: Verdict{State: Ready}},
	}}.compile("", expr.ParseCondition)
}

func (r celRule) compile(root string, compile func(string) (*expr.Condition, error)) (rule, error) {
	r.tests = slices.DeleteFunc(r.tests, func(t test) bool { return t.source == "" })
	var source strings.Builder
	for i := range r.tests {
		t := &r.tests[i]
		condition, err := compile(t.source)
		if err != nil {
			return rule{}, at(t.field, err)
		}
		t.eval, t.reads = condition.Eval, condition.Fields(root)
		source.WriteString(t.source)
	}
	return rule{judge: r.judge, source: source.String()}, nil
}

func (r celRule) judge(ctx context.Context, s *subject) Verdict {
	variables := expr.Variables{"object": s.Object}
	if r.flux {
		variables = s.Object
	}
	v, decisive, read := r.try(ctx, s, variables)
	v.Fields = read
	if v.State == Unknown {
		return v
	}
	if r.message != nil {
		// A message that fails to evaluate must not change the verdict.
		if message, err := r.message.Text(ctx, variables); err == nil && message != "" {
			v.Message = message
		}
	}
	if v.Message == "" {
		v.Message = cmp.Or(s.digest(decisive), "exists")
	}
	return v
}

// try returns the verdict, the fields that decided it, and all that were read on the way.
func (r celRule) try(ctx context.Context, s *subject, variables expr.Variables) (v Verdict, decisive, read []string) {
	for _, t := range r.tests {
		read = append(read, slices.DeleteFunc(slices.Clone(t.reads), func(f string) bool { return slices.Contains(read, f) })...)
		holds, err := t.eval(ctx, variables)
		_, missing := errors.AsType[expr.MissingError](err)
		switch {
		case err != nil && !missing:
			return newVerdict(Unknown, "the rule's %s expression cannot be evaluated: %s", t.field, s.withheld(err.Error())), nil, read
		case holds:
			v = t.then
			v.bySpec = v.State == Suspended && s.setInSpec(t.reads)
			return v, t.reads, read
		// An absent field shows no failure or pause. But it cannot show that progress has ended, either.
		case missing && (r.flux || t.then.State == Progressing || t.then.State == Ready):
			return newVerdict(Progressing, "%s", s.firstAbsent(t.reads, err)), t.reads, read
		}
		decisive = t.reads
	}
	v = Verdict{State: Progressing}
	if len(decisive) == 0 {
		v.Message = "the rule's condition is false"
	}
	return v, decisive, read
}

// setInSpec reports whether, of fields, something outside status is set.
func (s *subject) setInSpec(fields []string) bool {
	return slices.ContainsFunc(Explain(s.Unstructured, Verdict{Fields: fields}), func(e Evidence) bool {
		return (strings.HasPrefix(e.Field, "spec") || strings.HasPrefix(e.Field, "metadata")) && e.Value != "" && e.Value != "false"
	})
}

func (s *subject) firstAbsent(fields []string, cause error) string {
	for _, e := range Explain(s.Unstructured, Verdict{Fields: fields}) {
		if e.Value == "" {
			return e.Field + " is " + absent
		}
	}
	return "a field is " + absent + ": " + s.withheld(cause.Error())
}
