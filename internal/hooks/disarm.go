package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
)

// MarkDisarmed turns every Hook's Ready condition False, so that none claims to be in effect while
// no operator is there to say otherwise. It returns the Hooks' names.
func MarkDisarmed(ctx context.Context, c client.Client, note string) ([]string, error) {
	var list v1alpha1.HookList
	if err := c.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing Hooks: %w", err)
	}
	var marked []string
	for _, hook := range list.Items {
		patch := client.MergeFrom(hook.DeepCopy())
		meta.SetStatusCondition(&hook.Status.Conditions, readyCondition(&hook, condition.Disarmed(note)))
		if err := c.Status().Patch(ctx, &hook, patch); client.IgnoreNotFound(err) != nil {
			return marked, fmt.Errorf("updating the status of Hook %s: %w", hook.Name, err)
		}
		marked = append(marked, hook.Name)
	}
	return marked, nil
}

// LetGo takes the holds and finalizers of Hooks off every object, with the caller's rights. It calls done for each
// object, and goes on after an error.
func LetGo(ctx context.Context, writer hold.Writer, cluster *objects.Client, done func(hold.ID)) error {
	kept, err := readKept(ctx, writer.Live)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var errs []error
	for _, kind := range kept.Sorted() {
		for object, err := range keptObjects(ctx, cluster, kind) {
			if err != nil {
				errs = append(errs, fmt.Errorf("listing %s: %w", kind, err))
			} else if err := letGo(ctx, writer, hold.SwitchFinder{Kinds: cluster, Cluster: writer.Live}, object); err == nil {
				done(hold.IDOf(object))
			} else if !errors.Is(err, objects.ErrGone) && !apierrors.IsNotFound(err) {
				errs = append(errs, fmt.Errorf("letting go of %s: %w", hold.IDOf(object), err))
			}
		}
	}
	return errors.Join(errs...)
}

func letGo(ctx context.Context, writer hold.Writer, finder hold.SwitchFinder, object *unstructured.Unstructured) error {
	if err := writer.Live.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	var stillHeld error // which must not keep the finalizers on
	_, err := writer.Update(ctx, object, func(object *unstructured.Unstructured) error {
		switches, err := finder.Find(ctx, object)
		if err != nil {
			return err
		}
		removeFinalizers(object, isHookFinalizer)
		for key := range pointMarks(object) {
			objects.Annotate(object, key, "")
		}
		stillHeld = pending{}.store(object, nil, switches, time.Time{})
		return nil
	})
	return cmp.Or(err, stillHeld)
}

func readyCondition(hook *v1alpha1.Hook, p *condition.Problem) metav1.Condition {
	message := "the API server enforces this Hook"
	if slices.ContainsFunc(hook.Spec.Events, ofCluster) {
		message = "Cluster API calls this Hook; its manager cannot start while the operator is down, until `interlock disarm`"
	}
	return condition.Ready(hook.Generation, p, "Armed", message)
}
