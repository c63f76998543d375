package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/providerid"
)

// maxOthers keeps the output linear when thousands of machines have one ID.
const maxOthers = 20

// instance is an ID on one API server. Some IDs, such as k3s://NAME, are unique only there.
type instance struct {
	server *server
	key    providerid.Key
}

// links indexes a Snapshot.
type links struct {
	*Snapshot
	claims map[instance][]*machine
	nodes  map[instance][]node
	// unplaced are the IDs of machines whose Nodes were not read, and so may be on any server.
	unplaced map[providerid.Key]bool
	// blank counts the Nodes that have no ID.
	blank map[*server]int
	// Machines with no Node, and Nodes with no machine, by the ends of their IDs.
	unlinkedMachines map[ending][]*machine
	unlinkedNodes    map[ending][]node
}

// Link judges the machines that q selects, and then the Nodes of their clusters that no machine claims.
func (s *Snapshot) Link(q Query, now time.Time) []Item {
	l := s.index()
	var items []Item
	for _, m := range s.machines {
		if q.selects(m) && (q.Node == "" || l.hasNode(m, q.Node)) {
			items = append(items, l.judge(m, q, now))
		}
	}
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Machine, b.Machine))
	})
	return append(items, l.nodesWithoutMachine(q, now)...)
}

func (s *Snapshot) index() links {
	l := links{s, map[instance][]*machine{}, map[instance][]node{}, map[providerid.Key]bool{}, map[*server]int{}, map[ending][]*machine{}, map[ending][]node{}}
	for _, m := range s.machines {
		if key, ok := keyOf(m.providerID); ok && !m.refused {
			at := instance{s.servers[m.cluster], key}
			l.claims[at] = append(l.claims[at], m)
			if at.server == nil || at.server.err != nil {
				l.unplaced[key] = true
			}
		}
	}
	for server := range s.clustersByServer() {
		for _, n := range server.nodes {
			if key, ok := keyOf(n.providerID); ok {
				l.nodes[instance{server, key}] = append(l.nodes[instance{server, key}], n)
			} else if n.providerID == "" {
				l.blank[server]++
			}
		}
	}
	l.indexNearMisses()
	return l
}

func (l links) instanceOf(m *machine) instance {
	if m.refused {
		return instance{}
	}
	key, _ := keyOf(m.providerID) // nothing is indexed under what is no ID
	return instance{l.servers[m.cluster], key}
}

func (l links) hasNode(m *machine, name string) bool {
	return slices.ContainsFunc(l.nodes[l.instanceOf(m)], func(n node) bool { return n.name == name })
}

func (l links) judge(m *machine, q Query, now time.Time) Item {
	item := Item{Kind: m.kind, Namespace: m.namespace, Machine: m.name, ProviderID: m.providerID, Cluster: m.cluster.Name}
	if m.groupName != "" {
		item.Group = m.groupKind + "/" + m.groupName
	}
	if m.groupKind == kindDeployment {
		item.MachineDeployment = m.groupName
	}
	at := l.instanceOf(m)
	claims, nodes := l.claims[at], l.nodes[at]
	if len(nodes) > 0 {
		wanted := cmp.Or(q.Node, m.nodeRef)
		n := nodes[max(0, slices.IndexFunc(nodes, func(n node) bool { return n.name == wanted }))]
		item.Node, item.NodeProviderID = n.name, n.providerID
	}

	item.State = Provisioning
	switch {
	case m.providerID == "":
		item.Message = "it has no providerID yet"
	case m.refused:
		item.State, item.Message = NoNode, "it may not adopt the instance that it names; see its Ready condition"
	case len(claims) > 1 || len(nodes) > 1:
		item.State = Duplicate
		item.nameOthers(m, claims, nodes)
	case at.server.err != nil:
		item.State, item.Message = Unknown, at.server.err.Error()
	case len(nodes) == 0:
		item.State, item.Message = l.withoutNode(m, q.Grace, now)
		item.Message += l.nearNode(m)
	case item.NodeProviderID != m.providerID:
		item.State = Mismatch
		item.Message = fmt.Sprintf("the machine has %q and the Node %q: one instance, but only equal strings are linked", m.providerID, item.NodeProviderID)
	case m.uncopied:
		item.Message = "Cluster API has not yet copied the providerID from the InterlockMachine"
	case m.nodeRef != "" && m.nodeRef != item.Node:
		item.State, item.Message = Linked, fmt.Sprintf("status.nodeRef still names Node %s, which Cluster API would drain instead; replace the Machine", m.nodeRef)
	default:
		item.State = Linked
	}
	return item
}

func (l links) withoutNode(m *machine, grace time.Duration, now time.Time) (State, string) {
	// A pool does not say when it got an ID. The server's clock may be ahead of ours.
	waiting := m.kind == kindPool || max(0, now.Sub(m.since)) < grace
	switch {
	case waiting && m.deleting:
		return Provisioning, "it is being deleted, and has no Node"
	case waiting:
		return Provisioning, "no Node has its providerID yet"
	case m.deleting:
		return NoNode, fmt.Sprintf("it has no Node, and its deletion has taken more than %s", text.Duration(grace))
	}
	message := fmt.Sprintf("no Node has its providerID after %s", text.Duration(grace))
	if blank := l.blank[l.servers[m.cluster]]; blank > 0 {
		message += fmt.Sprintf("; %d of the Nodes have none, so check the cloud controller manager or the kubelet's --provider-id", blank)
	}
	return NoNode, message
}

func (item *Item) nameOthers(self *machine, claims []*machine, nodes []node) {
	var names []string
	for _, m := range claims[:min(len(claims), maxOthers+1)] {
		if m != self && len(item.OtherMachines) < maxOthers {
			item.OtherMachines = append(item.OtherMachines, m.namespace+"/"+m.name)
			names = append(names, m.kind+" "+m.namespace+"/"+m.name)
		}
	}
	for _, n := range nodes[:min(len(nodes), maxOthers+1)] {
		if n.name != item.Node && len(item.OtherNodes) < maxOthers {
			item.OtherNodes = append(item.OtherNodes, n.name)
			names = append(names, "Node "+n.name)
		}
	}
	item.Message = "its instance is also that of " + strings.Join(names, ", ")
	if more := len(claims) - 1 + max(0, len(nodes)-1) - len(names); more > 0 {
		item.Message += fmt.Sprintf(" and %d more", more)
	}
}
