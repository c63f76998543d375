package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

const (
	// fieldManager is the same for all Reconcilers, so that one can succeed another.
	fieldManager = "interlock-reconciler"
	// madeFromAnnotation has the digest of what was wanted when a child of a Recreate kind was made.
	madeFromAnnotation = "interlock.dev/made-from"
)

// edit is one child that may have to be written. stored is nil if there is none yet.
type edit struct{ wanted, stored object }

// converge makes the children match the response, and updates f.observed. It deletes unwanted children only after all writes have succeeded.
func (f *childSet) converge(ctx context.Context, resp syncResponse) error {
	if resp.keepChildren {
		f.track(slices.DeleteFunc(slices.Clone(f.observed), isDeleting))
		return nil
	}
	wanted, children := resp.children, byID(f.observed)
	edits, failure, err := f.plan(ctx, wanted, children)
	// Metacontroller's servers list children in any order, and count on one namespace not holding up the others.
	goOn := f.role.predecessor != nil
	if err != nil || failure != nil && !goOn {
		return cmp.Or(err, failure)
	}
	if edits, err = f.pace(ctx, wanted, edits, children); err != nil {
		return err
	}
	if !goOn {
		if err := f.dryRunEdits(ctx, edits); err != nil {
			return err
		}
	}
	wantedByID := byID(wanted)
	unwanted := slices.DeleteFunc(slices.Clone(f.observed), func(child object) bool { return wantedByID[kube.IDOf(child)] != nil || isDeleting(child) })
	if len(unwanted) > 0 && !f.role.plain {
		if err := f.dryRunStatus(ctx, resp.status); err != nil {
			return err
		}
	}
	defer func() { f.observed = slices.SortedFunc(maps.Values(children), compareObjects) }()
	for _, e := range edits {
		if err := f.write(ctx, e, children); err != nil {
			if failure = cmp.Or(failure, refused(e, err)); !goOn {
				break
			}
		}
	}
	if failure != nil {
		return failure
	}

	f.track(wanted)
	for _, child := range unwanted {
		if err := f.retryWhileOwned(ctx, child, func(child object) error { return f.delete(ctx, child) }); err != nil && !errors.Is(err, errDisowned) {
			return syncError{error: fmt.Errorf("deleting %s, which is no longer wanted: %w", kube.IDOf(child), err), reason: reasonChildRefused}
		}
	}
	return nil
}

func isDeleting(o object) bool { return o.GetDeletionTimestamp() != nil }

// track makes f.applied cover exactly the wanted children.
func (f *childSet) track(wanted []object) {
	tracked := map[kube.ID]applied{}
	for id := range byID(wanted) {
		tracked[id] = f.applied[id]
	}
	f.applied = tracked
}

// plan returns the children that may have to be written. taken is about the first whose name is another object's, and which is left out.
func (f *childSet) plan(ctx context.Context, wanted []object, children map[kube.ID]object) (edits []edit, taken, _ error) {
	for _, child := range wanted {
		id := kube.IDOf(child)
		kind, _ := f.kindOf(child)
		if children[id] == nil {
			// If the cache still has a child of ours, it is out of date: observe has found that the child is gone.
			switch other, err := f.get(ctx, f.env.Client, id); {
			case err != nil:
				return nil, nil, err
			case other == nil, f.owns(other):
			case !f.role.mayAdopt(f.parent, other):
				taken = cmp.Or(taken, notOurs(id))
				continue
			default:
				if err := f.adoptOrphan(ctx, other); err != nil {
					return nil, nil, err
				}
				children[id] = other
			}
		}
		switch stored, last := children[id], f.applied[id]; {
		case stored == nil:
			edits = append(edits, edit{wanted: child})
		case stored.GetDeletionTimestamp() != nil, kind.update == v1alpha1.UpdateOnDelete:
		case kind.strategy() == v1alpha1.UpdateRecreate && stored.GetGeneration() == 1 && stored.GetAnnotations()[madeFromAnnotation] == digestOf(child).String():
			// Any difference comes from admission, which would change a replacement in the same way.
		case last.outdated || last.wanted != digestOf(child) || last.result != contentOf(stored):
			edits = append(edits, edit{child, stored})
		}
	}
	return edits, taken, nil
}

// dryRunEdits finds a child that the API server will refuse, before any child is changed. The first edit is written first, so it needs no dry run.
func (f *childSet) dryRunEdits(ctx context.Context, edits []edit) error {
	for i := 1; i < len(edits); i++ {
		_, err := f.change(ctx, edits[i], []string{metav1.DryRunAll})
		if byAdmission := isDenial(err); isInvalid(err) && !byAdmission || byAdmission && !slices.ContainsFunc(edits[:i], mayPermit) {
			return refused(edits[i], err)
		}
	}
	return nil
}

// dryRunStatus finds a status that does not fit the CRD. It costs a request, so it is used only before children are deleted.
func (f *childSet) dryRunStatus(ctx context.Context, status map[string]any) error {
	parent := f.parent.DeepCopy()
	setStatus(parent, status, nil, f.now)
	if err := f.env.Client.Status().Patch(ctx, parent, client.MergeFrom(f.parent), client.DryRunAll); apierrors.IsInvalid(err) {
		return invalidStatus(err)
	}
	return nil
}

func invalidStatus(err error) syncError {
	return syncError{error: fmt.Errorf("the status that sync gave does not fit the CRD: %w", err), reason: reasonSyncFailed}
}

// mayPermit reports whether e could make admission accept a later child. For example, a Pod needs its ServiceAccount, or quota.
func mayPermit(e edit) bool {
	return e.stored == nil || slices.Contains([]string{"Namespace", "ResourceQuota", "LimitRange"}, e.wanted.GetKind())
}
