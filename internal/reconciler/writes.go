package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

// outcome is the result of an edit.
type outcome struct {
	// child is as the API server has it, or would after a dry run.
	child object
	// replace is set if child must be deleted and created again, and admission would accept the new one.
	replace bool
	// differs is set if the stored child was not as wanted.
	differs bool
}

// change makes or updates the child of e, or finds that it must be replaced.
func (f *childSet) change(ctx context.Context, e edit, dryRun []string) (o outcome, err error) {
	kind, _ := f.kindOf(e.wanted)
	wanted := e.wanted.DeepCopy()
	if kind.strategy() == v1alpha1.UpdateRecreate {
		kube.Annotate(wanted, madeFromAnnotation, digestOf(e.wanted).String())
	}
	if e.stored == nil {
		o.child, err = create(ctx, f.env.Client, wanted, &client.CreateOptions{DryRun: dryRun})
		return o, err
	}
	// Write at the resourceVersion that was read. Otherwise this could adopt a child that was orphaned while sync ran, or undo a claim.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := f.get(ctx, f.env.APIReader, kube.IDOf(wanted))
		if stored == nil || !f.owns(stored) {
			return cmp.Or(err, errDisowned)
		}
		o, err = f.changeStored(ctx, wanted, stored, kind, dryRun)
		return err
	})
	return o, err
}

func (f *childSet) changeStored(ctx context.Context, wanted, stored object, kind childKind, dryRun []string) (outcome, error) {
	u, strategy := newUpdate(f.env.Client, wanted, stored, f.parent.GetUID()), kind.strategy()
	var result object
	var err error
	var differs bool
	if strategy == v1alpha1.UpdateRecreate {
		result, err = u.run(ctx, client.DryRunAll)
		differs = err == nil && differ(result, stored)
	}
	if err == nil && !differs {
		result, err = u.run(ctx, &client.PatchOptions{DryRun: dryRun})
	}
	// A webhook or a policy can make a field immutable too, but its denial deletes a child only if the Reconciler says so.
	_, immutable := errors.AsType[immutableError](err)
	immutable = immutable || apierrors.IsInvalid(err) && kind.update != ""
	if !immutable && !differs {
		return outcome{child: result, differs: err == nil && differ(result, stored)}, err
	}

	// Validation and admission come before the check for a name that is taken. A quota has room once the child has gone.
	_, createErr := create(ctx, f.env.Client, wanted, client.DryRunAll)
	if apierrors.IsAlreadyExists(createErr) || apierrors.IsForbidden(createErr) && strings.Contains(createErr.Error(), "exceeded quota") {
		createErr = nil
	}
	switch {
	case strategy != v1alpha1.UpdateInPlace:
		return outcome{stored, createErr == nil, true}, createErr
	case createErr == nil:
		// The cure comes first, since the cause may be long enough to be cut.
		return outcome{}, fmt.Errorf("only a new %s can be as sync wants; delete this one, or give the kind `update: InPlaceOrRecreate` in the Reconciler: %w", wanted.GetKind(), err)
	}
	return outcome{}, err
}

func differ(a, b object) bool {
	return contentOf(withoutBookkeeping(a)) != contentOf(withoutBookkeeping(b))
}

// withoutBookkeeping leaves out what says only who wrote a child, which is no reason to recreate it.
func withoutBookkeeping(child object) object {
	child = child.DeepCopy()
	annotations, childLabels := labels.Merge(nil, child.GetAnnotations()), labels.Merge(nil, child.GetLabels()) // never nil, so that absent equals empty
	maps.DeleteFunc(annotations, func(name, _ string) bool {
		return name == madeFromAnnotation || name == decoratorAnnotation || slices.Contains(lastApplied, name)
	})
	delete(childLabels, generatedLabel)
	child.SetAnnotations(annotations)
	child.SetLabels(childLabels)
	return child
}

func (f *childSet) write(ctx context.Context, e edit, children map[kube.ID]object) error {
	o, err := f.change(ctx, e, nil)
	if err != nil {
		return err
	}
	id := kube.IDOf(e.wanted)
	if !o.replace {
		o.child.SetManagedFields(nil)
		children[id], f.applied[id] = o.child, applied{wanted: digestOf(e.wanted), result: contentOf(o.child), resourceVersion: o.child.GetResourceVersion()}
		return nil
	}
	// The replacement is created once the child is gone. After a conflict, someone else has changed it, so the next pass compares again.
	delete(children, id)
	f.applied[id] = applied{resourceVersion: "gone"} // which no cached copy has
	if err = f.delete(ctx, o.child); apierrors.IsConflict(err) {
		return nil
	}
	return err
}

var errDisowned = errors.New("it was deleted or disowned while sync ran")

// retryWhileOwned retries a write after a conflict, with the live child, as long as the parent controls it.
func (f *childSet) retryWhileOwned(ctx context.Context, child object, write func(object) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := write(child)
		if !apierrors.IsConflict(err) {
			return err
		}
		live, unread := f.get(ctx, f.env.APIReader, kube.IDOf(child))
		if live == nil || !f.owns(live) {
			return cmp.Or(unread, errDisowned)
		}
		child = live
		return err
	})
}

// delete ends in a conflict if the child has changed since it was read.
func (f *childSet) delete(ctx context.Context, child object) error {
	as := client.Preconditions{UID: new(child.GetUID()), ResourceVersion: new(child.GetResourceVersion())}
	return client.IgnoreNotFound(f.env.Client.Delete(ctx, child, as, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// isInvalid reports whether err is permanent. Other errors may end, for example once another child has created the namespace.
func isInvalid(err error) bool {
	_, immutable := errors.AsType[immutableError](err)
	return immutable || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// isDenial recognizes denials by webhooks and policies from the API server's message, since they choose their own status codes.
func isDenial(err error) bool {
	return apierrors.IsForbidden(err) || err != nil && (strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request"))
}

func refused(e edit, err error) error {
	return syncError{error: fmt.Errorf("applying %s: %w", kube.IDOf(e.wanted), err), reason: reasonChildRefused}
}

func notOurs(id kube.ID) error {
	return syncError{error: fmt.Errorf("%s exists and is not this parent's, so it is left alone; delete it, or give the child another name", id), reason: reasonChildNotOurs}
}
