package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

// What has been allowed can happen.

func TestAnApprovedRestartPassesOnce(t *testing.T) {
	s := shared(t)
	web := s.Workload("Deployment", "web", 0)
	s.RequestHook("apps", "Deployment", "events: [BeforeUpdate], "+Approval)
	// The annotation has the time in seconds.
	restartLater := func() Result {
		s.awaitNextSecond()
		return s.Bob.Kubectl("rollout restart deployment/web")
	}

	s.Expect(restartLater()).To(FailWith("is held"))
	s.Expect(restartLater()).To(FailWith("is held"))
	s.Approve(web)
	s.Expect(restartLater()).To(ExitZero())
	s.Expect(s.Runs(web)).To(HaveLen(1))
	s.Expect(restartLater()).To(FailWith("is held"))
}

func TestARandomValueIsNamedAndCanBeIgnored(t *testing.T) {
	s := shared(t)
	secret := s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS}}`)
	hook := s.RequestHook("", "Secret", "events: [BeforeUpdate], "+Approval)
	change := func(user, salt string) Result {
		return s.Bob.Kubectl(`patch secret/key -p {"stringData":{"user":"` + user + `","salt":"` + salt + `"}}`)
	}
	s.Expect(change("app", "one")).To(BeHeld())
	first := s.Approve(secret)
	s.Expect(change("app", "two")).To(And(BeHeld(), Mention("Run "+first.Name+" has passed"), Mention(`ignore: ["$.data.salt"]`)))

	s.Patch(hook, `{spec: {ignore: ["$.data.salt"]}}`)
	s.AwaitReady(hook)
	s.Expect(change("root", "three")).To(And(BeHeld(), Mention("differs from it in $.data.user.")))
	s.Expect(change("app", "four")).To(ExitZero())

	s.Patch(hook, `{spec: {ignore: ["$.data["]}}`)
	s.Expect(s.AwaitNotReady(hook, "InvalidExpression")).To(ContainSubstring("is not a JSONPath"))
}

func TestOnlyAChangeToItsOwnFieldsVoidsARun(t *testing.T) {
	s := shared(t)
	web := s.Workload("Deployment", "web", 0)
	s.StoredHook("review", "BeforeUpdate", Approval, `target: {group: apps, kind: Deployment, namespace: $NS,
		when: "object.spec.template != oldObject.spec.template && request.userInfo.username == 'bob'"}`)
	const setImage = "set image deployment/web c="

	s.Expect(s.Bob.Kubectl(setImage + "one")).To(FailWith("is held"))
	s.Expect(s.Robot.Kubectl("scale deployment/web --replicas=1")).To(ExitZero())
	s.Approve(web)
	s.Expect(s.Robot.Kubectl("scale deployment/web --replicas=0")).To(ExitZero())
	s.Expect(s.Bob.Kubectl(setImage + "one")).To(ExitZero())

	s.Expect(s.Robot.Kubectl(setImage + "none")).To(ExitZero())
	s.Expect(s.Bob.Kubectl(setImage+"one")).To(FailWith("is held"), "the pass has been used")
	run := s.AwaitRun(web, Running())

	s.Expect(s.Robot.Kubectl(setImage + "other")).To(ExitZero())
	s.Expect(s.Alice.Interlock("approve " + run.Name)).To(FailWith("the object has changed since the request, in $.spec.template.spec.containers[?@.name=='c'].image"))
	s.AwaitRun(web, Cancelled(v1alpha1.CancelledSuperseded))
}

func TestAnEvictionForATaintIsFinishedAfterThePass(t *testing.T) {
	s := shared(t)
	drain := s.Subscriber(Working)
	s.Hook("drain", Pods, drain.Spec())
	podOnTaintedNode := func(name string) Object {
		s.Apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS-` + name + `}, spec: {unschedulable: true}}`)
		pod := s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: $NS, labels: ` + GuardedLabel + `},
			spec: {nodeName: $NS-` + name + `, containers: [{name: c, image: none}]}}`)
		s.Expect(s.Admin.Kubectl("taint node $NS-" + name + " broken:NoExecute")).To(ExitZero())
		s.AwaitRun(pod, Running())
		return pod
	}
	// Its new taint is tolerated for five minutes by default.
	spared := podOnTaintedNode("spared")
	s.Patch(s.Parse(`{apiVersion: v1, kind: Node, metadata: {name: $NS-spared}}`),
		`{spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: "`+time.Now().UTC().Format(time.RFC3339)+`"}]}}`)
	evicted := podOnTaintedNode("evicted")

	drain.AwaitCalls(6) // by now the taint controller has given up
	drain.Answer(Done)
	s.AwaitGone(evicted)
	s.AwaitRun(spared, Passed(), Woken())
	s.Expect(s.Fate(spared)).To(Equal(Intact))
}

func TestBindingAClaimIsNoUpdate(t *testing.T) {
	s := shared(t)
	s.RequestHook("", "PersistentVolumeClaim", "events: [BeforeUpdate], "+Approval)
	const storage = "accessModes: [ReadWriteOnce], storageClassName: $NS"
	s.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {` + storage + `, capacity: {storage: 1Gi}, hostPath: {path: /data}}}`)
	claim := s.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: $NS}, spec: {` + storage + `, resources: {requests: {storage: 1Gi}}}}`)

	s.Eventually(func() any { return StoredField(s.Live(claim), "status.phase") }).Should(Equal("Bound"))
	s.Expect(s.RequestRuns()).To(BeEmpty())
}

func TestTheFailurePolicyAppliesWhenARunCannotBeStored(t *testing.T) {
	s := shared(t)
	const head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	policy := s.Apply(`{` + head + `, kind: ValidatingAdmissionPolicy, spec: {
		validations: [{expression: "dyn(object.spec.object)[?'namespace'].orValue('') != '$NS'", reason: RequestEntityTooLarge, message: kept by the test}],
		matchConstraints: {resourceRules: [{apiGroups: [interlock.dev], apiVersions: ["*"], resources: [hookruns], operations: [CREATE]}]}}}`)
	binding := s.Apply(`{` + head + `, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: $NS, validationActions: [Deny]}}`)
	t.Cleanup(func() { s.Remove(binding); s.Remove(policy) })
	s.Eventually(func() error {
		return s.Client.Create(t.Context(), s.Parse(`{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: $NS},
			spec: {event: BeforeMove, requester: admin, object: {apiVersion: v1, kind: ConfigMap, resource: configmaps, namespace: $NS, name: a, uid: a}}}`), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("kept by the test")))
	data, notify := s.Guarded("data"), s.Subscriber(Done)

	s.Hook("notify", ConfigMaps, notify.Spec())
	s.Expect(s.Robot.Delete(data)).To(FailWith("kept by the test"))
	s.Hook("notify", ConfigMaps, notify.Spec(), "failurePolicy: Ignore")
	s.Expect(s.Robot.Delete(data)).To(And(ExitZero(), Mention("its failurePolicy lets the request go on")))
}
