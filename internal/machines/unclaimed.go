package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// nodesWithoutMachine reports the Nodes that no machine claims, whether q selects that machine or not.
func (l links) nodesWithoutMachine(q Query, now time.Time) (items []Item) {
	for server, clusters := range l.clustersByServer() {
		for _, n := range server.nodes {
			// A Node with no ID claims no instance, and shows only when it is asked for.
			if q.Node != n.name && (q.Node != "" || n.providerID == "") {
				continue
			}
			candidates := clusters
			if slices.Contains(clusters, n.cluster) && n.cluster.Name != "" {
				candidates = []cluster{n.cluster}
			}
			if l.claimed(server, n) || l.mayBeClaimed(n, candidates) || !slices.ContainsFunc(candidates, q.selectsNodesOf) {
				continue
			}
			item := nodeItem(n, candidates)
			item.Message += l.nearMachine(server, n)
			items = append(items, item)
			if m := l.annotatedMachine(server, n, q); m != nil {
				items = append(items, l.judge(m, q, now))
			}
		}
	}
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Cluster, b.Cluster),
			strings.Compare(a.Machine, b.Machine), strings.Compare(a.Node, b.Node), strings.Compare(a.ProviderID, b.ProviderID))
	})
	return items
}

func (s *Snapshot) clustersByServer() map[*server][]cluster {
	clusters := map[*server][]cluster{}
	for c, server := range s.servers {
		clusters[server] = append(clusters[server], c)
	}
	return clusters
}

func (l links) claimed(server *server, n node) bool {
	key, ok := keyOf(n.providerID)
	return ok && (len(l.claims[instance{server, key}]) > 0 || l.unplaced[key])
}

// mayBeClaimed reports whether the Node's machine could be among those that we may not read.
func (l links) mayBeClaimed(n node, candidates []cluster) bool {
	switch {
	case l.poolsUnknown:
		return true
	case l.onlyNamespace == "":
		return false
	case n.cluster.Namespace != "":
		return n.cluster.Namespace != l.onlyNamespace
	}
	return slices.Contains(candidates, cluster{}) // any namespace's machine may join such a cluster
}

func nodeItem(n node, candidates []cluster) Item {
	item := Item{Node: n.name, ProviderID: n.providerID, NodeProviderID: n.providerID, State: NoMachine, Message: "no machine has its providerID"}
	if n.providerID == "" {
		item.Message = "the Node has no providerID"
	}
	if n.machine != "" {
		item.Message += fmt.Sprintf("; its annotation names Machine %s", n.machine)
	}
	if named := slices.DeleteFunc(slices.Clone(candidates), func(c cluster) bool { return c.Name == "" }); len(named) == 1 {
		item.Namespace, item.Cluster = named[0].Namespace, named[0].Name
	}
	return item
}

// annotatedMachine is what the cluster autoscaler falls back on, when it looks up a Node and no ID matches.
func (l links) annotatedMachine(server *server, n node, q Query) *machine {
	if q.Node == "" || n.machine == "" {
		return nil
	}
	for _, m := range l.machines {
		inNamespace := n.cluster.Namespace == "" || n.cluster.Namespace == m.namespace
		if m.kind == kindMachine && m.name == n.machine && inNamespace && l.servers[m.cluster] == server && q.selects(m) {
			return m
		}
	}
	return nil
}
