package move

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// snapshot has a namespace's Fleets, Ships, Clusters, Secrets and ConfigMaps, by name.
type snapshot map[string]object

func (p place) snapshot() snapshot {
	p.t.Helper()
	found := snapshot{}
	for _, kind := range []string{fleet, ship, capiCluster, secret, configMap} {
		for _, o := range p.list(kind) {
			if o.GetName() != "kube-root-ca.crt" {
				found[o.GetName()] = &o
			}
		}
	}
	return found
}

// running reports whether a controller acts on o.
func running(o object) bool {
	return o != nil && (isOneOf(o, "Fleet.example.com", clusterKind.String()) && field(o, "spec.paused") != true || o.GetKind() == "Ship" && o.GetAnnotations()[shipPaused] != "true")
}

// breaches are how two clusters break the invariant, for the objects that the source had before.
func breaches(before, here, there snapshot) (found []string) {
	for name := range before {
		if here[name] == nil && there[name] == nil {
			found = append(found, name+" is lost")
		}
		if running(here[name]) && running(there[name]) {
			found = append(found, name+" runs twice")
		}
	}
	// With all owners there, the garbage collector has nothing to do, however long it is given.
	for _, side := range []snapshot{here, there} {
		for name, o := range side {
			for _, ref := range o.GetOwnerReferences() {
				if side[ref.Name] == nil || side[ref.Name].GetUID() != ref.UID {
					found = append(found, name+" lacks its owner")
				}
			}
		}
	}
	return found
}

// misstep says what the controller of a Fleet or Ship would do wrong on seeing o, if anything.
func misstep(o object) string {
	deleted, finalized := o.GetDeletionTimestamp() != nil, len(o.GetFinalizers()) > 0
	switch {
	case deleted && finalized && (o.GetKind() == "Ship" || running(o)):
		return "is torn down"
	case !deleted && !finalized && (o.GetKind() == "Fleet" || running(o)):
		return "gets its finalizer back"
	case running(o) && field(o, "status.id") == nil && o.GetAnnotations()["example.com/made"] == "true":
		return "is provisioned again"
	}
	return ""
}

// watchHistory follows every version of every Fleet and Ship in both clusters. Its result returns the missteps so far, by namespace.
func (s *stage) watchHistory() func() map[string][]string {
	var mu sync.Mutex
	missteps, seen := map[string][]string{}, map[types.UID]bool{}
	for _, p := range []place{s.from, s.to} {
		for _, kind := range []string{fleet, ship} {
			w, err := p.client.Watch(s.t.Context(), &unstructured.UnstructuredList{Object: parse(kind+"List", "").Object},
				&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
			s.Expect(err).NotTo(HaveOccurred())
			go func() {
				for event := range w.ResultChan() {
					if o, ok := event.Object.(object); ok && event.Type != watch.Deleted {
						mu.Lock()
						if seen[o.GetUID()] = true; misstep(o) != "" {
							missteps[o.GetNamespace()] = append(missteps[o.GetNamespace()], o.GetName()+" "+misstep(o))
						}
						mu.Unlock()
					}
				}
			}()
		}
	}
	return func() map[string][]string {
		// A watch is in order, so once it shows a new object, it has shown all before.
		end := newStage(s.t)
		end.to.makeNamespace()
		for _, p := range []place{end.from, end.to} {
			for _, kind := range []string{fleet, ship} {
				uid := p.make(kind, "end", finalized).GetUID()
				s.Eventually(func() bool { mu.Lock(); defer mu.Unlock(); return seen[uid] }).Should(BeTrue(), "the watch has ended")
			}
		}
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(missteps)
	}
}

const finalized = "metadata: {finalizers: [example.com/sink]}"

// navy makes the graph of most tests, and returns it.
func (s *stage) navy() snapshot {
	s.t.Helper()
	provisioned := func(o object, change string) object {
		s.from.patch(o.GetAPIVersion()+" "+o.GetKind(), o.GetName(), change)
		return o
	}
	const made = "metadata: {annotations: {example.com/made: 'true'}}"
	s.from.make(secret, "credentials", "stringData: {key: hunter2}")
	main := s.root(provisioned(s.from.make(fleet, "main", finalized+", spec: {credentials: credentials}, status: {id: f-1, observedGeneration: 1}"), made))
	// Its user has paused it, and then changed it.
	flagship := provisioned(s.from.make(ship, "flagship", "metadata: {annotations: {"+shipPaused+": 'true'}}, status: {id: s-1, observedGeneration: 1}", main), made+", spec: {guns: 9}")
	provisioned(s.from.make(ship, "tender", finalized+", spec: {providerID: 'sea://2'}, status: {id: s-2, observedGeneration: 1}", flagship, main), made)
	s.from.make(configMap, "chart", "data: {depth: deep}", main, s.from.make(configMap, "harbour", ""))
	return s.from.snapshot()
}

// essence is what a move keeps of each object, and a rollback puts back. With uids, it has those too.
func essence(objects snapshot, uids bool) map[string]string {
	all := map[string]string{}
	for name, o := range objects {
		kept := o.DeepCopy()
		for _, local := range []string{"resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(kept.Object, "metadata", local)
		}
		if !uids {
			owners := slices.DeleteFunc(kept.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.Name == "harbour" })
			for i := range owners {
				owners[i].UID = ""
			}
			kept.SetOwnerReferences(owners)
			kept.SetUID("")
			if observed := field(o, "status.observedGeneration"); observed != nil {
				kept.Object["status"].(map[string]any)["observedGeneration"] = fmt.Sprint("behind by ", o.GetGeneration()-observed.(int64))
			}
		}
		all[name] = fmt.Sprint(kept.Object)
	}
	return all
}

func (s *stage) expectInvariant(before snapshot) (here, there snapshot) {
	s.t.Helper()
	here, there = s.from.snapshot(), s.to.snapshot()
	s.Expect(breaches(before, here, there)).To(BeEmpty())
	return here, there
}

func (s *stage) expectMoved(before snapshot) {
	s.t.Helper()
	here, there := s.expectInvariant(before)
	want := essence(before, false)
	delete(want, "harbour")
	s.Expect(essence(there, false)).To(Equal(want))

	stay := snapshot{"harbour": before["harbour"], "credentials": before["credentials"], "chart": before["chart"].DeepCopy()}
	stay["chart"].SetOwnerReferences(before["chart"].GetOwnerReferences()[1:])
	s.Expect(essence(here, true)).To(Equal(essence(stay, true)))
	s.Expect(s.to.get("v1 Namespace", s.ns)).To(And(HaveField("GetLabels()", HaveKey("team")), HaveField("GetAnnotations()", BeEmpty())))
}

func (s *stage) expectAsBefore(before snapshot) {
	s.t.Helper()
	s.Expect(essence(s.from.snapshot(), true)).To(Equal(essence(before, true)))
	s.Expect(s.to.snapshot()).To(BeEmpty())
	if namespace := s.to.get("v1 Namespace", s.ns); namespace != nil {
		s.Expect(namespace.GetAnnotations()).To(BeEmpty())
	}
}

// oldUIDs are the objects whose UID in the source was sent to the target.
func (w *wire) oldUIDs(before snapshot) (names []string) {
	for name, o := range before {
		if slices.ContainsFunc(w.writes, func(w write) bool { return w.to == &home && strings.Contains(w.body, string(o.GetUID())) }) {
			names = append(names, name)
		}
	}
	return names
}

// This moves by get, apply and delete.
func TestTheChecksCanFail(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	history, before, w := s.watchHistory(), s.navy(), &wire{}
	s.to.makeNamespace()
	naive, tender := s.mover(w), before["tender"].DeepCopy()
	tender.SetResourceVersion("")
	s.Expect(naive.Target.Client.Create(t.Context(), tender)).To(Succeed())
	s.Expect(naive.Source.Client.Delete(t.Context(), before["credentials"])).To(Succeed())
	s.Expect(breaches(before, s.from.snapshot(), snapshot{"tender": tender})).To(ConsistOf("credentials is lost", "tender runs twice", "tender lacks its owner", "tender lacks its owner"))
	s.Expect(w.oldUIDs(before)).To(ConsistOf("main", "flagship", "tender"))

	s.Expect(naive.Source.Client.Delete(t.Context(), before["tender"])).To(Succeed())
	s.from.patch(fleet, "main", "metadata: {finalizers: null}")
	s.Expect(history()[s.ns]).To(ContainElements("tender is provisioned again", "tender is torn down", "main gets its finalizer back"))
}
