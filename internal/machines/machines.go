// Package machines says how machines and Nodes are linked by spec.providerID. A Reader takes a Snapshot of the
// clusters, and Snapshot.Link, which needs no cluster, judges it.
package machines

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/pkg/providerid"
)

const (
	kindMachine    = "Machine"
	kindInterlock  = "InterlockMachine"
	kindPool       = "MachinePool"
	kindSet        = "MachineSet"
	kindDeployment = "MachineDeployment"
	kindCluster    = "Cluster"

	clusterAPI = "cluster.x-k8s.io"
	// clusterNameKey is a label of machines, and an annotation of Nodes.
	clusterNameKey = clusterAPI + "/cluster-name"
)

// State is where a machine or a Node stands. Scripts depend on the values.
type State string

// The states.
const (
	Linked       State = "Linked"
	Provisioning State = "Provisioning"
	Unknown      State = "Unknown"
	NoNode       State = "NoNode"
	NoMachine    State = "NoMachine"
	Duplicate    State = "Duplicate"
	Mismatch     State = "Mismatch"
)

// Broken reports whether someone has to act.
func (s State) Broken() bool { return s == NoNode || s == NoMachine || s == Duplicate || s == Mismatch }

// Item is a machine, or a Node that has none, and an item of -o json.
type Item struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Machine   string `json:"machine"`
	Node      string `json:"node"`
	// ProviderID is the machine's, or with no machine the Node's.
	ProviderID        string `json:"providerID"`
	NodeProviderID    string `json:"nodeProviderID"`
	State             State  `json:"state"`
	Message           string `json:"message"`
	Cluster           string `json:"cluster"`
	MachineDeployment string `json:"machineDeployment"`
	// Group is what scales the machine, as Kind/name.
	Group string `json:"group"`
	// OtherMachines, as namespace/name, and OtherNodes have the same instance as a Duplicate.
	OtherMachines []string `json:"otherMachines,omitempty"`
	OtherNodes    []string `json:"otherNodes,omitempty"`
}

// Query says what to show.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	Selector  labels.Selector
	// Node, if set, keeps only the Nodes of that name and their machines.
	Node string
	// Grace is how long a machine may wait for its Node.
	Grace time.Duration
}

func (q Query) selects(m *machine) bool {
	return (q.Namespace == "" || q.Namespace == m.namespace) && q.Selector.Matches(m.labels)
}

// selectsNodesOf takes a Node with no machine to have the one label that its machine would be sure to have.
func (q Query) selectsNodesOf(c cluster) bool {
	if c == (cluster{}) {
		return q.Selector.Matches(labels.Set{})
	}
	return (q.Namespace == "" || q.Namespace == c.Namespace) && q.Selector.Matches(labels.Set{clusterNameKey: c.Name})
}

// Snapshot is what was read for a Query.
type Snapshot struct {
	// Warnings say what could not be read.
	Warnings []string
	// Unread is true if the Nodes of some cluster are not known.
	Unread bool
	// NoKinds is true if the cluster serves no kind of machine.
	NoKinds bool

	// machines include those that the Query hides, since they too claim Nodes.
	machines []*machine
	// servers has each Cluster that was read. Those on one API server share a value.
	servers map[cluster]*server
	// onlyNamespace is set if the machines of other namespaces are not known.
	onlyNamespace string
	poolsUnknown  bool
}

// cluster names a Cluster. The zero value stands for the machines that have none.
type cluster = types.NamespacedName

// machine is a claim on an instance: a Machine, an InterlockMachine that has no Machine, or one ID of a MachinePool.
type machine struct {
	kind, namespace, name string
	labels                labels.Set
	cluster               cluster
	groupKind, groupName  string
	providerID            string
	// uncopied means that the ID is so far only on the Machine's InterlockMachine.
	uncopied bool
	// refused means that the operator has found that it has no right to that ID.
	refused bool
	// nodeRef is the Node that Cluster API would drain.
	nodeRef  string
	deleting bool
	// since is when the grace began.
	since time.Time
}

// server is the Nodes of one API server, or why they are not known.
type server struct {
	nodes []node
	err   error
}

type node struct {
	name, providerID string
	uid              types.UID
	// cluster and machine are from Cluster API's annotations, which it sets when it links the Node.
	cluster cluster
	machine string
}

// keyOf is false for what is no ID, which then matches nothing.
func keyOf(providerID string) (providerid.Key, bool) {
	id, err := providerid.Parse(providerID)
	return id.Key(), err == nil
}
