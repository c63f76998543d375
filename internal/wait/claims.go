package wait

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/readiness"
)

var claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}

// unboundClaim explains a claim whose StorageClass binds it only when a Pod is scheduled. The claim's Events say so,
// and need no right outside its namespace. It is done if a manifest shows that no Pod is due yet.
func (t *tracker) unboundClaim(ctx context.Context, k key, claim *unstructured.Unstructured, v readiness.Verdict) readiness.Verdict {
	events := t.eventsAbout(ctx, k, claim.GetUID())
	if len(events) == 0 || events[len(events)-1].Reason != "WaitForFirstConsumer" || claim.GetAnnotations()["volume.kubernetes.io/selected-node"] != "" {
		return v
	}
	if user := t.idleClaims[k.name]; user != "" {
		return say(readiness.Ready, v.Rule, "will be bound when "+user+" first runs a Pod")
	}
	return say(v.State, v.Rule, "waits for a Pod to use it, since its StorageClass has volumeBindingMode WaitForFirstConsumer")
}

// idleClaims finds the claims that CronJobs and workloads of zero replicas mount, and names such a user for each.
func idleClaims(targets []Target) map[types.NamespacedName]string {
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
