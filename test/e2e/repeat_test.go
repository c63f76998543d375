package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// What has been allowed can happen.

func TestAnApprovedRestartPassesOnce(t *testing.T) {
	s := shared(t)
	web := s.workload("Deployment", "web", 0)
	s.requestHook("apps", "Deployment", "events: [BeforeUpdate], "+approval)
	// The annotation has the time in seconds.
	restartLater := func() result {
		s.awaitTime(time.Now().Truncate(time.Second).Add(time.Second))
		return s.bob.kubectl("rollout restart deployment/web")
	}

	s.Expect(restartLater()).To(failWith("is held"))
	s.Expect(restartLater()).To(failWith("is held"))
	s.approve(web)
	s.Expect(restartLater()).To(succeed())
	s.Expect(s.runs(web)).To(HaveLen(1))
	s.Expect(restartLater()).To(failWith("is held"))
}

func TestARandomValueIsNamedAndCanBeIgnored(t *testing.T) {
	s := shared(t)
	secret := s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS}}`)
	hook := s.requestHook("", "Secret", "events: [BeforeUpdate], "+approval)
	change := func(user, salt string) result {
		return s.bob.kubectl(`patch secret/key -p {"stringData":{"user":"` + user + `","salt":"` + salt + `"}}`)
	}
	s.Expect(change("app", "one")).To(beHeld())
	first := s.approve(secret)
	s.Expect(change("app", "two")).To(And(beHeld(), mention("Run "+first.Name+" has passed"), mention(`ignore: ["$.data.salt"]`)))

	s.patch(hook, `{spec: {ignore: ["$.data.salt"]}}`)
	s.awaitReady(hook)
	s.Expect(change("root", "three")).To(And(beHeld(), mention("differs from it in $.data.user.")))
	s.Expect(change("app", "four")).To(succeed())

	s.patch(hook, `{spec: {ignore: ["$.data["]}}`)
	s.Expect(s.awaitNotReady(hook, "InvalidExpression")).To(ContainSubstring("is not a JSONPath"))
}

func TestOnlyAChangeToItsOwnFieldsVoidsARun(t *testing.T) {
	s := shared(t)
	web := s.workload("Deployment", "web", 0)
	s.storedHook("review", "BeforeUpdate", approval, `target: {group: apps, kind: Deployment, namespace: $NS,
		when: "object.spec.template != oldObject.spec.template && request.userInfo.username == 'bob'"}`)
	const setImage = "set image deployment/web c="

	s.Expect(s.bob.kubectl(setImage + "one")).To(failWith("is held"))
	s.Expect(s.robot.kubectl("scale deployment/web --replicas=1")).To(succeed())
	s.approve(web)
	s.Expect(s.robot.kubectl("scale deployment/web --replicas=0")).To(succeed())
	s.Expect(s.bob.kubectl(setImage + "one")).To(succeed())

	s.Expect(s.robot.kubectl(setImage + "none")).To(succeed())
	s.Expect(s.bob.kubectl(setImage+"one")).To(failWith("is held"), "the pass has been used")
	run := s.awaitRun(web, running())

	s.Expect(s.robot.kubectl(setImage + "other")).To(succeed())
	s.Expect(s.alice.interlock("approve " + run.Name)).To(failWith("the object has changed since the request, in $.spec.template.spec.containers[?@.name=='c'].image"))
	s.awaitRun(web, cancelled(v1alpha1.CancelledSuperseded))
}

func TestAnEvictionForATaintIsFinishedAfterThePass(t *testing.T) {
	s := shared(t)
	drain := s.subscriber(working)
	s.hook("drain", pods, drain.spec())
	podOnTaintedNode := func(name string) object {
		s.apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS-` + name + `}, spec: {unschedulable: true}}`)
		pod := s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: $NS, labels: ` + guardedLabel + `},
			spec: {nodeName: $NS-` + name + `, containers: [{name: c, image: none}]}}`)
		s.Expect(s.admin.kubectl("taint node $NS-" + name + " broken:NoExecute")).To(succeed())
		s.awaitRun(pod, running())
		return pod
	}
	// Its new taint is tolerated for five minutes by default.
	spared := podOnTaintedNode("spared")
	s.patch(s.parse(`{apiVersion: v1, kind: Node, metadata: {name: $NS-spared}}`),
		`{spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: "`+time.Now().UTC().Format(time.RFC3339)+`"}]}}`)
	evicted := podOnTaintedNode("evicted")

	drain.awaitCalls(6) // by now the taint controller has given up
	drain.answer(done)
	s.awaitGone(evicted)
	s.awaitRun(spared, passed(), woken())
	s.Expect(s.fate(spared)).To(Equal(intact))
}

func TestBindingAClaimIsNoUpdate(t *testing.T) {
	s := shared(t)
	s.requestHook("", "PersistentVolumeClaim", "events: [BeforeUpdate], "+approval)
	const storage = "accessModes: [ReadWriteOnce], storageClassName: $NS"
	s.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {` + storage + `, capacity: {storage: 1Gi}, hostPath: {path: /data}}}`)
	claim := s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: $NS}, spec: {` + storage + `, resources: {requests: {storage: 1Gi}}}}`)

	s.Eventually(func() any { return storedField(s.live(claim), "status.phase") }).Should(Equal("Bound"))
	s.Expect(s.requestRuns()).To(BeEmpty())
}

func TestHelmsRecordsAreNotHeld(t *testing.T) {
	s := shared(t)
	s.requestHook("", "Secret", "events: [BeforeCreate, BeforeUpdate, BeforeDelete], "+approval)
	chart := t.TempDir()
	s.Expect(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: empty, version: 1.0.0}"), 0o600)).To(Succeed())

	for _, command := range [][]string{{"install", "app", chart}, {"upgrade", "app", chart}, {"uninstall", "app"}} {
		s.Expect(s.admin.run(s.Helm, "", append(command, "--namespace", "$NS"))).To(succeed())
	}
	s.Expect(s.requestRuns()).To(BeEmpty())
	s.Expect(s.bob.kubectl("create secret generic sh.helm.release.v1.fake.v1")).To(failWith("is held"), "only Helm's type of Secret is left out")
}

func TestTheFailurePolicyAppliesWhenARunCannotBeStored(t *testing.T) {
	s := shared(t)
	const head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	policy := s.apply(`{` + head + `, kind: ValidatingAdmissionPolicy, spec: {
		validations: [{expression: "dyn(object.spec.object)[?'namespace'].orValue('') != '$NS'", reason: RequestEntityTooLarge, message: kept by the test}],
		matchConstraints: {resourceRules: [{apiGroups: [interlock.dev], apiVersions: ["*"], resources: [hookruns], operations: [CREATE]}]}}}`)
	binding := s.apply(`{` + head + `, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: $NS, validationActions: [Deny]}}`)
	t.Cleanup(func() { s.remove(binding); s.remove(policy) })
	s.Eventually(func() error {
		return s.client.Create(t.Context(), s.parse(`{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: $NS},
			spec: {event: BeforeMove, requester: admin, object: {apiVersion: v1, kind: ConfigMap, resource: configmaps, namespace: $NS, name: a, uid: a}}}`), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("kept by the test")))
	data, notify := s.guarded("data"), s.subscriber(done)

	s.hook("notify", configMaps, notify.spec())
	s.Expect(s.robot.delete(data)).To(failWith("kept by the test"))
	s.hook("notify", configMaps, notify.spec(), "failurePolicy: Ignore")
	s.Expect(s.robot.delete(data)).To(And(succeed(), mention("its failurePolicy lets the request go on")))
}
