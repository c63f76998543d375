package subscriber

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// volumes tells whether a claim or a volume is in use. Kubernetes accepts the delete of one that is, and removes it only
// when that use ends. All that is written until then would be missing from a backup, so backups wait for the use to end.
type volumes struct {
	objects  *kube.Client
	jobNames match.JobNames
}

// checkUnused returns an error that names what uses the claim or volume, or says why that cannot be told.
func (v volumes) checkUnused(ctx context.Context, run *v1alpha1.HookRunSpec) error {
	ref := run.Object
	if ref.Kind == "PersistentVolume" {
		return v.checkUnbound(ctx, ref)
	}
	pods, err := v.objects.Resolve(ctx, kube.PodKind)
	if err != nil {
		return err
	}
	active := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
	for object, err := range v.objects.List(ctx, pods, ref.Namespace, active) {
		var pod corev1.Pod
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod)
		}
		if err != nil {
			return fmt.Errorf("cannot tell whether a Pod uses the claim: %w", err)
		}
		ours := v.jobNames.Recognizes(object, "", "") || run.HookNamespace != "" && v.jobNames.Local().Recognizes(object, "", "")
		if writesTo(&pod, ref.Name) && !ours {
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

func (v volumes) checkUnbound(ctx context.Context, ref v1alpha1.ObjectReference) error {
	volume, err := v.objects.Get(ctx, ref)
	if err != nil {
		return fmt.Errorf("cannot tell whether the volume is bound: %w", err)
	}
	if phase, _, _ := unstructured.NestedString(volume.Object, "status", "phase"); phase != string(corev1.VolumeBound) {
		return nil
	}
	claim, _, _ := unstructured.NestedStringMap(volume.Object, "spec", "claimRef")
	return fmt.Errorf("waits for claim %s/%s, through which the volume could still be written to; delete it first", claim["namespace"], claim["name"])
}
