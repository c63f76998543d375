package move

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/kube"
)

// kind adds a CRD in a group of the stage's own, and returns its kind.
func (p place) kind(name, plural, spec string) string {
	p.t.Helper()
	group := p.ns + ".example.com"
	p.make("apiextensions.k8s.io/v1 CustomResourceDefinition", plural+"."+group, fmt.Sprintf(`spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}]}`, group, name, plural, spec))
	p.Eventually(func() error {
		p.kinds.Forget()
		if _, err := p.kinds.Resolve(p.t.Context(), parse(group+"/v1 "+name, "").GroupVersionKind().GroupKind()); err != nil {
			return err
		}
		return p.client.Create(p.t.Context(), p.named(group+"/v1 "+name, "probe", ""))
	}).Should(Succeed())
	return group + "/v1 " + name
}

// In https://github.com/kubernetes-sigs/cluster-api/issues/7407, a target that rejected one object left the source paused.
func TestAllProblemsAreReportedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	main := s.navy()["main"]
	s.to.makeNamespace()
	const fields = "size: {type: integer}, colour: {type: string}"
	buoy, raft := s.from.kind("Buoy", "buoys", fields), s.from.kind("Raft", "rafts", "")
	s.to.kind("Buoy", "buoys", "size: {type: integer, maximum: 5}")
	s.from.make(raft, "unserved", "", main)
	s.from.make(buoy, "invalid", "spec: {size: 9}", main)
	s.from.make(buoy, "pruned", "spec: {colour: red}", main)
	s.from.make(buoy, "unfrozen", finalized, main)
	s.from.make("v1 PersistentVolumeClaim", "volume", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}", main)
	s.to.make(secret, "credentials", "stringData: {key: other}")
	s.to.make(ship, "tender", "")
	s.roots = append(s.roots, kube.ID{Kind: "ConfigMap", Namespace: s.ns, Name: "misspelt"})

	w := &wire{}
	s.Expect(s.move(s.mover(w))).To(ConsistOf(
		ContainSubstring("misspelt does not exist in the source"),
		ContainSubstring("the target does not serve Raft"),
		MatchRegexp("invalid is not accepted by the target.*less than or equal to 5"),
		MatchRegexp(`pruned is not accepted by the target.*unknown field "spec.colour"`),
		ContainSubstring("unfrozen cannot be frozen"),
		ContainSubstring("volume stands for a volume"),
		ContainSubstring("credentials exists at the target with other content"),
		ContainSubstring("tender exists at the target, and is at work there"),
	))
	s.Expect(w.writes).To(BeEmpty())

	m := s.mover(w)
	m.Target = m.Source
	s.Expect(s.move(m)).To(MatchError(ContainSubstring("is the source")))
}

func TestMissingRightsAreNamed(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	before := s.navy()
	s.to.makeNamespace()
	grant := func(p place, name, rule string) {
		const rbac = "rbac.authorization.k8s.io/v1 "
		p.make(rbac+"Role", name, "rules: ["+rule+"]")
		p.make(rbac+"RoleBinding", name, "roleRef: {kind: Role, name: "+name+"}, subjects: [{kind: User, name: bob}]")
	}
	m, w := s.mover(&wire{}), &wire{}
	for p, side := range map[place]*Side{s.from: &m.Source, s.to: &m.Target} {
		grant(p, "some", `{apiGroups: ["", example.com], resources: [configmaps, secrets, fleets, ships], verbs: [get, list, create, update, patch]}`)
		bob, err := p.User("bob")
		s.Expect(err).NotTo(HaveOccurred())
		*side, err = p.side(bob.Config, w)
		s.Expect(err).NotTo(HaveOccurred())
	}
	move := func() error {
		m.rights.Clear()
		return s.move(m)
	}
	s.Eventually(move).Should(ContainElements(
		ContainSubstring("pass --allow-unlisted"),
		ContainSubstring("you may not delete ships.example.com in namespace "+s.ns+" of the source"),
		ContainSubstring("you may not patch ships.example.com/status in namespace "+s.ns+" of the target"),
	))
	s.Expect(w.writes).To(BeEmpty())

	// What the plan asks for is enough.
	const deletes = `{apiGroups: ["", example.com], resources: [configmaps, secrets, fleets, ships], verbs: [delete]}`
	grant(s.from, "more", deletes)
	grant(s.to, "more", deletes+", {apiGroups: [example.com], resources: [fleets/status, ships/status], verbs: [patch]}")
	m.AllowUnlisted = true
	s.Eventually(func() ([]string, error) {
		m.rights.Clear()
		p, err := m.Plan(t.Context())
		if err != nil {
			return nil, err
		}
		return p.Problems(), nil
	}).Should(BeEmpty())
	s.Expect(move()).To(Succeed())
	s.expectMoved(before)
}

// In https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/3045, a Secret that nothing owned was left out in silence.
func TestReferencesAreFollowedAndWhatIsLeftIsListed(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	main := s.navy()["main"]
	s.root(s.from.make(fleet, "reserve", "spec: {credentials: missing}"))
	s.from.make(secret, "shared", "", main)
	s.from.make(fleet, "neighbour", "spec: {credentials: shared}")

	m := s.mover(&wire{})
	p, err := m.Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	entry := func(name string, action Action, why string) OmegaMatcher {
		return And(HaveField("ID.Name", name), HaveField("Action", action), HaveField("Notes", ContainElement(ContainSubstring(why))))
	}
	s.Expect(p.Entries).To(ContainElements(entry("credentials", Copy, "main needs it"), entry("missing", Leave, "does not exist"),
		entry("shared", Copy, "neighbour, which stays, needs it"), entry("chart", Copy, "harbour, which stays, owns it")))
	s.Expect(m.Run(t.Context(), p)).To(Succeed())
	s.Expect(s.from.get(secret, "shared").GetOwnerReferences()).To(BeEmpty())
	s.Expect(s.to.get(secret, "shared").GetOwnerReferences()).To(ConsistOf(HaveField("UID", s.to.get(fleet, "main").GetUID())))

	// The neighbour follows later, and uses the copy.
	s.roots = nil
	s.root(s.from.get(fleet, "neighbour"))
	copied := s.to.get(secret, "shared")
	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
	s.Expect(s.to.get(secret, "shared")).To(Equal(copied))
}
