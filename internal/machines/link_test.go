package machines

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

const scaleSetVM = "azure:///subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/p/virtualMachines/0"

var (
	now        = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	prod, test = cluster{Namespace: "a", Name: "prod"}, cluster{Namespace: "b", Name: "test"}
	everything = Query{Selector: labels.Everything(), Grace: 10 * time.Minute}
)

// old is a Machine whose grace is over.
func old(c cluster, name, id string, changes ...func(*machine)) *machine {
	m := &machine{kind: kindMachine, namespace: c.Namespace, name: name, cluster: c, providerID: id, labels: labels.Set{"name": name}}
	for _, change := range changes {
		change(m)
	}
	return m
}

func aged(age time.Duration) func(*machine) { return func(m *machine) { m.since = now.Add(-age) } }

// serving takes nodes as name=id.
func serving(nodes ...string) *server {
	s := &server{}
	for _, n := range nodes {
		name, id, _ := strings.Cut(n, "=")
		s.nodes = append(s.nodes, node{name: name, providerID: id})
	}
	return s
}

func inProd(s *server, machines ...*machine) Snapshot {
	return Snapshot{machines: machines, servers: map[cluster]*server{prod: s}}
}

func sharing(s *server, machines ...*machine) Snapshot {
	return Snapshot{machines: machines, servers: map[cluster]*server{prod: s, test: s}}
}

func summarize(items []Item) string {
	var rows []string
	for _, i := range items {
		rows = append(rows, strings.Join(append(append([]string{i.Machine + ">" + i.Node, string(i.State)}, i.OtherMachines...), i.OtherNodes...), " "))
	}
	return strings.Join(rows, ", ")
}

func TestLink(t *testing.T) {
	otherSetVM := strings.Replace(scaleSetVM, "/p/", "/q/", 1)
	annotated := &server{nodes: []node{{name: "n", providerID: "x://1", cluster: prod, machine: "m"}, {name: "o", providerID: "x://2", cluster: test}}}
	for name, tc := range map[string]struct {
		snapshot                  Snapshot
		namespace, selector, node string
		want, message             string
	}{
		// https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/2533
		"an Azure ID in lower case finds its Node": {
			snapshot: inProd(serving("n="+scaleSetVM, "o=gce://p/z/A"), old(prod, "m", strings.ToLower(scaleSetVM)), old(prod, "p", "gce://p/z/a")),
			want:     "m>n Mismatch, p> NoNode, >o NoMachine",
		},
		// https://github.com/outscale/cluster-api-provider-outscale/issues/259
		"a missing slash shows both strings": {
			snapshot: inProd(serving("n=aws:///zone-a/vm-1"), old(prod, "m", "aws://zone-a/vm-1")),
			want:     "m>n Mismatch", message: `"aws://zone-a/vm-1" and the Node "aws:///zone-a/vm-1"`,
		},
		// https://github.com/kubernetes-sigs/cluster-api/pull/4913
		"instance 0 of two scale sets is two instances": {
			snapshot: inProd(serving("nq="+otherSetVM, "np="+scaleSetVM), old(prod, "p", scaleSetVM), old(prod, "q", otherSetVM)),
			want:     "p>np Linked, q>nq Linked",
		},
		// https://github.com/k8s-proxmox/cluster-api-provider-proxmox/issues/94
		"three machines with one VM name each other": {
			snapshot: inProd(serving("n=proxmox://1"), old(prod, "x", "proxmox://1"), old(prod, "y", "proxmox://1"), old(prod, "z", "proxmox://1")),
			want:     "x>n Duplicate a/y a/z, y>n Duplicate a/x a/z, z>n Duplicate a/x a/y",
		},
		// https://github.com/k0rdent/kcm/issues/1077
		"a region on one side is a near miss, and no link": {
			snapshot: inProd(serving("n=openstack:///4f2a-91"), old(prod, "m", "openstack://north/4f2a-91")),
			want:     "m> NoNode, >n NoMachine", message: `near miss: it has "openstack://north/4f2a-91", and Node n has "openstack:///4f2a-91"`,
		},
		"which shows during the grace too": {
			snapshot: inProd(serving("n=openstack:///4F2A-91"), old(prod, "m", "openstack://north/4f2a-91", aged(time.Minute))),
			want:     "m> Provisioning, >n NoMachine", message: "near miss",
		},
		"two Nodes are a Duplicate, however spelled": {
			snapshot: inProd(serving("n=aws:///z/1", "o=aws://z/1"), old(prod, "m", "aws:///z/1")), want: "m>n Duplicate o",
		},
		"no ID matches no other": {
			snapshot: inProd(serving("n="), old(prod, "m", ""), old(prod, "p", "")), want: "m> Provisioning, p> Provisioning",
		},
		"the grace ends on time": {
			snapshot: inProd(serving("n="), old(prod, "m", "x://1", aged(10*time.Minute)), old(prod, "p", "x://2", aged(10*time.Minute-1))),
			want:     "m> NoNode, p> Provisioning", message: "after 10m; 1 of the Nodes",
		},
		"a pool's instance has no deadline": {
			snapshot: inProd(serving(), old(prod, "m", "x://1", func(m *machine) { m.kind = kindPool })), want: "m> Provisioning",
		},
		"a stale nodeRef is noted": {
			snapshot: inProd(serving("n=x://1"), old(prod, "m", "x://1", func(m *machine) { m.nodeRef = "o" })),
			want:     "m>n Linked", message: "still names Node o",
		},
		"an unread cluster hides only what needs Nodes": {
			snapshot: inProd(&server{err: errors.New("down")}, old(prod, "m", "x://1"), old(prod, "p", ""), old(prod, "x", "x://2"), old(prod, "y", "x://2")),
			want:     "m> Unknown, p> Provisioning, x> Duplicate a/y, y> Duplicate a/x", message: "down",
		},
		"two servers may each have an ID": {
			snapshot: Snapshot{
				machines: []*machine{old(prod, "m", "k3s://n"), old(test, "p", "k3s://n")},
				servers:  map[cluster]*server{prod: serving("n=k3s://n"), test: serving("n=k3s://n")},
			},
			want: "m>n Linked, p>n Linked",
		},
		"a shared server's stray shows once": {
			snapshot: sharing(serving("n=x://1", "o=x://2", "s=x://3"), old(prod, "m", "x://1"), old(test, "p", "x://2")),
			want:     "m>n Linked, p>o Linked, >s NoMachine",
		},
		"a hidden machine keeps its Node": {
			snapshot: inProd(serving("n=x://1", "o=x://2"), old(prod, "m", "x://1"), old(test, "p", "x://2")), namespace: "a", want: "m>n Linked",
		},
		"a hidden machine makes a Duplicate": {
			snapshot: sharing(serving(), old(prod, "m", "x://1"), old(test, "p", "x://1")), selector: "name=m", want: "m> Duplicate b/p",
		},
		"a Cluster's label selects its strays": {snapshot: sharing(annotated), selector: clusterNameKey + "=test", want: ">o NoMachine"},
		"a namespace that we may not read keeps its Nodes": {
			snapshot: Snapshot{servers: map[cluster]*server{prod: annotated}, onlyNamespace: "a"}, namespace: "a", want: ">n NoMachine",
		},
		"pools that we may not read keep all": {snapshot: Snapshot{servers: map[cluster]*server{prod: annotated}, poolsUnknown: true}},
		"a Node is looked up by its ID": {
			snapshot: inProd(annotated, old(prod, "m", "x://3"), old(prod, "p", "x://1")), node: "n", want: "p>n Linked",
		},
		"and else by its annotation": {snapshot: inProd(annotated, old(prod, "m", "x://3")), node: "n", want: ">n NoMachine, m> NoNode"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			selector, err := labels.Parse(tc.selector)
			g.Expect(err).NotTo(HaveOccurred())
			items := tc.snapshot.Link(Query{tc.namespace, selector, tc.node, everything.Grace}, now)
			g.Expect(summarize(items)).To(Equal(tc.want))
			if tc.message != "" {
				g.Expect(items[0].Message).To(ContainSubstring(tc.message))
			}
		})
	}
}

func TestManyDuplicatesNameAFew(t *testing.T) {
	s := inProd(serving())
	for i := range 100 {
		s.machines = append(s.machines, old(prod, fmt.Sprint(i), "x://1"))
	}
	NewWithT(t).Expect(s.Link(everything, now)).To(HaveEach(And(
		HaveField("OtherMachines", HaveLen(20)), HaveField("Message", HaveSuffix(" and 79 more")))))
}

func TestAFilterOnlyHidesRows(t *testing.T) {
	g, r := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	id := func() string { return fmt.Sprintf("aws://%sz/%d", strings.Repeat("/", r.IntN(2)), r.IntN(8)) }
	for range 300 {
		s := sharing(serving())
		for i := range 6 {
			s.machines = append(s.machines, old([]cluster{prod, test}[r.IntN(2)], fmt.Sprint(i), id()))
			s.servers[prod].nodes = append(s.servers[prod].nodes, node{name: fmt.Sprint(i), providerID: id()})
		}
		all := s.Link(everything, now)
		for _, item := range all {
			if item.Node != "" {
				g.Expect(item.NodeProviderID).To(HaveSuffix(item.ProviderID[len(item.ProviderID)-3:]), "a link joins two instances")
			}
		}
		for _, q := range []Query{{Namespace: "a", Selector: labels.Everything()}, {Selector: labels.SelectorFromSet(labels.Set{"name": "0"})}} {
			q.Grace = everything.Grace
			g.Expect(all).To(ContainElements(s.Link(q, now)))
		}
	}
}

func TestServersAreToldApartByTheirNodes(t *testing.T) {
	with := func(uids ...types.UID) *server {
		s := &server{}
		for _, uid := range uids {
			s.nodes = append(s.nodes, node{name: "same", uid: uid})
		}
		return s
	}
	servers := map[cluster]*server{prod: with("1", "2"), test: with("3", "2"), {}: with("4")}
	joinServers(servers)
	g := NewWithT(t)
	g.Expect(servers[prod]).To(BeIdenticalTo(servers[test]))
	g.Expect(servers[prod]).NotTo(BeIdenticalTo(servers[cluster{}]))
}
