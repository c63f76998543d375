package machines

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func decode(g *WithT, lists string) []*machine {
	var byKind map[string][]stored
	g.Expect(yaml.Unmarshal([]byte(lists), &byKind)).To(Succeed())
	return machinesOf(byKind)
}

func TestObjectsOfOneMachineAreFolded(t *testing.T) {
	g := NewWithT(t)
	var got []string
	for _, m := range decode(g, `
MachineSet:
- metadata: {name: set, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: long}]}
Machine:
- metadata: {name: beta2, labels: {cluster.x-k8s.io/deployment-name: hash_z}, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: set}]}
  spec: {providerID: "x://1", infrastructureRef: {apiGroup: interlock.dev, kind: InterlockMachine, name: one}}
- metadata: {name: beta1, labels: {cluster.x-k8s.io/deployment-name: web}}
  spec: {infrastructureRef: {apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, name: two}}
- metadata: {name: plane, ownerReferences: [{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, name: cp, controller: true}]}
  spec: {providerID: "x://3", infrastructureRef: {apiGroup: example.com, kind: InterlockMachine, name: alone}}
- metadata: {name: pooled, labels: {cluster.x-k8s.io/pool-name: pool}}
  spec: {providerID: "x://5"}
InterlockMachine:
- {metadata: {name: one}, spec: {providerID: "x://1"}}
- {metadata: {name: two}, spec: {providerID: "x://2"}}
- {metadata: {name: owned, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, name: plane}]}, spec: {providerID: "x://3"}}
- {metadata: {name: alone}, spec: {providerID: "x://4"}}
MachinePool:
- {metadata: {name: pool}, spec: {providerIDList: ["x://5", "x://6"]}}
`) {
		got = append(got, fmt.Sprintf("%s/%s %s %s/%s %t", m.kind, m.name, m.providerID, m.groupKind, m.groupName, m.uncopied))
	}
	g.Expect(got).To(Equal([]string{
		"Machine/beta2 x://1 MachineDeployment/long false",
		"Machine/beta1 x://2 MachineDeployment/web true",
		"Machine/plane x://3 KubeadmControlPlane/cp false",
		"Machine/pooled x://5 MachinePool/pool false",
		"InterlockMachine/alone x://4 / false",
		"MachinePool/pool x://6 MachinePool/pool false",
	}))
}

func TestTheGraceStartsAtTheLatestStep(t *testing.T) {
	g := NewWithT(t)
	var hours []int
	for _, m := range decode(g, `
Machine:
- metadata: {name: m, creationTimestamp: "2026-03-02T01:00:00Z"}
  status: {conditions: [{type: InfrastructureReady, status: "False", lastTransitionTime: "2026-03-02T09:00:00Z"}, {type: Ready, lastTransitionTime: null}]}
- metadata: {name: m, creationTimestamp: "2026-03-02T01:00:00Z"}
  status: {conditions: [{type: InfrastructureReady, status: "True", lastTransitionTime: "2026-03-02T02:00:00Z"}]}
- metadata: {name: m, creationTimestamp: "2026-03-02T01:00:00Z", deletionTimestamp: "2026-03-02T03:00:00Z"}
InterlockMachine:
- metadata: {name: replaced, creationTimestamp: "2026-03-02T01:00:00Z"}
  status: {conditions: [{type: Ready, status: "False", reason: WaitingForNode, lastTransitionTime: "2026-03-02T04:00:00Z"}]}
- metadata: {name: lost, creationTimestamp: "2026-03-02T05:00:00Z"}
  status: {conditions: [{type: Ready, status: "False", reason: InstanceGone, lastTransitionTime: "2026-03-02T09:00:00Z"}]}
`) {
		hours = append(hours, m.since.In(time.UTC).Hour())
	}
	g.Expect(hours).To(Equal([]int{1, 2, 3, 4, 5}))
}

func TestAClaimThatTheOperatorHasRefusedGetsNoNode(t *testing.T) {
	g := NewWithT(t)
	snapshot := Snapshot{servers: map[cluster]*server{{}: serving("n=x://1")}, machines: decode(g, `
InterlockMachine:
- {metadata: {name: owner}, spec: {providerID: "x://1"}}
- {metadata: {name: rival}, spec: {providerID: "x://1"}, status: {conditions: [{type: Ready, reason: AdoptionNotAllowed}]}}
`)}
	g.Expect(summarize(snapshot.Link(everything, now))).To(Equal("owner>n Linked, rival> NoNode"))
}
