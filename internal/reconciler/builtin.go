package reconciler

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

var serviceKind = schema.GroupKind{Kind: "Service"}

// replaceableKinds have immutable fields, and lose no Pod, volume or address when they are deleted and made again.
var replaceableKinds = strings.Fields(`ConfigMap Secret RoleBinding.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io
	PriorityClass.scheduling.k8s.io RuntimeClass.node.k8s.io IngressClass.networking.k8s.io StorageClass.storage.k8s.io`)

// strategy is how one child of the kind is updated.
func (k childKind) strategy() v1alpha1.ChildUpdate {
	switch {
	case k.update == v1alpha1.UpdateRollingRecreate:
		return v1alpha1.UpdateRecreate
	case k.update == v1alpha1.UpdateRollingInPlace:
		return v1alpha1.UpdateInPlace
	case k.update != "":
		return k.update
	case slices.Contains(replaceableKinds, k.GroupKind().String()):
		return v1alpha1.UpdateInPlaceOrRecreate
	}
	return v1alpha1.UpdateInPlace
}

// moveStringData puts a Secret's stringData where the API server will, so that it can be merged with what is stored.
func moveStringData(child object) {
	texts, found, err := unstructured.NestedStringMap(child.Object, "stringData")
	if !kube.IsSecret(child) || !found || err != nil {
		return // the API server explains a malformed one
	}
	if child.Object["data"] == nil {
		delete(child.Object, "data")
	}
	for key, text := range texts {
		if unstructured.SetNestedField(child.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) != nil {
			return
		}
	}
	delete(child.Object, "stringData")
}

// resetService deals with the fields that the API server copies from the stored Service when an update omits them.
func resetService(next, stored object) error {
	before, _ := stored.Object["spec"].(map[string]any)
	after, _ := next.Object["spec"].(map[string]any)
	if stored.GroupVersionKind().GroupKind() != serviceKind || after == nil || field(after, "type") == string(corev1.ServiceTypeExternalName) {
		return nil
	}
	if field(before, "clusterIP") == corev1.ClusterIPNone && field(after, "clusterIP") == "" {
		return immutableError{errors.New("spec.clusterIP is None, and a headless Service cannot be given an address")}
	}
	families, _ := after["ipFamilies"].([]any)
	addresses, _ := after["clusterIPs"].([]any)
	if before["ipFamilyPolicy"] != nil && after["ipFamilyPolicy"] == nil && field(after, "clusterIP") != corev1.ClusterIPNone {
		after["ipFamilyPolicy"] = string(corev1.IPFamilyPolicySingleStack)
		after["ipFamilies"], after["clusterIPs"] = families[:min(len(families), 1)], addresses[:min(len(addresses), 1)]
	}
	return nil
}
