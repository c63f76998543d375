package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/condition"
)

// machineAnnotation is on a Node, and names the machine that had its instance. Once the instance is gone, only this shows
// that the machine may delete the Node. The providerID does not: a tenant could name any Node's.
const machineAnnotation = "interlock.dev/machine"

// node is a trimmed Node from the cache, which must not be changed.
type node = *corev1.Node

// link finds the Node of a machine that owns its instance.
func (p *pass) link(ctx context.Context) (*condition.Problem, error) {
	m := p.machine
	if underClusterAPI(m) { // whose Machine waits for us before it looks for the Node
		owner, problem, err := p.owner(ctx)
		if owner != nil {
			m.Status.NodeName = stringAt(owner, ownerNode)
		}
		return problem, err
	}
	if problem, err := p.markNodes(ctx); problem != nil || err != nil {
		return problem, err
	}
	nodes, similar, _ := p.c.dependencies.nodesOf(m.Spec.ProviderID)
	m.Status.NodeName = ""
	switch {
	case len(nodes) == 1:
		m.Status.NodeName = nodes[0].Name
		return nil, nil
	case len(nodes) > 1:
		return condition.Problemf(reasonDuplicateNode, "Nodes %s and %s both have providerID %q; delete the one that is stale", nodes[0].Name, nodes[1].Name, m.Spec.ProviderID), nil
	case len(similar) > 0:
		return condition.Problemf(reasonMismatch, "the machine has providerID %q, but Node %s has %q; correct the kubelet's --provider-id, and register the Node anew",
			m.Spec.ProviderID, similar[0].Name, similar[0].Spec.ProviderID), nil
	}
	return condition.Problemf(condition.ReasonNoNode, "waiting for a Node with providerID %q", m.Spec.ProviderID), nil
}

// markNodes sets machineAnnotation on the Nodes of a machine that owns its instance.
func (p *pass) markNodes(ctx context.Context) (*condition.Problem, error) {
	return p.eachNode(func(n node) error {
		if n.Annotations[machineAnnotation] == nameOf(p.machine) {
			return nil
		}
		before, marked := n.DeepCopy(), n.DeepCopy()
		before.UID = "" // which puts it in the patch, so that a successor of the same name is not marked
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, machineAnnotation, nameOf(p.machine))
		return p.c.client.Patch(ctx, marked, client.MergeFrom(before))
	})
}

// removeNodes deletes the annotated Nodes of a machine whose instance is gone.
func (p *pass) removeNodes(ctx context.Context) (*condition.Problem, error) {
	return p.deleteNodes(ctx, func(n node) bool { return n.Annotations[machineAnnotation] == nameOf(p.machine) })
}

func (p *pass) deleteNodes(ctx context.Context, ours func(node) bool) (*condition.Problem, error) {
	if underClusterAPI(p.machine) || p.machine.Spec.ProviderID == "" {
		return nil, nil
	}
	return p.eachNode(func(n node) error {
		if !ours(n) {
			return nil
		}
		return p.c.client.Delete(ctx, n.DeepCopy(), client.Preconditions{UID: &n.UID})
	})
}

func (p *pass) eachNode(visit func(node) error) (*condition.Problem, error) {
	nodes, _, err := p.c.dependencies.nodesOf(p.machine.Spec.ProviderID)
	for i := 0; i < len(nodes) && err == nil; i++ {
		if err = client.IgnoreNotFound(visit(nodes[i])); err != nil {
			err = fmt.Errorf("writing Node %s: %w", nodes[i].Name, err)
		}
	}
	if apierrors.IsForbidden(err) {
		problem := missingRights("", "nodes", "list, watch, patch, delete")
		problem.Message = fmt.Sprintf("%v; unless admission refused that, %s", err, problem.Message)
		return problem, nil
	}
	return nil, err
}
