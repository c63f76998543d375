package reconciler

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/pkg/engine"
)

// fieldManager is the same for all Reconcilers, so that one can succeed another.
const fieldManager = "interlock-reconciler"

type digest [sha256.Size]byte

func digestOf(content any) digest {
	text, _ := json.Marshal(content) // it came from JSON
	return sha256.Sum256(text)
}

// contentOf leaves out what changes although nobody has touched what we apply.
func contentOf(child object) digest {
	content := maps.Clone(child.Object)
	delete(content, "status")
	content["metadata"] = []any{child.GetUID(), child.GetLabels(), child.GetAnnotations(), child.GetOwnerReferences(), child.GetFinalizers()}
	return digestOf(content)
}

// applied is what we last made of a child. While both digests stand, applying it again would change nothing.
// That is exact where comparing fields is not, since the API server defaults and normalizes them.
type applied struct {
	wanted, result digest
	// resourceVersion is that of our last write, until the cache has it.
	resourceVersion string
}

// family is one parent with its children, for one pass.
type family struct {
	question
	env *engine.Env
	// applied has the children that the last answer wanted.
	applied map[hold.ID]applied
}

// observe finds the parent's children. It goes to the API server only for those that we wrote a moment ago.
func (f *family) observe(ctx context.Context) error {
	for _, kind := range f.kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		// The namespace matters: anyone can name our parent as the owner of their object.
		if err := f.env.Client.List(ctx, list, client.InNamespace(f.parent.GetNamespace()), client.MatchingFields{engine.OwnerIndex: string(f.parent.GetUID())}); err != nil {
			return fmt.Errorf("listing its children of kind %s: %w", kind.Kind, err)
		}
		for i := range list.Items {
			f.observed = append(f.observed, &list.Items[i])
		}
	}
	found := f.byID()
	for id, last := range f.applied {
		if last.resourceVersion == "" {
			continue
		}
		if cached := found[id]; cached != nil && !older(cached.GetResourceVersion(), last.resourceVersion) {
			last.resourceVersion = ""
		} else if live, err := f.get(ctx, f.env.APIReader, id); err != nil {
			return err
		} else if delete(found, id); live != nil {
			found[id] = live
		}
		f.applied[id] = last
	}
	f.observed = slices.DeleteFunc(slices.SortedFunc(maps.Values(found), compareObjects), func(child object) bool { return !metav1.IsControlledBy(child, f.parent) })
	return nil
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return order < 0 || err != nil && a != b
}

func (f *family) byID() map[hold.ID]object {
	byID := make(map[hold.ID]object, len(f.observed))
	for _, child := range f.observed {
		byID[hold.IDOf(child)] = child
	}
	return byID
}

// get returns nil if there is no such object.
func (f *family) get(ctx context.Context, reader client.Reader, id hold.ID) (object, error) {
	child := &unstructured.Unstructured{}
	child.SetGroupVersionKind(id.GroupKind().WithVersion("any"))
	kind, _ := f.kindOf(child)
	child.SetGroupVersionKind(kind.GroupVersionKind)
	if err := reader.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, child); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", id, err)
	}
	child.SetManagedFields(nil)
	return child, nil
}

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
			if err := f.delete(ctx, child); err != nil {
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
		e := edits[i]
		_, err := f.apply(ctx, e, client.DryRunAll)
		if e.recreate && apierrors.IsInvalid(err) {
			err = f.trySuccessor(ctx, e)
		}
		if isInvalid(err) || apierrors.IsForbidden(err) && !slices.ContainsFunc(edits[:i], mayPermit) {
			return refused(e, err)
		}
	}
	return nil
}

// mayPermit reports whether admission may let a later child in once e is made: a Pod needs its ServiceAccount, or room.
func mayPermit(e edit) bool {
	return e.stored == nil || slices.Contains([]string{"Namespace", "ResourceQuota", "LimitRange"}, e.wanted.GetKind())
}

// trySuccessor works while the child is still there, since validation comes before the check for a name that is taken.
func (f *family) trySuccessor(ctx context.Context, e edit) error {
	return f.env.Client.Create(ctx, e.wanted.DeepCopy(), client.DryRunAll)
}

func (f *family) write(ctx context.Context, e edit, children map[hold.ID]object) error {
	id := hold.IDOf(e.wanted)
	var options []client.ApplyOption
	if e.recreate {
		options = append(options, client.DryRunAll)
	}
	result, err := f.apply(ctx, e, options...)
	if e.recreate && (apierrors.IsInvalid(err) || err == nil && contentOf(result) != contentOf(e.stored)) {
		// Its successor is made when it has gone.
		if err := f.trySuccessor(ctx, e); isInvalid(err) {
			return err
		}
		delete(children, id)
		f.applied[id] = applied{resourceVersion: "gone"} // which no cached copy has
		return f.delete(ctx, e.stored)
	}
	if err != nil {
		return err
	}
	children[id], f.applied[id] = result, applied{digestOf(e.wanted), contentOf(result), result.GetResourceVersion()}
	return nil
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

func (f *family) delete(ctx context.Context, child object) error {
	err := f.env.Client.Delete(ctx, child, client.Preconditions{UID: new(child.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if apierrors.IsConflict(err) {
		return nil // the name is another object's by now
	}
	return client.IgnoreNotFound(err)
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
