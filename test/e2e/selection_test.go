package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

// Guarantee 8: nothing leaves an approval's selection without it or a bypass, and nobody approves their own request.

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
			s.hook("backup", tc.target, s.subscriber(working).spec())
			// A Service takes label changes through /status too.
			db := s.apply(`{apiVersion: v1, kind: Service, metadata: {name: db, namespace: $NS}, spec: {clusterIP: None}}`)
			s.Expect(s.bob.kubectl("label " + tc.labelled + " guard=$NS other=x")).To(succeed())
			s.Expect(s.bob.kubectl("label " + tc.labelled + " other-")).To(succeed())

			s.grant(s.ns, bypassOn+"[another-hook]}", "bob")
			s.grant("default", bypassOn+"[$NS-backup]}", "bob")
			for _, way := range []string{
				"label " + tc.labelled + " guard-",
				"label " + tc.labelled + " guard=changed --overwrite",
				"patch " + tc.labelled + ` --type merge -p {"metadata":{"labels":null}}`,
				"patch " + tc.labelled + ` --type merge -p {"metadata":{"labels":{"guard":null}}} --subresource status`,
			} {
				s.Expect(s.bob.kubectl(way)).To(beRefused("needs the verb bypass"))
			}

			s.grant(s.ns, bypassOn+"[$NS-backup]}", "bob", robotName)
			s.Expect(s.robot.kubectl("label " + tc.labelled + " guard-")).To(beRefused("never for a controller"))
			s.Expect(s.robot.delete(db)).To(beHeld())
			s.Expect(s.bob.kubectl("label " + tc.labelled + " guard-")).To(And(succeed(), mention("your verb bypass takes this request past")))
			s.awaitDeleted(s.bob, db)
			s.Expect(s.bob.interlock("runs --all").Output).To(MatchRegexp(s.expand(`\(selection\) +` + tc.labelled + ` +Bypassed +- +bob`)))
		})
	}
}

func TestTheLabelOfAHookThatFailsOpenMayBeRemoved(t *testing.T) {
	s := shared(t)
	s.hook("notify", configMaps, s.subscriber(working).spec(), "failurePolicy: Ignore")
	data := s.guarded("data")

	s.Expect(s.bob.kubectl("label configmap data guarded-")).To(succeed())
	s.Expect(s.bob.delete(data)).To(succeed())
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
		"removing a label":             {"BeforeUpdate", selector("{matchLabels: " + guardedLabel + "}"), "label rs/web guarded-"},
		"adding one that excludes":     {"BeforeDelete", selector("{matchExpressions: [{key: scratch, operator: DoesNotExist}]}"), "label rs/web scratch=yes"},
		"adding one after the create":  {"BeforeCreate", selector("{matchLabels: {exposed: 'yes'}}"), "label rs/web exposed=yes"},
		"when, by an annotation":       {"BeforeUpdate", when(unmarked + " && object.spec != oldObject.spec"), "annotate rs/web a=b"},
		"when, by the content":         {"BeforeDelete", when("!has(object.spec.minReadySeconds)"), `patch rs/web -p {"spec":{"minReadySeconds":1}}`},
		"an update's when, by scaling": {"BeforeUpdate", when("object.spec.replicas == 0 && object.spec.template != oldObject.spec.template"), "scale rs/web --replicas=1"},
		"when, by scaling":             {"BeforeDelete", when("object.spec.replicas == 0"), "scale rs/web --replicas=1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			web := s.workload("ReplicaSet", "web", 0)
			hook := s.storedHook("sign-off", tc.events, tc.target, approval)
			s.Expect(s.bob.kubectl("label rs/web other=label")).To(succeed())

			s.grant(s.ns, bypassOn+"[$NS-sign-off]}", robotName)
			s.Expect(s.alice.kubectl(tc.write)).To(And(beHeld(), mention("changing whether hook "+hook.GetName()+" selects")))
			s.Expect(s.robot.kubectl(tc.write)).To(beHeld())
			s.Expect(s.alice.interlock("approve rs/web")).To(failWith("your own request"))
			s.Expect(s.carol.interlock("approve rs/web")).To(succeed())
			s.Eventually(s.alice.kubectl).WithArguments(tc.write).Should(succeed())
			s.Expect(s.runs(web)).To(ConsistOf(passed()))
		})
	}
}

func TestUnlabellingANamespaceNeedsTheApproval(t *testing.T) {
	s := shared(t)
	s.storedHook("sign-off", "BeforeUpdate", "target: {kind: ConfigMap, namespaceSelector: {matchLabels: {guard: $NS}}}", approval)
	s.unguarded("data")
	s.Expect(s.bob.kubectl("label namespace/$NS guard=$NS")).To(succeed())

	s.Expect(s.bob.kubectl("label namespace/$NS guard-")).To(beHeld())
	s.Expect(s.admin.interlock("approve namespace/$NS")).To(succeed())
	s.Eventually(s.bob.kubectl).WithArguments("label namespace/$NS guard-").Should(succeed())
}

func TestAMovesAnnotationCountsOnlyForPeopleAndPipelinesWhoMayBypass(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	s.grant(s.ns, bypassOn+"[$NS-sign-off]}", "alice", robotName, pipelineName)
	s.Expect(s.alice.delete(s.guarded("staying"))).To(beHeld())

	for annotation, mover := range map[string]user{deleteForMove: s.alice, "interlock.dev/move": s.pipeline} {
		o := s.guarded("moving")
		s.patch(o, `metadata: {annotations: {`+annotation+`: "x"}}`)
		s.Expect(s.bob.delete(o)).To(beHeld())
		s.Expect(s.robot.delete(o)).To(And(beHeld(), mention("--pipeline-users")))
		s.Expect(mover.delete(o)).To(succeed())
		s.Eventually(s.runs).WithArguments(o).Should(ContainElement(And(
			HaveField("Spec.Bypass", v1alpha1.BypassMove), HaveField("Spec.Requester", mover.name), step(hook, "Bypassed"))))
	}
}

func TestAnApproverCannotUseTheirOwnApprovalOfAnothersRequest(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	s.hold(data)
	s.approve(data)

	s.Expect(s.alice.delete(data)).To(beHeld())
	s.Expect(s.bob.delete(data)).To(succeed())
}

func TestAHiddenRequesterTakesTwoApprovers(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	owner := s.unguarded("owner")
	data := s.guarded("data", owner)

	s.Expect(s.alice.delete(owner)).To(succeed())
	s.awaitRun(data, running(), saying("Kubernetes does not say who asked"))
	s.Expect(s.carol.interlock("skip configmap/data")).To(failWith("needs the verb skip"))
	s.Expect(s.alice.interlock("approve configmap/data")).To(And(succeed(), mention("is still held")))
	s.Expect(s.alice.interlock("skip configmap/data")).To(failWith("it needs another person"))
	s.Expect(s.fate(data)).To(Equal(intact))

	s.Expect(s.carol.interlock("approve configmap/data")).To(succeed())
	s.awaitGone(data)
}

func TestStoppingAWorkloadIsAnUpdate(t *testing.T) {
	s := shared(t)
	s.grant(s.ns, `{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, patch]}`, "bob")
	job := s.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train, namespace: $NS}, spec: {parallelism: 0,
		template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}`)
	s.requestHook("batch", "Job", "events: [BeforeUpdate], "+approval)

	const stop = "pause job/train --stop-workloads"
	s.Expect(s.bob.interlock(stop)).To(failWith("is held"))
	s.Expect(storedField(s.live(job), "spec.suspend")).To(BeFalse())
	s.approve(job)
	s.Eventually(s.bob.interlock).WithArguments(stop).Should(succeed())
	s.Expect(storedField(s.live(job), "spec.suspend")).To(BeTrue())
}

func TestAStopSwitchIsAnUpdateEvenIfItIsAnAnnotation(t *testing.T) {
	s := shared(t)
	s.widgetCRD("Namespaced")
	s.grant(s.ns, `{apiGroups: [$NS.example.com], resources: [widgets], verbs: [get, list, patch]}`, operatorName, "bob")
	profile := s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: $NS},
		spec: {kinds: [{group: $NS.example.com, kind: Widget}], stop: {annotation: {key: example.com/hibernate, value: "on"}}}}`)
	t.Cleanup(func() { s.remove(profile) })
	widget := s.widget("db")
	hook := s.storedHook("review", "BeforeUpdate", widgets, approval)
	s.Eventually(func() any { return storedField(s.live(hook), "status.resource.stopSwitch") }).ShouldNot(BeNil())

	const annotate = "annotate widgets.$NS.example.com/db example.com/"
	s.Expect(s.bob.kubectl(annotate + "other=on")).To(succeed())
	s.Expect(s.bob.kubectl(annotate + "hibernate=on")).To(beHeld())
	s.approve(widget)
	s.Eventually(s.bob.kubectl).WithArguments(annotate + "hibernate=on").Should(succeed())
}

// In autoscaling/v1, all metrics but the processor's are an annotation.
func TestAnOlderAPIVersionHidesNoChange(t *testing.T) {
	s := shared(t)
	s.apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS},
		spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	s.requestHook("autoscaling", "HorizontalPodAutoscaler", "events: [BeforeUpdate], "+approval)

	inV1 := s.parse(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS}}`)
	s.Expect(s.refresh(inV1)).To(Succeed())
	inV1.SetAnnotations(map[string]string{"autoscaling.alpha.kubernetes.io/metrics": `[{"type":"Resource","resource":{"name":"memory","targetAverageUtilization":1}}]`})
	inV1.SetResourceVersion("")
	s.Expect(s.client.Update(t.Context(), inV1)).To(MatchError(ContainSubstring("is held")))
}
