package subscriber

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/kube"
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
	Release   *v1alpha1.RunRelease       `json:"release,omitempty"`
	Objects   []v1alpha1.ReleaseObject   `json:"objects,omitempty"`
	Deadline  metav1.Time                `json:"deadline"`
	Attempt   int32                      `json:"attempt"`
	// Truncated is set if objects or oldObject, or also the content of object, had to be left out.
	Truncated bool `json:"truncated,omitempty"`
}

// documents reads what subscribers are told.
type documents struct {
	live    client.Reader
	objects *kube.Client
}

// of returns the JSON that a step's subscriber receives, in about limit bytes at most.
func (ds documents) of(ctx context.Context, step Step, limit int) ([]byte, error) {
	run := step.Run
	object, err := ds.objectOf(ctx, run)
	if err != nil {
		return nil, err
	}
	object = change.Redacted(object)
	d := document{
		Run: run.Name, Hook: step.Hook, Event: run.Spec.Event, Object: object,
		User: run.Spec.Requester, Versions: hookrun.ChangeOf(&run.Spec).Versions, Deadline: step.Deadline, Attempt: step.Attempt,
	}
	if run.Spec.Release != nil {
		whole, err := store.ReadChange(ctx, ds.live, run)
		if err != nil {
			return nil, err
		}
		d.Release, d.Objects = run.Spec.Release, whole.Objects
		return d.encode(limit)
	}
	switch run.Spec.Event {
	case v1alpha1.BeforeDelete, v1alpha1.Finalize:
		d.OldObject = object
	case v1alpha1.BeforeUpdate, v1alpha1.BeforeScaleUp, v1alpha1.BeforeScaleDown:
		whole, err := store.ReadChange(ctx, ds.live, run)
		if err != nil {
			return nil, err
		}
		d.Replicas = whole.Replicas
		if whole.Patch != nil {
			d.OldObject = object
			d.Object, err = change.Patched(object, whole.Patch)
		} else if whole.Revert != nil {
			d.OldObject, err = change.Patched(object, whole.Revert)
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
	case d.OldObject == nil && d.Objects == nil:
		whole := d.Object
		d.Object = &unstructured.Unstructured{}
		d.Object.SetGroupVersionKind(whole.GroupVersionKind())
		d.Object.SetNamespace(whole.GetNamespace())
		d.Object.SetName(whole.GetName())
		d.Object.SetUID(whole.GetUID())
		d.Truncated = true
		return json.Marshal(d)
	}
	d.OldObject, d.Objects, d.Truncated = nil, nil, true
	return d.encode(limit)
}

// objectOf returns the live object of run, or the one that a held create asks for.
func (ds documents) objectOf(ctx context.Context, run *v1alpha1.HookRun) (*unstructured.Unstructured, error) {
	if ref := run.Spec.Object; hookrun.IsHelmRelease(ref) {
		return kube.NewObject(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), ref.Namespace, ref.Name), nil
	}
	if run.Spec.Object.UID != "" {
		object, err := ds.objects.Get(ctx, run.Spec.Object)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", hookrun.Describe(run.Spec.Object), err)
		}
		return object, nil
	}
	whole, err := store.ReadChange(ctx, ds.live, run)
	if err != nil {
		return nil, err
	}
	if whole.Patch == nil {
		return nil, errors.New("the run does not say what is to be created")
	}
	return change.Decode(*whole.Patch)
}
