package move

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/internal/kube"
)

// This file has the move of a namespace's Cluster API objects, which is clusterctl's unit of work.

// AllOf is the root that stands for each Cluster of a namespace, and for all else that clusterctl takes there. It must be
// the only root. As it names no object, its journal is found whichever Clusters are left.
func AllOf(namespace string) kube.ID {
	return kube.ID{Group: clusterKind.Group, Kind: clusterKind.Kind, Namespace: namespace, Name: "*"}
}

// wholeNamespace is empty unless the root is one of AllOf.
func (m *Mover) wholeNamespace() string {
	if len(m.Roots) == 1 && m.Roots[0] == AllOf(m.Roots[0].Namespace) {
		return m.Roots[0].Namespace
	}
	return ""
}

// walkNamespace makes a root of each Cluster that the namespace has now.
func (s *survey) walkNamespace(ctx context.Context) error {
	s.roots = nil
	if _, err := s.source.Objects.Resolve(ctx, clusterKind); errors.Is(err, kube.ErrNoSuchKind) {
		s.plan.refuse("the source does not serve %s, and --all takes only Cluster API's objects; check --context, or name the objects to move", clusterKind)
		return nil
	}
	id := kube.ID{Kind: kube.NamespaceKind.Kind, Name: s.namespace}
	if found, err := s.source.get(ctx, id, "v1"); found == nil && err == nil {
		s.plan.refuse("%s does not exist in the source; check --namespace and --context", id)
		return nil
	} else if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if err := s.walker.Load(ctx, s.namespace); err != nil {
		return err
	}
	// Not from the walker's list: --allow-unlisted must not excuse Clusters that cannot be listed.
	clusters, err := s.list(ctx, clusterKind, s.namespace, metav1.ListOptions{})
	for _, cluster := range clusters {
		s.roots = append(s.roots, kube.IDOf(cluster))
		if err := s.walk(ctx, cluster, 0); err != nil {
			return err
		}
	}
	return err
}

func (s Side) hasClusters(ctx context.Context, namespace string) (bool, error) {
	clusters, err := s.collect(ctx, s.Objects.ListMetadata, clusterKind, namespace, metav1.ListOptions{})
	return len(clusters) > 0, err
}

// namespaceArrived reports whether the target has Clusters in the namespace, and the source has none.
func (m *Mover) namespaceArrived(ctx context.Context) (bool, error) {
	if here, err := m.Source.hasClusters(ctx, m.wholeNamespace()); here || err != nil {
		return false, err
	}
	return m.Target.hasClusters(ctx, m.wholeNamespace())
}

// changesNothing is true of a sound plan that moves nothing, and whose copies the target has already.
func (p *Plan) changesNothing() bool {
	return !p.journal.exists() && len(p.Problems()) == 0 &&
		!slices.ContainsFunc(p.Entries, func(e *Entry) bool { return e.moves() || e.travels() && e.target == nil })
}
