package move

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
)

// This file adds to the move of a Cluster what `clusterctl move` takes besides the Cluster's descendants.
// Providers rely on that, and many name such objects in no field.

const (
	clusterctlLabel = "clusterctl.cluster.x-k8s.io"
	moveLabel       = clusterctlLabel + "/move"
	hierarchyLabel  = clusterctlLabel + "/move-hierarchy"

	clusterClass       = "ClusterClass.cluster.x-k8s.io"
	resourceSet        = "ClusterResourceSet.addons.cluster.x-k8s.io"
	resourceSetBinding = "ClusterResourceSetBinding.addons.cluster.x-k8s.io"
)

var (
	clusterKind  = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}
	providerKind = schema.GroupKind{Group: clusterctlLabel, Kind: "Provider"}
)

// isClusterAPIData is true of objects that have finalizers only to outlive their users, or that act only on the Clusters
// beside them. No harm comes of having them in both clusters.
func isClusterAPIData(object *unstructured.Unstructured) bool {
	if isOneOf(object, "Secret", "ConfigMap") {
		return !slices.ContainsFunc(finalizersOf(object), func(name string) bool {
			return !strings.Contains(name, clusterKind.Group) && !strings.Contains(name, "metal3.io/")
		})
	}
	kind := object.GroupVersionKind()
	return isOneOf(object, resourceSet, "IPAddress.ipam.cluster.x-k8s.io") ||
		strings.HasSuffix(kind.Group, clusterKind.Group) && (strings.HasSuffix(kind.Kind, "Identity") || strings.HasSuffix(kind.Kind, "Template"))
}

// extra is an object that clusterctl takes, followed by the descendants that it takes with it.
type extra struct {
	objects []*unstructured.Unstructured
	// cluster is one of those that move. If a namespace that has none moves, it stands in for them, and is no entry of the plan.
	cluster *Entry
}

// namespace is the one that is being moved.
func (x extra) namespace() string { return cmp.Or(x.cluster.Namespace, x.cluster.Name) }

// inventory is what clusterctl looks at outside the Clusters' namespaces.
type inventory struct {
	// labels has those of each kind's CRD.
	labels map[schema.GroupKind]map[string]string
	// objects are the cluster-scoped ones, and the Secrets in the infrastructure providers' namespaces.
	objects []*unstructured.Unstructured
}

// takes reports whether clusterctl takes object for its own sake, and whether with its descendants.
func (i inventory) takes(object *unstructured.Unstructured) (itself, descendants bool) {
	if isOneOf(object, clusterClass, resourceSet) {
		return true, true
	}
	ofKind, known := i.labels[object.GroupVersionKind().GroupKind()]
	has := func(label string) bool {
		_, onKind := ofKind[label]
		_, onObject := object.GetLabels()[label]
		return onKind || onObject && (known || isOneOf(object, "Secret", "ConfigMap"))
	}
	return has(moveLabel) || has(hierarchyLabel), has(hierarchyLabel)
}

// takeAsClusterctl differs from clusterctl, which moves whole namespaces, in leaving out what belongs to a Cluster that stays.
func (s *survey) takeAsClusterctl(ctx context.Context) error {
	clusters := map[string]*Entry{}
	for _, e := range where(s.plan.Entries, func(e *Entry) bool { return e.GroupKind() == clusterKind }) {
		clusters[e.Namespace] = e
	}
	if s.namespace != "" && clusters[s.namespace] == nil && len(s.plan.problems) == 0 {
		clusters[s.namespace] = &Entry{ID: kube.ID{Kind: kube.NamespaceKind.Kind, Name: s.namespace}}
	}
	if len(clusters) == 0 {
		return nil
	}
	inventory, err := s.readInventory(ctx)
	if err != nil {
		return err
	}
	var visible []*unstructured.Unstructured
	for _, object := range s.listed.objects {
		if clusters[object.GetNamespace()] != nil {
			visible = append(visible, object)
		}
	}
	visible = append(visible, inventory.objects...)
	slices.SortFunc(visible, func(a, b *unstructured.Unstructured) int { return compareIDs(kube.IDOf(a), kube.IDOf(b)) })
	staying, shared, err := s.stayingClusters(ctx, visible)
	if err != nil {
		return err
	}
	var owned graph.Index
	for _, object := range visible {
		owned.Put(object)
	}
	stays := func(object *unstructured.Unstructured) bool {
		return object.GetDeletionTimestamp() != nil || staying.Has(kube.IDOf(object)) || staying.Has(attachedTo(object))
	}
	for _, object := range visible {
		itself, descendants := inventory.takes(object)
		if !itself || stays(object) || s.entries[kube.IDOf(object)] != nil {
			continue
		}
		cluster, taken := clusters[object.GetNamespace()], []*unstructured.Unstructured{object}
		if descendants {
			taken = append(taken, slices.DeleteFunc(owned.Descendants(object), stays)...)
		}
		if cluster == nil {
			cluster = clusters[slices.Min(slices.Collect(maps.Keys(clusters)))]
		} else if !shared.Has(object.GetNamespace()) && !isAlwaysCopied(taken) {
			if err := s.walk(ctx, object, 0); err != nil {
				return err
			}
			s.entries[kube.IDOf(object)].note("clusterctl takes it with %s", cluster.ID)
			continue
		}
		s.extras = append(s.extras, extra{taken, cluster})
	}
	return nil
}

// isAlwaysCopied is true of classes, identities and data, which may serve other namespaces. It is also true of a
// ClusterResourceSet, which would apply its resources again if its binding left before the Cluster.
func isAlwaysCopied(hierarchy []*unstructured.Unstructured) bool {
	return isOneOf(hierarchy[0], clusterClass, resourceSet) ||
		!slices.ContainsFunc(hierarchy, func(object *unstructured.Unstructured) bool { return !isClusterAPIData(object) })
}

// stayingClusters returns the Clusters that are not in the plan, with their descendants, and the namespaces that have any.
func (s *survey) stayingClusters(ctx context.Context, visible []*unstructured.Unstructured) (sets.Set[kube.ID], sets.Set[string], error) {
	staying, namespaces := sets.New[kube.ID](), sets.New[string]()
	for _, object := range visible {
		if id := kube.IDOf(object); id.GroupKind() != clusterKind || s.entries[id] != nil {
			continue
		}
		nodes, err := s.walker.Tree(ctx, object)
		if err != nil {
			return nil, nil, err
		}
		for _, node := range nodes {
			staying.Insert(kube.IDOf(node.Object))
		}
		namespaces.Insert(object.GetNamespace())
	}
	return staying, namespaces, nil
}

func (s *survey) readInventory(ctx context.Context) (inventory, error) {
	i, all := inventory{labels: map[schema.GroupKind]map[string]string{}}, metav1.ListOptions{}
	definitions, err := s.listMetadata(ctx, kube.CRDKind, "", all)
	if err := s.asGap(kube.CRDKind, err); err != nil {
		return i, err
	}
	labels := map[string]map[string]string{}
	for _, definition := range definitions {
		if sets.KeySet(definition.GetLabels()).HasAny(clusterctlLabel, moveLabel, hierarchyLabel) {
			labels[definition.GetName()] = definition.GetLabels()
		}
	}
	resources, _, err := s.listed.Resources(ctx)
	if err != nil {
		return i, err
	}
	add := func(kind schema.GroupKind, namespace string) error {
		found, err := s.listMetadata(ctx, kind, namespace, all)
		i.objects = append(i.objects, found...)
		return s.asGap(kind, err)
	}
	for _, r := range resources {
		if labels[r.GroupResource().String()] == nil {
			continue
		}
		i.labels[r.GroupKind()] = labels[r.GroupResource().String()]
		if !r.Namespaced {
			if err := add(r.GroupKind(), ""); err != nil {
				return i, err
			}
		}
	}
	providers, err := s.list(ctx, providerKind, "", all)
	for _, provider := range providers {
		if provider.Object["type"] == "InfrastructureProvider" && err == nil {
			err = add(kube.SecretKind, provider.GetNamespace())
		}
	}
	if err == nil {
		err = s.compareProviders(ctx, providers)
	}
	return i, s.asGap(providerKind, err)
}

// addExtras comes after the references, so that what a Cluster is known to need is never left out here.
func (s *survey) addExtras(ctx context.Context) (added []*Entry, err error) {
	var ids []kube.ID
	for _, x := range s.extras {
		for _, object := range x.objects {
			ids = append(ids, kube.IDOf(object))
		}
	}
	s.readAhead(ctx, ids)
	for _, x := range s.extras {
		top := kube.IDOf(x.objects[0])
		acts := slices.ContainsFunc(x.objects, func(object *unstructured.Unstructured) bool { return (&Entry{source: object}).acts() })
		if acts && top.Namespace == x.namespace() && s.entries[top] == nil {
			s.entries[top] = &Entry{ID: top, Version: x.objects[0].GroupVersionKind().Version, Action: Leave, Depth: referenceDepth}
			s.entries[top].note("clusterctl would take it, but it would run in both clusters; name it as a root to move it")
			continue
		}
		for _, object := range x.objects {
			e := s.entries[kube.IDOf(object)]
			if e == nil {
				if e, err = s.reference(ctx, kube.IDOf(object), x.cluster, "clusterctl takes it with "+x.cluster.String()); err != nil {
					return nil, err
				}
				e.root, added = cmp.Or(e.root, top), append(added, e)
			}
			e.global = e.global || top.Namespace == "" && e.Action == Copy
		}
	}
	return added, nil
}
