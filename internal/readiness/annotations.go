package readiness

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/expr/script"
)

// The annotations that give one object a rule.
const (
	celAnnotation               = "interlock.dev/ready-cel"
	starlarkAnnotation          = "interlock.dev/ready-starlark"
	minimumReplicasAnnotation   = "kapp.k14s.io/apps-v1-deployment-wait-minimum-replicas-available"
	disableWaitAnnotation       = "kapp.k14s.io/disable-wait"
	disableAssociatedAnnotation = "kapp.k14s.io/disable-associated-resources-wait"
)

// The annotations in which a verdict is published.
const (
	StateAnnotation = "kapp.k14s.io/reconcile-state"
	InfoAnnotation  = "kapp.k14s.io/reconcile-info"
	// ReportedAnnotation, whatever its value, marks the other two as Interlock's own, which it never judges by.
	ReportedAnnotation = "interlock.dev/reported-generation"
)

// RuleAnnotations are those that make an object count as annotated with a rule.
var RuleAnnotations = []string{celAnnotation, starlarkAnnotation, minimumReplicasAnnotation}

// Annotated reports whether object carries a rule of its own.
func Annotated(object *unstructured.Unstructured) bool {
	annotations := node(object.Object).child("metadata", "annotations")
	return !Inherits(object) && slices.ContainsFunc(RuleAnnotations, func(key string) bool { return annotations.has(key) })
}

// HideReport removes from object all that publishing a verdict changes. Otherwise a rule that reads it could cause an endless loop of writes.
func HideReport(object *unstructured.Unstructured) {
	rest := object.GetAnnotations()
	for _, key := range []string{StateAnnotation, InfoAnnotation, ReportedAnnotation} {
		delete(rest, key)
	}
	if len(rest) == 0 {
		rest = nil
	}
	object.SetAnnotations(rest)
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
}

// Inherits is true of a Deployment's ReplicaSet, whose annotations are copies that speak of the Deployment.
func Inherits(object *unstructured.Unstructured) bool {
	if object.GroupVersionKind().GroupKind() != replicaSetKind {
		return false
	}
	owner := metav1.GetControllerOf(object)
	return owner != nil && owner.Kind == deploymentKind.Kind
}

func annotationRule(key string) string { return "annotation " + key }

// annotated returns the rule in the object's own annotations, if any.
func (j *Judge) annotated(s *subject) (r rule, ok bool) {
	annotations := s.child("metadata", "annotations")
	var key string
	var err error
	switch {
	case j.ProfilesOnly || len(annotations) == 0 || Inherits(s.Unstructured):
		return rule{}, false
	case annotations.text(disableAssociatedAnnotation) != "":
		key, err = disableAssociatedAnnotation, errors.New("its value must be empty")
	case annotations.has(celAnnotation) && annotations.has(starlarkAnnotation):
		key, err = celAnnotation, errors.New("the object also has "+starlarkAnnotation+"; remove one")
	case annotations.has(celAnnotation):
		key = celAnnotation
		r, err = annotatedCEL(annotations.text(key), j.AnnotationScripts)
	case annotations.has(starlarkAnnotation) && j.AnnotationScripts == nil:
		key, r = starlarkAnnotation, fixed("", newVerdict(Unknown, "this program does not run scripts from annotations"))
	case annotations.has(starlarkAnnotation):
		key = starlarkAnnotation
		r, err = compileStarlark(script.Script{Source: annotations.text(key)}, j.AnnotationScripts)
	case annotations.has(StateAnnotation) && !annotations.has(ReportedAnnotation):
		key, r = StateAnnotation, rule{judge: reconcileState}
	case annotations.has(minimumReplicasAnnotation) && s.GroupVersionKind().GroupKind() == deploymentKind:
		key, r = minimumReplicasAnnotation, rule{judge: minimumReplicas}
	default:
		return rule{}, false
	}
	r.name = annotationRule(key)
	if err != nil {
		r = broken(r.name, err)
	}
	return r, true
}

// annotatedCEL leaves even the compiling to runner, since any tenant can write source. With no runner, it is done here,
// within the limits of package expr.
func annotatedCEL(source string, runner script.Runner) (rule, error) {
	if source == "" {
		return rule{}, errors.New("it is empty")
	}
	if runner == nil {
		runner = script.InProcess{}
	}
	return rule{source: source, judge: func(ctx context.Context, s *subject) Verdict {
		result, err := runner.Run(ctx, script.Script{Source: source, CEL: true}, s.Object)
		switch {
		case err != nil:
			return newVerdict(Unknown, "%v", err)
		case result.Malformed:
			return broken("", errors.New(result.Error)).judge(ctx, s)
		case result.Missing:
			err = expr.Missing(errors.New(result.Error))
		case result.Error != "":
			err = errors.New(result.Error)
		}
		eval := func(context.Context, expr.Variables) (bool, error) { return string(result.Value) == "true", err }
		return celRule{tests: []test{{field: "ready", then: Verdict{State: Ready}, eval: eval, reads: result.Fields}}}.judge(ctx, s)
	}}, nil
}

func reconcileState(_ context.Context, s *subject) Verdict {
	annotations := s.child("metadata", "annotations")
	value := annotations.text(StateAnnotation)
	v := newVerdict(Unknown, "its value is %q, but must be ok, fail or ongoing", value)
	if state, ok := map[string]State{"ok": Ready, "fail": Failed, "ongoing": Progressing}[value]; ok {
		v = Verdict{State: state, Message: cmp.Or(annotations.text(InfoAnnotation), "reconcile-state is "+value)}
	}
	v.Fields = []string{expr.Child("$.metadata.annotations", StateAnnotation), expr.Child("$.metadata.annotations", InfoAnnotation)}
	return v
}
