package move

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/internal/hold"
)

// This file has what a move must know of Kubernetes' own kinds.

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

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

// comesWithNamespace is true of what every cluster puts into a new namespace.
func comesWithNamespace(id hold.ID) bool {
	return id.Group == "" && (id.Kind == "ServiceAccount" && id.Name == "default" || id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt")
}

// whyLeft says why an object has no place at the target, if so.
func whyLeft(object *unstructured.Unstructured) string {
	controller := metav1.GetControllerOf(object)
	switch {
	case controller != nil && isOneOf(object, "Pod", "ReplicaSet.apps", "ControllerRevision.apps", "EndpointSlice.discovery.k8s.io"):
		return controller.Kind + " " + controller.Name + " makes it again"
	case isOneOf(object, "Endpoints") && object.GetLabels()["endpoints.kubernetes.io/managed-by"] == "endpoint-controller":
		return "its Service makes it again"
	case isOneOf(object, "Job.batch") && hasEnded(object):
		return "it has ended, and would run again"
	case isOneOf(object, "Secret") && object.Object["type"] == string(corev1.SecretTypeServiceAccountToken):
		return "its token is good only in the source"
	case comesWithNamespace(hold.IDOf(object)):
		return "every namespace has its own"
	}
	return ""
}

func hasEnded(job *unstructured.Unstructured) bool {
	conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		c, _ := item.(map[string]any)
		return (c["type"] == string(batchv1.JobComplete) || c["type"] == string(batchv1.JobFailed)) && c["status"] == "True"
	})
}

// dropLocal removes what the source has allocated to object, or observed around it.
func dropLocal(object *unstructured.Unstructured) {
	// Ready Pods and a load balancer's address are facts of one cluster. A CronJob's last run is not.
	if isBuiltIn(object) && !isOneOf(object, "CronJob.batch") {
		delete(object.Object, "status")
	}
	spec, _ := object.Object["spec"].(map[string]any)
	switch {
	case isOneOf(object, "Service"):
		dropAddresses(spec)
	case isOneOf(object, "Pod"):
		delete(spec, "nodeName")
	case isOneOf(object, "CronJob.batch"):
		unstructured.RemoveNestedField(object.Object, "status", "active")
	case isOneOf(object, "ServiceAccount"):
		delete(object.Object, "secrets")
	case isOneOf(object, "Job.batch") && spec["manualSelector"] != true:
		delete(spec, "selector")
		for _, label := range []string{batchv1.ControllerUidLabel, strings.TrimPrefix(batchv1.ControllerUidLabel, "batch.kubernetes.io/")} {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
		}
	}
}

func dropAddresses(service map[string]any) {
	if service["clusterIP"] != corev1.ClusterIPNone {
		delete(service, "clusterIP")
		delete(service, "clusterIPs")
	}
	delete(service, "ipFamilies")
	delete(service, "healthCheckNodePort")
	ports, _ := service["ports"].([]any)
	for _, port := range ports {
		if fields, ok := port.(map[string]any); ok {
			delete(fields, "nodePort")
		}
	}
}
