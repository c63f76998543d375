package e2e

import (
	"fmt"
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/internal/claim"
)

// crossing is a namespace in two clusters, each with an operator. Its user may edit that namespace, and bypass no Hook.
type crossing struct {
	*stage
	to    *stage
	mover user
}

// sameNamespace gives a stage of another cluster the namespace of s.
func (s *stage) sameNamespace(to *stage) *stage {
	to.ns = s.ns
	to.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	return to
}

func newCrossing(t *testing.T, source *stage) crossing {
	t.Helper()
	t.Parallel()
	from := newStage(t, source.cluster, source.operator)
	c := crossing{from, from.sameNamespace(onSharedCluster(t)), user{from, from.ns + "-mover"}}
	for _, s := range []*stage{from, c.to} {
		identity, err := s.User(c.mover.name)
		s.Expect(err).NotTo(HaveOccurred())
		s.cluster = &cluster{s.Cluster, s.client, maps.Clone(s.identities)}
		s.identities[c.mover.name] = identity
		s.bindMover("interlock-user")
		s.grant(s.ns, `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, update, patch, delete]}`, c.mover.name)
	}
	return c
}

func (s *stage) bindMover(role string) {
	s.t.Helper()
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS-` + role + `},
		roleRef: {kind: ClusterRole, name: ` + role + `}, subjects: [{kind: User, name: $NS-mover}]}`)
}

func (c crossing) allowBypass() {
	c.t.Helper()
	for _, s := range []*stage{c.stage, c.to} {
		s.bindMover("interlock-mover")
		s.Eventually(s.allowed).WithArguments(c.mover.name, authorizationv1.ResourceAttributes{Group: "interlock.dev", Resource: "hooks", Verb: "bypass"}).Should(BeTrue())
	}
}

func (c crossing) move(line string) result {
	return c.mover.interlock("move --yes "+line, "--to-kubeconfig", c.to.identities[c.mover.name].Kubeconfig)
}

func (c crossing) expectUntouched(o object) {
	c.t.Helper()
	c.Expect(c.live(o)).To(Equal(o))
	c.Expect(c.to.refresh(o.DeepCopy())).To(MatchError(ContainSubstring("not found")))
}

func TestMoveBetweenOperators(t *testing.T) {
	source := exclusive(t)
	t.Run("armed", func(t *testing.T) {
		for name, test := range map[string]func(crossing){
			"BeforeMove hooks come first":        beforeMoveHooksComeFirst,
			"a move's run cannot be forged":      aMovesRunCannotBeForged,
			"with bypass no other hook fires":    withBypassNoOtherHookFires,
			"without bypass they fire":           withoutBypassHooksFire,
			"a Reconciler makes no second child": aReconcilerMakesNoSecondChild,
		} {
			t.Run(name, func(t *testing.T) { test(newCrossing(t, source)) })
		}
	})
	t.Run("disarm keeps a move's holds", func(t *testing.T) { disarmKeepsAMovesHolds(newCrossing(t, source)) })
}

func beforeMoveHooksComeFirst(c crossing) {
	notify, never := c.subscriber(done), c.subscriber(done)
	c.storedHook("notify", "BeforeMove", configMaps, notify.spec())
	c.storedHook("sign-off", "BeforeMove", configMaps, approval, "order: 1")
	late := c.subscriber(done)
	c.storedHook("late", "BeforeMove", "target: {kind: ConfigMap, namespace: $NS, selector: {matchLabels: {late: 'true'}}}", late.spec())
	c.storedHook("never", "BeforeMove", `target: {kind: ConfigMap, namespace: $NS, when: "object.metadata.name == 'other'"}`, never.spec())
	root := c.unguarded("root")
	data := c.guarded("data", root)

	c.Expect(c.move("configmap/root")).To(failWith("ClusterRole interlock-mover"))
	c.allowBypass()
	c.Expect(c.move("configmap/root --dry-run")).To(And(succeed(), mention("hook "+c.ns+"-sign-off may run first")))
	c.Expect(c.runs(data)).To(BeEmpty())
	c.Expect(c.move("configmap/root --timeout 1ms")).To(HaveField("Code", 3))
	run := c.awaitRun(data, running(), saying("needs approval"))
	c.awaitRun(root, passed())
	c.Expect(notify.calls()).To(ConsistOf(And(HaveField("Event", "BeforeMove"), HaveField("User", c.mover.name), HaveField("Object.GetName()", "data"))))

	c.Expect(c.alice.interlock("deny " + run.Name + " --reason busy")).To(succeed())
	c.Expect(c.move("configmap/root")).To(And(HaveField("Code", 1), mention("is refused"), mention("busy")))
	c.expectUntouched(root)
	c.expectUntouched(data)

	c.Expect(c.alice.interlock("retry " + run.Name)).To(succeed())
	c.approve(data)

	// A Hook that has come to select the object since is asked, and the others are not asked again.
	c.patch(data, "{metadata: {labels: {late: 'true'}}}")
	c.Expect(c.move("configmap/root")).To(succeed())
	c.Expect(late.calls()).To(HaveLen(1))
	c.Expect([]string{c.fate(root), c.fate(data)}).To(HaveEach(gone))
	c.Expect(c.to.live(data).Object["data"]).To(Equal(data.Object["data"]))
	c.Expect(notify.calls()).To(HaveLen(1))
	c.Expect(never.calls()).To(BeEmpty())
}

func aMovesRunCannotBeForged(c crossing) {
	hook := c.storedHook("sign-off", "BeforeMove", configMaps, approval)
	data := c.guarded("data")
	c.allowBypass()
	create := func(name, namespace, spec string) result {
		return c.mover.kubectlWithInput(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: $NS-%s},
			spec: {sequence: 1, object: {apiVersion: v1, kind: ConfigMap, resource: configmaps, namespace: %s, name: data, uid: %q}, %s}}`,
			name, namespace, data.GetUID(), spec), "create -f -")
	}
	const honest = "event: BeforeMove, requester: $NS-mover"
	for spec, refusal := range map[string]string{
		"event: BeforeDelete, requester: $NS-mover":                          "only the operator",
		honest + ", decisions: [" + decision(hook, "Approve", "alice") + "]": "only the operator",
		"event: BeforeMove, requester: bob":                                  "your own user name",
		"event: BeforeMove":                                                  "your own user name",
		honest + ", mode: Audit":                                             "leaves the rest to the operator",
		honest + ", waiter: {user: bob}":                                     "leaves the rest to the operator",
	} {
		c.Expect(create("forged", "$NS", spec)).To(failWith(refusal))
	}
	c.Expect(create("forged", "default", honest)).To(failWith("needs the verb delete"))

	c.Expect(create("honest", "$NS", honest)).To(succeed())
	run := c.awaitRun(data, running(), step(hook, "Waiting"))
	c.Expect(c.admin.kubectl("patch hookrun "+run.Name+" --type json -p", `[{"op": "remove", "path": "/spec/hooks"}]`)).To(failWith("frozen"))
	c.Expect(c.admin.kubectl("patch hookrun "+run.Name+" --subresource status --type merge -p", `{"status": {"phase": "Passed"}}`)).To(failWith("only the operator"))
}

func withBypassNoOtherHookFires(c crossing) {
	// These select the journal too.
	const all = "target: {kind: ConfigMap, namespace: $NS}"
	data, guard := c.guarded("data"), c.subscriber(working)
	c.allowKeeping("", "configmaps")
	c.storedHook("guard", "BeforeCreate, BeforeDelete, Finalize", all, guard.spec())
	c.to.storedHook("guard", "BeforeCreate", configMaps, guard.spec())
	c.Expect(c.live(data).GetFinalizers()).To(HaveLen(1))
	c.allowBypass()

	c.Expect(c.move("configmap/data")).To(And(succeed(), Not(mention("lack the verb bypass"))))
	c.Expect(c.runs(data)).To(ConsistOf(HaveField("Spec.Bypass", BeEquivalentTo("Move"))))
	c.Expect(c.fate(data)).To(Equal(gone))
	c.Expect(c.to.live(data)).To(And(HaveField("GetFinalizers()", BeEmpty()), HaveField("GetAnnotations()", BeEmpty())))
	c.Expect(c.move("configmap/data")).To(And(succeed(), mention("nothing to move")))
	c.Expect(guard.calls()).NotTo(ContainElement(HaveField("Object.GetName()", Not(Equal("kube-root-ca.crt")))))
}

func withoutBypassHooksFire(c crossing) {
	data, guard := c.guarded("data"), c.subscriber(done)
	c.storedHook("leave", "BeforeDelete", configMaps, guard.spec())
	c.to.storedHook("arrive", "BeforeCreate", configMaps, guard.spec())

	c.Expect(c.move("configmap/data --dry-run")).To(And(succeed(), mention("-leave may run, since you lack the verb bypass"), mention("-arrive may run")))
	c.Expect(guard.calls()).To(BeEmpty())
	c.Expect(c.move("configmap/data")).To(succeed())
	c.Expect(guard.calls()).To(HaveExactElements(HaveField("Event", "BeforeCreate"), HaveField("Event", "BeforeDelete")))
	c.Expect(c.fate(data)).To(Equal(gone))
}

func aReconcilerMakesNoSecondChild(c crossing) {
	teardown := c.subscriber(done)
	for _, s := range []*stage{c.stage, c.to} {
		s.noteCRD("Namespaced")
		s.runNotes("children: [{kind: ConfigMap}]", starlark("sync", noteSync), "finalize: {"+teardown.spec()+"}")
	}
	note, child := c.note("a", "{text: one}"), c.configMap("a")
	c.awaitText(child, "one")
	c.patch(child, "metadata: {annotations: {first: 'true'}}")

	c.Expect(c.move("notes.$NS.example.com/a")).To(succeed())
	c.Expect([]string{c.fate(note), c.fate(child)}).To(HaveEach(gone))
	c.Expect(c.to.admin.interlock("wait notes.$NS.example.com/a")).To(succeed())
	arrived := c.to.live(child)
	c.Expect(arrived.GetAnnotations()).To(HaveKey("first"))
	c.Expect(arrived.GetOwnerReferences()).To(ConsistOf(HaveField("UID", c.to.live(note).GetUID())))

	c.to.patch(note, "spec: {text: two}")
	c.to.awaitText(child, "two")
	c.Expect(child.GetUID()).To(Equal(arrived.GetUID()))
	c.Expect(c.refresh(c.configMap("a"))).To(MatchError(ContainSubstring("not found")))
	c.Expect(teardown.calls()).To(BeEmpty())
}

func disarmKeepsAMovesHolds(c crossing) {
	web := c.workload("Deployment", "web", 0)
	c.patch(web, "metadata: {annotations: {"+claim.BlockMoveAnnotation+": ''}}")
	c.Expect(c.move("deployment/web --timeout 1ms")).To(And(HaveField("Code", 3), mention("--rollback")))

	c.t.Cleanup(func() { c.Expect(c.admin.interlock("rearm")).To(succeed()) })
	c.Expect(c.admin.interlock("disarm --yes")).To(And(succeed(), mention("kept the hold of move/")))
	c.Expect(storedField(c.live(web), "spec.paused")).To(BeTrue())
	c.Expect(c.move("deployment/web --rollback")).To(succeed())
	c.Expect(c.live(web).Object["spec"]).To(Equal(web.Object["spec"]))
}
