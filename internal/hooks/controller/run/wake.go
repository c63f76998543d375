package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

const (
	wokenAnnotation = "interlock.dev/woken-by"
	// maxOwners bounds the reads that a tenant's ownerReferences can cause.
	maxOwners = 32
)

var errImpossibleOwner = errors.New("a cluster-scoped object names a namespaced owner")

func needsWaking(run *v1alpha1.HookRun, now time.Time) bool {
	if run.Spec.Waiter == nil || run.Status.Woken {
		return false
	}
	// After a change to the object, or once one step's pass has lapsed, the controller's next try starts a new run.
	if why := run.Status.Cancelled; why == v1alpha1.CancelledDisarmed || why == v1alpha1.CancelledSuperseded {
		return now.Sub(run.Status.CompletedAt.Time) < time.Minute
	}
	return hookrun.Passed(run) && now.Sub(run.Status.CompletedAt.Time) < hookrun.KeepFor
}

// wake brings back the controller that was turned away. Left alone, it would back off for up to 17 minutes.
func (r *reconciler) wake(ctx context.Context, run *v1alpha1.HookRun) error {
	var err error
	if r.successor(ctx, run) == "" {
		err = r.wakeWaiter(ctx, run)
	}
	switch {
	case err == nil, errors.Is(err, kube.ErrGone), apierrors.IsNotFound(err):
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), errors.Is(err, kube.ErrNoSuchKind), errors.Is(err, errImpossibleOwner):
		r.event(run, corev1.EventTypeWarning, "WakeFailed", "",
			fmt.Sprintf("%s will go on at its next try, as it cannot be woken: %v. If the operator lacks a right, add it %s", run.Spec.Waiter.User, err, condition.WhereRightsGo))
	default:
		return fmt.Errorf("waking %s for %s: %w", run.Spec.Waiter.User, hookrun.Describe(run.Spec.Object), err)
	}
	run.Status.Woken = true
	return nil
}

func (r *reconciler) wakeWaiter(ctx context.Context, run *v1alpha1.HookRun) error {
	if run.Spec.Release != nil {
		return r.config.Owners.Retry(ctx, *run.Spec.Release.AppliedBy, r.config.Clock.Now())
	}
	ref, waiter := run.Spec.Object, run.Spec.Waiter
	annotation := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, wokenAnnotation, run.Name)
	if ref.UID == "" {
		return r.annotateOwner(ctx, ref.Namespace, hookrun.ChangeOf(&run.Spec).Owner, annotation)
	}
	object, err := r.config.Objects.Get(ctx, ref)
	if err != nil || object.GetDeletionTimestamp() != nil {
		return err
	}
	if run.Spec.Event != v1alpha1.BeforeDelete {
		return r.annotateOwner(ctx, ref.Namespace, metav1.GetControllerOf(object), annotation)
	}

	if ref.Namespace != "" {
		var namespace corev1.Namespace
		if err := r.config.Live.Get(ctx, client.ObjectKey{Name: ref.Namespace}, &namespace); err != nil {
			return err
		}
		if namespace.DeletionTimestamp != nil {
			return r.config.Client.Patch(ctx, &namespace, client.RawPatch(types.MergePatchType, annotation))
		}
	}
	// We are the waiter if the object changed before we could finish the collector's delete, and was held anew.
	if ref.Kind == kube.PodKind.Kind && (match.IsTaintController(waiter.User) || waiter.User == r.config.Matcher.Users.Operator) {
		if evicted, err := r.isEvictedByTaint(ctx, object); err != nil {
			return err
		} else if evicted {
			return r.config.Objects.For(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &ref.UID}})
		}
	}
	if match.IsCollector(waiter.User) || waiter.User == r.config.Matcher.Users.Operator {
		if garbage, err := r.isGarbage(ctx, object); err != nil {
			return err
		} else if garbage {
			// No annotation wakes the collector. The preconditions make sure that the owners are still those we checked.
			return r.config.Objects.For(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{
				PropagationPolicy: waiter.PropagationPolicy,
				Preconditions:     &metav1.Preconditions{UID: &ref.UID, ResourceVersion: new(object.GetResourceVersion())},
			})
		}
	}
	return r.annotateOwner(ctx, ref.Namespace, metav1.GetControllerOf(object), annotation)
}

func (r *reconciler) annotateOwner(ctx context.Context, namespace string, controller *metav1.OwnerReference, annotation []byte) error {
	if controller == nil {
		return nil
	}
	owner, err := r.ownerOf(ctx, namespace, *controller)
	// A tenant can name any owner, and must not make us write outside their namespace.
	if err != nil || owner.Namespace != namespace {
		return err
	}
	if _, err := r.config.Objects.Get(ctx, owner); err != nil {
		return err
	}
	_, err = r.config.Objects.For(owner).Patch(ctx, owner.Name, types.MergePatchType, annotation, metav1.PatchOptions{FieldManager: webhook.FieldManager})
	return err
}

// isEvictedByTaint reports whether a Pod's Node has a NoExecute taint that the Pod does not tolerate, or no longer.
func (r *reconciler) isEvictedByTaint(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod); err != nil || pod.Spec.NodeName == "" {
		return false, err
	}
	var node corev1.Node
	if err := r.config.Live.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return evicts(taint, pod.Spec.Tolerations, r.config.Clock.Now()) }), nil
}

// evicts is false for a taint whose toleration has yet to run out. The delete that was held was then for another taint.
func evicts(taint corev1.Taint, tolerations []corev1.Toleration, now time.Time) bool {
	// As for the taint controller, the first toleration that matches counts.
	i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) })
	if taint.Effect != corev1.TaintEffectNoExecute || i < 0 {
		return taint.Effect == corev1.TaintEffectNoExecute
	}
	seconds := tolerations[i].TolerationSeconds
	return seconds != nil && (taint.TimeAdded == nil || now.Sub(taint.TimeAdded.Time).Seconds() >= float64(*seconds))
}

// isGarbage judges as the collector does: the object has owners, and each is gone or only waits for its dependents.
func (r *reconciler) isGarbage(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	references := object.GetOwnerReferences()
	if len(references) == 0 || len(references) > maxOwners {
		return false, nil
	}
	for _, reference := range references {
		ref, err := r.ownerOf(ctx, object.GetNamespace(), reference)
		if err != nil {
			return false, err
		}
		owner, err := r.config.Objects.Get(ctx, ref)
		if errors.Is(err, kube.ErrGone) {
			continue
		}
		if err != nil || owner.GetDeletionTimestamp() == nil || !slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents) {
			return false, err
		}
	}
	return true, nil
}

func (r *reconciler) ownerOf(ctx context.Context, namespace string, reference metav1.OwnerReference) (v1alpha1.ObjectReference, error) {
	resource, err := r.config.Objects.Resolve(ctx, schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if err != nil {
		return v1alpha1.ObjectReference{}, err
	}
	owner := v1alpha1.ObjectReference{
		APIVersion: resource.GroupVersion().String(), Kind: resource.Kind, Resource: resource.Resource, Name: reference.Name, UID: reference.UID,
	}
	if resource.Namespaced {
		if namespace == "" {
			return owner, errImpossibleOwner
		}
		owner.Namespace = namespace
	}
	return owner, nil
}
