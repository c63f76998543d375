package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// document is what a subscriber receives.
type document struct {
	Run       string                     `json:"run"`
	Hook      string                     `json:"hook"`
	Event     v1alpha1.Event             `json:"event"`
	Object    *unstructured.Unstructured `json:"object"`
	OldObject *unstructured.Unstructured `json:"oldObject"`
	User      string                     `json:"user"`
	Replicas  *v1alpha1.Replicas         `json:"replicas,omitempty"`
	Versions  *v1alpha1.Versions         `json:"versions,omitempty"`
	Deadline  metav1.Time                `json:"deadline"`
	Attempt   int32                      `json:"attempt"`
	// Truncated is set if oldObject, or also the content of object, had to be left out.
	Truncated bool `json:"truncated,omitempty"`
}

// documentOf returns the JSON that a step's subscriber receives, in about limit bytes at most.
func (c *cluster) documentOf(ctx context.Context, run *v1alpha1.HookRun, step v1alpha1.Step, limit int) ([]byte, error) {
	object, err := c.objectOf(ctx, run)
	if err != nil {
		return nil, err
	}
	object = shown(object)
	d := document{
		Run: run.Name, Hook: step.Hook, Event: run.Spec.Event, Object: object,
		User: run.Spec.Requester, Versions: changeIn(&run.Spec).Versions, Deadline: step.Deadline, Attempt: step.Attempt,
	}
	switch run.Spec.Event {
	case v1alpha1.BeforeDelete, v1alpha1.Finalize:
		d.OldObject = object
	case v1alpha1.BeforeUpdate, v1alpha1.BeforeScaleUp, v1alpha1.BeforeScaleDown:
		change, err := c.changeOf(ctx, run)
		if err != nil {
			return nil, err
		}
		if d.Replicas = change.Replicas; change.Patch != nil {
			d.OldObject = object
			d.Object, err = patched(object, change.Patch)
		} else if change.Revert != nil {
			d.OldObject, err = patched(object, change.Revert)
		}
		if err != nil {
			return nil, err
		}
	}
	return d.encode(limit)
}

// encode gives up content before it gives up on the limit: an object must not escape its hook by its size.
func (d document) encode(limit int) ([]byte, error) {
	content, err := json.Marshal(d)
	switch {
	case err != nil || len(content) <= limit:
		return content, err
	case d.OldObject == nil:
		whole := d.Object
		d.Object = &unstructured.Unstructured{}
		d.Object.SetGroupVersionKind(whole.GroupVersionKind())
		d.Object.SetNamespace(whole.GetNamespace())
		d.Object.SetName(whole.GetName())
		d.Object.SetUID(whole.GetUID())
		d.Truncated = true
		return json.Marshal(d)
	}
	d.OldObject, d.Truncated = nil, true
	return d.encode(limit)
}

// objectOf returns the live object of run, or the one that a held create asks for.
func (c *cluster) objectOf(ctx context.Context, run *v1alpha1.HookRun) (*unstructured.Unstructured, error) {
	if run.Spec.Object.UID != "" {
		object, err := c.objects.Get(ctx, run.Spec.Object)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", Describe(run.Spec.Object), err)
		}
		return object, nil
	}
	change, err := c.changeOf(ctx, run)
	if err != nil {
		return nil, err
	}
	if change.Patch == nil {
		return nil, errors.New("the run does not say what is to be created")
	}
	return decode(*change.Patch)
}

// changeOf reads live, since the cache has no patches.
func (c *cluster) changeOf(ctx context.Context, run *v1alpha1.HookRun) (*v1alpha1.RunChange, error) {
	whole := &v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Change: &v1alpha1.RunChange{}}}
	if err := c.live.Get(ctx, client.ObjectKeyFromObject(run), whole); err != nil {
		return nil, fmt.Errorf("reading HookRun %s: %w", run.Name, err)
	}
	return whole.Spec.Change, nil
}

// maxCachedFields is enough for the fields of most updates, which then need not be read again for each request.
const maxCachedFields = 1 << 10

// TrimRun is the cache's transform for HookRuns. Tenants choose how large a patch is, so none is kept in memory.
func TrimRun(object any) (any, error) {
	if run, ok := object.(*v1alpha1.HookRun); ok {
		if run.ManagedFields = nil; run.Spec.Change != nil {
			run.Spec.Change.Patch, run.Spec.Change.Revert = nil, nil
			if sizeOfFields(run.Spec.Change.Fields) > maxCachedFields {
				run.Spec.Change.Fields = nil
			}
		}
	}
	return object, nil
}

func patched(object *unstructured.Unstructured, patch *runtime.RawExtension) (*unstructured.Unstructured, error) {
	content, err := object.MarshalJSON()
	if err == nil {
		content, err = jsonpatch.MergePatch(content, patch.Raw)
	}
	if err != nil {
		return nil, fmt.Errorf("applying the change: %w", err)
	}
	return decode(runtime.RawExtension{Raw: content})
}
