package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
)

func TestReconcileHoldsTheCreateAndUpdatesOfADeployment(t *testing.T) {
	s := shared(t)
	s.allowKeeping("apps", "deployments")
	scaling := s.applyStoredHook("scaling", "BeforeScaleDown", storedDeployments, byReconcile, approval)
	notary := s.subscriber(done)
	s.applyStoredHook("notary", "BeforeCreate, BeforeUpdate", storedDeployments, byReconcile, notary.spec(), "order: -1")
	review := s.storedHook("review", "BeforeCreate, BeforeUpdate", storedDeployments, byReconcile, approval)
	s.Expect(s.awaitNotReady(scaling, "CannotFreeze")).To(ContainSubstring("hold: Request"))
	manifest := func(image string) string {
		return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: ` + image + `}]}}}}`
	}
	write := func(command, image string) result {
		return s.bob.kubectlWithInput("---\n"+manifest(image), command+" -f -")
	}
	rolledOut := func() (images []string) {
		var list appsv1.ReplicaSetList
		s.Expect(s.client.List(t.Context(), &list, client.InNamespace(s.ns))).To(Succeed())
		for _, set := range list.Items {
			images = append(images, set.Spec.Template.Spec.Containers[0].Image)
		}
		return images
	}

	s.Expect(write("apply --dry-run=server", "v1")).To(And(succeed(), mention("would be paused")))
	s.Expect(write("apply", "v1")).To(And(succeed(), mention("is paused until"), mention(review.GetName())))
	web := s.live(s.parse(manifest("v1")))
	s.awaitSeenPaused(web)
	s.Expect(rolledOut()).To(BeEmpty())
	s.Expect(s.bob.interlock("status deployment/web")).To(And(mention("Progressing"), mention(review.GetName())))
	// On a busy machine the time may be up before the cluster has answered, so each try gets twice as long.
	timeout := time.Second / 2
	s.Eventually(func() result {
		timeout *= 2
		timedOut := s.bob.interlock("wait deployment/web --accept Suspended --timeout " + timeout.String())
		s.Expect(timedOut).To(HaveField("Code", BeElementOf(3, 4)))
		return timedOut
	}).Should(And(HaveField("Code", 3), mention(review.GetName())))
	s.settleStored("approve", web, v1alpha1.BeforeCreate, HaveField("Spec.Requester", "bob"), HaveField("Spec.Hooks", HaveLen(2)))
	s.Eventually(rolledOut).Should(ConsistOf("v1"))
	s.awaitNoTrace(web)

	// However it is written, a newer change keeps the hold and takes over the run.
	for i, command := range []string{"apply", "apply --server-side --force-conflicts", "replace"} {
		image := fmt.Sprint("v", i+2)
		s.Expect(write(command, image)).To(succeed())
		s.awaitStoredRun(web, v1alpha1.BeforeUpdate, storedSequence(i+1), saying("needs approval"))
		calls := notary.calls()
		last := calls[len(calls)-1]
		s.Expect(storedField(last.Object, "spec.template.spec.containers")).To(ConsistOf(HaveKeyWithValue("image", image)))
		s.Expect(storedField(last.OldObject, "spec.template.spec.containers")).To(ConsistOf(HaveKeyWithValue("image", "v1")))
	}
	s.Expect(write("replace", "v4")).To(succeed())
	s.Expect(s.bob.kubectl("scale deployment/web --replicas 0")).To(succeed(), "a paused Deployment scales anyway")
	s.awaitSeenPaused(web)
	s.Expect(rolledOut()).To(ConsistOf("v1"))
	s.settleStored("approve", web, v1alpha1.BeforeUpdate, storedSequence(3))
	s.Eventually(rolledOut).Should(ConsistOf("v1", "v4"))
	s.Expect(storedField(s.awaitNoTrace(web), "spec.paused")).To(BeNil())
	s.Expect(s.storedRuns(web, v1alpha1.BeforeUpdate)).To(HaveExactElements(cancelled(v1alpha1.CancelledSuperseded), cancelled(v1alpha1.CancelledSuperseded), passed()))
}

func TestReconcileLeavesTheSwitchOfACronJobAsItsAuthorWroteIt(t *testing.T) {
	s := shared(t)
	s.allowKeeping("batch", "cronjobs")
	const cronJobs = "target: {group: batch, kind: CronJob, namespace: $NS}"
	s.applyStoredHook("notary", "BeforeCreate, BeforeUpdate", cronJobs, byReconcile, s.subscriber(done).spec())
	s.storedHook("review", "BeforeCreate, BeforeUpdate", cronJobs, byReconcile, approval)
	create := func(suspend string) object {
		o := s.parse(`{apiVersion: batch/v1, kind: CronJob, metadata: {generateName: nightly-, namespace: $NS}, spec: {schedule: "0 0 29 2 *", suspend: ` + suspend + `,
			jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}}}`)
		s.Expect(s.client.Create(t.Context(), o)).To(Succeed())
		s.Expect(storedField(o, "spec.suspend")).To(BeTrue())
		s.settleStored("approve", o, v1alpha1.BeforeCreate)
		return s.awaitNoTrace(o)
	}
	s.Expect(storedField(create("false"), "spec.suspend")).To(BeFalse())
	resting := create("true")
	s.Expect(storedField(resting, "spec.suspend")).To(BeTrue())

	// Turning the switch off is an update like any other, however many Hooks amend the write.
	s.patch(resting, "{spec: {suspend: false}}")
	s.Expect(storedField(resting, "spec.suspend")).To(BeTrue())
	s.settleStored("approve", resting, v1alpha1.BeforeUpdate)
	s.Expect(storedField(s.awaitNoTrace(resting), "spec.suspend")).To(BeFalse())
}

func TestReconcileHoldsScalingAndDeletion(t *testing.T) {
	s := shared(t)
	controller, notary := s.runFleets(), s.subscriber(done)
	s.applyStoredHook("notary", "BeforeScaleDown", fleets, byReconcile, notary.spec(), "order: -1")
	s.storedHook("review", "BeforeScaleUp, BeforeScaleDown, BeforeDelete", fleets, byReconcile, approval)
	fleet := s.fleet("web")
	scale := func(to string) {
		s.Expect(s.bob.kubectl("scale fleets.$NS.example.com/web --replicas " + to)).To(succeed())
	}
	putScale := func() result {
		return s.robot.kubectlWithInput(fmt.Sprintf(`{"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": 5},
			"metadata": {"name": "web", "namespace": "$NS", "resourceVersion": %q}}`, s.live(fleet).GetResourceVersion()),
			"replace -f - --raw /apis/$NS.example.com/v1/namespaces/$NS/fleets/web/scale")
	}
	controller.awaitActs(fleet, "a*3")

	// Both count from 3, and the second is a scale-down although it raises the count.
	scale("1")
	s.awaitStoredRun(fleet, v1alpha1.BeforeScaleDown, storedScaling(3, 1), saying("needs approval"))
	s.patch(fleet, "{spec: {size: 2}}")
	s.awaitStoredRun(fleet, v1alpha1.BeforeScaleDown, storedScaling(3, 2), saying("needs approval"))
	last := notary.calls()[len(notary.calls())-1]
	s.Expect(string(last.body)).To(ContainSubstring(`"replicas":{"from":3,"to":2}`))
	s.Expect([]any{storedField(last.OldObject, "spec.size"), storedField(last.Object, "spec.size")}).To(Equal([]any{int64(3), int64(2)}))
	s.awaitSeenPaused(fleet)
	controller.awaitActs(fleet, "a*3")
	s.settleStored("approve", fleet, v1alpha1.BeforeScaleDown)
	controller.awaitActs(fleet, "a*3", "a*2")

	// An autoscaler must come back, and may be told so by a conflict with our pause. If it does not, the object is let go.
	s.awaitNoTrace(fleet)
	s.Eventually(func() bool {
		s.Expect(putScale()).To(Or(beHeld(), failWith("(Conflict)")))
		return s.held(fleet)
	}).Should(BeTrue())
	s.awaitSeenPaused(fleet)
	lapsing := regexp.MustCompile(`"until":"[^"]+`).ReplaceAllString(s.annotationsOf(fleet)[pendingAnnotation], `"until":"`+time.Now().Add(2*time.Second).Format(time.RFC3339))
	s.Expect(s.admin.kubectl("annotate --overwrite --field-manager "+claim.FieldManager+" fleets.$NS.example.com/web", pendingAnnotation+"="+lapsing)).To(succeed())
	s.awaitNoTrace(fleet)
	s.Expect(s.storedRuns(fleet, v1alpha1.BeforeScaleUp)).To(BeEmpty())

	// A refusal stays until the change is undone.
	s.Eventually(putScale).Should(succeed())
	s.settleStored("deny", fleet, v1alpha1.BeforeScaleUp, storedScaling(2, 5), HaveField("Spec.Requester", robotName))
	s.awaitStoredRun(fleet, v1alpha1.BeforeScaleUp, refused())
	s.awaitSeenPaused(fleet)
	scale("2")
	s.awaitNoTrace(fleet)

	s.patch(fleet, "{spec: {size: 4}}")
	s.settleStored("approve", fleet, v1alpha1.BeforeScaleUp, storedScaling(2, 4))
	s.Expect(s.awaitNoTrace(fleet).Object["spec"]).To(Equal(map[string]any{"size": int64(4), "image": "a"}))

	s.Expect(s.bob.delete(fleet, "--cascade=foreground")).To(beHeld())
	s.Expect(s.held(fleet)).To(BeFalse())
	s.patch(fleet, "{metadata: {finalizers: [example.com/teardown]}}")
	s.Expect(s.bob.delete(fleet)).To(succeed())
	s.patch(fleet, "{spec: {paused: false}}")
	s.Expect(storedField(fleet, "spec.paused")).To(BeTrue(), "a write to what is being deleted must not start its teardown")
	s.awaitSeenPaused(fleet)
	controller.awaitActs(fleet, "a*3", "a*2", "a*4")
	s.Expect(s.alice.interlock("approve " + s.awaitReconcileDelete(fleet).Name)).To(succeed())
	controller.awaitActs(fleet, "a*3", "a*2", "a*4", "teardown")
	s.Expect(s.awaitNoTrace(fleet).GetFinalizers()).To(ConsistOf("example.com/teardown"))
}

// awaitReconcileDelete tells the run from that of a delete which was held as a request.
func (s *stage) awaitReconcileDelete(o object) (run v1alpha1.HookRun) {
	s.t.Helper()
	s.Eventually(s.storedRuns).WithArguments(o, v1alpha1.BeforeDelete).Should(ContainElement(And(running(), HaveField("Spec.Hold", v1alpha1.HoldReconcile)), &run))
	return run
}

func TestReconcileSharesItsHoldWithPauses(t *testing.T) {
	s := shared(t)
	controller := s.runFleets()
	s.storedHook("review", "BeforeUpdate", fleets, byReconcile, approval)
	fleet, acts := s.fleet("web"), []string{"a*3"}
	var freeze object
	for i, holder := range []struct{ take, release func() }{
		{func() { s.Expect(s.bob.interlock("pause fleets.$NS.example.com/web")).To(succeed()) }, func() { s.bob.interlock("resume fleets.$NS.example.com/web") }},
		{func() { freeze = s.pause("freeze", fleets); s.awaitPause(freeze, "Paused") }, func() { s.remove(freeze); s.awaitGone(freeze) }},
	} {
		// Replacing drops the switch and all our records, unless the webhooks put them back.
		update := func(image string) {
			s.Eventually(func() result {
				return s.bob.kubectlWithInput("---\n"+fleetManifest("web", "size: 3, image: "+image), "replace -f -")
			}).Should(succeed())
		}
		first, second := fmt.Sprint("b", i), fmt.Sprint("c", i)

		holder.take()
		s.patch(fleet, "{spec: {image: "+first+"}}")
		s.settleStored("approve", fleet, v1alpha1.BeforeUpdate)
		s.Eventually(s.annotationsOf).WithArguments(fleet).ShouldNot(HaveKey(pendingAnnotation))
		s.Expect(storedField(s.live(fleet), "spec.paused")).To(BeTrue())
		holder.release()
		acts = append(acts, first+"*3")
		controller.awaitActs(fleet, acts...)

		update(second)
		holder.take()
		update(second)
		holder.release()
		s.awaitSeenPaused(fleet)
		controller.awaitActs(fleet, acts...)
		s.settleStored("approve", fleet, v1alpha1.BeforeUpdate)
		acts = append(acts, second+"*3")
		s.Expect(s.awaitNoTrace(fleet).Object["spec"]).To(Equal(map[string]any{"size": int64(3), "image": second}))
	}
}

func TestReconcileFollowsARequestHookOnTheSameWrite(t *testing.T) {
	s := shared(t)
	controller, gate := s.runFleets(), s.subscriber(done)
	s.applyStoredHook("gate", "BeforeCreate, BeforeUpdate", fleets, gate.spec(), failPolicy)
	s.storedHook("review", "BeforeCreate, BeforeScaleDown", fleets, byReconcile, approval)
	fleet := s.fleet("web")
	s.Expect(gate.calls()).To(HaveLen(1))
	s.awaitStoredRun(fleet, v1alpha1.BeforeCreate, running())

	// The pass of a create covers its replicas too.
	s.patch(fleet, "{spec: {size: 30}}")
	s.Expect(gate.calls()).To(HaveLen(2))
	s.settleStored("approve", fleet, v1alpha1.BeforeCreate, storedSequence(2))
	controller.awaitActs(fleet, "a*30")

	// A pause would void the other Hook's pass, so at /scale both hold the request.
	s.Expect(s.bob.kubectl("scale fleets.$NS.example.com/web --replicas 1")).To(beHeld())
	s.Expect(s.held(fleet)).To(BeFalse())
	s.settleStored("approve", fleet, v1alpha1.BeforeScaleDown)
	s.Eventually(func() result { return s.bob.kubectl("scale fleets.$NS.example.com/web --replicas 1") }).Should(succeed())
	controller.awaitActs(fleet, "a*30", "a*1")
}

func TestReconcileHoldEnds(t *testing.T) {
	s := shared(t)
	controller := s.runFleets()
	hook := s.storedHook("review", "BeforeUpdate", fleets, byReconcile, approval)
	change := func(name string, deny bool) object {
		fleet := s.fleet(name)
		s.patch(fleet, "{spec: {image: b}}")
		if s.awaitRun(fleet, running()); deny {
			s.settleStored("deny", fleet, v1alpha1.BeforeUpdate)
			s.awaitRun(fleet, refused())
		}
		return fleet
	}
	undone, deleted, waiting := change("undone", false), change("deleted", false), change("waiting", false)
	skipped, retried, denied, dropped := change("skipped", true), change("retried", true), change("denied", true), change("dropped", true)

	s.patch(undone, "{spec: {image: a}}")
	s.awaitNoTrace(undone)
	s.remove(deleted)
	s.remove(dropped)
	s.Expect(s.alice.interlock("skip fleets.$NS.example.com/skipped")).To(succeed())
	controller.awaitActs(skipped, "a*3", "b*3")
	s.Expect(s.alice.interlock("retry fleets.$NS.example.com/retried")).To(succeed())
	s.settleStored("deny", retried, v1alpha1.BeforeUpdate, storedSequence(1))
	s.awaitRun(retried, refused())
	s.patch(retried, "{spec: {image: c}}")
	s.settleStored("approve", retried, v1alpha1.BeforeUpdate, storedSequence(2))
	controller.awaitActs(retried, "a*3", "c*3")
	s.awaitRun(undone, cancelled(v1alpha1.CancelledReleased))
	s.awaitRun(deleted, cancelled(v1alpha1.CancelledObjectGone))
	s.awaitRun(dropped, cancelled(v1alpha1.CancelledObjectGone))

	// A tool that owns all labels, or all annotations, must not part the switch from its record.
	s.patch(denied, "{metadata: {labels: null}}")
	s.patch(waiting, "{metadata: {annotations: {"+claim.Annotation+": null}}}")
	s.awaitSeenPaused(denied)
	controller.awaitActs(denied, "a*3")
	s.remove(hook)
	for _, fleet := range []object{waiting, denied} {
		controller.awaitActs(fleet, "a*3", "b*3")
		s.awaitNoTrace(fleet)
	}
	s.awaitRun(waiting, passed(), step(hook, "HookDeleted"))
	s.awaitRun(denied, Or(passed(), cancelled(v1alpha1.CancelledReleased))) // whether the runner or the keeper sees it first
}

func TestReconcileTrustsNoRecord(t *testing.T) {
	s := shared(t)
	controller, stranger := s.runFleets(), s.subscriber(done)
	other := s.applyStoredHook("other", "BeforeUpdate", "target: {group: $NS.example.com, kind: Fleet, namespace: elsewhere}", byReconcile, stranger.spec())
	s.storedHook("review", "BeforeUpdate", fleets, byReconcile, approval)
	fleet := s.fleet("web")
	const id = `{"group": "$NS.example.com", "kind": "Fleet", "namespace": "$NS", "name": "web"}`
	for _, record := range []string{
		`{`,
		`{"version": 1, "object": $ID, "events": [{"event": "BeforeScaleUp", "hooks": ["$NS-review"]}, {"event": "Finalize"}]}`,
		`{"version": 1, "object": $ID, "events": [{"event": "BeforeUpdate", "edited": true, "hooks": ["` + other.GetName() + `", "none"]}]}`,
	} {
		record = strings.ReplaceAll(record, "$ID", id)
		s.patch(fleet, fmt.Sprintf("{metadata: {labels: {%s: 'true'}, annotations: {%s: %q}}}", claim.Label, pendingAnnotation, record))
		s.Eventually(s.annotationsOf).WithArguments(fleet).Should(BeEmpty(), record)
	}
	s.Expect(s.runs(fleet)).To(BeEmpty())
	s.Expect(stranger.calls()).To(BeEmpty())

	// An unreadable record refuses a change under Fail, but not the write that cures it.
	for i, record := range []struct{ key, value, refusal string }{
		{claim.Annotation, "damaged", "it is damaged"},
		{pendingAnnotation, `{"version": 2, "object": ` + id + `}`, "use a newer release"},
	} {
		s.patch(fleet, fmt.Sprintf("{metadata: {labels: {%s: 'true'}, annotations: {%s: %q}}}", claim.Label, record.key, record.value))
		s.Expect(s.bob.kubectl("patch fleets.$NS.example.com/web --type merge -p", `{"spec": {"image": "x"}}`)).To(beRefused(record.refusal))
		s.patch(fleet, fmt.Sprintf("{metadata: {labels: null, annotations: null}, spec: {image: b%d}}", i))
		s.settleStored("approve", fleet, v1alpha1.BeforeUpdate)
		s.awaitNoTrace(fleet)
	}
	controller.awaitActs(fleet, "a*3", "b0*3", "b1*3")
}

func TestReconcileNeedsRightsAndOutlastsTheirLoss(t *testing.T) {
	s := shared(t)
	s.fleetKind()
	s.allow("get, list", "fleets")
	review := s.applyStoredHook("review", "BeforeCreate, Finalize", fleets, byReconcile, approval)
	s.Expect(s.awaitNotReady(review, "MissingRights")).To(And(ContainSubstring(`resources: ["fleets"]`), ContainSubstring(`"patch"`)))
	free := s.fleet("free")
	s.Expect(s.held(free)).To(BeFalse())
	s.Expect(free.GetFinalizers()).To(BeEmpty())

	// An edit has the rights checked at once.
	s.allow(allVerbs, "fleets")
	s.patch(review, "{spec: {order: 1}}")
	s.awaitReady(review)
	fleet := s.fleet("web")
	s.settleStored("deny", fleet, v1alpha1.BeforeCreate)
	s.awaitRun(fleet, refused())

	// Nothing tells the operator that they are back, so its watch may resume before the Hook is Ready again.
	s.allow("get, list, watch", "fleets")
	s.patch(review, "{spec: {order: 2}}")
	s.awaitNotReady(review, "MissingRights")
	s.Expect(s.held(s.fleet("meanwhile"))).To(BeTrue(), "under Fail")
	s.allow(allVerbs, "fleets")
	s.awaitReady(review)
	s.Expect(claim.Hooks(s.live(fleet))).To(ConsistOf(review.GetName()))
}

func TestStoredEventsSurviveAnOutageAndEndWithDisarm(t *testing.T) {
	s := exclusive(t)
	controller, inventory := s.runFleets(), s.subscriber(done)
	s.allowKeeping("batch", "jobs")
	jobs := s.apply(profileManifest("$NS-jobs", "kinds: [{group: batch, kind: Job}]", "pause: {field: {path: spec.suspend, value: true}}"))
	t.Cleanup(func() { s.remove(jobs) })
	retired := s.applyStoredHook("retired", "Finalize", fleets, approval)
	s.applyStoredHook("inventory", "AfterReady", "target: {group: $NS.example.com, kind: Fleet, name: announced}", inventory.spec())
	review := s.storedHook("review", "BeforeUpdate, BeforeDelete, Finalize", fleets, byReconcile, approval)
	s.storedHook("quota", "BeforeCreate", "target: {group: batch, kind: Job, namespace: $NS}", byReconcile, approval)
	podsOfJob := func() ([]corev1.Pod, error) {
		var list corev1.PodList
		err := s.client.List(t.Context(), &list, client.InNamespace(s.ns))
		return list.Items, err
	}
	announced, changed, deleted, damaged := s.fleet("announced"), s.fleet("changed"), s.fleet("deleted"), s.fleet("damaged")
	s.Eventually(s.annotationsOf).WithArguments(announced).Should(HaveKey("interlock.dev/after-ready-fleet"))
	job := s.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: work, namespace: $NS},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}`)

	// Without its run, the Job is as if the operator had died just after the write.
	s.operator.Kill()
	s.Expect(s.client.DeleteAllOf(t.Context(), &v1alpha1.HookRun{})).To(Succeed())
	s.remove(retired)
	s.Eventually(func() any { return storedField(s.live(job), "status.conditions") }).Should(ContainElement(HaveKeyWithValue("type", "Suspended")))
	s.Expect(podsOfJob()).To(BeEmpty())
	s.startOperator()
	s.settleStored("approve", job, v1alpha1.BeforeCreate)
	s.Eventually(podsOfJob).Should(HaveLen(1))
	s.Expect(storedField(s.awaitNoTrace(job), "spec.suspend")).To(BeFalse())
	s.Eventually(func() []string { return s.live(announced).GetFinalizers() }).Should(ConsistOf("hook.interlock.dev/" + review.GetName()))
	s.Expect(s.runs(announced)).To(BeEmpty())

	s.patch(changed, "{spec: {image: b}}")
	s.Expect(s.bob.delete(deleted)).To(succeed())
	s.patch(damaged, "{metadata: {labels: {"+claim.Label+": 'true'}, annotations: {"+claim.Annotation+": damaged}}}")
	s.operator.Kill()
	s.Expect(s.admin.interlock("disarm --yes")).To(failWith("it is damaged"))
	s.Expect(s.live(damaged).GetFinalizers()).To(BeEmpty())
	s.patch(damaged, "{metadata: {labels: null, annotations: null}}")
	s.disarm()
	s.awaitGone(deleted)
	s.awaitNoTrace(changed)
	controller.awaitActs(changed, "a*3", "b*3")

	s.startOperator()
	s.Expect(s.admin.interlock("rearm")).To(succeed())
	s.awaitReady(review)
	s.Expect(s.live(changed).GetFinalizers()).To(HaveLen(1))
	s.patch(changed, "{spec: {image: c}}")
	s.awaitSeenPaused(changed)
	s.Expect(inventory.calls()).To(HaveLen(1))
	s.disarm()
	s.awaitNoTrace(changed)
}
