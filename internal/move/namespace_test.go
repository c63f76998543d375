package move

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/kube"
)

// spares makes what clusterctl takes although no Cluster has it, and something that it does not take.
func (s *stage) spares() snapshot {
	s.t.Helper()
	s.roots = []kube.ID{AllOf(s.ns)}
	spare := s.from.make(ship, "spare", "metadata: {finalizers: [example.com/sink], labels: {"+hierarchyLabel+": ''}}, status: {id: s-1}")
	s.from.make(secret, "key", "", spare)
	s.from.make(configMap, "labelled", "metadata: {labels: {"+moveLabel+": ''}}")
	s.from.make(configMap, "unrelated", "")
	return s.from.snapshot()
}

// twoClusters adds Clusters that own a ConfigMap together, so that neither could take it away alone.
func (s *stage) twoClusters() snapshot {
	s.t.Helper()
	s.from.make(configMap, "shared", "", s.from.make(capiCluster, "east", finalized+", spec: {region: east}"), s.from.make(capiCluster, "west", finalized+", spec: {region: west}"))
	return s.spares()
}

func (s *stage) expectNamespaceMoved(before snapshot) {
	s.t.Helper()
	here, there := s.expectInvariant(before)
	want := essence(before, false)
	delete(want, "unrelated")
	s.Expect(essence(there, false)).To(Equal(want))
	s.Expect(essence(here, true)).To(Equal(essence(snapshot{"labelled": before["labelled"], "unrelated": before["unrelated"]}, true)))
}

func TestANamespaceIsResumedAfterEveryWrite(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	before, whole := s.twoClusters(), &wire{}
	s.Expect(s.move(s.mover(whole))).To(Succeed())
	s.expectNamespaceMoved(before)
	s.Expect(s.plan().Finished).To(BeTrue())
	s.Expect(s.rollBack(s.mover(&wire{}))).To(MatchError(ContainSubstring("too late")))
	commit := 1 + slices.IndexFunc(whole.writes, func(w write) bool { return w.method == http.MethodPatch && strings.Contains(w.body, string(Removing)) })
	s.Expect(commit).To(BeNumerically(">", 1))

	for n := 1; n <= len(whole.writes); n++ {
		t.Run(fmt.Sprint("killed at ", n), func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			before := s.twoClusters()
			s.Expect(s.move(s.mover(&wire{killAt: n}))).To(MatchError(errCut))
			s.expectInvariant(before)
			s.expire()
			if n == commit { // where a rollback has the most to do
				s.Expect(s.rollBack(s.mover(&wire{}))).To(Succeed())
				s.expectAsBefore(before)
			}
			s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
			s.expectNamespaceMoved(before)
		})
	}
}

func TestANamespaceWithNoClusterGivesUpWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	before := s.spares()
	s.Expect(s.plan()).To(And(HaveField("Finished", false), HaveField("Entries", ContainElement(planned(Move, "Ship", "spare", "clusterctl takes it with Namespace "+s.ns)))))
	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
	s.expectNamespaceMoved(before)

	s.roots = []kube.ID{AllOf("misspelt")}
	s.Expect(s.plan().Problems()).To(ContainElement(ContainSubstring("Namespace misspelt does not exist")))
}

func TestAClusterThatIsMadeMeanwhileMovesWithItsNamespace(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	before := s.twoClusters()
	s.Expect(s.move(s.mover(once(&home, http.MethodPatch, "/spare/status", func() {
		before["late"] = s.from.make(capiCluster, "late", finalized+", spec: {region: north}")
	})))).To(Succeed())
	s.expectNamespaceMoved(before)
}

func TestANamespaceDoesNotTakeAClusterFromAnotherMove(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.roots = []kube.ID{kube.IDOf(s.twoClusters()["east"])}
	s.Expect(s.move(s.mover(&wire{killAt: 3}))).To(MatchError(errCut))
	s.roots = []kube.ID{AllOf(s.ns)}
	s.Expect(s.plan().Problems()).To(ContainElement(ContainSubstring("east is part of move")))
}
