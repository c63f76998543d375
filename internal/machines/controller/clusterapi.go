package controller

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
)

const clusterNameLabel = "cluster.x-k8s.io/cluster-name"

var (
	clusterAPI  = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}
	clusterKind = clusterAPI.WithKind("Cluster")
	ownerKind   = clusterAPI.WithKind("Machine")

	// The fields of a Cluster, and of a Machine, that concern us.
	clusterPaused      = []string{"spec", "paused"}
	clusterProvisioned = []string{"status", "initialization", "infrastructureProvisioned"}
	ownerCluster       = []string{"spec", "clusterName"}
	ownerTarget        = []string{"spec", "infrastructureRef", "name"}
	ownerBootstrap     = []string{"spec", "bootstrap", "dataSecretName"}
	ownerNode          = []string{"status", "nodeRef", "name"}
)

// underClusterAPI counts the label, since a clone has that before its Machine exists.
func underClusterAPI(m *v1alpha1.InterlockMachine) bool {
	return m.Labels[clusterNameLabel] != "" || ownerName(m) != ""
}

func ownerName(m metav1.Object) string {
	for _, owner := range m.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == ownerKind.GroupKind() {
			return owner.Name
		}
	}
	return ""
}

func stringAt(object *unstructured.Unstructured, path []string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

// read returns an object of the machine's namespace, or else a problem with that reason.
func (p *pass) read(ctx context.Context, kind schema.GroupVersionKind, name, reason string) (*unstructured.Unstructured, *condition.Problem, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	switch err := p.c.live.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: name}, object); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		return nil, condition.Problemf(reason, "waiting for %s %s to exist, in %s", kind.Kind, name, clusterAPI), nil
	case apierrors.IsForbidden(err):
		return nil, missingRights(kind.Group, strings.ToLower(kind.Kind)+"s", "get, list, watch"), nil
	case err != nil:
		return nil, nil, fmt.Errorf("reading %s %s: %w", kind.Kind, name, err)
	}
	return object, nil, nil
}

func missingRights(group, resource, verbs string) *condition.Problem {
	return condition.Problemf(reasonForbidden, "the operator lacks a right; add the rule {apiGroups: [%q], resources: [%s], verbs: [%s]} %s", group, resource, verbs, condition.WhereRightsGo)
}

func (p *pass) owner(ctx context.Context) (*unstructured.Unstructured, *condition.Problem, error) {
	name := ownerName(p.machine)
	if name == "" {
		return nil, condition.Problemf(reasonNoOwner, "waiting for a Machine to own it, since it has the label %s", clusterNameLabel), nil
	}
	return p.read(ctx, ownerKind, name, reasonNoOwner)
}

// bootstrapOfOwner returns the name of the Secret, once all that the contract has us wait for is there.
func (p *pass) bootstrapOfOwner(ctx context.Context) (string, *condition.Problem, error) {
	owner, problem, err := p.owner(ctx)
	if owner == nil {
		return "", problem, err
	}
	cluster, problem, err := p.read(ctx, clusterKind, stringAt(owner, ownerCluster), reasonNoCluster)
	if cluster == nil {
		return "", problem, err
	}
	if provisioned, _, _ := unstructured.NestedBool(cluster.Object, clusterProvisioned...); !provisioned {
		return "", condition.Problemf(reasonNoCluster, "waiting for the infrastructure of Cluster %s", cluster.GetName()), nil
	}
	if name := stringAt(owner, ownerBootstrap); name != "" {
		return name, nil, nil
	}
	return "", condition.Problemf(reasonNoOwner, "waiting for Machine %s to have spec.bootstrap.dataSecretName", owner.GetName()), nil
}
