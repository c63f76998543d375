package hooks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
)

const (
	defaultTimeout         = 10 * time.Minute
	defaultApprovalTimeout = 24 * time.Hour
	defaultValidFor        = 30 * time.Minute

	// maxSelectorSize counts keys and values. It keeps a selector's CEL form within the API server's limits.
	maxSelectorSize = 128
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// guard is one generation of a Hook, compiled. It is shared, and never changed.
type guard struct {
	v1alpha1.RunHook
	generation int64
	kind       schema.GroupKind
	// target has no nil selectors.
	target                      v1alpha1.Target
	selector, namespaceSelector labels.Selector
	when                        *expr.Condition
	// whenErr is why `when` does not compile. Such a Hook still holds, since an error counts as a match.
	whenErr error
	// unusable is set if the Hook cannot select anything.
	unusable *condition.Problem
}

type guardKey struct {
	uid        types.UID
	generation int64
}

var compiled = lru.New(1024)

func guardOf(hook *v1alpha1.Hook) *guard {
	key := guardKey{hook.UID, hook.Generation}
	if g, ok := compiled.Get(key); ok {
		return g.(*guard)
	}
	g := compile(hook)
	compiled.Add(key, g)
	return g
}

func compile(hook *v1alpha1.Hook) *guard {
	g := &guard{RunHook: partOf(hook), generation: hook.Generation, kind: kindOf(hook), target: *hook.Spec.Target.DeepCopy()}
	t := &g.target
	t.Selector, t.NamespaceSelector = cmp.Or(t.Selector, &metav1.LabelSelector{}), cmp.Or(t.NamespaceSelector, &metav1.LabelSelector{})
	if g.kind == namespaceKind {
		// As in Kubernetes, a Namespace is in itself.
		t.Selector, t.NamespaceSelector = both(t.Selector, t.NamespaceSelector), &metav1.LabelSelector{}
	}
	if t.When != "" {
		g.when, g.whenErr = expr.CompileCondition(t.When, "object", "oldObject", "request")
	}
	var err error
	if slices.Contains(admission.ExemptGroups, t.Group) {
		g.unusable = condition.Problemf("NeverHeld", "kinds of group %s are never held, so that a broken Hook can be repaired; choose another target", t.Group)
	} else if g.selector, err = parseSelector(t.Selector); err != nil {
		g.unusable = condition.Problemf("InvalidTarget", "target.selector is invalid, so nothing is held: %v", err)
	} else if g.namespaceSelector, err = parseSelector(t.NamespaceSelector); err != nil {
		g.unusable = condition.Problemf("InvalidTarget", "target.namespaceSelector is invalid, so nothing is held: %v", err)
	}
	return g
}

func kindOf(hook *v1alpha1.Hook) schema.GroupKind {
	return schema.GroupKind{Group: hook.Spec.Target.Group, Kind: hook.Spec.Target.Kind}
}

// partOf fills in the defaults. Some depend on the subscriber, which a CRD cannot express.
func partOf(hook *v1alpha1.Hook) v1alpha1.RunHook {
	spec := &hook.Spec
	part := v1alpha1.RunHook{
		Name: hook.Name, UID: hook.UID, Subscriber: v1alpha1.SubscriberHTTP, Order: spec.Order,
		ValidFor:      ptr.Deref(spec.ValidFor, metav1.Duration{Duration: defaultValidFor}),
		AllowSelfSkip: spec.AllowSelfSkip,
	}
	timeout, policy := defaultTimeout, v1alpha1.FailurePolicyIgnore
	if spec.Approval != nil {
		part.Subscriber, timeout, policy = v1alpha1.SubscriberApproval, defaultApprovalTimeout, v1alpha1.FailurePolicyFail
		part.AllowSelfApprove = spec.Approval.AllowSelf
		part.AllowSelfSkip = part.AllowSelfSkip || part.AllowSelfApprove
	}
	part.Timeout = ptr.Deref(spec.Timeout, metav1.Duration{Duration: timeout})
	part.FailurePolicy = cmp.Or(spec.FailurePolicy, policy)
	return part
}

// sameHook is false for a Hook that was re-created or given another type of subscriber. Other edits keep its runs.
func sameHook(a, b v1alpha1.RunHook) bool { return a.UID == b.UID && a.Subscriber == b.Subscriber }

func parseSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	size := 2 * len(selector.MatchLabels)
	for _, e := range selector.MatchExpressions {
		size += 1 + len(e.Values)
	}
	if size > maxSelectorSize {
		return nil, fmt.Errorf("it has %d keys and values, and the limit is %d", size, maxSelectorSize)
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// both returns a selector for what a and b both select.
func both(a, b *metav1.LabelSelector) *metav1.LabelSelector {
	out := a.DeepCopy()
	for _, key := range slices.Sorted(maps.Keys(b.MatchLabels)) {
		out.MatchExpressions = append(out.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{b.MatchLabels[key]},
		})
	}
	out.MatchExpressions = append(out.MatchExpressions, b.MatchExpressions...)
	return out
}

// selects applies all of the target but `when`.
func (g *guard) selects(object metav1.Object, namespaceLabels labels.Set) bool {
	t := &g.target
	return (t.Namespace == "" || t.Namespace == object.GetNamespace()) &&
		(t.Name == "" || t.Name == object.GetName()) &&
		g.selector.Matches(labels.Set(object.GetLabels())) &&
		(g.namespaceSelector.Empty() || object.GetNamespace() != "" && g.namespaceSelector.Matches(namespaceLabels))
}
