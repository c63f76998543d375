package integration

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

// Guarantee 1: nothing held goes on before every subscriber has finished, however the delete is made.

func TestDeleteWaitsForEverySubscriber(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Working)
	first := s.Hook("backup", ConfigMaps, backup.Spec())
	second := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")

	s.Hold(data)
	s.Expect(s.Alice.Interlock("approve configmap/data")).To(ExitZero())
	s.AwaitRun(data, Running(), Step(first, "Waiting"), Step(second, "Approved"))
	s.Expect(s.Robot.Delete(data)).To(BeHeld())

	version := data.GetResourceVersion()
	s.Expect(s.Refresh(data)).To(Succeed())
	s.Expect(data.GetResourceVersion()).To(Equal(version), "a hold keeps its state off the object")

	deletion := s.Bob.Background("delete configmap data")
	backup.Answer(Done)
	s.Eventually(deletion).Should(Receive(ExitZero()))
	s.Expect(s.Fate(data)).To(Equal(Gone))
}

func TestChildrenOutliveTheHoldUnderEveryPropagationPolicy(t *testing.T) {
	t.Parallel()
	for _, cascade := range []string{"background", "foreground", "orphan"} {
		t.Run(cascade, func(t *testing.T) {
			s := shared(t)
			s.Hook("sign-off", "target: {group: apps, kind: Deployment, namespace: $NS}", Approval)
			web := s.Workload("Deployment", "web", 1)
			pod := s.AwaitPods(1)[0]

			s.Expect(s.Bob.Delete(web, "--cascade="+cascade)).To(BeHeld())
			s.Approve(web)
			s.Expect(s.Fate(web)).To(Equal(Intact), "a person's request is never replayed")
			s.Expect(s.Fate(pod)).To(Equal(Intact))

			s.Expect(s.Bob.Delete(web, "--cascade="+cascade)).To(ExitZero())
			s.AwaitGone(web)
			if cascade == "orphan" {
				s.Expect(s.Fate(pod)).To(Equal(Intact))
			} else {
				s.AwaitGone(pod)
			}
		})
	}
}

func TestForcedDeleteIsHeld(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Pods, Approval)
	s.Workload("ReplicaSet", "web", 1)
	pod := s.AwaitPods(1)[0]

	s.Expect(s.Admin.Delete(pod, "--force", "--grace-period=0")).To(BeHeld())
	s.Expect(s.Fate(pod)).To(Equal(Intact))
}

func TestCollectionDeleteIsHeld(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	a, b := s.Guarded("a"), s.Guarded("b")
	const deleteAll = "delete --raw /api/v1/namespaces/$NS/configmaps?labelSelector=guarded"

	s.Expect(s.Bob.Kubectl(deleteAll)).To(BeHeld())
	s.Approve(a)
	s.Expect(s.Bob.Kubectl(deleteAll)).To(BeHeld())
	s.Expect(s.Fate(b)).To(Equal(Intact), "the pass of one object does not cover the next")

	s.Approve(b)
	s.Expect(s.Bob.Kubectl(deleteAll)).To(ExitZero())
	s.Expect([]string{s.Fate(a), s.Fate(b)}).To(HaveEach(Gone))
}

func TestEvictionIsHeld(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Pods, Approval)
	s.Workload("ReplicaSet", "web", 1)
	pod := s.AwaitPods(1)[0]
	evict := func(name string) Result {
		return s.Bob.KubectlWithInput(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+name+`"}}`,
			"create -f - --raw /api/v1/namespaces/$NS/pods/"+name+"/eviction")
	}

	s.Expect(evict(pod.GetName())).To(BeHeld())
	s.Expect(s.Fate(pod)).To(Equal(Intact))

	other := s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: other, namespace: $NS}, spec: {containers: [{name: c, image: none}]}}`)
	s.Expect(evict("other")).To(ExitZero())
	s.AwaitGone(other)

	s.Approve(pod)
	s.Expect(evict(pod.GetName())).To(ExitZero())
	s.AwaitGone(pod)
}

func TestDrainWaitsAndItsDryRunStartsNothing(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Pods, Approval)
	// Cordoned from the start, so that no other test's Pod lands on it.
	s.Apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS}, spec: {unschedulable: true}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: $NS, labels: `+GuardedLabel+`},
			spec: {nodeName: $NS, containers: [{name: c, image: none}]}}`)
	pod := s.AwaitPods(1)[0]

	s.Expect(s.Admin.Kubectl("drain $NS --force --dry-run=server")).To(And(ExitZero(), Mention("dry run, so no hook was started")))
	s.Expect(s.Runs(pod)).To(BeEmpty())
	s.Expect(s.Fate(pod)).To(Equal(Intact))

	drain := s.Admin.Background("drain $NS --force")
	s.AwaitRun(pod, Running())
	s.Expect(s.Fate(pod)).To(Equal(Intact))
	s.Approve(pod)
	s.Eventually(drain).Should(Receive(ExitZero()))
	s.Expect(s.Fate(pod)).To(Equal(Gone))
	s.Expect(s.Runs(pod)).To(HaveLen(1))
}

func TestCollectorIsHeldAndItsDeleteIsFinishedAfterThePass(t *testing.T) {
	t.Parallel()
	for cascade, ownerMeanwhile := range map[string]string{"background": Gone, "foreground": Terminating} {
		t.Run(cascade, func(t *testing.T) {
			s := shared(t)
			backup := s.Subscriber(Working)
			s.Hook("backup", ConfigMaps, backup.Spec())
			owner := s.Unguarded("owner")
			data := s.Guarded("data", owner)

			s.Expect(s.Bob.Delete(owner, "--cascade="+cascade)).To(ExitZero())
			// By the seventh call the collector has backed off for seconds, and is unlikely to come back by itself just now.
			backup.AwaitCalls(7)
			s.Expect(s.Fate(data)).To(Equal(Intact))
			s.Expect(s.Fate(owner)).To(Equal(ownerMeanwhile))

			backup.Answer(Done)
			s.AwaitRun(data, Passed(), Woken(), HaveField("Spec.Requester", HaveSuffix("garbage-collector")))
			s.Expect(s.Fate(data)).NotTo(Equal(Intact))
			s.AwaitGone(data)
			s.AwaitGone(owner)
		})
	}
}

func TestObjectThatGotALiveOwnerIsNotCollectedAfterThePass(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	owner, heir := s.Unguarded("owner"), s.Unguarded("heir")
	adopted, released := s.Guarded("adopted", owner), s.Guarded("released", owner)

	s.Expect(s.Bob.Delete(owner)).To(ExitZero())
	for data, owners := range map[Object]string{adopted: References(owner, heir), released: "null"} {
		s.AwaitRun(data, Running())
		s.Patch(data, "{metadata: {ownerReferences: "+owners+"}}")
		s.Approve(data)
		s.AwaitRun(data, Woken())
		s.Expect(s.Fate(data)).To(Equal(Intact), data.GetName())
	}
}

func TestReplicaSetScaleDownIsHeldAndWoken(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Pods, Approval)
	web := s.Workload("ReplicaSet", "web", 1)
	pod := s.AwaitPods(1)[0]

	s.Expect(s.Bob.Kubectl("scale replicaset web --replicas 0")).To(ExitZero())
	s.AwaitRun(pod, Running())
	s.awaitToldOfHold(web)
	s.Expect(s.Fate(pod)).To(Equal(Intact))

	allowDeletes := s.denyDeletes(pod)
	run := s.Approve(pod)
	s.AwaitRun(pod, Woken())
	s.Expect(s.Refresh(web)).To(Succeed())
	s.Expect(web.GetAnnotations()).To(HaveKeyWithValue("interlock.dev/woken-by", run.Name))
	allowDeletes()
	s.AwaitGone(pod)
}

// awaitToldOfHold waits until the controller of o has put the answer to its delete in a condition.
func (s *scenario) awaitToldOfHold(o Object) {
	s.T.Helper()
	s.Eventually(func() string { return fmt.Sprint(StoredField(s.Live(o), "status.conditions")) }).Should(ContainSubstring("is held"))
}

// denyDeletes keeps a controller's own retry from deleting objects like o between a pass and its wake, which would
// then rightly not happen. A policy answers before any webhook, so the runs must have started.
func (s *scenario) denyDeletes(o Object) (allow func()) {
	s.T.Helper()
	const head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	policy := s.Apply(`{` + head + `, kind: ValidatingAdmissionPolicy, spec: {validations: [{expression: "false", message: kept by the test}],
		matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, objectSelector: {matchLabels: ` + GuardedLabel + `},
			resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods, configmaps], operations: [DELETE]}]}}}`)
	binding := s.Apply(`{` + head + `, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: $NS, validationActions: [Deny]}}`)
	allow = func() { s.Remove(binding); s.Remove(policy) }
	s.T.Cleanup(allow)
	s.Eventually(func() error { return s.Client.Delete(s.T.Context(), o.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("kept by the test")))
	return allow
}

func TestCRDDeleteWaitsForItsGuardedObjects(t *testing.T) {
	s := shared(t)
	crd := s.WidgetCRD("Namespaced")
	s.Grant("", WidgetRights, OperatorName)
	s.Hook("sign-off", Widgets, Approval)
	a, b := s.Widget("a"), s.Widget("b")

	s.Expect(s.Admin.Delete(crd)).To(BeHeld())
	s.Approve(a)
	s.Expect(s.Admin.Delete(crd)).To(BeHeld())
	s.Expect([]string{s.Fate(crd), s.Fate(a), s.Fate(b)}).To(HaveEach(Intact))

	s.Approve(b)
	s.Expect(s.Admin.Delete(crd)).To(ExitZero())
	s.AwaitGone(crd)
}
