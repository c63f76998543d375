package move

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/kube"
)

// node is an entry whose name is its UID. An owner with a star is its controller.
func node(kind, name, owners, metadata string) *Entry {
	var refs []string
	for owner := range strings.FieldsSeq(owners) {
		owner, controls := strings.CutSuffix(owner, "*")
		refs = append(refs, fmt.Sprintf("{apiVersion: v1, kind: Owner, name: %s, uid: %[1]s, controller: %t}", owner, controls))
	}
	o := parse(kind, fmt.Sprintf("metadata: {name: %s, uid: %[1]s, ownerReferences: [%s], %s}", name, strings.Join(refs, ", "), metadata))
	return &Entry{ID: kube.IDOf(o), Action: Move, source: o}
}

func TestActions(t *testing.T) {
	const replicaSet, pod = "apps/v1 ReplicaSet", "v1 Pod"
	for name, tc := range map[string]struct {
		// entries hang from root, which has rootOwners.
		rootOwners string
		entries    []*Entry
		// user needs a, and stays.
		user          bool
		want, problem string
	}{
		"each comes after all its owners": {entries: []*Entry{node(ship, "a", "root b", ""), node(ship, "b", "root", "")}, want: "Move root 0, Move b 1, Move a 2"},
		"what is rebuilt is left, with what it owns": {
			entries: []*Entry{node(replicaSet, "a", "root*", ""), node(pod, "b", "a*", ""), node(configMap, "c", "b", "")},
			want:    "Move root 0, Leave a 1, Leave b 2, Leave c 3",
		},
		"what an outsider owns stays, with what it owns": {
			entries: []*Entry{node(ship, "a", "root outsider", ""), node(ship, "b", "a", "")}, want: "Move root 0, Copy a 1, Copy b 2",
		},
		"an owner that is gone keeps nothing": {entries: []*Entry{node(ship, "a", "root gone", "")}, want: "Move root 0, Move a 1"},
		"what a neighbour needs stays":        {entries: []*Entry{node(configMap, "a", "root", "")}, user: true, want: "Move root 0, Copy a 1"},
		"a Namespace stays, and comes first":  {entries: []*Entry{node("v1 Namespace", "a", "root", "")}, want: "Copy a -2, Move root 0"},
		"a root may lose an owner":            {rootOwners: "outsider", want: "Move root 0"},
		"but not its controller":              {rootOwners: "outsider*", problem: "would make it again"},
		"a cycle":                             {rootOwners: "a", entries: []*Entry{node(ship, "a", "root", "")}, problem: "own each other"},
		"a finalizer that would be left": {
			entries: []*Entry{node(replicaSet, "a", "root*", ""), node(pod, "b", "a*", "finalizers: [example.com/sink]")}, problem: "its finalizer example.com/sink would run",
		},
		"unless an outsider keeps its object": {
			entries: []*Entry{node(pod, "a", "root* outsider", "finalizers: [example.com/sink]")}, want: "Move root 0, Leave a 1",
		},
	} {
		g, root := NewWithT(t), node(fleet, "root", tc.rootOwners, "")
		p, roots := Plan{Entries: append([]*Entry{root}, tc.entries...)}, []kube.ID{root.ID}
		leaveRebuilt(p.Entries, roots)
		owners := newOwnerGraph(p.Entries, roots)
		if owners.outsiders = (map[types.UID]bool{"outsider": true}); tc.user {
			owners.users = map[kube.ID][]kube.ID{tc.entries[0].ID: {{Kind: "Pod", Name: "user"}}}
		}
		owners.keepShared()
		owners.order()
		owners.checkOwners()
		if tc.problem != "" {
			g.Expect(p.Problems()).To(ConsistOf(ContainSubstring(tc.problem)), name)
			continue
		}
		var got []string
		for _, e := range p.Entries {
			got = append(got, fmt.Sprint(e.Action, " ", e.Name, " ", e.Depth))
			g.Expect(e.moves() || len(e.Notes) > 0).To(BeTrue(), "%s: %s stays, and the plan does not say why", name, e.Name)
		}
		g.Expect(strings.Join(got, ", ")).To(Equal(tc.want), name)
		g.Expect(p.Problems()).To(BeEmpty(), name)
	}
}
