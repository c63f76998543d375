package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	. "interlock.dev/interlock/test/harness"
)

func TestStoredEventsSurviveAnOutageAndEndWithDisarm(t *testing.T) {
	s := exclusive(t)
	controller, inventory := s.RunFleets(), s.Subscriber(Done)
	s.AllowPatching("batch", "jobs")
	jobs := s.Apply(ProfileManifest("$NS-jobs", "kinds: [{group: batch, kind: Job}]", "pause: {field: {path: spec.suspend, value: true}}"))
	t.Cleanup(func() { s.Remove(jobs) })
	retired := s.ApplyStoredHook("retired", "Finalize", Fleets, Approval)
	s.ApplyStoredHook("inventory", "AfterReady", "target: {group: $NS.example.com, kind: Fleet, name: announced}", inventory.Spec())
	review := s.StoredHook("review", "BeforeUpdate, BeforeDelete, Finalize", Fleets, ByReconcile, Approval)
	s.StoredHook("quota", "BeforeCreate", "target: {group: batch, kind: Job, namespace: $NS}", ByReconcile, Approval)
	podsOfJob := func() ([]corev1.Pod, error) {
		var list corev1.PodList
		err := s.Client.List(t.Context(), &list, client.InNamespace(s.NS))
		return list.Items, err
	}
	announced, changed, deleted, damaged := s.Fleet("announced"), s.Fleet("changed"), s.Fleet("deleted"), s.Fleet("damaged")
	s.Eventually(s.AnnotationsOf).WithArguments(announced).Should(HaveKey("interlock.dev/after-ready-fleet"))
	job := s.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: work, namespace: $NS},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}`)

	// Without its run, the Job is as if the operator had died just after the write.
	s.operator.Kill()
	s.Expect(s.Client.DeleteAllOf(t.Context(), &v1alpha1.HookRun{})).To(Succeed())
	s.Remove(retired)
	s.Eventually(func() any { return StoredField(s.Live(job), "status.conditions") }).Should(ContainElement(HaveKeyWithValue("type", "Suspended")))
	s.Expect(podsOfJob()).To(BeEmpty())
	s.startOperator()
	s.SettleStored("approve", job, v1alpha1.BeforeCreate)
	s.Eventually(podsOfJob).Should(HaveLen(1))
	s.Expect(StoredField(s.AwaitNoTrace(job), "spec.suspend")).To(BeFalse())
	s.Eventually(func() []string { return s.Live(announced).GetFinalizers() }).Should(ConsistOf("hook.interlock.dev/" + review.GetName()))
	s.Expect(s.Runs(announced)).To(BeEmpty())

	s.Patch(changed, "{spec: {image: b}}")
	s.Expect(s.Bob.Delete(deleted)).To(ExitZero())
	s.Patch(damaged, "{metadata: {labels: {"+claim.Label+": 'true'}, annotations: {"+claim.Annotation+": damaged}}}")
	s.operator.Kill()
	s.Expect(s.Admin.Interlock("disarm --yes")).To(FailWith("it is damaged"))
	s.Expect(s.Live(damaged).GetFinalizers()).To(BeEmpty())
	s.Patch(damaged, "{metadata: {labels: null, annotations: null}}")
	s.disarm()
	s.AwaitGone(deleted)
	s.AwaitNoTrace(changed)
	controller.AwaitActs(changed, "a*3", "b*3")

	s.startOperator()
	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	s.AwaitReady(review)
	s.Expect(s.Live(changed).GetFinalizers()).To(HaveLen(1))
	s.Patch(changed, "{spec: {image: c}}")
	s.AwaitSeenPaused(changed)
	s.Expect(inventory.Calls()).To(HaveLen(1))
	s.disarm()
	s.AwaitNoTrace(changed)
}
