package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

// Guarantee 5: killing the operator loses nothing.

func TestRunGoesOnAfterTheOperatorIsKilled(t *testing.T) {
	s := exclusive(t)
	snapshot, backup := s.Subscriber(Done), s.Subscriber(Hang)
	s.Hook("snapshot", ConfigMaps, snapshot.Spec())
	s.Hook("backup", ConfigMaps, backup.Spec(), "order: 1")
	signOff := s.Hook("sign-off", ConfigMaps, Approval, "order: 2")
	owner := s.Unguarded("owner")
	data, denied := s.Guarded("data", owner), s.Guarded("denied")
	s.Remove(owner)
	s.Expect(s.Robot.Delete(denied)).To(BeHeld())
	backup.AwaitCalls(2)
	before := s.AwaitRun(data, Running())

	s.operator.Kill()
	s.Expect(s.Bob.Decide(before, signOff, "Approve")).To(FailWith("needs the verb approve"), "runs are protected with no operator")
	s.Agree("approve", before)
	s.Expect(s.Alice.Interlock("deny configmap/denied")).To(ExitZero())
	s.Expect(s.Bob.Delete(data)).To(FailForOutage())
	s.Expect(s.Fate(data)).To(Equal(Intact))

	backup.Answer(Done)
	called := len(backup.Calls())
	s.startOperator()
	s.AwaitGone(data)
	s.Expect(s.Runs(data)).To(ConsistOf(And(HaveField("UID", before.UID), Passed(), Step(signOff, "Approved"))))
	s.Expect(backup.Calls()[called:]).To(HaveEach(And(HaveField("Run", before.Name), HaveField("Attempt", 1))))
	s.Expect(snapshot.Calls()).To(HaveLen(2), "a step that was on record as done is not repeated")
	s.AwaitRun(denied, Refused())
	s.Expect(s.Bob.Delete(denied)).To(BeRefused("denied by alice"))
}

func TestOneDeadlineCoversAllCallsAndSurvivesARestart(t *testing.T) {
	s := exclusive(t)
	backup := s.Subscriber(Broken)
	hook := s.Hook("backup", ConfigMaps, backup.Spec(), "failurePolicy: Fail", "timeout: 10s")
	data := s.Guarded("data")
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	backup.AwaitCalls(2)
	deadline := s.AwaitRun(data, Running()).Status.Steps[0].Deadline.Time

	s.operator.Kill()
	s.startOperator()
	run := s.AwaitRun(data, Refused(), Step(hook, "TimedOut"), Saying(hook.GetName()))
	s.Expect(run.Status.Steps[0].Deadline.Time).To(BeTemporally("==", deadline))
	s.Expect(run.Status.CompletedAt.Time).To(BeTemporally(">=", deadline))
	s.Expect(s.Bob.Delete(data)).To(BeRefused(hook.GetName() + ": did not finish within 10s"))
	s.Expect(backup.Calls()).To(HaveEach(HaveField("Deadline", BeTemporally("==", deadline))))
}

// Guarantee 6: what no Hook selects does not depend on the operator.

func TestWithTheOperatorDeadOnlyWhatAFailHookSelectsIsBlocked(t *testing.T) {
	s := exclusive(t, "--exempt-namespaces", "kube-system,kube-public")
	const anywhere = "target: {kind: ConfigMap, selector: {matchLabels: {guard: $NS}}}"
	strict := s.Hook("fail", anywhere, Approval)
	s.Hook("ignore", ConfigMaps, Approval, "failurePolicy: Ignore")
	s.Hook("named", "target: {kind: ConfigMap, namespace: $NS, name: named}", Approval)
	s.ApplyHook("crds", "target: {group: apiextensions.k8s.io, kind: CustomResourceDefinition}", Approval)
	s.Hook("pods", Pods, Approval)
	selected := func(namespace string) Object {
		return s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: ` + namespace + `, labels: {guard: $NS}}}`)
	}
	s.Expect(s.Admin.Delete(selected("kube-public"))).To(ExitZero(), "exempt while the operator lives, too")
	s.operator.Kill()

	data, ignored := selected(s.NS), s.Guarded("ignored")
	s.Expect(s.Admin.Delete(data)).To(FailForOutage())
	s.Expect(s.Admin.Delete(s.Unguarded("named"))).To(FailForOutage())
	s.Expect(s.Admin.Delete(s.Namespace())).To(FailForOutage())
	s.Expect(s.Bob.Kubectl("label configmap $NS guard-")).To(FailForOutage())

	s.Expect(s.Bob.Delete(ignored)).To(ExitZero())
	s.Expect(s.Runs(ignored)).To(BeEmpty())
	s.Expect(s.Bob.Delete(s.Unguarded("plain"))).To(ExitZero())
	s.Expect(s.Bob.Kubectl("label configmap $NS other=label")).To(ExitZero())
	s.Expect(s.Bob.Kubectl("label namespace $NS other=label")).To(ExitZero())
	s.Patch(data, "{data: {key: edited}}")
	for _, exempt := range []string{"kube-system", "kube-public", "interlock-system"} {
		s.Expect(s.Admin.Delete(selected(exempt))).To(ExitZero())
	}
	s.Expect(s.Admin.Kubectl("delete --dry-run=server crd/hookruns.interlock.dev validatingwebhookconfiguration/interlock namespace/interlock-system")).To(ExitZero())
	s.Expect(s.Admin.Delete(strict)).To(ExitZero())
}

func TestWithTheOperatorDeadOnlySelectedEvictionsAndNamespaceChangesAreBlocked(t *testing.T) {
	s := exclusive(t)
	s.Hook("pods", "target: {kind: Pod, namespaceSelector: {matchLabels: {team: $NS}}}", Approval)
	s.Patch(s.Namespace(), "{metadata: {labels: {team: $NS}}}")
	elsewhere := s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-elsewhere}}`)
	evict := func(namespace string) Result {
		s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: ` + namespace + `}, spec: {containers: [{name: c, image: none}]}}`)
		return s.Admin.KubectlWithInput(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db"}}`,
			"create -f - --raw /api/v1/namespaces/"+namespace+"/pods/db/eviction")
	}
	s.operator.Kill()

	s.Expect(evict(s.NS)).To(FailForOutage())
	s.Expect(s.Bob.Kubectl("label namespace $NS team-")).To(FailForOutage())
	s.Expect(s.Bob.Kubectl("label namespace $NS other=label")).To(ExitZero())
	s.Expect(evict(elsewhere.GetName())).To(ExitZero())
	s.Expect(s.Admin.Delete(elsewhere)).To(ExitZero())
	s.Expect(s.Admin.Delete(s.WidgetCRD("Namespaced"))).To(ExitZero())
}

func TestWithTheOperatorDeadOnlyChangesThatAHookHoldsAreBlocked(t *testing.T) {
	s := exclusive(t)
	s.Workload("Deployment", "web", 1)
	s.StoredHook("down", "BeforeScaleDown", "target: {group: apps, kind: Deployment, namespace: $NS}", Approval)
	s.Guarded("data")
	s.StoredHook("update", "BeforeUpdate", ConfigMaps, Approval)
	s.StoredHook("audit", "BeforeCreate, BeforeDelete", ConfigMaps, Approval, "mode: Audit")
	s.operator.Kill()

	for _, command := range []string{"scale deployment/web --replicas=0", `patch deployment/web -p {"spec":{"replicas":0}}`, `patch cm/data -p {"data":{"a":"b"}}`} {
		s.Expect(s.Bob.Kubectl(command)).To(FailForOutage())
	}
	for _, command := range []string{"scale deployment/web --replicas=2", "set image deployment/web c=other", "annotate cm/data a=b", "label cm/data other=label"} {
		s.Expect(s.Bob.Kubectl(command)).To(ExitZero())
	}
	s.Expect(s.Bob.Delete(s.Guarded("audited"))).To(ExitZero())
}
