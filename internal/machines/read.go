package machines

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/pkg/providerid"
)

const pageSize = 500

var kinds = []schema.GroupKind{
	{Group: clusterAPI, Kind: kindMachine},
	{Group: v1alpha1.GroupVersion.Group, Kind: kindInterlock},
	{Group: clusterAPI, Kind: kindPool},
	{Group: clusterAPI, Kind: kindSet},
	{Group: clusterAPI, Kind: kindCluster},
}

// Reader reads machines from one cluster, and Nodes from wherever they are.
type Reader struct {
	// Config and Secrets reach the cluster that has the machines. Config's Timeout applies to the others too.
	Config  *rest.Config
	Secrets client.Reader
	// Nodes, if set, is the cluster that has every machine's Node.
	Nodes *rest.Config
}

// Read fails if it cannot list the machines. A cluster whose Nodes it cannot list gives a warning.
func (r Reader) Read(ctx context.Context, q Query) (*Snapshot, error) {
	lists, err := r.listKinds(ctx, q.Namespace)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{NoKinds: lists[kindMachine] == nil && lists[kindInterlock] == nil}
	byKind := map[string][]stored{}
	for kind, list := range lists {
		byKind[kind] = list.items
		if list.narrowed && kind != kindSet && kind != kindCluster {
			s.onlyNamespace = q.Namespace
		}
	}
	if s.onlyNamespace != "" {
		s.Warnings = append(s.Warnings, "you may not list the machines of other namespaces, so a Duplicate or a Node with no machine may be missed")
	}
	if pools := lists[kindPool]; pools != nil && pools.forbidden {
		s.poolsUnknown = true
		s.Warnings = append(s.Warnings, "you may not list MachinePools, so no Node is reported as having no machine")
	}
	s.machines = machinesOf(byKind)

	needed := s.clustersOfMachines(q)
	wanted := needed.Clone()
	for _, o := range byKind[kindCluster] { // its last machine may have left a Node behind
		if c := o.sibling(o.Metadata.Name); r.Nodes == nil && q.selectsNodesOf(c) {
			wanted.Insert(c)
		}
	}
	if r.Nodes != nil && wanted.Len() == 0 {
		wanted.Insert(cluster{})
	}
	s.servers = r.readServers(ctx, wanted)
	s.warnOfUnread(needed)
	return s, ctx.Err()
}

// clustersOfMachines are those of the selected machines, and of any other that may be a Duplicate of one.
func (s *Snapshot) clustersOfMachines(q Query) sets.Set[cluster] {
	clusters, keys := sets.New[cluster](), sets.New[providerid.Key]()
	for _, m := range s.machines {
		if q.selects(m) {
			key, _ := keyOf(m.providerID)
			clusters.Insert(m.cluster)
			keys.Insert(key)
		}
	}
	for _, m := range s.machines {
		if clusters.Has(m.cluster) {
			continue
		}
		if key, ok := keyOf(m.providerID); ok && keys.Has(key) {
			clusters.Insert(m.cluster)
		}
	}
	return clusters
}

type list struct {
	items []stored
	// narrowed means that only one namespace could be listed, and forbidden that none could.
	narrowed, forbidden bool
}

// listKinds lists the kinds that are served. It tries every namespace first, since machines anywhere may claim a Node.
func (r Reader) listKinds(ctx context.Context, namespace string) (map[string]*list, error) {
	api, err := discovery.NewDiscoveryClientForConfig(r.Config)
	if err != nil {
		return nil, err
	}
	served := kube.NewKinds(api)
	var resources []kube.Resource
	for _, kind := range kinds {
		if resource, err := served.Resolve(ctx, kind); err == nil {
			resources = append(resources, resource.In("v1beta2"))
		} else if !errors.Is(err, kube.ErrNoSuchKind) {
			return nil, err
		}
	}
	lists := map[string]*list{}
	group, ctx := errgroup.WithContext(ctx)
	for _, resource := range resources {
		l := &list{}
		lists[resource.Kind] = l
		group.Go(func() (err error) {
			listIn := func(namespace string) error {
				l.items = nil
				_, err := kube.ListJSON(ctx, api.RESTClient(), resource, namespace, metav1.ListOptions{Limit: pageSize}, func(o stored) { l.items = append(l.items, o) })
				return err
			}
			err = listIn(metav1.NamespaceAll)
			if apierrors.IsForbidden(err) && namespace != "" {
				l.narrowed = true
				err = listIn(namespace)
			}
			if apierrors.IsForbidden(err) && resource.Kind != kindMachine && resource.Kind != kindInterlock {
				*l = list{forbidden: true}
			} else if err != nil {
				return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
			}
			return nil
		})
	}
	return lists, group.Wait()
}
