package match

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// Matcher finds the Hooks that select an event.
type Matcher struct {
	ExemptNamespaces []string
	Users            Users
	Jobs             JobNames
	// NamespaceLabels is called only for a Hook that selects by them.
	NamespaceLabels func(ctx context.Context, name string) (labels.Set, error)
	// WhenFailed, if set, hears of a `when` that fails.
	WhenFailed func(hook *Hook, message string)
	// Request is nil where there is none, as for an event that is stored already.
	Request *Request
}

// Request is what matching needs to know of an admission request.
type Request struct {
	User   string
	Groups []string
	// Creates is set if the request creates the event's object.
	Creates bool
	// Variable gives the variable `request` of `when`.
	Variable func(change.Event) (map[string]any, error)
}

// Selection is the result of matching, in the order of a run.
type Selection struct{ Selecting, NotSelecting []v1alpha1.RunHook }

// Select sorts hooks, which are of the kind of e's object, into those that select e and the others.
func (m Matcher) Select(ctx context.Context, hooks []*Hook, e change.Event) (s Selection, _ error) {
	bookkeeping := m.Request != nil && m.Users.Components().Has(m.Request.User) && e.Type == v1alpha1.BeforeUpdate && e.Replicas == nil
	if bookkeeping {
		return s, nil
	}
	for _, hook := range hooks {
		if m.Exempt(hook, e.Object) || e.Object.GetDeletionTimestamp() != nil && !OutlastsDeletion(e.Type, hook.Pauses) {
			continue
		}
		selects, err := m.selects(ctx, hook, e)
		if err != nil {
			return Selection{}, err
		}
		if selects {
			s.Selecting = append(s.Selecting, hook.PartIn(e.Type))
		} else {
			s.NotSelecting = append(s.NotSelecting, hook.RunHook)
		}
	}
	// An expression that was cut short has said nothing about the object.
	return s, ctx.Err()
}

// SelectStored names, as objects do, the enforcing Hooks and LocalHooks that select object for an event that comes with no
// request. The admission handler and the object controller must come to the same answer, so it takes no notice of any request.
func (m Matcher) SelectStored(ctx context.Context, hooks []*Hook, event v1alpha1.Event, object *unstructured.Unstructured) ([]string, error) {
	m.Request = nil
	s, err := m.Select(ctx, Filter(hooks, Enforcing), change.Event{Type: event, Object: object, Old: object})
	return NamesOnObjects(WithParts(hooks, s.Selecting)), err
}

// WithParts returns those of hooks that have one of parts.
func WithParts(hooks []*Hook, parts []v1alpha1.RunHook) []*Hook {
	return Filter(hooks, func(hook *Hook) bool { return slices.ContainsFunc(parts, hookrun.SameAs(hook.RunHook)) })
}

func (m Matcher) selects(ctx context.Context, hook *Hook, e change.Event) (bool, error) {
	// As in the API server, a write cannot slip out by changing its labels as well.
	if !hook.On(e.Type) || m.ExemptsRequester(hook, e.Type) || !hook.HasLabels(e.Object) && (e.Old == nil || !hook.HasLabels(e.Old)) {
		return false, nil
	}
	inScope, err := m.InScope(ctx, hook, e.Object)
	return inScope && m.when(ctx, hook, e), err
}

// HasLabels reports whether object matches the Hook's selector.
func (h *Hook) HasLabels(object *unstructured.Unstructured) bool {
	return h.Target.Labels.Empty() || h.Target.Labels.Matches(labels.Set(object.GetLabels()))
}

// InScope reports whether hook selects object by all that no write to the object can change: its name, and its namespace.
func (m Matcher) InScope(ctx context.Context, hook *Hook, object *unstructured.Unstructured) (bool, error) {
	if !hook.Names(object) {
		return false, nil
	}
	return m.InNamespace(ctx, hook, object.GetNamespace())
}

// InNamespace reports whether hook's namespaceSelector, if it has one, selects the named namespace.
func (m Matcher) InNamespace(ctx context.Context, hook *Hook, name string) (bool, error) {
	if selector := hook.Target.NamespaceLabels; selector.Empty() || name == "" {
		return selector.Empty(), nil
	}
	namespace, err := m.NamespaceLabels(ctx, name)
	return err == nil && hook.Target.NamespaceLabels.Matches(namespace), err
}

// OutlastsDeletion reports whether a Hook still applies to an object that is being deleted. A finalizer can keep
// one in effect for ever, so that must be no way past a held request.
func OutlastsDeletion(event v1alpha1.Event, pauses bool) bool {
	return event == v1alpha1.BeforeClusterDelete || !pauses && (event == v1alpha1.BeforeUpdate || change.Scales(event))
}

// Exempt reports whether hook does not apply to object, whatever it selects.
func (m Matcher) Exempt(hook *Hook, object *unstructured.Unstructured) bool {
	creator := ""
	if m.Request != nil && m.Request.Creates {
		creator = m.Request.User
	}
	// A LocalHook's Job is a tenant's work, so Hooks do hold it.
	return whyExempt(object, m.ExemptNamespaces) != "" || m.Jobs.Recognizes(object, creator, m.Users.Operator) ||
		hook.IsLocal() && m.Jobs.Local().Recognizes(object, creator, m.Users.Operator)
}

// ExemptsRequester reports whether hook lets the requester through at event, whatever the object.
func (m Matcher) ExemptsRequester(hook *Hook, event v1alpha1.Event) bool {
	r, exempt, deletes := m.Request, hook.Spec.Exempt, event == v1alpha1.BeforeDelete
	if r == nil {
		return false
	}
	sparesKubernetes := hook.ByWildcard || hook.IsLocal() && hook.Kind == kube.PodKind && deletes
	return sparesKubernetes && m.Users.NotHeldByWildcards(deletes).Has(r.User) ||
		slices.Contains(exempt.Users, r.User) || slices.ContainsFunc(r.Groups, func(group string) bool { return slices.Contains(exempt.Groups, group) })
}

func whyExempt(object *unstructured.Unstructured, exemptNamespaces []string) string {
	kind, namespace := object.GroupVersionKind().GroupKind(), object.GetNamespace()
	if kind == kube.NamespaceKind {
		namespace = object.GetName()
	}
	if _, group, _ := strings.Cut(object.GetName(), "."); kind == kube.CRDKind && group == v1alpha1.GroupVersion.Group {
		return "Interlock's own CRDs are never held"
	} else if slices.Contains(exemptNamespaces, namespace) {
		return "nothing is held in namespace " + namespace
	}
	return ""
}

// when counts an error as a match, so that a broken expression holds too much rather than too little.
func (m Matcher) when(ctx context.Context, hook *Hook, e change.Event) bool {
	if hook.Target.When == "" {
		return true
	}
	matches, err := false, hook.WhenErr
	if err == nil {
		matches, err = m.evaluate(ctx, hook.When, e)
	}
	if err == nil || ctx.Err() != nil {
		return matches
	}
	if m.WhenFailed != nil {
		object := hookrun.Describe(kube.Reference(e.Object, ""))
		m.WhenFailed(hook, text.Clip(fmt.Sprintf("target.when of hook %s failed on %s, which counts as a match: %v", hook.Name, object, err), hookrun.MaxNote))
	}
	return true
}

func (m Matcher) evaluate(ctx context.Context, when *expr.Condition, e change.Event) (bool, error) {
	variables := expr.Variables{"object": e.Object.Object, "oldObject": nil, "request": nil}
	if e.Old != nil {
		variables["oldObject"] = e.Old.Object
	}
	if m.Request != nil {
		var err error
		if variables["request"], err = m.Request.Variable(e); err != nil {
			return false, err
		}
	}
	matches, err := when.Eval(ctx, variables)
	if err != nil && kube.IsSecret(e.Object) {
		return false, errors.New("the cause is withheld, since it could quote the Secret")
	}
	return matches, err
}
