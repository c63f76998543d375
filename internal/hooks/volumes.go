package hooks

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
)

// Kubernetes accepts the delete of a claim or a volume that is in use, and removes it only when that use ends.
// All that is written until then would be missing from a backup, so backups wait for the use to end first.

const claimKind, volumeKind = "PersistentVolumeClaim", "PersistentVolume"

// mustBeUnused reports whether a run's http and job steps wait until nothing uses its object. In a namespace's
// delete they cannot, since the Pods go only once that delete is accepted.
func mustBeUnused(spec *v1alpha1.HookRunSpec) bool {
	object := spec.Object
	return spec.Event == v1alpha1.BeforeDelete && spec.DeletedWith == nil && !Stored(spec) &&
		object.APIVersion == "v1" && (object.Kind == claimKind || object.Kind == volumeKind)
}

// checkUnused returns an error that names what uses the claim or volume, or says why that cannot be told.
func (c *cluster) checkUnused(ctx context.Context, ref v1alpha1.ObjectReference) error {
	if ref.Kind == volumeKind {
		return c.checkUnbound(ctx, ref)
	}
	pods, err := c.objects.Resolve(ctx, podKind)
	if err != nil {
		return err
	}
	active := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
	for object, err := range c.objects.List(ctx, pods, ref.Namespace, active) {
		var pod corev1.Pod
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod)
		}
		if err != nil {
			return fmt.Errorf("cannot tell whether a Pod uses the claim: %w", err)
		}
		if writesTo(&pod, ref.Name) && !c.ownWork(object, "") {
			return fmt.Errorf("waits for Pod %s/%s, which could still write to the claim; stop it first", pod.Namespace, pod.Name)
		}
	}
	return nil
}

func writesTo(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if source := v.PersistentVolumeClaim; source != nil {
			return source.ClaimName == claim && !source.ReadOnly
		}
		return v.Ephemeral != nil && pod.Name+"-"+v.Name == claim
	})
}

func (c *cluster) checkUnbound(ctx context.Context, ref v1alpha1.ObjectReference) error {
	volume, err := c.objects.Get(ctx, ref)
	if err != nil {
		return fmt.Errorf("cannot tell whether the volume is bound: %w", err)
	}
	if phase, _, _ := unstructured.NestedString(volume.Object, "status", "phase"); phase != string(corev1.VolumeBound) {
		return nil
	}
	claim, _, _ := unstructured.NestedStringMap(volume.Object, "spec", "claimRef")
	return fmt.Errorf("waits for claim %s/%s, through which the volume could still be written to; delete it first", claim["namespace"], claim["name"])
}
