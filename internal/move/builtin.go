package move

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/internal/kube"
)

// This file has what a move must know of Kubernetes' own kinds.

var accountKind = schema.GroupKind{Kind: "ServiceAccount"}

func isOneOf(object *unstructured.Unstructured, kinds ...string) bool {
	return slices.Contains(kinds, object.GroupVersionKind().GroupKind().String())
}

func isBuiltIn(object *unstructured.Unstructured) bool {
	return scheme.Scheme.Recognizes(object.GroupVersionKind())
}

func isWorkload(object *unstructured.Unstructured) bool {
	return isOneOf(object, "Pod", "ReplicationController", "DaemonSet.apps", "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "CronJob.batch", "Job.batch")
}

func hasVolumes(object *unstructured.Unstructured) bool {
	claims, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "volumeClaimTemplates")
	return isOneOf(object, "PersistentVolume", "PersistentVolumeClaim") || isOneOf(object, "StatefulSet.apps") && claims != nil
}

// containsOthers is true of the kinds whose deletion takes along objects that they do not own.
func containsOthers(object *unstructured.Unstructured) bool {
	return isOneOf(object, "Namespace", "CustomResourceDefinition.apiextensions.k8s.io", "Node")
}

// mustBeInstalled is true of a reference that a move does not create: a copy would lack the driver, machine or roles
// behind it, or would change the defaults of the whole target.
func mustBeInstalled(object *unstructured.Unstructured) bool {
	return object.Object["globalDefault"] == true || object.Object["aggregationRule"] != nil || isOneOf(object, "Node", "RuntimeClass.node.k8s.io",
		"IngressClass.networking.k8s.io", "DeviceClass.resource.k8s.io", "CSIDriver.storage.k8s.io", "StorageClass.storage.k8s.io", "VolumeAttributesClass.storage.k8s.io")
}

// comesWithNamespace is true of what every cluster puts into a new namespace.
func comesWithNamespace(id kube.ID) bool {
	return isDefaultAccount(id) || id.Group == "" && id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt"
}

// whyLeft says why an object has no place at the target, if so.
func whyLeft(object *unstructured.Unstructured) string {
	controller, id := metav1.GetControllerOf(object), kube.IDOf(object)
	switch {
	case controller != nil && isRebuilt(object, controller):
		return controller.Kind + " " + controller.Name + " makes it again"
	case isOneOf(object, "Job.batch") && hasEnded(object):
		return "it has ended, and would run again"
	case isOneOf(object, "Secret") && isGeneratedFor(accountOf(object).Name, id.Name):
		return "it was generated for its ServiceAccount, and is good only in the source"
	case comesWithNamespace(id) && (!isDefaultAccount(id) || !hasAccountSettings(object)):
		return "every namespace has its own"
	}
	return ""
}

func isRebuilt(object *unstructured.Unstructured, controller *metav1.OwnerReference) bool {
	switch {
	case isOneOf(object, "ControllerRevision.apps"): // other controllers keep data in them
		return strings.HasPrefix(controller.APIVersion, "apps/")
	case isOneOf(object, "EndpointSlice.discovery.k8s.io"):
		manager := object.GetLabels()[discoveryv1.LabelManagedBy]
		return manager == "endpointslice-controller.k8s.io" || manager == "endpointslicemirroring-controller.k8s.io"
	}
	return isOneOf(object, "Pod", "ReplicaSet.apps")
}

// followsSelector is true of Endpoints that their controller has made. The label stays if the Service loses its selector.
func followsSelector(object *unstructured.Unstructured) bool {
	return isOneOf(object, "Endpoints") && object.GetLabels()["endpoints.kubernetes.io/managed-by"] == "endpoint-controller"
}

// createdAfter names an object that must be at the target first, or the API server refuses this one or a controller deletes it.
func createdAfter(object *unstructured.Unstructured) kube.ID {
	switch {
	case isRoleBinding(object):
		role := kube.ID{Group: rbacv1.GroupName, Kind: stringAt(object, "roleRef", "kind"), Name: stringAt(object, "roleRef", "name")}
		if role.Kind == "Role" {
			role.Namespace = object.GetNamespace()
		}
		return role
	case isOneOf(object, "Pod"):
		return kube.ID{Kind: accountKind.Kind, Namespace: object.GetNamespace(), Name: stringAt(object, "spec", "serviceAccountName")}
	}
	return accountOf(object)
}

// stringAt returns "" if there is no string at path.
func stringAt(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func hasEnded(job *unstructured.Unstructured) bool {
	conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		c, _ := item.(map[string]any)
		return (c["type"] == string(batchv1.JobComplete) || c["type"] == string(batchv1.JobFailed)) && c["status"] == "True"
	})
}

// dropLocal removes from object, a copy of source, what the source's cluster has allocated to it or observed around it.
func dropLocal(object, source *unstructured.Unstructured) {
	// Ready Pods and a load balancer's address are facts of one cluster. A CronJob's last run is not.
	if isBuiltIn(object) && !isOneOf(object, "CronJob.batch") {
		delete(object.Object, "status")
	}
	spec, _ := object.Object["spec"].(map[string]any)
	switch {
	case isOneOf(object, "Service"):
		dropAddresses(spec, source.GetManagedFields())
	case isOneOf(object, "Pod"):
		delete(spec, "nodeName")
	case isOneOf(object, "CronJob.batch"):
		unstructured.RemoveNestedField(object.Object, "status", "active")
	case isOneOf(object, "ServiceAccount"):
		dropGeneratedSecrets(object)
	case isToken(object):
		dropToken(object)
	case isOneOf(object, "Job.batch") && spec["manualSelector"] != true:
		delete(spec, "selector")
		for _, label := range []string{batchv1.ControllerUidLabel, strings.TrimPrefix(batchv1.ControllerUidLabel, "batch.kubernetes.io/")} {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
		}
	}
}

// dropAddresses keeps the node ports that someone chose. Those that the API server allocates have no field manager.
func dropAddresses(service map[string]any, managers []metav1.ManagedFieldsEntry) {
	chosen := func(path ...string) bool {
		return slices.ContainsFunc(managers, func(manager metav1.ManagedFieldsEntry) bool {
			var fields map[string]any
			if manager.FieldsV1 == nil || json.Unmarshal(manager.FieldsV1.GetRawBytes(), &fields) != nil {
				return false
			}
			_, found, _ := unstructured.NestedFieldNoCopy(fields, path...)
			return found
		})
	}
	if service["clusterIP"] != corev1.ClusterIPNone {
		delete(service, "clusterIP")
		delete(service, "clusterIPs")
	}
	delete(service, "ipFamilies")
	if !chosen("f:spec", "f:healthCheckNodePort") {
		delete(service, "healthCheckNodePort")
	}
	ports, _ := service["ports"].([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		if !chosen("f:spec", "f:ports", fmt.Sprintf(`k:{"port":%v,"protocol":"%v"}`, fields["port"], fields["protocol"]), "f:nodePort") {
			delete(fields, "nodePort")
		}
	}
}
