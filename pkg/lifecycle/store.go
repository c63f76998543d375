package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/internal/kube"
)

func (r *Reconciler[T]) empty() T { return r.prototype.DeepCopyObject().(T) }

// emptyList is of the same form as the prototype, so that it is served by the same cache.
func (r *Reconciler[T]) emptyList() (client.ObjectList, error) {
	kind := r.kind.GroupVersion().WithKind(r.kind.Kind + "List")
	if _, ok := client.Object(r.prototype).(runtime.Unstructured); ok {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		return list, nil
	}
	typed, err := r.client.Scheme().New(kind)
	if list, ok := typed.(client.ObjectList); ok {
		return list, nil
	}
	return nil, errors.Join(fmt.Errorf("register %s in the client's scheme", kind.Kind), err)
}

// snapshot copies object by way of JSON, so that values compare as the API server would see them.
func snapshot(object client.Object, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	content := &unstructured.Unstructured{}
	err = json.Unmarshal(data, &content.Object)
	content.SetGroupVersionKind(kind)
	return content, err
}

// save writes object's changes since stored. Status is written last, since it reports that the rest is stored.
func (r *Reconciler[T]) save(ctx context.Context, stored *unstructured.Unstructured, object T, paused metav1.Condition) error {
	wanted, err := snapshot(object, r.kind)
	if err != nil {
		return err
	}
	paused.ObservedGeneration, paused.LastTransitionTime = stored.GetGeneration(), metav1.Now()
	if before := pausedCondition(stored); before.Status == paused.Status {
		paused.LastTransitionTime = before.LastTransitionTime
	}
	if err := setPausedCondition(wanted, paused); err != nil {
		return err
	}
	deleting := object.GetDeletionTimestamp() != nil
	if deleting && !controllerutil.ContainsFinalizer(object, r.opts.Finalizer) {
		return client.IgnoreNotFound(r.saveLast(ctx, stored, object, wanted))
	}
	if _, stored, err = r.saveObject(ctx, stored, object); err == nil {
		_, err = r.saveStatus(ctx, stored, wanted)
	}
	if deleting {
		return client.IgnoreNotFound(err)
	}
	return err
}

// saveLast removes our finalizer. No pass follows that could repeat a write, so here status goes first, if another
// finalizer keeps the object. A status that its schema refuses does not hold up the deletion.
func (r *Reconciler[T]) saveLast(ctx context.Context, stored *unstructured.Unstructured, object T, wanted *unstructured.Unstructured) error {
	var refused error
	if len(object.GetFinalizers()) > 0 {
		switch written, err := r.saveStatus(ctx, stored, wanted); {
		case err == nil:
			stored = stored.DeepCopy()
			stored.SetResourceVersion(written.GetResourceVersion())
			object.SetResourceVersion(written.GetResourceVersion())
		case apierrors.IsInvalid(err):
			refused = err
		default:
			return err
		}
	}
	_, _, err := r.saveObject(ctx, stored, object)
	return cmp.Or(err, refused)
}

// saveObject writes all but status. It returns the object as it is stored now, in both forms.
func (r *Reconciler[T]) saveObject(ctx context.Context, stored *unstructured.Unstructured, object T) (T, *unstructured.Unstructured, error) {
	wanted, err := snapshot(object, r.kind)
	if err != nil {
		return object, nil, err
	}
	patch, err := diff(stored, withStatusOf(wanted, stored))
	if patch == nil {
		return object, stored, err
	}
	object = r.named(stored)
	if err := r.client.Patch(ctx, object, patch); err != nil {
		return object, nil, fmt.Errorf("writing it: %w", err)
	}
	r.wrote(object)
	stored, err = snapshot(object, r.kind)
	return object, stored, err
}

// saveStatus returns the object as it is stored now.
func (r *Reconciler[T]) saveStatus(ctx context.Context, stored, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	patch, err := diff(stored, withStatusOf(stored, wanted))
	if patch == nil {
		return stored, err
	}
	object := r.named(stored)
	if err := r.client.Status().Patch(ctx, object, patch); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("it is gone, or its CRD needs the status subresource: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("writing its status: %w", err)
	}
	r.wrote(object)
	if stored, err = snapshot(object, r.kind); err == nil && pausedCondition(stored).Status != pausedCondition(wanted).Status {
		return nil, errors.New("its Paused condition was not kept; add status.conditions to the kind's CRD and Go type")
	}
	return stored, err
}

// longestLag is short, since a restore of etcd can make versions start again.
const longestLag = 5 * time.Second

func (r *Reconciler[T]) wrote(object T) {
	r.written.Set(object.GetUID(), object.GetResourceVersion(), longestLag)
}

// predatesOurWrite reports whether the cache lags behind our last write. A pass on such an object would end in a conflict.
func (r *Reconciler[T]) predatesOurWrite(object T) bool {
	written, recently := r.written.Get(object.GetUID())
	if !recently {
		return false
	}
	order, _ := resourceversion.CompareResourceVersion(object.GetResourceVersion(), written.(string)) // 0 if they have no order
	return order < 0
}

// named returns an object to decode a response into. One with content would keep what the response lacks.
func (r *Reconciler[T]) named(like metav1.Object) T {
	object := r.empty()
	object.SetNamespace(like.GetNamespace())
	object.SetName(like.GetName())
	return object
}

// diff returns nil if nothing differs. The patch fails on a newer object, since a merge patch replaces lists whole.
func diff(from, to *unstructured.Unstructured) (client.Patch, error) {
	if reflect.DeepEqual(from, to) {
		return nil, nil
	}
	return kube.MergePatch(from, to)
}

func withStatusOf(object, other *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(object.Object)
	delete(content, "status")
	if status, found := other.Object["status"]; found {
		content["status"] = status
	}
	return &unstructured.Unstructured{Object: content}
}

// conditions returns object's conditions, and the place of Paused among them or -1.
// They stay as they are, since those of others may have more than the standard fields.
func conditions(object *unstructured.Unstructured) ([]any, int) {
	all, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	return all, slices.IndexFunc(all, func(c any) bool {
		fields, _ := c.(map[string]any)
		return fields["type"] == ConditionPaused
	})
}

// pausedCondition is zero if there is none.
func pausedCondition(object *unstructured.Unstructured) (c metav1.Condition) {
	if all, i := conditions(object); i >= 0 {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(all[i].(map[string]any), &c) // a malformed one is replaced
	}
	return c
}

func setPausedCondition(object *unstructured.Unstructured, c metav1.Condition) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&c)
	if err != nil {
		return err
	}
	all, i := conditions(object)
	if i < 0 {
		all = append(all, fields)
	} else {
		all[i] = fields
	}
	if object.Object["status"] == nil {
		delete(object.Object, "status") // a null is no map to set a field in
	}
	return unstructured.SetNestedSlice(object.Object, all, "status", "conditions")
}
