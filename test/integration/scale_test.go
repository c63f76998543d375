package integration

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestScalingFromZeroIsOneRunThroughScaleOrTheObject(t *testing.T) {
	s := shared(t)
	web, sub := s.Workload("Deployment", "web", 0), s.Subscriber(Working)
	s.RequestHook("apps", "Deployment", "events: [BeforeScaleUp], "+sub.Spec())
	s.Expect(s.Robot.Kubectl("scale deployment/web --replicas=1")).To(FailWith("from 0 to 1 is held"))
	s.Expect(s.Robot.Kubectl(`patch deployment/web -p {"spec":{"replicas":1}}`)).To(FailWith("from 0 to 1 is held"))
	first := sub.AwaitCalls(1)[0]
	s.Expect(string(first.Body)).To(ContainSubstring(`"replicas":{"from":0,"to":1}`))
	s.Expect(first.OldObject.Object["spec"]).To(HaveKeyWithValue("replicas", int64(0)))
	s.Expect(first.Object.Object["spec"]).To(HaveKeyWithValue("replicas", int64(1)))
	s.AwaitPods(0)

	sub.Answer(Done)
	s.Eventually(func() Result { return s.Robot.Kubectl("scale deployment/web --replicas=1") }).Should(ExitZero())
	s.AwaitPods(1)
	s.Expect(s.Runs(web)).To(ConsistOf(Passed()))
}

func TestAnApprovalCoversOnlyItsCounts(t *testing.T) {
	s := shared(t)
	web := s.Workload("ReplicaSet", "web", 3)
	s.RequestHook("apps", "ReplicaSet", "events: [BeforeScaleDown], "+Approval)
	s.Expect(s.Bob.Kubectl("scale rs/web --replicas=2")).To(FailWith("from 3 to 2 is held"))
	s.Approve(web)
	s.Expect(s.Bob.Kubectl("scale rs/web --replicas=0")).To(FailWith("from 3 to 0 is held"))
	s.AwaitPods(3)
	s.Expect(s.Bob.Kubectl("scale rs/web --replicas=2")).To(ExitZero())
	s.AwaitPods(2)
}

func TestACustomKindScalesByItsOwnPath(t *testing.T) {
	s := shared(t)
	crd := s.WidgetCRD("Namespaced")
	s.Grant(s.NS, `{apiGroups: [$NS.example.com], resources: [widgets, widgets/scale], verbs: [get, list, patch]}`, OperatorName, "bob")
	widget := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, namespace: $NS}, spec: {size: 3}}`)
	hook := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS}, spec: {events: [BeforeScaleDown], ` + Widgets + `, ` + Approval + `}}`)
	t.Cleanup(func() { s.Remove(hook) })
	s.AwaitNotReady(hook, "NotScalable")

	s.Patch(crd, `{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
  subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}]}}`)
	s.AwaitReady(hook)
	s.Expect(s.Bob.Kubectl(`patch widgets.$NS.example.com/w --type=merge -p {"spec":{"size":1}}`)).To(FailWith("from 3 to 1 is held"))
	s.Expect(s.Bob.Kubectl("scale widgets.$NS.example.com/w --replicas=1")).To(FailWith("from 3 to 1 is held"))
	s.Approve(widget)
	s.Eventually(func() Result { return s.Bob.Kubectl("scale widgets.$NS.example.com/w --replicas=1") }).Should(ExitZero())
	s.Expect(s.Runs(widget)).To(HaveLen(1))

	s.Apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: uncounted, namespace: $NS}, spec: {}}`)
	s.Expect(s.Bob.Kubectl(`patch widgets.$NS.example.com/uncounted --type=merge -p {"spec":{"size":0}}`)).To(FailWith("from 1 to 0 is held"))
	s.Expect(s.Bob.Kubectl("scale widgets.$NS.example.com/uncounted --replicas=0")).To(FailWith("from 1 to 0 is held"))
}

func TestAnAutoscalerThatKeepsChangingGetsThroughWithFewRuns(t *testing.T) {
	s := shared(t)
	web, sub := s.Workload("Deployment", "web", 0), s.Subscriber(Working)
	s.RequestHook("apps", "Deployment", "events: [BeforeScaleUp], "+sub.Spec())
	put := func(replicas int) Result {
		return s.Robot.KubectlWithInput(fmt.Sprintf(`{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "web", "namespace": "$NS"}, "spec": {"replicas": %d}}`, replicas),
			"replace --raw /apis/apps/v1/namespaces/$NS/deployments/web/scale -f -")
	}
	for replicas := 2; replicas < 8; replicas++ {
		s.Expect(put(replicas)).To(FailWith("is held"))
	}
	sub.Answer(Done)
	s.AwaitRun(web, Passed())
	s.Eventually(put).WithArguments(1).Should(ExitZero())
	s.Expect(s.Runs(web)).To(HaveLen(3))
}

// A Scale has no labels.
func TestASelectorMatchesTheObjectBehindScale(t *testing.T) {
	s := shared(t)
	s.StoredHook("scale", "BeforeScaleUp", "target: {group: apps, kind: Deployment, namespace: $NS, selector: {matchLabels: "+GuardedLabel+"}}", Approval)
	s.Workload("Deployment", "guarded", 0)
	s.Patch(s.Workload("Deployment", "free", 0), "{metadata: {labels: null}}")
	s.Expect(s.Bob.Kubectl("scale deployment/guarded --replicas=1")).To(BeHeld())
	s.Expect(s.Bob.Kubectl("scale deployment/free --replicas=1")).To(ExitZero())
}

func TestADeploymentsOwnWritesToItsReplicaSetAreHeldAndWoken(t *testing.T) {
	s := shared(t)
	s.RequestHook("apps", "ReplicaSet", "events: [BeforeCreate, BeforeScaleDown], "+Approval)
	approveNext := func(n int) {
		s.Eventually(s.RequestRuns).Should(And(HaveLen(n), ContainElement(Running())))
		s.Expect(s.Alice.Interlock("approve namespace/$NS")).To(ExitZero())
		s.Expect(s.Carol.Interlock("approve namespace/$NS")).To(ExitZero())
	}
	web := s.Workload("Deployment", "web", 2)
	s.Eventually(s.RequestRuns).Should(ConsistOf(Running()))
	s.AwaitPods(0)
	approveNext(1)
	s.AwaitPods(2)

	s.Patch(web, "{spec: {replicas: 1}}")
	s.Eventually(s.RequestRuns).Should(ContainElement(Running()))
	s.AwaitPods(2)
	approveNext(2)
	s.AwaitPods(1)
	s.Eventually(s.RequestRuns).Should(HaveExactElements(Woken(), Woken()), "the annotation that wakes it must not look like another change")
}
