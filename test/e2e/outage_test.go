package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

// Guarantee 5: killing the operator loses nothing.

func TestRunGoesOnAfterTheOperatorIsKilled(t *testing.T) {
	s := exclusive(t)
	snapshot, backup := s.subscriber(done), s.subscriber(hang)
	s.hook("snapshot", configMaps, snapshot.spec())
	s.hook("backup", configMaps, backup.spec(), "order: 1")
	signOff := s.hook("sign-off", configMaps, approval, "order: 2")
	owner := s.unguarded("owner")
	data, denied := s.guarded("data", owner), s.guarded("denied")
	s.remove(owner)
	s.Expect(s.robot.delete(denied)).To(beHeld())
	backup.awaitCalls(2)
	before := s.awaitRun(data, running())

	s.operator.Kill()
	s.Expect(s.bob.decide(before, signOff, "Approve")).To(failWith("needs the verb approve"), "runs are protected with no operator")
	s.agree("approve", before)
	s.Expect(s.alice.interlock("deny configmap/denied")).To(succeed())
	s.Expect(s.bob.delete(data)).To(failForOutage())
	s.Expect(s.fate(data)).To(Equal(intact))

	backup.answer(done)
	called := len(backup.calls())
	s.startOperator()
	s.awaitGone(data)
	s.Expect(s.runs(data)).To(ConsistOf(And(HaveField("UID", before.UID), passed(), step(signOff, "Approved"))))
	s.Expect(backup.calls()[called:]).To(HaveEach(And(HaveField("Run", before.Name), HaveField("Attempt", 1))))
	s.Expect(snapshot.calls()).To(HaveLen(2), "a step that was on record as done is not repeated")
	s.awaitRun(denied, refused())
	s.Expect(s.bob.delete(denied)).To(beRefused("denied by alice"))
}

func TestOneDeadlineCoversAllCallsAndSurvivesARestart(t *testing.T) {
	s := exclusive(t)
	backup := s.subscriber(broken)
	hook := s.hook("backup", configMaps, backup.spec(), "failurePolicy: Fail", "timeout: 10s")
	data := s.guarded("data")
	s.Expect(s.robot.delete(data)).To(beHeld())
	backup.awaitCalls(2)
	deadline := s.awaitRun(data, running()).Status.Steps[0].Deadline.Time

	s.operator.Kill()
	s.startOperator()
	run := s.awaitRun(data, refused(), step(hook, "TimedOut"), saying(hook.GetName()))
	s.Expect(run.Status.Steps[0].Deadline.Time).To(BeTemporally("==", deadline))
	s.Expect(run.Status.CompletedAt.Time).To(BeTemporally(">=", deadline))
	s.Expect(s.bob.delete(data)).To(beRefused(hook.GetName() + ": did not finish within 10s"))
	s.Expect(backup.calls()).To(HaveEach(HaveField("Deadline", BeTemporally("==", deadline))))
}

// Guarantee 6: what no Hook selects does not depend on the operator.

func TestWithTheOperatorDeadOnlyWhatAFailHookSelectsIsBlocked(t *testing.T) {
	s := exclusive(t, "--exempt-namespaces", "kube-system,kube-public")
	const anywhere = "target: {kind: ConfigMap, selector: {matchLabels: {guard: $NS}}}"
	strict := s.hook("fail", anywhere, approval)
	s.hook("ignore", configMaps, approval, "failurePolicy: Ignore")
	s.hook("named", "target: {kind: ConfigMap, namespace: $NS, name: named}", approval)
	s.applyHook("crds", "target: {group: apiextensions.k8s.io, kind: CustomResourceDefinition}", approval)
	s.hook("pods", pods, approval)
	selected := func(namespace string) object {
		return s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: ` + namespace + `, labels: {guard: $NS}}}`)
	}
	s.Expect(s.admin.delete(selected("kube-public"))).To(succeed(), "exempt while the operator lives, too")
	s.operator.Kill()

	data, ignored := selected(s.ns), s.guarded("ignored")
	s.Expect(s.admin.delete(data)).To(failForOutage())
	s.Expect(s.admin.delete(s.unguarded("named"))).To(failForOutage())
	s.Expect(s.admin.delete(s.namespace())).To(failForOutage())
	s.Expect(s.bob.kubectl("label configmap $NS guard-")).To(failForOutage())

	s.Expect(s.bob.delete(ignored)).To(succeed())
	s.Expect(s.runs(ignored)).To(BeEmpty())
	s.Expect(s.bob.delete(s.unguarded("plain"))).To(succeed())
	s.Expect(s.bob.kubectl("label configmap $NS other=label")).To(succeed())
	s.Expect(s.bob.kubectl("label namespace $NS other=label")).To(succeed())
	s.patch(data, "{data: {key: edited}}")
	for _, exempt := range []string{"kube-system", "kube-public", "interlock-system"} {
		s.Expect(s.admin.delete(selected(exempt))).To(succeed())
	}
	s.Expect(s.admin.kubectl("delete --dry-run=server crd/hookruns.interlock.dev validatingwebhookconfiguration/interlock namespace/interlock-system")).To(succeed())
	s.Expect(s.admin.delete(strict)).To(succeed())
}

func TestWithTheOperatorDeadSideDoorsAreNarrow(t *testing.T) {
	s := exclusive(t)
	s.hook("pods", "target: {kind: Pod, namespaceSelector: {matchLabels: {team: $NS}}}", approval)
	s.patch(s.namespace(), "{metadata: {labels: {team: $NS}}}")
	elsewhere := s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-elsewhere}}`)
	evict := func(namespace string) result {
		s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: ` + namespace + `}, spec: {containers: [{name: c, image: none}]}}`)
		return s.admin.kubectlWithInput(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db"}}`,
			"create -f - --raw /api/v1/namespaces/"+namespace+"/pods/db/eviction")
	}
	s.operator.Kill()

	s.Expect(evict(s.ns)).To(failForOutage())
	s.Expect(s.bob.kubectl("label namespace $NS team-")).To(failForOutage())
	s.Expect(s.bob.kubectl("label namespace $NS other=label")).To(succeed())
	s.Expect(evict(elsewhere.GetName())).To(succeed())
	s.Expect(s.admin.delete(elsewhere)).To(succeed())
	s.Expect(s.admin.delete(s.widgetCRD("Namespaced"))).To(succeed())
}

func TestWithTheOperatorDeadOnlyChangesThatAHookHoldsAreBlocked(t *testing.T) {
	s := exclusive(t)
	s.workload("Deployment", "web", 1)
	s.storedHook("down", "BeforeScaleDown", "target: {group: apps, kind: Deployment, namespace: $NS}", approval)
	s.guarded("data")
	s.storedHook("update", "BeforeUpdate", configMaps, approval)
	s.storedHook("audit", "BeforeCreate, BeforeDelete", configMaps, approval, "mode: Audit")
	s.operator.Kill()

	for _, command := range []string{"scale deployment/web --replicas=0", `patch deployment/web -p {"spec":{"replicas":0}}`, `patch cm/data -p {"data":{"a":"b"}}`} {
		s.Expect(s.bob.kubectl(command)).To(failForOutage())
	}
	for _, command := range []string{"scale deployment/web --replicas=2", "set image deployment/web c=other", "annotate cm/data a=b", "label cm/data other=label"} {
		s.Expect(s.bob.kubectl(command)).To(succeed())
	}
	s.Expect(s.bob.delete(s.guarded("audited"))).To(succeed())
}
