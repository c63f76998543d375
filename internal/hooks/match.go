package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/text"
)

// subject is an event on an object, with the Hooks that it must pass.
type subject struct {
	event  v1alpha1.Event
	object v1alpha1.ObjectReference
	hooks  []v1alpha1.RunHook
	// others are the Hooks of the same kind that are known not to select the object.
	others []v1alpha1.RunHook
}

// match finds all Hooks that select object. It is guarded if they include the one that was called;
// otherwise the others' webhooks will speak for them.
func (r *request) match(ctx context.Context, object *unstructured.Unstructured, resource string) (s subject, guarded bool, err error) {
	if object.GetDeletionTimestamp() != nil || slices.Contains(r.ExemptNamespaces, object.GetNamespace()) || r.ownWork(object, "") {
		return s, false, nil
	}
	s = subject{event: v1alpha1.BeforeDelete, object: objects.Reference(object, resource)}
	for _, g := range r.guards {
		var ns namespace
		if !g.target.NamespaceLabels.Empty() && object.GetNamespace() != "" {
			if ns, err = r.namespace(ctx, object.GetNamespace()); err != nil {
				return s, false, err
			}
		}
		if g.target.Selects(object, ns.labels) && r.when(ctx, g, object, s.object) {
			s.hooks, guarded = append(s.hooks, g.RunHook), guarded || g == r.guard
		} else {
			s.others = append(s.others, g.RunHook)
		}
	}
	// An expression that was cut short has said nothing about the object.
	return s, guarded && ctx.Err() == nil, ctx.Err()
}

// when counts an error as a match, and reports it to the requester and on the Hook.
func (r *request) when(ctx context.Context, g *guard, object *unstructured.Unstructured, ref v1alpha1.ObjectReference) bool {
	if g.target.When == "" {
		return true
	}
	matches, err := false, g.whenErr
	if err == nil {
		matches, err = r.evaluate(ctx, g.when, object, ref)
	}
	if err == nil || ctx.Err() != nil {
		return matches
	}
	message := text.Clip(fmt.Sprintf("target.when of hook %s failed on %s, which counts as a match: %v", g.Name, Describe(ref), err), maxNote)
	if r.warn(message) && !r.dryRun() {
		hook := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Hook", Name: g.Name, UID: g.UID}
		r.events.Eventf(hook, nil, corev1.EventTypeWarning, "ExpressionFailed", "Match", "%s", message)
	}
	return true
}

func (r *request) evaluate(ctx context.Context, when *expr.Condition, object *unstructured.Unstructured, ref v1alpha1.ObjectReference) (bool, error) {
	// Every door shows `request` as a delete of the object itself, so that an expression means the same at each.
	kind := object.GroupVersionKind()
	request, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&admissionv1.AdmissionRequest{
		Operation: admissionv1.Delete, Name: ref.Name, Namespace: ref.Namespace,
		Kind:     metav1.GroupVersionKind(kind),
		Resource: metav1.GroupVersionResource(kind.GroupVersion().WithResource(ref.Resource)),
		UserInfo: r.review.UserInfo, DryRun: new(r.dryRun()), Options: runtime.RawExtension{Object: new(r.deleteOptions())},
	})
	if err != nil {
		return false, err
	}
	matches, err := when.Eval(ctx, expr.Variables{"object": object.Object, "oldObject": object.Object, "request": request})
	if err != nil && objects.IsSecret(object) {
		return false, errors.New("the cause is withheld, since it could quote the Secret")
	}
	return matches, err
}

type namespace struct {
	labels      labels.Set
	terminating bool
}

// namespace reads live, once for each request: a label must guard from the moment that it is set.
func (r *request) namespace(ctx context.Context, name string) (namespace, error) {
	if ns, ok := r.namespaces[name]; ok {
		return ns, nil
	}
	var live corev1.Namespace
	if err := r.live.Get(ctx, client.ObjectKey{Name: name}, &live); client.IgnoreNotFound(err) != nil {
		return namespace{}, fmt.Errorf("reading namespace %s: %w", name, err)
	}
	r.namespaces[name] = namespace{live.Labels, live.DeletionTimestamp != nil}
	return r.namespaces[name], nil
}
