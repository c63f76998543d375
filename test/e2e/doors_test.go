package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Guarantee 1: nothing held goes on before every subscriber has finished, by whatever door.

func TestDeleteWaitsForEverySubscriber(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(working)
	first := s.hook("backup", configMaps, backup.spec())
	second := s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")

	s.hold(data)
	s.Expect(s.alice.interlock("approve configmap/data")).To(succeed())
	s.awaitRun(data, running(), step(first, "Waiting"), step(second, "Approved"))
	s.Expect(s.robot.delete(data)).To(beHeld())

	version := data.GetResourceVersion()
	s.Expect(s.refresh(data)).To(Succeed())
	s.Expect(data.GetResourceVersion()).To(Equal(version), "a hold keeps its state off the object")

	deletion := s.bob.background("delete configmap data")
	backup.answer(done)
	s.Eventually(deletion).Should(Receive(succeed()))
	s.Expect(s.fate(data)).To(Equal(gone))
}

func TestChildrenOutliveTheHoldUnderEveryPropagationPolicy(t *testing.T) {
	t.Parallel()
	for _, cascade := range []string{"background", "foreground", "orphan"} {
		t.Run(cascade, func(t *testing.T) {
			s := shared(t)
			s.hook("sign-off", "target: {group: apps, kind: Deployment, namespace: $NS}", approval)
			web := s.workload("Deployment", "web", 1)
			pod := s.awaitPods(1)[0]

			s.Expect(s.bob.delete(web, "--cascade="+cascade)).To(beHeld())
			s.approve(web)
			s.Expect(s.fate(web)).To(Equal(intact), "a person's request is never replayed")
			s.Expect(s.fate(pod)).To(Equal(intact))

			s.Expect(s.bob.delete(web, "--cascade="+cascade)).To(succeed())
			s.awaitGone(web)
			if cascade == "orphan" {
				s.Expect(s.fate(pod)).To(Equal(intact))
			} else {
				s.awaitGone(pod)
			}
		})
	}
}

func TestForcedDeleteIsHeld(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", pods, approval)
	s.workload("ReplicaSet", "web", 1)
	pod := s.awaitPods(1)[0]

	s.Expect(s.admin.delete(pod, "--force", "--grace-period=0")).To(beHeld())
	s.Expect(s.fate(pod)).To(Equal(intact))
}

func TestCollectionDeleteIsHeld(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	a, b := s.guarded("a"), s.guarded("b")
	const deleteAll = "delete --raw /api/v1/namespaces/$NS/configmaps?labelSelector=guarded"

	s.Expect(s.bob.kubectl(deleteAll)).To(beHeld())
	s.approve(a)
	s.Expect(s.bob.kubectl(deleteAll)).To(beHeld())
	s.Expect(s.fate(b)).To(Equal(intact), "the pass of one object does not cover the next")

	s.approve(b)
	s.Expect(s.bob.kubectl(deleteAll)).To(succeed())
	s.Expect([]string{s.fate(a), s.fate(b)}).To(HaveEach(gone))
}

func TestEvictionIsHeld(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", pods, approval)
	s.workload("ReplicaSet", "web", 1)
	pod := s.awaitPods(1)[0]
	evict := func(name string) result {
		return s.bob.kubectlWithInput(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+name+`"}}`,
			"create -f - --raw /api/v1/namespaces/$NS/pods/"+name+"/eviction")
	}

	s.Expect(evict(pod.GetName())).To(beHeld())
	s.Expect(s.fate(pod)).To(Equal(intact))

	other := s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: other, namespace: $NS}, spec: {containers: [{name: c, image: none}]}}`)
	s.Expect(evict("other")).To(succeed())
	s.awaitGone(other)

	s.approve(pod)
	s.Expect(evict(pod.GetName())).To(succeed())
	s.awaitGone(pod)
}

func TestDrainWaitsAndItsDryRunStartsNothing(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", pods, approval)
	// Cordoned from the start, so that no other test's Pod lands on it.
	s.apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS}, spec: {unschedulable: true}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: $NS, labels: `+guardedLabel+`},
			spec: {nodeName: $NS, containers: [{name: c, image: none}]}}`)
	pod := s.awaitPods(1)[0]

	s.Expect(s.admin.kubectl("drain $NS --force --dry-run=server")).To(And(succeed(), mention("dry run, so no hook was started")))
	s.Expect(s.runs(pod)).To(BeEmpty())
	s.Expect(s.fate(pod)).To(Equal(intact))

	drain := s.admin.background("drain $NS --force")
	s.awaitRun(pod, running())
	s.Expect(s.fate(pod)).To(Equal(intact))
	s.approve(pod)
	s.Eventually(drain).Should(Receive(succeed()))
	s.Expect(s.fate(pod)).To(Equal(gone))
	s.Expect(s.runs(pod)).To(HaveLen(1))
}

func TestCollectorIsHeldAndItsDeleteIsFinishedAfterThePass(t *testing.T) {
	t.Parallel()
	for cascade, ownerMeanwhile := range map[string]string{"background": gone, "foreground": terminating} {
		t.Run(cascade, func(t *testing.T) {
			s := shared(t)
			backup := s.subscriber(working)
			s.hook("backup", configMaps, backup.spec())
			owner := s.unguarded("owner")
			data := s.guarded("data", owner)

			s.Expect(s.bob.delete(owner, "--cascade="+cascade)).To(succeed())
			// By the seventh call the collector has backed off for seconds, and is unlikely to come back by itself just now.
			backup.awaitCalls(7)
			s.Expect(s.fate(data)).To(Equal(intact))
			s.Expect(s.fate(owner)).To(Equal(ownerMeanwhile))

			backup.answer(done)
			s.awaitRun(data, passed(), woken(), HaveField("Spec.Requester", HaveSuffix("garbage-collector")))
			s.Expect(s.fate(data)).NotTo(Equal(intact))
			s.awaitGone(data)
			s.awaitGone(owner)
		})
	}
}

func TestObjectThatGotALiveOwnerIsNotCollectedAfterThePass(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	owner, heir := s.unguarded("owner"), s.unguarded("heir")
	adopted, released := s.guarded("adopted", owner), s.guarded("released", owner)

	s.Expect(s.bob.delete(owner)).To(succeed())
	for data, owners := range map[object]string{adopted: references(owner, heir), released: "null"} {
		s.awaitRun(data, running())
		s.patch(data, "{metadata: {ownerReferences: "+owners+"}}")
		s.approve(data)
		s.awaitRun(data, woken())
		s.Expect(s.fate(data)).To(Equal(intact), data.GetName())
	}
}

func TestReplicaSetScaleDownIsHeldAndWoken(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", pods, approval)
	web := s.workload("ReplicaSet", "web", 1)
	pod := s.awaitPods(1)[0]

	s.Expect(s.bob.kubectl("scale replicaset web --replicas 0")).To(succeed())
	s.awaitRun(pod, running())
	s.awaitToldOfHold(web)
	s.Expect(s.fate(pod)).To(Equal(intact))

	allowDeletes := s.denyDeletes(pod)
	run := s.approve(pod)
	s.awaitRun(pod, woken())
	s.Expect(s.refresh(web)).To(Succeed())
	s.Expect(web.GetAnnotations()).To(HaveKeyWithValue("interlock.dev/woken-by", run.Name))
	allowDeletes()
	s.awaitGone(pod)
}

// awaitToldOfHold waits until the controller of o has put the answer to its delete in a condition.
func (s *stage) awaitToldOfHold(o object) {
	s.t.Helper()
	s.Eventually(func() string { return fmt.Sprint(storedField(s.live(o), "status.conditions")) }).Should(ContainSubstring("is held"))
}

// denyDeletes keeps a controller's own retry from deleting objects like o between a pass and its wake, which would
// then rightly not happen. A policy answers before any webhook, so the runs must have started.
func (s *stage) denyDeletes(o object) (allow func()) {
	s.t.Helper()
	const head = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	policy := s.apply(`{` + head + `, kind: ValidatingAdmissionPolicy, spec: {validations: [{expression: "false", message: kept by the test}],
		matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, objectSelector: {matchLabels: ` + guardedLabel + `},
			resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods, configmaps], operations: [DELETE]}]}}}`)
	binding := s.apply(`{` + head + `, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: $NS, validationActions: [Deny]}}`)
	allow = func() { s.remove(binding); s.remove(policy) }
	s.t.Cleanup(allow)
	s.Eventually(func() error { return s.client.Delete(s.t.Context(), o.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("kept by the test")))
	return allow
}

func TestNamespaceDeleteWaitsForTheGuardedObjectsInIt(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	a, b, bystander, namespace := s.guarded("a"), s.guarded("b"), s.unguarded("bystander"), s.namespace()

	s.Expect(s.bob.delete(namespace, "--dry-run=server")).To(succeed())
	s.Expect(s.runs(a)).To(BeEmpty())

	s.Expect(s.bob.delete(namespace)).To(And(beHeld(), mention("interlock approve namespace/"+s.ns)))
	s.awaitRun(b, running())
	s.approve(a)
	s.Expect(s.bob.delete(namespace)).To(beHeld())
	s.Expect([]string{s.fate(namespace), s.fate(a), s.fate(b), s.fate(bystander)}).To(HaveEach(intact))

	s.Expect(s.alice.interlock("approve namespace/$NS")).To(succeed())
	s.awaitRun(b, passed())
	s.Expect(s.bob.delete(namespace)).To(succeed())
	s.awaitGone(namespace)
	s.Expect(append(s.runs(a), s.runs(b)...)).To(HaveLen(2), "the namespace controller uses the same passes")
}

func TestTerminatingNamespaceStartsAllItsRunsTogether(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(working)
	// `when` lets bob's delete of the namespace in, and holds only its controller.
	s.hook("backup", backup.spec(), `target: {kind: ConfigMap, namespace: $NS, selector: {matchLabels: `+guardedLabel+`},
		when: "request.userInfo.username != 'bob'"}`)
	objects, namespace := []object{s.guarded("a"), s.guarded("b"), s.guarded("c")}, s.namespace()
	// A finalizer keeps the namespace there to be looked at.
	s.patch(namespace, "{metadata: {finalizers: [example.com/test]}}")

	s.Expect(s.bob.delete(namespace)).To(succeed())
	for _, o := range objects {
		s.awaitRun(o, running())
	}
	s.awaitToldOfHold(namespace)
	for _, o := range objects {
		s.Expect(s.fate(o)).To(Equal(intact))
	}

	allowDeletes := s.denyDeletes(objects[0])
	backup.answer(done)
	for _, o := range objects {
		s.awaitRun(o, passed(), woken())
	}
	s.Expect(s.namespace().GetAnnotations()).To(HaveKey("interlock.dev/woken-by"))
	allowDeletes()
	for _, o := range objects {
		s.awaitGone(o)
	}
	s.patch(namespace, "{metadata: {finalizers: null}}")
	s.awaitGone(namespace)
}

func TestCRDDeleteWaitsForItsGuardedObjects(t *testing.T) {
	s := shared(t)
	crd := s.widgetCRD("Namespaced")
	s.grant("", widgetRights, operatorName)
	s.hook("sign-off", widgets, approval)
	a, b := s.widget("a"), s.widget("b")

	s.Expect(s.admin.delete(crd)).To(beHeld())
	s.approve(a)
	s.Expect(s.admin.delete(crd)).To(beHeld())
	s.Expect([]string{s.fate(crd), s.fate(a), s.fate(b)}).To(HaveEach(intact))

	s.approve(b)
	s.Expect(s.admin.delete(crd)).To(succeed())
	s.awaitGone(crd)
}
