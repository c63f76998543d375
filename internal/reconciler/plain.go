package reconciler

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// reconcilePlain makes one pass over a parent that gets no conditions of ours. Its problems are Events.
func (s *service) reconcilePlain(ctx context.Context, parent object) (reconcile.Result, error) {
	// A move knows no switch of ours on such a parent. At its target we would make the children before they are copied.
	for _, key := range []string{pausedAnnotation, claim.MoveAnnotation, claim.LeavingAnnotation} {
		if _, found := parent.GetAnnotations()[key]; found {
			return reconcile.Result{}, nil
		}
	}
	f := s.functionFor(parent)
	if f == nil {
		return reconcile.Result{}, s.editParent(ctx, parent, s.role.letGo)
	}
	if f == &s.sync { // the finalizer must be stored before anything is made
		if err := s.editParent(ctx, parent, s.keepFinalizer); err != nil {
			return reconcile.Result{}, err
		}
	}
	state := s.stateOf(parent)
	children, err := s.advance(ctx, parent, *f, state, s.writePlain)
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case children == nil:
		return reconcile.Result{RequeueAfter: callInterval}, nil
	case state.finalized:
		return reconcile.Result{}, s.editParent(ctx, parent, s.role.letGo)
	case state.problem != nil:
		s.warn(parent, state.problem.Reason, fmt.Sprintf("Reconciler %s: %s", s.role.name, state.problem.Message))
	}
	return reconcile.Result{RequeueAfter: s.untilDue(state)}, nil
}

func (s *service) keepFinalizer(parent object) {
	s.role.dropOldFinalizer(parent)
	if s.finalize != nil {
		controllerutil.AddFinalizer(parent, s.role.finalizer())
	} else {
		controllerutil.RemoveFinalizer(parent, s.role.finalizer())
	}
}

// editParent stores what edit changes, if anything, and leaves parent as the API server has it.
func (s *service) editParent(ctx context.Context, parent object, edit func(object)) error {
	before := parent.DeepCopy()
	if edit(parent); reflect.DeepEqual(before, parent) {
		return nil
	}
	return s.env.Client.Patch(ctx, parent, lockedPatch(before), client.FieldOwner(s.role.fieldManager()))
}

// writePlain stores what a response says of the parent itself.
func (s *service) writePlain(ctx context.Context, f *childSet, resp syncResponse) error {
	parent := f.parent
	if resp.finalized && isDeleting(parent) && len(parent.GetFinalizers()) == 1 {
		return nil // it is about to be deleted
	}
	var next decoration
	if !s.role.decorator {
		next.status = runtime.DeepCopyJSON(withRollout(resp.status, f))
		next.status["observedGeneration"] = parent.GetGeneration()
	} else if resp.status != nil && !reflect.DeepEqual(resp.status, statusOf(parent)) {
		live := kube.NewObject(parent.GroupVersionKind(), parent.GetNamespace(), parent.GetName()) // only that has managedFields
		if err := s.env.APIReader.Get(ctx, client.ObjectKeyFromObject(parent), live); err != nil {
			return fmt.Errorf("reading it: %w", err)
		}
		if next = s.role.decorate(live, resp.status); len(next.ignored) > 0 && live.GetResourceVersion() == parent.GetResourceVersion() {
			s.warn(parent, "StatusIgnored", fmt.Sprintf("Reconciler %s may not change %s in the status, which is another controller's; use a label, an annotation or a condition of your own",
				s.role.name, strings.Join(next.ignored, ", ")))
		}
	}
	if err := s.editParent(ctx, parent, func(parent object) {
		mergeMetadata(parent.GetLabels(), resp.labels, parent.SetLabels)
		mergeMetadata(parent.GetAnnotations(), resp.annotations, parent.SetAnnotations)
		if len(next.conditions) > 0 { // before the status, or a crash would make them look like another's
			kube.Annotate(parent, decoratorPrefix+s.role.name, strings.Join(next.conditions, ","))
		}
	}); err != nil {
		return fmt.Errorf("writing its labels and annotations: %w", err)
	}
	if next.status == nil || len(next.status)+len(statusOf(parent)) == 0 || reflect.DeepEqual(next.status, statusOf(parent)) {
		return nil
	}
	// A status that the schema refuses does not hold up a deletion.
	if err := s.writeStatus(ctx, parent, next.status); err != nil && (!resp.finalized || !isDeleting(parent) || !apierrors.IsInvalid(err)) {
		return fmt.Errorf("writing its status: %w", err)
	}
	return nil
}

func (s *service) writeStatus(ctx context.Context, parent object, status map[string]any) error {
	resource, err := s.objects.Resolve(ctx, parent.GroupVersionKind().GroupKind())
	if err != nil {
		return err
	}
	patch, as := lockedPatch(parent), client.FieldOwner(s.role.fieldManager())
	parent.Object["status"] = status
	if s.objects.KeepsStatusApart(resource.In(parent.GroupVersionKind().Version).GroupVersionResource) {
		return s.env.Client.Status().Patch(ctx, parent, patch, as)
	}
	return s.env.Client.Patch(ctx, parent, patch, as)
}

// mergeMetadata calls set if wanted changes stored. A nil value removes its key.
func mergeMetadata(stored map[string]string, wanted map[string]*string, set func(map[string]string)) {
	if stored == nil {
		stored = map[string]string{}
	}
	for key, value := range wanted {
		if old, present := stored[key]; value == nil && present {
			delete(stored, key)
			set(stored)
		} else if value != nil && (!present || old != *value) {
			stored[key] = *value
			set(stored)
		}
	}
}
