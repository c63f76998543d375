package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

// The conditions that are about an object's existence.
const (
	create  = "create"
	deleted = "delete"
)

// Condition is a value of --for or --fail-on.
type Condition struct {
	text string
	test func(context.Context, *unstructured.Unstructured) (conditionResult, error)
}

// conditionResult is a Condition's result on an object. A JSONPath can find many values, so it says whether all match, and whether some do.
type conditionResult struct {
	all, some bool
	seen      string
	// stale is set if the status is about an earlier generation.
	stale bool
}

func singleResult(holds bool, seen string) conditionResult {
	return conditionResult{all: holds, some: holds, seen: seen}
}

// ParseCondition takes the forms of `kubectl wait --for`, and cel=EXPRESSION.
func ParseCondition(text string) (Condition, error) {
	c := Condition{text: text}
	var err error
	switch form, argument, hasArgument := strings.Cut(text, "="); {
	case strings.EqualFold(text, create), strings.EqualFold(text, deleted):
		c.text = strings.ToLower(text)
		c.test = func(context.Context, *unstructured.Unstructured) (conditionResult, error) {
			return singleResult(c.text == create, "exists"), nil
		}
	case hasArgument && strings.EqualFold(form, "condition"):
		err = c.parseStatusCondition(argument)
	case hasArgument && strings.EqualFold(form, "jsonpath"):
		err = c.parseJSONPath(argument)
	case hasArgument && strings.EqualFold(form, "cel"):
		err = c.parseCEL(argument)
	default:
		err = errors.New("it must be condition=TYPE[=STATUS], jsonpath=PATH[=VALUE], cel=EXPRESSION, create or delete")
	}
	return c, err
}

func (c *Condition) parseStatusCondition(argument string) error {
	kind, want, hasStatus := strings.Cut(argument, "=")
	if kind == "" || hasStatus && want == "" || strings.ContainsAny(argument, ",|") {
		return errors.New("it must name one condition, as in condition=Ready or condition=Ready=False; repeat the flag for more")
	}
	c.test = func(_ context.Context, object *unstructured.Unstructured) (conditionResult, error) {
		return findCondition(object, kind, cmp.Or(want, "True")), nil
	}
	return nil
}

// findCondition follows kubectl: case is ignored, and the condition's own generation comes before that of the status.
func findCondition(object *unstructured.Unstructured, kind, want string) conditionResult {
	status, _ := object.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, entry := range conditions {
		condition, _ := entry.(map[string]any)
		if !strings.EqualFold(textAt(condition, "type"), kind) {
			continue
		}
		kind, got := textAt(condition, "type"), textAt(condition, "status")
		observed, err := strconv.ParseInt(cmp.Or(textAt(condition, "observedGeneration"), textAt(status, "observedGeneration")), 10, 64)
		if generation := object.GetGeneration(); err == nil && observed < generation {
			return conditionResult{stale: true, seen: fmt.Sprintf("condition %s is stale: it is about generation %d, and the object is at %d", kind, observed, generation)}
		}
		seen := kind + "=" + got
		if reason := textAt(condition, "reason"); reason != "" && reason != kind {
			seen += " (" + reason + ")"
		}
		if message := textAt(condition, "message"); message != "" {
			seen += ": " + message
		}
		return singleResult(strings.EqualFold(got, want), seen)
	}
	return singleResult(false, "condition "+kind+" is not there yet")
}

func textAt(fields map[string]any, name string) string {
	s, _ := expr.Scalar(fields[name])
	return s
}

func (c *Condition) parseCEL(source string) error {
	condition, err := expr.CompileCondition(source, "object")
	if err != nil {
		return err
	}
	c.read(condition.Fields("object"), source, func(ctx context.Context, object *unstructured.Unstructured) (conditionResult, error) {
		holds, err := condition.Eval(ctx, expr.Variables{"object": object.Object})
		if _, missing := errors.AsType[expr.MissingError](err); missing {
			err = nil
		} else if err != nil && kube.IsSecret(object) {
			err = kube.ErrWithheld
		}
		return singleResult(holds, ""), err
	})
	return nil
}

// read sets the Condition's test. The test is false on stale status, and its result shows the values of fields, unless test has said what it saw.
func (c *Condition) read(fields []string, source string, test func(context.Context, *unstructured.Unstructured) (conditionResult, error)) {
	readsStatus := len(fields) == 0 || slices.ContainsFunc(fields, func(field string) bool {
		return !strings.HasPrefix(field, "$.spec") && !strings.HasPrefix(field, "$.metadata")
	})
	c.test = func(ctx context.Context, object *unstructured.Unstructured) (conditionResult, error) {
		if stale, ok := readiness.Stale(object, source); ok && readsStatus {
			return conditionResult{stale: true, seen: stale.Message}, nil
		}
		f, err := test(ctx, object)
		if f.seen != "" {
			return f, err
		}
		var seen []string
		for _, e := range readiness.Explain(object, readiness.Verdict{Fields: fields}) {
			if e.Field == "condition" {
				seen = append(seen, e.Value)
			} else {
				seen = append(seen, e.Field+" is "+cmp.Or(e.Value, "not there yet"))
			}
		}
		f.seen = cmp.Or(strings.Join(seen, "; "), fmt.Sprintf("the expression is %t", f.all))
		return f, err
	}
}
