package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

// Guarantee 8: nothing leaves an approval's selection without it or a bypass, and nobody approves their own request.

const deleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

const bypassOn = `{apiGroups: [interlock.dev], resources: [hooks], verbs: [bypass], resourceNames: `

func TestTakingALabelOffABackupNeedsBypass(t *testing.T) {
	t.Parallel()
	const selector = "{matchLabels: {guard: $NS}}"
	for name, tc := range map[string]struct{ target, labelled string }{
		"of the object":    {"target: {kind: Service, namespace: $NS, selector: " + selector + "}", "service/db"},
		"of its namespace": {"target: {kind: Service, namespaceSelector: " + selector + "}", "namespace/$NS"},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.Hook("backup", tc.target, s.Subscriber(Working).Spec())
			// A Service takes label changes through /status too.
			db := s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: db, namespace: $NS}, spec: {clusterIP: None}}`)
			s.Expect(s.Bob.Kubectl("label " + tc.labelled + " guard=$NS other=x")).To(ExitZero())
			s.Expect(s.Bob.Kubectl("label " + tc.labelled + " other-")).To(ExitZero())

			s.Grant(s.NS, bypassOn+"[another-hook]}", "bob")
			s.Grant("default", bypassOn+"[$NS-backup]}", "bob")
			for _, way := range []string{
				"label " + tc.labelled + " guard-",
				"label " + tc.labelled + " guard=changed --overwrite",
				"patch " + tc.labelled + ` --type merge -p {"metadata":{"labels":null}}`,
				"patch " + tc.labelled + ` --type merge -p {"metadata":{"labels":{"guard":null}}} --subresource status`,
			} {
				s.Expect(s.Bob.Kubectl(way)).To(BeRefused("needs the verb bypass"))
			}

			s.Grant(s.NS, bypassOn+"[$NS-backup]}", "bob", RobotName)
			s.Expect(s.Robot.Kubectl("label " + tc.labelled + " guard-")).To(BeRefused("never for a controller"))
			s.Expect(s.Robot.Delete(db)).To(BeHeld())
			s.Expect(s.Bob.Kubectl("label " + tc.labelled + " guard-")).To(And(ExitZero(), Mention("your verb bypass takes this request past")))
			s.AwaitDeleted(s.Bob, db)
			s.Expect(s.Admin.Interlock("runs --all").Output).To(MatchRegexp(s.Expand(`\(selection\) +` + tc.labelled + ` +Bypassed +- +bob`)))
		})
	}
}

func TestTheLabelOfAHookThatFailsOpenMayBeRemoved(t *testing.T) {
	s := shared(t)
	s.Hook("notify", ConfigMaps, s.Subscriber(Working).Spec(), "failurePolicy: Ignore")
	data := s.Guarded("data")

	s.Expect(s.Bob.Kubectl("label configmap data guarded-")).To(ExitZero())
	s.Expect(s.Bob.Delete(data)).To(ExitZero())
}

func TestChangingWhatAnApprovalSelectsNeedsThatApproval(t *testing.T) {
	t.Parallel()
	when := func(condition string) string {
		return `target: {group: apps, kind: ReplicaSet, namespace: $NS, when: "` + condition + `"}`
	}
	selector := func(selector string) string {
		return "target: {group: apps, kind: ReplicaSet, namespace: $NS, selector: " + selector + "}"
	}
	const unmarked = "!has(object.metadata.annotations)"
	for name, tc := range map[string]struct{ events, target, write string }{
		"removing a label":             {"BeforeUpdate", selector("{matchLabels: " + GuardedLabel + "}"), "label rs/web guarded-"},
		"adding one that excludes":     {"BeforeDelete", selector("{matchExpressions: [{key: scratch, operator: DoesNotExist}]}"), "label rs/web scratch=yes"},
		"adding one after the create":  {"BeforeCreate", selector("{matchLabels: {exposed: 'yes'}}"), "label rs/web exposed=yes"},
		"when, by an annotation":       {"BeforeUpdate", when(unmarked + " && object.spec != oldObject.spec"), "annotate rs/web a=b"},
		"when, by the content":         {"BeforeDelete", when("!has(object.spec.minReadySeconds)"), `patch rs/web -p {"spec":{"minReadySeconds":1}}`},
		"an update's when, by scaling": {"BeforeUpdate", when("object.spec.replicas == 0 && object.spec.template != oldObject.spec.template"), "scale rs/web --replicas=1"},
		"when, by scaling":             {"BeforeDelete", when("object.spec.replicas == 0"), "scale rs/web --replicas=1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			web := s.Workload("ReplicaSet", "web", 0)
			hook := s.StoredHook("sign-off", tc.events, tc.target, Approval)
			s.Expect(s.Bob.Kubectl("label rs/web other=label")).To(ExitZero())

			s.Grant(s.NS, bypassOn+"[$NS-sign-off]}", RobotName)
			s.Expect(s.Alice.Kubectl(tc.write)).To(And(BeHeld(), Mention("changing whether hook "+hook.GetName()+" selects")))
			s.Expect(s.Robot.Kubectl(tc.write)).To(BeHeld())
			s.Expect(s.Alice.Interlock("approve rs/web")).To(FailWith("your own request"))
			s.Expect(s.Carol.Interlock("approve rs/web")).To(ExitZero())
			s.Eventually(s.Alice.Kubectl).WithArguments(tc.write).Should(ExitZero())
			s.Expect(s.Runs(web)).To(ConsistOf(Passed()))
		})
	}
}

func TestUnlabellingANamespaceNeedsTheApproval(t *testing.T) {
	s := shared(t)
	s.StoredHook("sign-off", "BeforeUpdate", "target: {kind: ConfigMap, namespaceSelector: {matchLabels: {guard: $NS}}}", Approval)
	s.Unguarded("data")
	s.Expect(s.Bob.Kubectl("label namespace/$NS guard=$NS")).To(ExitZero())

	s.Expect(s.Bob.Kubectl("label namespace/$NS guard-")).To(BeHeld())
	s.Expect(s.Admin.Interlock("approve namespace/$NS")).To(ExitZero())
	s.Eventually(s.Bob.Kubectl).WithArguments("label namespace/$NS guard-").Should(ExitZero())
}

func TestAMovesAnnotationCountsOnlyForPeopleAndPipelinesWhoMayBypass(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	s.Grant(s.NS, bypassOn+"[$NS-sign-off]}", "alice", RobotName, PipelineName)
	s.Expect(s.Alice.Delete(s.Guarded("staying"))).To(BeHeld())

	for annotation, mover := range map[string]User{deleteForMove: s.Alice, "interlock.dev/move": s.Pipeline} {
		o := s.Guarded("moving")
		s.Patch(o, `metadata: {annotations: {`+annotation+`: "x"}}`)
		s.Expect(s.Bob.Delete(o)).To(BeHeld())
		s.Expect(s.Robot.Delete(o)).To(And(BeHeld(), Mention("--pipeline-users")))
		s.Expect(mover.Delete(o)).To(ExitZero())
		s.Eventually(s.Runs).WithArguments(o).Should(ContainElement(And(
			HaveField("Spec.Bypass", v1alpha1.BypassMove), HaveField("Spec.Requester", mover.Name), Step(hook, "Bypassed"))))
	}
}

func TestAnApproverCannotUseTheirOwnApprovalOfAnothersRequest(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Hold(data)
	s.Approve(data)

	s.Expect(s.Alice.Delete(data)).To(BeHeld())
	s.Expect(s.Bob.Delete(data)).To(ExitZero())
}

func TestAHiddenRequesterTakesTwoApprovers(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	owner := s.Unguarded("owner")
	data := s.Guarded("data", owner)

	s.Expect(s.Alice.Delete(owner)).To(ExitZero())
	s.AwaitRun(data, Running(), Saying("Kubernetes does not say who asked"))
	s.Expect(s.Carol.Interlock("skip configmap/data")).To(FailWith("needs the verb skip"))
	s.Expect(s.Alice.Interlock("approve configmap/data")).To(And(ExitZero(), Mention("is still held")))
	s.Expect(s.Alice.Interlock("skip configmap/data")).To(FailWith("it needs another person"))
	s.Expect(s.Fate(data)).To(Equal(Intact))

	s.Expect(s.Carol.Interlock("approve configmap/data")).To(ExitZero())
	s.AwaitGone(data)
}

func TestStoppingAWorkloadIsAnUpdate(t *testing.T) {
	s := shared(t)
	s.Grant(s.NS, `{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, patch]}`, "bob")
	job := s.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train, namespace: $NS}, spec: {parallelism: 0,
		template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}`)
	s.RequestHook("batch", "Job", "events: [BeforeUpdate], "+Approval)

	const stop = "pause job/train --stop-workloads"
	s.Expect(s.Bob.Interlock(stop)).To(FailWith("is held"))
	s.Expect(StoredField(s.Live(job), "spec.suspend")).To(BeFalse())
	s.Approve(job)
	s.Eventually(s.Bob.Interlock).WithArguments(stop).Should(ExitZero())
	s.Expect(StoredField(s.Live(job), "spec.suspend")).To(BeTrue())
}

func TestAStopSwitchIsAnUpdateEvenIfItIsAnAnnotation(t *testing.T) {
	s := shared(t)
	s.WidgetCRD("Namespaced")
	s.Grant(s.NS, `{apiGroups: [$NS.example.com], resources: [widgets], verbs: [get, list, patch]}`, OperatorName, "bob")
	profile := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: $NS},
		spec: {kinds: [{group: $NS.example.com, kind: Widget}], stop: {annotation: {key: example.com/hibernate, value: "on"}}}}`)
	t.Cleanup(func() { s.Remove(profile) })
	widget := s.Widget("db")
	hook := s.StoredHook("review", "BeforeUpdate", Widgets, Approval)
	s.Eventually(func() any { return StoredField(s.Live(hook), "status.resource.stopSwitch") }).ShouldNot(BeNil())

	const annotate = "annotate widgets.$NS.example.com/db example.com/"
	s.Expect(s.Bob.Kubectl(annotate + "other=on")).To(ExitZero())
	s.Expect(s.Bob.Kubectl(annotate + "hibernate=on")).To(BeHeld())
	s.Approve(widget)
	s.Eventually(s.Bob.Kubectl).WithArguments(annotate + "hibernate=on").Should(ExitZero())
}

// In autoscaling/v1, all metrics but the processor's are an annotation.
func TestAnOlderAPIVersionHidesNoChange(t *testing.T) {
	s := shared(t)
	s.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS},
		spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	s.RequestHook("autoscaling", "HorizontalPodAutoscaler", "events: [BeforeUpdate], "+Approval)

	inV1 := s.Parse(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS}}`)
	s.Expect(s.Refresh(inV1)).To(Succeed())
	inV1.SetAnnotations(map[string]string{"autoscaling.alpha.kubernetes.io/metrics": `[{"type":"Resource","resource":{"name":"memory","targetAverageUtilization":1}}]`})
	inV1.SetResourceVersion("")
	s.Expect(s.Client.Update(t.Context(), inV1)).To(MatchError(ContainSubstring("is held")))
}
