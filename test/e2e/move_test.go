package e2e

import (
	"fmt"
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/internal/claim"
	. "interlock.dev/interlock/test/harness"
)

// crossing is a namespace in two clusters, each with an operator. Its user may edit that namespace, and bypass no Hook.
type crossing struct {
	*scenario
	to    *scenario
	mover User
}

// sameNamespace gives a stage of another cluster the namespace of s.
func (s *scenario) sameNamespace(to *scenario) *scenario {
	to.NS = s.NS
	to.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	return to
}

func newCrossing(t *testing.T, source *scenario) crossing {
	t.Helper()
	t.Parallel()
	from := newScenario(t, source.ControlPlane, source.operator)
	c := crossing{from, from.sameNamespace(onSharedCluster(t)), from.As(from.NS + "-mover")}
	for _, s := range []*scenario{from, c.to} {
		identity, err := s.User(c.mover.Name)
		s.Expect(err).NotTo(HaveOccurred())
		s.ControlPlane = &ControlPlane{Cluster: s.Cluster, Client: s.Client, Identities: maps.Clone(s.Identities)}
		s.Identities[c.mover.Name] = identity
		s.bindMover("interlock-user")
		s.Grant(s.NS, `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, update, patch, delete]}`, c.mover.Name)
	}
	return c
}

func (s *scenario) bindMover(role string) {
	s.T.Helper()
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS-` + role + `},
		roleRef: {kind: ClusterRole, name: ` + role + `}, subjects: [{kind: User, name: $NS-mover}]}`)
}

func (c crossing) allowBypass() {
	c.T.Helper()
	for _, s := range []*scenario{c.scenario, c.to} {
		s.bindMover("interlock-mover")
		s.Eventually(s.Allowed).WithArguments(c.mover.Name, authorizationv1.ResourceAttributes{Group: "interlock.dev", Resource: "hooks", Verb: "bypass"}).Should(BeTrue())
	}
}

func (c crossing) move(line string) Result {
	return c.mover.Interlock("move --yes "+line, "--to-kubeconfig", c.to.Identities[c.mover.Name].Kubeconfig)
}

func (c crossing) expectUntouched(o Object) {
	c.T.Helper()
	c.Expect(c.Live(o)).To(Equal(o))
	c.Expect(c.to.Refresh(o.DeepCopy())).To(MatchError(ContainSubstring("not found")))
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
	notify, never := c.Subscriber(Done), c.Subscriber(Done)
	c.StoredHook("notify", "BeforeMove", ConfigMaps, notify.Spec())
	c.StoredHook("sign-off", "BeforeMove", ConfigMaps, Approval, "order: 1")
	late := c.Subscriber(Done)
	c.StoredHook("late", "BeforeMove", "target: {kind: ConfigMap, namespace: $NS, selector: {matchLabels: {late: 'true'}}}", late.Spec())
	c.StoredHook("never", "BeforeMove", `target: {kind: ConfigMap, namespace: $NS, when: "object.metadata.name == 'other'"}`, never.Spec())
	root := c.Unguarded("root")
	data := c.Guarded("data", root)

	c.Expect(c.move("configmap/root")).To(FailWith("ClusterRole interlock-mover"))
	c.allowBypass()
	c.Expect(c.move("configmap/root --dry-run")).To(And(ExitZero(), Mention("hook "+c.NS+"-sign-off may run first")))
	c.Expect(c.Runs(data)).To(BeEmpty())
	c.Expect(c.move("configmap/root --timeout 1ms")).To(HaveField("Code", 3))
	run := c.AwaitRun(data, Running(), Saying("needs approval"))
	c.AwaitRun(root, Passed())
	c.Expect(notify.Calls()).To(ConsistOf(And(HaveField("Event", "BeforeMove"), HaveField("User", c.mover.Name), HaveField("Object.GetName()", "data"))))

	c.Expect(c.Alice.Interlock("deny " + run.Name + " --reason busy")).To(ExitZero())
	c.Expect(c.move("configmap/root")).To(And(HaveField("Code", 1), Mention("is refused"), Mention("busy")))
	c.expectUntouched(root)
	c.expectUntouched(data)

	c.Expect(c.Alice.Interlock("retry " + run.Name)).To(ExitZero())
	c.Approve(data)

	// A Hook that has come to select the object since is asked, and the others are not asked again.
	c.Patch(data, "{metadata: {labels: {late: 'true'}}}")
	c.Expect(c.move("configmap/root")).To(ExitZero())
	c.Expect(late.Calls()).To(HaveLen(1))
	c.Expect([]string{c.Fate(root), c.Fate(data)}).To(HaveEach(Gone))
	c.Expect(c.to.Live(data).Object["data"]).To(Equal(data.Object["data"]))
	c.Expect(notify.Calls()).To(HaveLen(1))
	c.Expect(never.Calls()).To(BeEmpty())
}

func aMovesRunCannotBeForged(c crossing) {
	hook := c.StoredHook("sign-off", "BeforeMove", ConfigMaps, Approval)
	data := c.Guarded("data")
	c.allowBypass()
	create := func(name, namespace, spec string) Result {
		return c.mover.KubectlWithInput(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: $NS-%s},
			spec: {sequence: 1, object: {apiVersion: v1, kind: ConfigMap, resource: configmaps, namespace: %s, name: data, uid: %q}, %s}}`,
			name, namespace, data.GetUID(), spec), "create -f -")
	}
	const honest = "event: BeforeMove, requester: $NS-mover"
	for spec, refusal := range map[string]string{
		"event: BeforeDelete, requester: $NS-mover":                          "only the operator",
		honest + ", decisions: [" + Decision(hook, "Approve", "alice") + "]": "only the operator",
		"event: BeforeMove, requester: bob":                                  "your own user name",
		"event: BeforeMove":                                                  "your own user name",
		honest + ", mode: Audit":                                             "leaves the rest to the operator",
		honest + ", waiter: {user: bob}":                                     "leaves the rest to the operator",
	} {
		c.Expect(create("forged", "$NS", spec)).To(FailWith(refusal))
	}
	c.Expect(create("forged", "default", honest)).To(FailWith("needs the verb delete"))

	c.Expect(create("honest", "$NS", honest)).To(ExitZero())
	run := c.AwaitRun(data, Running(), Step(hook, "Waiting"))
	c.Expect(c.Admin.Kubectl("patch hookrun "+run.Name+" --type json -p", `[{"op": "remove", "path": "/spec/hooks"}]`)).To(FailWith("frozen"))
	c.Expect(c.Admin.Kubectl("patch hookrun "+run.Name+" --subresource status --type merge -p", `{"status": {"phase": "Passed"}}`)).To(FailWith("only the operator"))
}

func withBypassNoOtherHookFires(c crossing) {
	// These select the journal too.
	const all = "target: {kind: ConfigMap, namespace: $NS}"
	data, guard := c.Guarded("data"), c.Subscriber(Working)
	c.AllowPatching("", "configmaps")
	c.StoredHook("guard", "BeforeCreate, BeforeDelete, Finalize", all, guard.Spec())
	c.to.StoredHook("guard", "BeforeCreate", ConfigMaps, guard.Spec())
	c.Expect(c.Live(data).GetFinalizers()).To(HaveLen(1))
	c.allowBypass()

	c.Expect(c.move("configmap/data")).To(And(ExitZero(), Not(Mention("lack the verb bypass"))))
	c.Expect(c.Runs(data)).To(ConsistOf(HaveField("Spec.Bypass", BeEquivalentTo("Move"))))
	c.Expect(c.Fate(data)).To(Equal(Gone))
	c.Expect(c.to.Live(data)).To(And(HaveField("GetFinalizers()", BeEmpty()), HaveField("GetAnnotations()", BeEmpty())))
	c.Expect(c.move("configmap/data")).To(And(ExitZero(), Mention("nothing to move")))
	c.Expect(guard.Calls()).NotTo(ContainElement(HaveField("Object.GetName()", Not(Equal("kube-root-ca.crt")))))
}

func withoutBypassHooksFire(c crossing) {
	data, guard := c.Guarded("data"), c.Subscriber(Done)
	c.StoredHook("leave", "BeforeDelete", ConfigMaps, guard.Spec())
	c.to.StoredHook("arrive", "BeforeCreate", ConfigMaps, guard.Spec())

	c.Expect(c.move("configmap/data --dry-run")).To(And(ExitZero(), Mention("-leave may run, since you lack the verb bypass"), Mention("-arrive may run")))
	c.Expect(guard.Calls()).To(BeEmpty())
	c.Expect(c.move("configmap/data")).To(ExitZero())
	c.Expect(guard.Calls()).To(HaveExactElements(HaveField("Event", "BeforeCreate"), HaveField("Event", "BeforeDelete")))
	c.Expect(c.Fate(data)).To(Equal(Gone))
}

func aReconcilerMakesNoSecondChild(c crossing) {
	teardown := c.Subscriber(Done)
	for _, s := range []*scenario{c.scenario, c.to} {
		s.NoteCRD("Namespaced")
		s.RunNotes("children: [{kind: ConfigMap}]", Starlark("sync", NoteSync), "finalize: {"+teardown.Spec()+"}")
	}
	note, child := c.Note("a", "{text: one}"), c.ConfigMap("a")
	c.AwaitText(child, "one")
	c.Patch(child, "metadata: {annotations: {first: 'true'}}")

	c.Expect(c.move("notes.$NS.example.com/a")).To(ExitZero())
	c.Expect([]string{c.Fate(note), c.Fate(child)}).To(HaveEach(Gone))
	c.Expect(c.to.Admin.Interlock("wait notes.$NS.example.com/a")).To(ExitZero())
	arrived := c.to.Live(child)
	c.Expect(arrived.GetAnnotations()).To(HaveKey("first"))
	c.Expect(arrived.GetOwnerReferences()).To(ConsistOf(HaveField("UID", c.to.Live(note).GetUID())))

	c.to.Patch(note, "spec: {text: two}")
	c.to.AwaitText(child, "two")
	c.Expect(child.GetUID()).To(Equal(arrived.GetUID()))
	c.Expect(c.Refresh(c.ConfigMap("a"))).To(MatchError(ContainSubstring("not found")))
	c.Expect(teardown.Calls()).To(BeEmpty())
}

func disarmKeepsAMovesHolds(c crossing) {
	web := c.Workload("Deployment", "web", 0)
	c.Patch(web, "metadata: {annotations: {"+claim.BlockMoveAnnotation+": ''}}")
	c.Expect(c.move("deployment/web --timeout 1ms")).To(And(HaveField("Code", 3), Mention("--rollback")))

	c.T.Cleanup(func() { c.Expect(c.Admin.Interlock("rearm")).To(ExitZero()) })
	c.Expect(c.Admin.Interlock("disarm --yes")).To(And(ExitZero(), Mention("kept the hold of move/")))
	c.Expect(StoredField(c.Live(web), "spec.paused")).To(BeTrue())
	c.Expect(c.move("deployment/web --rollback")).To(ExitZero())
	c.Expect(c.Live(web).Object["spec"]).To(Equal(web.Object["spec"]))
}
