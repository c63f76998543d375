package move

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/kube"
)

func storedJournal(g Gomega) *journal {
	content, err := os.ReadFile("testdata/journal-v1.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	j := &journal{stored: &corev1.ConfigMap{}}
	g.Expect(yaml.UnmarshalStrict(content, j.stored)).To(Succeed())
	return j
}

func TestAJournalOfVersion1IsFoundAndRead(t *testing.T) {
	g := NewWithT(t)
	j, root := storedJournal(g), kube.ID{Group: "example.com", Kind: "Fleet", Namespace: "navy", Name: "main"}
	g.Expect(journalKey([]kube.ID{root})).To(Equal(client.ObjectKeyFromObject(j.stored)))
	g.Expect(j.decode()).To(Succeed())
	g.Expect(j.header).To(And(HaveField("ID", "k3x7q2m4ab"), HaveField("Phase", Removing), HaveField("User", "alice"), HaveField("Roots", ConsistOf(root)),
		HaveField("Target", identity{"https://home.example.com", "5f0c2a1e-8d7b-4c3a-9e6f-1b2d3c4e5f60"}), HaveField("Since.Time.Year()", 2026)))
	g.Expect(j.entries).To(Equal([]*Entry{
		{ID: kube.ID{Kind: "Secret", Namespace: "navy", Name: "credentials"}, Version: "v1", Action: Copy, Depth: referenceDepth},
		{ID: root, Version: "v1", Action: Move},
	}))
}

func TestAJournalThatCannotBeTrustedIsRefused(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{`"version": 1`, `"version": 2`, "use a newer release"},
		{"Removing", "Dancing", "damaged"},
		{"k3x7q2m4ab", "", "damaged"},
		{"{", "", "damaged"},
	} {
		g := NewWithT(t)
		j := storedJournal(g)
		j.stored.Data[headerKey] = strings.Replace(j.stored.Data[headerKey], tc.old, tc.new, 1)
		g.Expect(j.decode()).To(MatchError(ContainSubstring(tc.want)), tc.old)
	}
	g := NewWithT(t)
	j := storedJournal(g)
	j.stored.BinaryData[entriesKey] = j.stored.BinaryData[entriesKey][:40]
	g.Expect(j.decode()).To(MatchError(ContainSubstring("damaged")))
}

func TestTheSameRootsHaveTheSameJournal(t *testing.T) {
	g := NewWithT(t)
	a, b := kube.ID{Kind: "Class", Name: "a"}, kube.ID{Kind: "Secret", Namespace: "navy", Name: "b"}
	g.Expect(journalKey([]kube.ID{b, a, b})).To(And(Equal(journalKey([]kube.ID{a, b})), HaveField("Namespace", "navy")))
	g.Expect(journalKey([]kube.ID{b})).NotTo(Equal(journalKey([]kube.ID{a, b})))
	g.Expect(journalKey([]kube.ID{a}).Namespace).To(Equal("default"))
}
