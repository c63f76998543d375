package hooks

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/target"
)

const (
	defaultTimeout         = 10 * time.Minute
	defaultApprovalTimeout = 24 * time.Hour
	defaultValidFor        = 30 * time.Minute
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
	target     target.Matcher
	when       *expr.Condition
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
	matcher, err := target.Compile(hook.Spec.Target)
	g := &guard{RunHook: partOf(hook), generation: hook.Generation, kind: kindOf(hook), target: matcher}
	if matcher.When != "" {
		g.when, g.whenErr = expr.CompileCondition(matcher.When, "object", "oldObject", "request")
	}
	if slices.Contains(admission.ExemptGroups, matcher.Group) {
		g.unusable = condition.Problemf("NeverHeld", "kinds of group %s are never held, so that a broken Hook can be repaired; choose another target", matcher.Group)
	} else if err != nil {
		g.unusable = condition.Problemf("InvalidTarget", "%v", err)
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
	switch {
	case spec.Job != nil:
		part.Subscriber = v1alpha1.SubscriberJob
	case spec.Until != "":
		part.Subscriber = v1alpha1.SubscriberUntil
	case spec.Approval != nil:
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
