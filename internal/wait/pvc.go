package wait

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/readiness"
)

var pvcKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}

// unboundPVC explains a PersistentVolumeClaim that binds only when a Pod is scheduled. Its Events say so, and reading them
// needs no right outside its namespace. It counts as Ready if a manifest shows that no Pod is expected yet.
func (t *tracker) unboundPVC(ctx context.Context, k key, pvc *unstructured.Unstructured, v readiness.Verdict) readiness.Verdict {
	events := t.eventsAbout(ctx, k, pvc.GetUID())
	if len(events) == 0 || events[len(events)-1].Reason != "WaitForFirstConsumer" || pvc.GetAnnotations()["volume.kubernetes.io/selected-node"] != "" {
		return v
	}
	if user := t.idlePVCs[k.name]; user != "" {
		return newVerdict(readiness.Ready, v.Rule, "will be bound when "+user+" first runs a Pod")
	}
	return newVerdict(v.State, v.Rule, "waits for a Pod to use it, since its StorageClass has volumeBindingMode WaitForFirstConsumer")
}

// idlePVCs finds the PersistentVolumeClaims that CronJobs and workloads of zero replicas mount, and names such a user for each.
func idlePVCs(targets []Target) map[types.NamespacedName]string {
	users := map[types.NamespacedName]string{}
	for _, target := range targets {
		if target.manifest == nil {
			continue
		}
		spec, _ := target.manifest.Object["spec"].(map[string]any)
		path := []string{"jobTemplate", "spec", "template", "spec", "volumes"}
		if spec["replicas"] == int64(0) {
			path = path[2:]
		}
		found, _, _ := unstructured.NestedFieldNoCopy(spec, path...)
		volumes, _ := found.([]any)
		for _, volume := range volumes {
			fields, _ := volume.(map[string]any)
			if name, ok, _ := unstructured.NestedString(fields, "persistentVolumeClaim", "claimName"); ok {
				users[types.NamespacedName{Namespace: target.Namespace, Name: name}] = strings.ToLower(target.Kind.Kind) + "/" + target.Name
			}
		}
	}
	return users
}
