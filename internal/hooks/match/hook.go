// Package match compiles and indexes Hooks, and says which of them apply to an event on an object, and why.
// It has no client: what it must know of the cluster is passed in.
package match

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/window"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/webhook"
)

const (
	defaultTimeout         = 10 * time.Minute
	defaultApprovalTimeout = 24 * time.Hour
	// defaultWindowTimeout lets a controller wait out a long freeze.
	defaultWindowTimeout = 720 * time.Hour
	defaultValidFor      = 30 * time.Minute
)

// Hook is one version of a Hook or LocalHook, compiled. It is shared, and never changed.
type Hook struct {
	// RunHook has the defaults filled in. Its failure policy is Fail if that of any event is; PartIn gives each event's own.
	v1alpha1.RunHook
	Spec       v1alpha1.HookSpec
	Generation int64
	// Revision is a resourceVersion of this generation. A cache that has reached it knows the Hook.
	Revision uint64

	// Namespace is a LocalHook's, and Author the annotation that says who wrote it. Both are empty for a Hook.
	Namespace, Author string
	created           time.Time

	// Kinds are those that the target names, and Wildcards its other patterns.
	Kinds, Wildcards []schema.GroupKind
	// Kind is the one kind at hand: see As. ByWildcard is set if only a wildcard matches it.
	Kind       schema.GroupKind
	ByWildcard bool
	Target     target.Matcher
	// Pauses is set if the Hook has an event that it holds by Reconcile.
	Pauses bool
	Audit  bool
	// PerRelease is set if the writes of a release share one run.
	PerRelease bool

	When *expr.Condition
	// WhenErr is why `when` does not compile. Such a Hook still holds, since an error counts as a match.
	WhenErr error
	Until   *expr.Condition
	// UntilErr is why `until` does not compile. It is not met until that is fixed.
	UntilErr error
	window   *window.Window
	// WindowErr is why `window` cannot be read. It is closed until that is fixed.
	WindowErr error
	Ignore    []*expr.Query
	// IgnoreErr is why an entry of `ignore` is no JSONPath. That entry ignores nothing.
	IgnoreErr error
	// Unusable is set if the Hook cannot select anything.
	Unusable *condition.Problem
}

// Compile takes a Hook, or a LocalHook in the form of one. It never fails: what is wrong is in the result.
func Compile(hook *v1alpha1.Hook) *Hook {
	h := &Hook{RunHook: withDefaults(hook), Spec: *hook.Spec.DeepCopy(), Generation: hook.Generation, Kind: target.KindOf(hook.Spec.Target), Namespace: hook.Namespace, Author: authorOf(hook), created: hook.CreationTimestamp.Time}
	h.Kinds, h.Wildcards = splitKinds(h.Spec.Target)
	h.Revision, _ = strconv.ParseUint(hook.ResourceVersion, 10, 64) // a Hook from a file has none
	h.Pauses = h.Spec.Hold == v1alpha1.HoldReconcile && h.OnAny(change.Precedes)
	h.Audit, h.PerRelease = h.Spec.Mode == v1alpha1.ModeAudit, h.Spec.Per == v1alpha1.PerRelease
	if when := h.Spec.Target.When; when != "" {
		h.When, h.WhenErr = expr.CompileCondition(when, "object", "oldObject", "request")
	}
	if h.Spec.Until != "" {
		var err error
		if h.Until, err = expr.CompileCondition(h.Spec.Until, "object", "now"); err != nil {
			h.UntilErr = fmt.Errorf("until does not compile, and is not met before it is fixed: %w", err)
		}
	}
	if h.Spec.Window != nil {
		h.window, h.WindowErr = window.Parse(h.Spec.Window)
	}
	for _, path := range h.Spec.Ignore {
		if query, err := expr.ParseQuery(path); err != nil {
			h.IgnoreErr = err
		} else {
			h.Ignore = append(h.Ignore, query)
		}
	}
	t := h.Spec.Target
	t.Namespace = cmp.Or(h.Namespace, t.Namespace)
	var invalid error
	h.Target, invalid = target.Compile(t)
	h.Unusable = h.whyUnusable(invalid)
	return h
}

func (h *Hook) whyUnusable(invalidTarget error) *condition.Problem {
	for _, kind := range h.Kinds {
		switch {
		case slices.Contains(webhook.ExemptGroups, kind.Group):
			return condition.Problemf("NeverHeld", "kinds of group %s are never held, so that a broken Hook can be repaired; choose another target", kind.Group)
		case slices.Contains(eventKinds, kind) && !slices.Equal(h.Spec.Events, []v1alpha1.Event{v1alpha1.BeforeDelete}):
			return condition.Problemf("NeverHeld", "every run writes Events, so these hooks would start each other without end; choose another target")
		}
	}
	switch {
	case h.Kind != ClusterKind && h.OnAny(change.IsClusterEvent):
		return condition.Problemf("InvalidTarget", "Cluster API's lifecycle hooks are events of its Clusters, so nothing is held; target group %s and kind %s", ClusterKind.Group, ClusterKind.Kind)
	case len(h.Wildcards) > 0 && (h.Pauses || h.MarksInAdvance() || h.On(v1alpha1.AfterReady)):
		return condition.Problemf("InvalidTarget", "the operator would have to watch every kind, so nothing is held; name the kinds, or use only Before events with hold: Request")
	case invalidTarget != nil:
		return condition.Problemf("InvalidTarget", "%v", invalidTarget)
	case h.IsLocal():
		if err := h.checkLocal(); err != nil {
			return condition.Problemf("NotAllowed", "%v", err)
		}
	}
	return nil
}

// AuthorAnnotation says who last changed the spec of a LocalHook. The operator writes and signs it.
const AuthorAnnotation = "interlock.dev/author"

func authorOf(hook *v1alpha1.Hook) string {
	if hook.Namespace == "" {
		return ""
	}
	return hook.Annotations[AuthorAnnotation]
}

// IsVersion reports whether the Hook was compiled from this version of object.
func (h *Hook) IsVersion(object *v1alpha1.Hook) bool {
	return h.UID == object.UID && h.Generation == object.Generation && h.Author == authorOf(object)
}

// ClusterKind is the kind that has Cluster API's lifecycle hooks.
var ClusterKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

var eventKinds = []schema.GroupKind{{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}}

// withDefaults fills in the defaults. Some depend on the subscriber, which a CRD cannot express.
func withDefaults(hook *v1alpha1.Hook) v1alpha1.RunHook {
	spec := &hook.Spec
	part := v1alpha1.RunHook{
		Name: hook.Name, UID: hook.UID, Subscriber: v1alpha1.SubscriberHTTP, Order: spec.Order,
		ValidFor:      ptr.Deref(spec.ValidFor, metav1.Duration{Duration: defaultValidFor}),
		AllowSelfSkip: spec.AllowSelfSkip, Message: spec.Message, RequireReason: spec.RequireReason, Notify: v1alpha1.TargetNames(spec.Notify),
	}
	timeout := defaultTimeout
	switch {
	case spec.Job != nil:
		part.Subscriber = v1alpha1.SubscriberJob
	case spec.Until != "":
		part.Subscriber = v1alpha1.SubscriberUntil
	case spec.Window != nil:
		part.Subscriber, timeout = v1alpha1.SubscriberWindow, defaultWindowTimeout
	case spec.Approval != nil:
		part.Subscriber, timeout = v1alpha1.SubscriberApproval, defaultApprovalTimeout
		part.AllowSelfApprove, part.Approvers = spec.Approval.AllowSelf, spec.Approval.Approvers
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

// WindowAt says how the window of a Hook that has one stands at a time.
func (h *Hook) WindowAt(t time.Time) window.State {
	if h.WindowErr != nil {
		return window.State{Reason: "it is invalid: " + h.WindowErr.Error()}
	}
	return h.window.At(t)
}

// On reports whether event is among the Hook's.
func (h *Hook) On(event v1alpha1.Event) bool { return slices.Contains(h.Spec.Events, event) }

// OnAny reports whether any of the Hook's events matches.
func (h *Hook) OnAny(match func(v1alpha1.Event) bool) bool {
	return slices.ContainsFunc(h.Spec.Events, match)
}

// PartIn is the Hook's part in a run for event.
func (h *Hook) PartIn(event v1alpha1.Event) v1alpha1.RunHook {
	part := h.RunHook
	part.FailurePolicy = h.Spec.FailurePolicyFor(event)
	return part
}

// TakesPart reports whether the Hook, as it is now, still has a say in a run.
func (h *Hook) TakesPart(run *v1alpha1.HookRunSpec) bool {
	if hookrun.ChangeOf(run).Selection {
		return h.GuardsLeaving() || h.GuardsEntering()
	}
	if run.Release != nil {
		return !h.Audit && h.PerRelease
	}
	return !h.Audit && h.On(run.Event)
}

// NeedsWatch reports whether the object controller must watch the Hook's kind.
func (h *Hook) NeedsWatch() bool {
	return h.On(v1alpha1.AfterReady) || !h.Audit && (h.Pauses || h.MarksInAdvance())
}

// MarksInAdvance reports whether the Hook puts a finalizer or an annotation on the objects that it selects.
func (h *Hook) MarksInAdvance() bool { return h.On(v1alpha1.Finalize) || h.OnAny(profile.IsPoint) }

// HelmRecordPrefix and HelmRecordType mark the records of Helm, which keeps each revision of a release in a Secret or
// ConfigMap. It does not repeat a write to one, so a hold would leave the release stuck.
const HelmRecordPrefix, HelmRecordType = "sh.helm.release.v1.", "helm.sh/release.v1"

// LeavesOutHelmRecords is false for a Hook that asks for them, by name or by Helm's label.
func (h *Hook) LeavesOutHelmRecords() bool {
	owner, _ := h.Target.Labels.RequiresExactMatch("owner")
	return (h.Kind == kube.SecretKind || h.Kind == kube.ConfigMapKind || h.Kind == AnyKind) && h.Target.Name == "" && owner != "helm"
}

// Names reports whether object has the namespace and name that the Hook selects.
func (h *Hook) Names(object *unstructured.Unstructured) bool {
	// A ConfigMap has no type, and neither has an object of which only metadata is cached.
	secretType, typed := object.Object["type"]
	isHelmRecord := strings.HasPrefix(object.GetName(), HelmRecordPrefix) && (!typed || secretType == HelmRecordType)
	return h.Target.Names(object) && (!isHelmRecord || !h.LeavesOutHelmRecords())
}

// Filter returns those of hooks that keep is true of.
func Filter(hooks []*Hook, keep func(*Hook) bool) []*Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h *Hook) bool { return !keep(h) })
}

// Parts returns the parts of hooks in the run of a release, which has writes of all their events.
func Parts(hooks []*Hook) []v1alpha1.RunHook {
	parts := make([]v1alpha1.RunHook, len(hooks))
	for i, hook := range hooks {
		parts[i] = hook.RunHook
	}
	return parts
}

// PerRelease is true of a Hook with `per: Release`.
func PerRelease(h *Hook) bool { return h.PerRelease }

// Enforcing is true of a Hook that is not in mode Audit.
func Enforcing(h *Hook) bool { return !h.Audit }

// Auditing is true of a Hook in mode Audit.
func Auditing(h *Hook) bool { return h.Audit }
