package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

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

// converge makes the children those that are wanted, and leaves them in f.observed. It prunes only once all others stand.
func (f *family) converge(ctx context.Context, a answer) error {
	if a.keepChildren {
		f.keep()
		return nil
	}
	wanted, children := a.children, f.byID()
	edits, err := f.plan(ctx, wanted, children)
	if err != nil {
		return err
	}
	if err := f.rehearse(ctx, edits); err != nil {
		return err
	}
	stays := map[kube.ID]applied{}
	for _, child := range wanted {
		stays[kube.IDOf(child)] = applied{}
	}
	unwanted := slices.DeleteFunc(slices.Clone(f.observed), func(child object) bool {
		_, ok := stays[kube.IDOf(child)]
		return ok || child.GetDeletionTimestamp() != nil
	})
	if len(unwanted) > 0 {
		if err := f.rehearseStatus(ctx, a.status); err != nil {
			return err
		}
	}
	defer func() { f.observed = slices.SortedFunc(maps.Values(children), compareObjects) }()
	for _, e := range edits {
		if err := f.write(ctx, e, children); err != nil {
			return refused(e, err)
		}
	}

	for id := range stays {
		stays[id] = f.applied[id]
	}
	f.applied = stays
	for _, child := range unwanted {
		if err := f.whileOurs(ctx, child, func(child object) error { return f.delete(ctx, child) }); err != nil && !errors.Is(err, errDisowned) {
			return setback{error: fmt.Errorf("deleting %s, which is no longer wanted: %w", kube.IDOf(child), err), reason: reasonChildRefused}
		}
	}
	return nil
}

// keep takes the children that exist for those that are wanted.
func (f *family) keep() {
	stays := map[kube.ID]applied{}
	for _, child := range f.observed {
		if id := kube.IDOf(child); child.GetDeletionTimestamp() == nil {
			stays[id] = f.applied[id]
		}
	}
	f.applied = stays
}

func (f *family) plan(ctx context.Context, wanted []object, children map[kube.ID]object) (edits []edit, err error) {
	for _, child := range wanted {
		id := kube.IDOf(child)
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
		case kind.update == v1alpha1.UpdateRecreate && stored.GetGeneration() == 1 && stored.GetAnnotations()[madeFromAnnotation] == digestOf(child).String():
			// Any difference is the work of admission, which would do the same to each successor.
		case last.wanted != digestOf(child) || last.result != contentOf(stored):
			edits = append(edits, edit{child, stored})
		}
	}
	return edits, nil
}

// rehearse finds a child that the API server will refuse, before others have changed. The first needs no trial.
func (f *family) rehearse(ctx context.Context, edits []edit) error {
	for i := 1; i < len(edits); i++ {
		_, err := f.change(ctx, edits[i], []string{metav1.DryRunAll})
		if byAdmission := isDenial(err); isInvalid(err) && !byAdmission || byAdmission && !slices.ContainsFunc(edits[:i], mayPermit) {
			return refused(edits[i], err)
		}
	}
	return nil
}

// rehearseStatus finds a status that does not fit the CRD. That takes a request, so it is kept for answers that would delete.
func (f *family) rehearseStatus(ctx context.Context, status map[string]any) error {
	parent := f.parent.DeepCopy()
	setStatus(parent, status, nil, time.Now())
	if err := f.env.Client.Status().Patch(ctx, parent, client.MergeFrom(f.parent), client.DryRunAll); apierrors.IsInvalid(err) {
		return misfit(err)
	}
	return nil
}

func misfit(err error) setback {
	return setback{error: fmt.Errorf("the status that sync gave does not fit the CRD: %w", err), reason: reasonSyncFailed}
}

// mayPermit reports whether admission may let a later child in once e is made: a Pod needs its ServiceAccount, or room.
func mayPermit(e edit) bool {
	return e.stored == nil || slices.Contains([]string{"Namespace", "ResourceQuota", "LimitRange"}, e.wanted.GetKind())
}
