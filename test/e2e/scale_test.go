package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestScalingFromZeroIsOneRunByEitherDoor(t *testing.T) {
	s := shared(t)
	web, sub := s.workload("Deployment", "web", 0), s.subscriber(working)
	s.requestHook("apps", "Deployment", "events: [BeforeScaleUp], "+sub.spec())
	s.Expect(s.robot.kubectl("scale deployment/web --replicas=1")).To(failWith("from 0 to 1 is held"))
	s.Expect(s.robot.kubectl(`patch deployment/web -p {"spec":{"replicas":1}}`)).To(failWith("from 0 to 1 is held"))
	first := sub.awaitCalls(1)[0]
	s.Expect(string(first.body)).To(ContainSubstring(`"replicas":{"from":0,"to":1}`))
	s.Expect(first.OldObject.Object["spec"]).To(HaveKeyWithValue("replicas", int64(0)))
	s.Expect(first.Object.Object["spec"]).To(HaveKeyWithValue("replicas", int64(1)))
	s.awaitPods(0)

	sub.answer(done)
	s.Eventually(func() result { return s.robot.kubectl("scale deployment/web --replicas=1") }).Should(succeed())
	s.awaitPods(1)
	s.Expect(s.runs(web)).To(ConsistOf(passed()))
}

func TestAnApprovalCoversOnlyItsCounts(t *testing.T) {
	s := shared(t)
	web := s.workload("ReplicaSet", "web", 3)
	s.requestHook("apps", "ReplicaSet", "events: [BeforeScaleDown], "+approval)
	s.Expect(s.bob.kubectl("scale rs/web --replicas=2")).To(failWith("from 3 to 2 is held"))
	s.approve(web)
	s.Expect(s.bob.kubectl("scale rs/web --replicas=0")).To(failWith("from 3 to 0 is held"))
	s.awaitPods(3)
	s.Expect(s.bob.kubectl("scale rs/web --replicas=2")).To(succeed())
	s.awaitPods(2)
}

func TestACustomKindScalesByItsOwnPath(t *testing.T) {
	s := shared(t)
	crd := s.widgetCRD("Namespaced")
	s.grant(s.ns, `{apiGroups: [$NS.example.com], resources: [widgets, widgets/scale], verbs: [get, list, patch]}`, operatorName, "bob")
	widget := s.apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, namespace: $NS}, spec: {size: 3}}`)
	hook := s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS}, spec: {events: [BeforeScaleDown], ` + widgets + `, ` + approval + `}}`)
	t.Cleanup(func() { s.remove(hook) })
	s.awaitNotReady(hook, "NotScalable")

	s.patch(crd, `{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
  subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}]}}`)
	s.awaitReady(hook)
	s.Expect(s.bob.kubectl(`patch widgets.$NS.example.com/w --type=merge -p {"spec":{"size":1}}`)).To(failWith("from 3 to 1 is held"))
	s.Expect(s.bob.kubectl("scale widgets.$NS.example.com/w --replicas=1")).To(failWith("from 3 to 1 is held"))
	s.approve(widget)
	s.Eventually(func() result { return s.bob.kubectl("scale widgets.$NS.example.com/w --replicas=1") }).Should(succeed())
	s.Expect(s.runs(widget)).To(HaveLen(1))

	s.apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: uncounted, namespace: $NS}, spec: {}}`)
	s.Expect(s.bob.kubectl(`patch widgets.$NS.example.com/uncounted --type=merge -p {"spec":{"size":0}}`)).To(failWith("from 1 to 0 is held"))
	s.Expect(s.bob.kubectl("scale widgets.$NS.example.com/uncounted --replicas=0")).To(failWith("from 1 to 0 is held"))
}

func TestARestlessAutoscalerGetsThroughWithFewRuns(t *testing.T) {
	s := shared(t)
	web, sub := s.workload("Deployment", "web", 0), s.subscriber(working)
	s.requestHook("apps", "Deployment", "events: [BeforeScaleUp], "+sub.spec())
	put := func(replicas int) result {
		return s.robot.kubectlWithInput(fmt.Sprintf(`{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "web", "namespace": "$NS"}, "spec": {"replicas": %d}}`, replicas),
			"replace --raw /apis/apps/v1/namespaces/$NS/deployments/web/scale -f -")
	}
	for replicas := 2; replicas < 8; replicas++ {
		s.Expect(put(replicas)).To(failWith("is held"))
	}
	sub.answer(done)
	s.awaitRun(web, passed())
	s.Eventually(put).WithArguments(1).Should(succeed())
	s.Expect(s.runs(web)).To(HaveLen(3))
}

// A Scale has no labels.
func TestASelectorMatchesTheObjectBehindScale(t *testing.T) {
	s := shared(t)
	s.storedHook("scale", "BeforeScaleUp", "target: {group: apps, kind: Deployment, namespace: $NS, selector: {matchLabels: "+guardedLabel+"}}", approval)
	s.workload("Deployment", "guarded", 0)
	s.patch(s.workload("Deployment", "free", 0), "{metadata: {labels: null}}")
	s.Expect(s.bob.kubectl("scale deployment/guarded --replicas=1")).To(beHeld())
	s.Expect(s.bob.kubectl("scale deployment/free --replicas=1")).To(succeed())
}

func TestADeploymentsOwnWritesToItsReplicaSetAreHeldAndWoken(t *testing.T) {
	s := shared(t)
	s.requestHook("apps", "ReplicaSet", "events: [BeforeCreate, BeforeScaleDown], "+approval)
	approveNext := func(n int) {
		s.Eventually(s.requestRuns).Should(And(HaveLen(n), ContainElement(running())))
		s.Expect(s.alice.interlock("approve namespace/$NS")).To(succeed())
		s.Expect(s.carol.interlock("approve namespace/$NS")).To(succeed())
	}
	web := s.workload("Deployment", "web", 2)
	s.Eventually(s.requestRuns).Should(ConsistOf(running()))
	s.awaitPods(0)
	approveNext(1)
	s.awaitPods(2)

	s.patch(web, "{spec: {replicas: 1}}")
	s.Eventually(s.requestRuns).Should(ContainElement(running()))
	s.awaitPods(2)
	approveNext(2)
	s.awaitPods(1)
	s.Eventually(s.requestRuns).Should(HaveExactElements(woken(), woken()), "the annotation that wakes it must not look like another change")
}
