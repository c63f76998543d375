package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/text"
)

// matcher finds the Hooks that select an occurrence.
type matcher struct {
	*cluster
	// guards are the Hooks of one kind, in the order of a run.
	guards []*guard
	// namespaceLabels is asked only if a Hook selects by them.
	namespaceLabels func(ctx context.Context, name string) (labels.Set, error)
	// request gives the variable of that name. It is nil where there is no request.
	request func(occurrence) (map[string]any, error)
	// creator is the requester of a create, and else empty.
	creator string
	// bookkeeping is set for a request by one of Kubernetes' own components.
	bookkeeping bool
	// bypassed returns those of hooks that the requester goes past. It is nil where there is no request.
	bypassed func(ctx context.Context, o occurrence, hooks []v1alpha1.RunHook) ([]v1alpha1.RunHook, error)
	// failed hears of a `when` that fails, and says whether to tell the Hook too.
	failed func(message string) bool
}

// match sorts the eligible Hooks of o's event into those that select it, and the others.
func (m matcher) match(ctx context.Context, o occurrence, eligible func(*guard) bool) (selecting, others []v1alpha1.RunHook, err error) {
	if m.exempt(o.object) || m.bookkeeping && o.event == v1alpha1.BeforeUpdate && o.replicas == nil {
		return nil, nil, nil
	}
	for _, g := range m.guards {
		if !eligible(g) || o.object.GetDeletionTimestamp() != nil && !outlastsDeletion(o.event, g.pauses) {
			continue
		}
		var namespace labels.Set
		if !g.target.NamespaceLabels.Empty() && o.object.GetNamespace() != "" {
			if namespace, err = m.namespaceLabels(ctx, o.object.GetNamespace()); err != nil {
				return nil, nil, err
			}
		}
		// As in the API server, a write cannot slip out by changing its labels as well.
		selects := g.target.Selects(o.object, namespace) || o.old != nil && g.target.Selects(o.old, namespace)
		if g.on(o.event) && selects && g.names(o.object) && m.when(ctx, g, o) {
			selecting = append(selecting, g.partIn(o.event))
		} else {
			others = append(others, g.RunHook)
		}
	}
	if len(selecting) > 0 && m.bypassed != nil {
		bypassed, err := m.bypassed(ctx, o, selecting)
		if err != nil {
			return nil, nil, err
		}
		others = append(others, bypassed...)
		selecting = slices.DeleteFunc(selecting, func(hook v1alpha1.RunHook) bool { return slices.ContainsFunc(bypassed, sameAs(hook)) })
	}
	// An expression that was cut short has said nothing about the object.
	return selecting, others, ctx.Err()
}

// outlastsDeletion reports whether a Hook still applies to an object that is being deleted. A finalizer can keep
// one in effect for ever, so that must be no way past a held request.
func outlastsDeletion(event v1alpha1.Event, pauses bool) bool {
	return event == v1alpha1.BeforeClusterDelete || !pauses && (event == v1alpha1.BeforeUpdate || scales(event))
}

// exempt reports whether no Hook applies to object, whatever it selects.
func (m matcher) exempt(object *unstructured.Unstructured) bool {
	return whyExempt(object, m.ExemptNamespaces) != "" || m.ownWork(object, m.creator)
}

func whyExempt(object *unstructured.Unstructured, exemptNamespaces []string) string {
	kind, namespace := object.GroupVersionKind().GroupKind(), object.GetNamespace()
	if kind == namespaceKind {
		namespace = object.GetName()
	}
	if _, group, _ := strings.Cut(object.GetName(), "."); kind == crdKind && group == v1alpha1.GroupVersion.Group {
		return "Interlock's own CRDs are never held"
	} else if slices.Contains(exemptNamespaces, namespace) {
		return "nothing is held in namespace " + namespace
	}
	return ""
}

// when counts an error as a match, and reports it to the requester and on the Hook.
func (m matcher) when(ctx context.Context, g *guard, o occurrence) bool {
	if g.target.When == "" {
		return true
	}
	matches, err := false, g.whenErr
	if err == nil {
		matches, err = m.evaluate(ctx, g.when, o)
	}
	if err == nil || ctx.Err() != nil {
		return matches
	}
	message := text.Clip(fmt.Sprintf("target.when of hook %s failed on %s, which counts as a match: %v", g.Name, Describe(objects.Reference(o.object, "")), err), maxNote)
	if m.failed == nil || m.failed(message) {
		hook := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Hook", Name: g.Name, UID: g.UID}
		m.events.Eventf(hook, nil, corev1.EventTypeWarning, "ExpressionFailed", "Match", "%s", message)
	}
	return true
}

func (m matcher) evaluate(ctx context.Context, when *expr.Condition, o occurrence) (bool, error) {
	variables := expr.Variables{"object": o.object.Object, "oldObject": nil, "request": nil}
	if o.old != nil {
		variables["oldObject"] = o.old.Object
	}
	if m.request != nil {
		var err error
		if variables["request"], err = m.request(o); err != nil {
			return false, err
		}
	}
	matches, err := when.Eval(ctx, variables)
	if err != nil && objects.IsSecret(o.object) {
		return false, errors.New("the cause is withheld, since it could quote the Secret")
	}
	return matches, err
}

type namespace struct {
	labels labels.Set
	// deletion is nil unless the namespace is terminating.
	deletion *deletion
}

// namespace reads live, once for each request: a label must guard from the moment that it is set.
func (r *request) namespace(ctx context.Context, name string) (namespace, error) {
	if ns, ok := r.namespaces[name]; ok {
		return ns, nil
	}
	ns, err := r.readNamespace(ctx, name)
	if err == nil {
		r.namespaces[name] = ns
	}
	return ns, err
}

func (c *cluster) readNamespace(ctx context.Context, name string) (namespace, error) {
	var live corev1.Namespace
	if err := c.live.Get(ctx, client.ObjectKey{Name: name}, &live); client.IgnoreNotFound(err) != nil {
		return namespace{}, fmt.Errorf("reading namespace %s: %w", name, err)
	}
	ns := namespace{labels: live.Labels}
	if live.DeletionTimestamp != nil {
		ref := v1alpha1.ObjectReference{APIVersion: "v1", Kind: namespaceKind.Kind, Resource: "namespaces", Name: name, UID: live.UID}
		ns.deletion = &deletion{of: ref, acceptedAt: live.DeletionTimestamp.Time}
	}
	return ns, nil
}

func (r *request) matcher() matcher {
	creator := ""
	if r.review.Operation == admissionv1.Create && r.door != evictionDoor {
		creator = r.review.UserInfo.Username
	}
	return matcher{
		cluster: r.cluster, guards: r.guards, creator: creator, request: r.asSeenByWhen,
		bookkeeping: r.components().has(r.review.UserInfo.Username), bypassed: r.bypassedByMove,
		failed: func(message string) bool { return r.warn(message) && !r.dryRun() },
		namespaceLabels: func(ctx context.Context, name string) (labels.Set, error) {
			ns, err := r.namespace(ctx, name)
			return ns.labels, err
		},
	}
}

// asSeenByWhen shows the request as one for the object itself, so that an expression means the same at every door.
func (r *request) asSeenByWhen(o occurrence) (map[string]any, error) {
	kind := o.object.GroupVersionKind()
	request := &admissionv1.AdmissionRequest{
		Operation: r.review.Operation, Name: o.object.GetName(), Namespace: o.object.GetNamespace(),
		Kind:     metav1.GroupVersionKind(kind),
		Resource: metav1.GroupVersionResource(kind.GroupVersion().WithResource(r.resource)),
		UserInfo: r.review.UserInfo, DryRun: new(r.dryRun()), Options: r.review.Options,
	}
	if r.door == evictionDoor {
		request.Operation = admissionv1.Delete
	}
	if request.Operation == admissionv1.Delete {
		request.Options = runtime.RawExtension{Object: new(r.deleteOptions())}
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(request)
}

// subjectOf returns the run that o needs in the mode of the Hook that was called. It has no Hooks if it needs none.
func (r *request) subjectOf(ctx context.Context, o occurrence, eligible func(*guard) bool) (s subject, err error) {
	s = subject{byController: !r.patient, object: cmp.Or(o.old, o.object), HookRunSpec: v1alpha1.HookRunSpec{
		Event: o.event, Object: objects.Reference(o.object, r.resource), Requester: r.review.UserInfo.Username, Waiter: r.waiter(o),
	}}
	if r.guard.audit {
		s.Mode, s.Waiter = v1alpha1.ModeAudit, nil
	}
	s.Hooks, s.others, err = r.matcher().match(ctx, o, func(g *guard) bool { return g.audit == r.guard.audit && eligible(g) })
	return s, err
}

// speaksFor reports whether the Hook that was called is among those of s. If not, their own webhooks speak for them.
func (r *request) speaksFor(s subject) bool { return slices.Contains(names(s.Hooks), r.guard.Name) }
