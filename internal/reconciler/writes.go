package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
)

// try is a dry run of e. It says whether the stored child must make way for a successor, which would be let in.
func (f *family) try(ctx context.Context, e edit) (result object, replace bool, err error) {
	result, err = f.apply(ctx, e, client.DryRunAll)
	if differs := apierrors.IsInvalid(err) || err == nil && e.recreate && contentOf(result) != contentOf(e.stored); !differs || !e.recreate {
		return result, false, err
	}
	// Validation and admission come before the check for a name that is taken. A quota has room once the child has gone.
	err = f.env.Client.Create(ctx, e.wanted.DeepCopy(), client.DryRunAll)
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") {
		err = nil
	}
	return nil, err == nil, err
}

func (f *family) write(ctx context.Context, e edit, children map[hold.ID]object) (err error) {
	var result object
	var replace bool
	switch {
	case e.recreate:
		result, replace, err = f.try(ctx, e)
	case e.stored == nil:
		result, err = f.apply(ctx, e)
	default:
		// At the version that was read, or it could take back a child that was orphaned while sync ran, or undo a hold.
		err = f.whileOurs(ctx, e.stored, func(stored object) (err error) {
			wanted := e.wanted.DeepCopy()
			wanted.SetResourceVersion(stored.GetResourceVersion())
			result, err = f.apply(ctx, edit{wanted: wanted, stored: stored})
			return err
		})
	}
	switch id := hold.IDOf(e.wanted); {
	case replace:
		// Its successor is made when it has gone. After a conflict, the difference may be another's change, so the next pass looks again.
		delete(children, id)
		f.applied[id] = applied{resourceVersion: "gone"} // which no cached copy has
		if err = f.delete(ctx, e.stored); apierrors.IsConflict(err) {
			return nil
		}
	case err == nil:
		children[id], f.applied[id] = result, applied{digestOf(e.wanted), contentOf(result), result.GetResourceVersion()}
	}
	return err
}

// apply touches no object but the one that was observed, and leaves a switch as its holders have set it.
func (f *family) apply(ctx context.Context, e edit, options ...client.ApplyOption) (object, error) {
	child := e.wanted.DeepCopy()
	if kind, _ := f.kindOf(child); kind.update == v1alpha1.UpdateRecreate {
		madeFrom := digestOf(e.wanted).String()
		if e.stored != nil {
			madeFrom = e.stored.GetAnnotations()[madeFromAnnotation] // it is no difference in itself
		}
		objects.Annotate(child, madeFromAnnotation, madeFrom)
	}
	if e.stored == nil {
		// No object has this version, so the apply can create one, but cannot change one that the cache has yet to see.
		child.SetResourceVersion("1")
	} else {
		child.SetUID(e.stored.GetUID())
		record, _ := hold.Read(e.stored) // a damaged one holds nothing
		for _, held := range record.Switches {
			if value := held.Read(e.stored.Object); value != nil && held.Read(child.Object) != nil {
				_ = unstructured.SetNestedField(child.Object, runtime.DeepCopyJSONValue(value), held.Path...) // the field is there
			}
		}
	}
	err := f.env.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(child), append(options, client.FieldOwner(fieldManager), client.ForceOwnership)...)
	child.SetManagedFields(nil)
	return child, err
}

var errDisowned = errors.New("it was deleted or disowned while sync ran")

// whileOurs repeats a write that ends in a conflict, with the child as it then is.
func (f *family) whileOurs(ctx context.Context, child object, write func(object) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := write(child)
		if !apierrors.IsConflict(err) {
			return err
		}
		live, unread := f.get(ctx, f.env.APIReader, hold.IDOf(child))
		if live == nil || !metav1.IsControlledBy(live, f.parent) {
			return cmp.Or(unread, errDisowned)
		}
		child = live
		return err
	})
}

// delete ends in a conflict if the child has changed since it was read.
func (f *family) delete(ctx context.Context, child object) error {
	as := client.Preconditions{UID: new(child.GetUID()), ResourceVersion: new(child.GetResourceVersion())}
	return client.IgnoreNotFound(f.env.Client.Delete(ctx, child, as, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// isInvalid is false for a refusal that may pass, as when the child's namespace is another child.
// Server-side apply reports a field that the kind lacks with a bare 500.
func isInvalid(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || ok && status.ErrStatus.Code == 500 && status.ErrStatus.Reason == metav1.StatusReasonUnknown
}

// isDenial knows webhooks and policies by the API server's words, since they choose their own codes.
func isDenial(err error) bool {
	return apierrors.IsForbidden(err) || err != nil && (strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request"))
}

func refused(e edit, err error) error {
	return setback{error: fmt.Errorf("applying %s: %w", hold.IDOf(e.wanted), err), reason: reasonChildRefused}
}

func notOurs(id hold.ID) error {
	return setback{error: fmt.Errorf("%s exists and is not this parent's, so it is left alone; delete it, or give the child another name", id), reason: reasonChildNotOurs}
}
