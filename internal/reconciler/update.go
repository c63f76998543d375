package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"interlock.dev/interlock/internal/claim"
)

// Without strict validation, the API server would drop a misspelt field in silence.
const (
	asReconciler = client.FieldOwner(fieldManager)
	strictly     = client.FieldValidation(metav1.FieldValidationStrict)
)

// immutableError says that the stored child cannot be changed into what is wanted.
type immutableError struct{ error }

func (e immutableError) Unwrap() error { return e.error }

// update changes one stored child into what is wanted.
type update struct {
	client client.Writer
	// stored has its managedFields.
	wanted, stored object
	owners         ownership
}

func newUpdate(c client.Writer, wanted, stored object, parent types.UID) update {
	wanted = wanted.DeepCopy()
	moveStringData(wanted)
	return update{c, wanted, stored, ownershipOf(stored, parent)}
}

// run returns the child as the API server has it then. It ends in a conflict if the child has changed since it was read.
func (u update) run(ctx context.Context, options ...client.PatchOption) (object, error) {
	if u.owners.inherited {
		defaults, err := u.staleDefaults(ctx)
		if err != nil {
			return nil, err
		}
		reset := u
		reset.owners.ours = u.owners.ours.Union(defaults)
		// In a Pod, a Job or a PersistentVolumeClaim, fields without an owner are immutable, and so cannot be stale.
		if result, _, err := reset.patch(ctx, nil, options...); !failsValidation(err) {
			return result, err
		}
	}
	result, kept, invalid := u.patch(ctx, nil, options...)
	if !failsValidation(invalid) {
		return result, invalid
	}
	if isUndecodable(invalid) {
		// That error quotes the whole object, which may be a Secret. A create's names only the field.
		if _, err := create(ctx, u.client, u.wanted, client.DryRunAll); apierrors.IsBadRequest(err) {
			return nil, err
		}
		return nil, apierrors.NewBadRequest("a field is unknown or has the wrong type; check the child with `kubectl create --dry-run=server`")
	}

	// Another manager's field may conflict with one from sync, as a probe's exec does with httpGet. Then sync wins.
	kept = slices.DeleteFunc(kept, func(path fieldpath.Path) bool { return nameAt(path, 0) == "metadata" || nameAt(path, 0) == "status" })
	if len(kept) == 0 {
		return nil, immutableError{invalid}
	}
	if _, _, err := u.patch(ctx, kept, client.DryRunAll); failsValidation(err) {
		return nil, immutableError{invalid}
	} else if err != nil {
		return nil, err
	}
	excluded, err := u.excluded(ctx, nil, kept)
	if err != nil {
		return nil, err
	}
	result, _, err = u.patch(ctx, excluded, options...)
	return result, err
}

// excluded finds by bisection which of suspects must go, given that dropping all of them and dropped is enough.
func (u update) excluded(ctx context.Context, dropped, suspects []fieldpath.Path) ([]fieldpath.Path, error) {
	if _, _, err := u.patch(ctx, dropped, client.DryRunAll); !failsValidation(err) {
		return nil, err
	} else if len(suspects) == 1 {
		return suspects, nil
	}
	left, right := suspects[:len(suspects)/2], suspects[len(suspects)/2:]
	left, err := u.excluded(ctx, slices.Concat(dropped, right), left)
	if err != nil {
		return nil, err
	}
	right, err = u.excluded(ctx, slices.Concat(dropped, left), right)
	return slices.Concat(left, right), err
}

// staleDefaults returns the fields of an inherited child that have no owner, apart from those that admission or
// allocation would give a new child too. A dry run under another name shows which those are.
func (u update) staleDefaults(ctx context.Context) (*fieldpath.Set, error) {
	unowned := u.owners.unowned()
	if unowned.Empty() {
		return unowned, nil
	}
	probe := u.wanted.DeepCopy()
	probe.SetGenerateName(probe.GetName()[:1] + "-")
	probe.SetName("")
	probe, err := create(ctx, u.client, probe, client.DryRunAll)
	if isInvalid(err) || isDenial(err) {
		return fieldpath.NewSet(), nil // refused by a quota, or for its name, so the defaults are unknown
	} else if err != nil {
		return nil, err
	}
	added := fieldsOf(probe)
	for _, entry := range probe.GetManagedFields() {
		added = added.Difference(setOf(entry))
	}
	return unowned.Difference(added), nil
}

// patch replaces the child, but keeps a claimed switch as it is. It also returns the fields of other managers that it kept.
func (u update) patch(ctx context.Context, dropped []fieldpath.Path, options ...client.PatchOption) (object, []fieldpath.Path, error) {
	m := merger{ownership: u.owners, dropped: fieldpath.NewSet(dropped...)}
	next := &unstructured.Unstructured{Object: m.mergeMap(nil, m.all, u.wanted.DeepCopy().Object, u.stored.Object)}
	record, _ := claim.Read(u.stored) // a damaged record has no claims
	for _, held := range record.Switches {
		if value := held.Read(u.stored.Object); value != nil {
			_ = unstructured.SetNestedField(next.Object, runtime.DeepCopyJSONValue(value), held.Path...) // the API server explains a malformed child
		}
	}
	next.SetManagedFields(nil)
	if u.owners.inherited {
		next.SetManagedFields(u.owners.managedFields(next.GetAPIVersion()))
	}
	if err := resetService(next, u.stored); err != nil {
		return nil, nil, err
	}
	// A patch, because Reconcilers are not given the right to update.
	body, err := json.Marshal([]map[string]any{{"op": "replace", "path": "", "value": next.Object}})
	if err != nil {
		return nil, nil, err
	}
	err = u.client.Patch(ctx, next, client.RawPatch(types.JSONPatchType, body), append(options, asReconciler, strictly)...)
	slices.SortFunc(m.kept, fieldpath.Path.Compare)
	return next, m.kept, err
}

func create(ctx context.Context, c client.Writer, wanted object, options ...client.CreateOption) (object, error) {
	child := wanted.DeepCopy()
	return child, c.Create(ctx, child, append(options, asReconciler, strictly)...)
}

// failsValidation is false for a policy's denial, which must not be got round by dropping a field or the child.
func failsValidation(err error) bool { return apierrors.IsInvalid(err) && !isDenial(err) }

func isUndecodable(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Details != nil && slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "patch" })
}
