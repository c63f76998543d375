package hooks

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/target"
)

const (
	defaultTimeout         = 10 * time.Minute
	defaultApprovalTimeout = 24 * time.Hour
	defaultValidFor        = 30 * time.Minute
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	configMapKind = schema.GroupKind{Kind: "ConfigMap"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	eventKinds    = []schema.GroupKind{{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}}
)

// guard is one generation of a Hook, compiled. It is shared, and never changed.
type guard struct {
	// RunHook has the failure policy of BeforeDelete, if that is among the events. partIn gives each event's own.
	v1alpha1.RunHook
	spec       v1alpha1.HookSpec
	generation int64
	kind       schema.GroupKind
	target     target.Matcher
	events     []v1alpha1.Event
	// pauses is set if the Hook has an event that it holds by Reconcile.
	pauses bool
	audit  bool
	when   *expr.Condition
	// whenErr is why `when` does not compile. Such a Hook still holds, since an error counts as a match.
	whenErr error
	ignore  []*expr.Query
	// ignoreErr is why an entry of `ignore` is no JSONPath. That entry ignores nothing.
	ignoreErr error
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
	g := &guard{RunHook: partOf(hook), spec: *hook.Spec.DeepCopy(), generation: hook.Generation, kind: kindOf(hook), target: matcher, events: slices.Clone(hook.Spec.Events)}
	g.pauses = hook.Spec.Hold == v1alpha1.HoldReconcile && slices.ContainsFunc(g.events, precedes)
	g.audit = hook.Spec.Mode == v1alpha1.ModeAudit
	if matcher.When != "" {
		g.when, g.whenErr = expr.CompileCondition(matcher.When, "object", "oldObject", "request")
	}
	for _, path := range hook.Spec.Ignore {
		if query, err := expr.ParseQuery(path); err != nil {
			g.ignoreErr = err
		} else {
			g.ignore = append(g.ignore, query)
		}
	}
	if slices.Contains(admission.ExemptGroups, matcher.Group) {
		g.unusable = condition.Problemf("NeverHeld", "kinds of group %s are never held, so that a broken Hook can be repaired; choose another target", matcher.Group)
	} else if slices.Contains(eventKinds, g.kind) && !slices.Equal(g.events, []v1alpha1.Event{v1alpha1.BeforeDelete}) {
		g.unusable = condition.Problemf("NeverHeld", "every run writes Events, so these hooks would start each other without end; choose another target")
	} else if g.kind != clusterKind && slices.ContainsFunc(g.events, ofCluster) {
		g.unusable = condition.Problemf("InvalidTarget", "Cluster API's lifecycle hooks are events of its Clusters, so nothing is held; target group %s and kind %s", clusterKind.Group, clusterKind.Kind)
	} else if err != nil {
		g.unusable = condition.Problemf("InvalidTarget", "%v", err)
	}
	return g
}

func (g *guard) on(event v1alpha1.Event) bool { return slices.Contains(g.events, event) }

// partIn is the Hook's part in a run for event.
func (g *guard) partIn(event v1alpha1.Event) v1alpha1.RunHook {
	part := g.RunHook
	part.FailurePolicy = g.spec.FailurePolicyFor(event)
	return part
}

// takesPart reports whether the Hook, as it is now, still has a say in a run.
func (g *guard) takesPart(run *v1alpha1.HookRunSpec) bool {
	if changeIn(run).Selection {
		return g.guardsLeaving() || g.guardsEntering()
	}
	return !g.audit && g.on(run.Event)
}

// Helm keeps each revision of a release in a Secret or ConfigMap. It does not repeat a write to one, so a hold
// would leave the release stuck.
const helmRecordPrefix, helmRecordType = "sh.helm.release.v1.", "helm.sh/release.v1"

// leavesOutHelmRecords is false for a Hook that asks for them, by name or by Helm's label.
func (g *guard) leavesOutHelmRecords() bool {
	owner, _ := g.target.Labels.RequiresExactMatch("owner")
	return (g.kind == objects.SecretKind || g.kind == configMapKind) && g.target.Name == "" && owner != "helm"
}

// names reports whether object has the namespace and name that the Hook selects.
func (g *guard) names(object *unstructured.Unstructured) bool {
	// A ConfigMap has no type, and neither has an object of which only metadata is cached.
	secretType, typed := object.Object["type"]
	isHelmRecord := strings.HasPrefix(object.GetName(), helmRecordPrefix) && (!typed || secretType == helmRecordType)
	return g.target.Names(object) && !(isHelmRecord && g.leavesOutHelmRecords())
}

// needsKeeper reports whether the Hook's kind must be watched.
func (g *guard) needsKeeper() bool {
	return g.on(v1alpha1.AfterReady) || !g.audit && (g.pauses || g.marksInAdvance())
}

// marksInAdvance reports whether the Hook puts a finalizer or an annotation on the objects that it selects.
func (g *guard) marksInAdvance() bool { return g.on(v1alpha1.Finalize) || g.hasPoints() }

// precedes reports whether event comes before a request is stored, so that `hold` applies to it.
func precedes(event v1alpha1.Event) bool {
	return event == v1alpha1.BeforeCreate || event == v1alpha1.BeforeUpdate || scales(event) || event == v1alpha1.BeforeDelete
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
	timeout := defaultTimeout
	switch {
	case spec.Job != nil:
		part.Subscriber = v1alpha1.SubscriberJob
	case spec.Until != "":
		part.Subscriber = v1alpha1.SubscriberUntil
	case spec.Approval != nil:
		part.Subscriber, timeout = v1alpha1.SubscriberApproval, defaultApprovalTimeout
		part.AllowSelfApprove = spec.Approval.AllowSelf
		part.AllowSelfSkip = part.AllowSelfSkip || part.AllowSelfApprove
	}
	part.Timeout = ptr.Deref(spec.Timeout, metav1.Duration{Duration: timeout})
	for _, event := range spec.Events {
		if part.FailurePolicy != v1alpha1.FailurePolicyFail {
			part.FailurePolicy = spec.FailurePolicyFor(event)
		}
	}
	return part
}

// sameHook is false for a Hook that was re-created or given another type of subscriber. Other edits keep its runs.
func sameHook(a, b v1alpha1.RunHook) bool { return a.UID == b.UID && a.Subscriber == b.Subscriber }

func sameAs(hook v1alpha1.RunHook) func(v1alpha1.RunHook) bool {
	return func(other v1alpha1.RunHook) bool { return sameHook(hook, other) }
}
