package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
)

// fieldManager is the same for all Reconcilers, so that one can succeed another.
const fieldManager = "interlock-reconciler"

// edit is one child that may have to be written. stored is nil if there is none yet.
type edit struct {
	wanted, stored object
	recreate       bool
}

// converge makes the children those that are wanted, and leaves them in f.observed. It prunes only once all others stand.
func (f *family) converge(ctx context.Context, wanted []object) error {
	children := f.byID()
	edits, err := f.plan(ctx, wanted, children)
	if err != nil {
		return err
	}
	if err := f.rehearse(ctx, edits); err != nil {
		return err
	}
	defer func() { f.observed = slices.SortedFunc(maps.Values(children), compareObjects) }()
	for _, e := range edits {
		if err := f.write(ctx, e, children); err != nil {
			return refused(e, err)
		}
	}

	stays := map[hold.ID]applied{}
	for _, child := range wanted {
		stays[hold.IDOf(child)] = f.applied[hold.IDOf(child)]
	}
	f.applied = stays
	for id, child := range children {
		if _, ok := stays[id]; !ok && child.GetDeletionTimestamp() == nil {
			if err := f.prune(ctx, child); err != nil {
				return setback{error: fmt.Errorf("deleting %s, which is no longer wanted: %w", id, err), reason: reasonChildRefused}
			}
		}
	}
	return nil
}

func (f *family) plan(ctx context.Context, wanted []object, children map[hold.ID]object) (edits []edit, err error) {
	for _, child := range wanted {
		id := hold.IDOf(child)
		kind, _ := f.kindOf(child)
		switch stored, last := children[id], f.applied[id]; {
		case stored == nil:
			// If the cache has one of ours, that is one which observe has found to be gone.
			if other, err := f.get(ctx, f.env.Client, id); err != nil {
				return nil, err
			} else if other != nil && !metav1.IsControlledBy(other, f.parent) {
				return nil, notOurs(id)
			}
			edits = append(edits, edit{wanted: child})
		case stored.GetDeletionTimestamp() != nil, kind.update == v1alpha1.UpdateOnDelete:
		case last.wanted != digestOf(child) || last.result != contentOf(stored):
			edits = append(edits, edit{child, stored, kind.update == v1alpha1.UpdateRecreate})
		}
	}
	return edits, nil
}

// rehearse finds a child that the API server will refuse, before others have changed. The first needs no trial.
func (f *family) rehearse(ctx context.Context, edits []edit) error {
	for i := 1; i < len(edits); i++ {
		_, _, err := f.try(ctx, edits[i])
		if isInvalid(err) || apierrors.IsForbidden(err) && !slices.ContainsFunc(edits[:i], mayPermit) {
			return refused(edits[i], err)
		}
	}
	return nil
}

// mayPermit reports whether admission may let a later child in once e is made: a Pod needs its ServiceAccount, or room.
func mayPermit(e edit) bool {
	return e.stored == nil || slices.Contains([]string{"Namespace", "ResourceQuota", "LimitRange"}, e.wanted.GetKind())
}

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
	if e.recreate {
		result, replace, err = f.try(ctx, e)
	} else {
		result, err = f.apply(ctx, e)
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

// prune spares a child that has stopped being ours while sync ran.
func (f *family) prune(ctx context.Context, child object) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := f.delete(ctx, child)
		if !apierrors.IsConflict(err) {
			return err
		}
		live, unread := f.get(ctx, f.env.APIReader, hold.IDOf(child))
		if live == nil || !metav1.IsControlledBy(live, f.parent) {
			return unread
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

func refused(e edit, err error) error {
	return setback{error: fmt.Errorf("applying %s: %w", hold.IDOf(e.wanted), err), reason: reasonChildRefused}
}

func notOurs(id hold.ID) error {
	return setback{error: fmt.Errorf("%s exists and is not this parent's, so it is left alone; delete it, or give the child another name", id), reason: reasonChildNotOurs}
}
