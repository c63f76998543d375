package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	. "interlock.dev/interlock/test/harness"
)

func TestReconcileHoldsTheCreateAndUpdatesOfADeployment(t *testing.T) {
	s := shared(t)
	s.AllowPatching("apps", "deployments")
	scaling := s.ApplyStoredHook("scaling", "BeforeScaleDown", StoredDeployments, ByReconcile, Approval)
	notary := s.Subscriber(Done)
	s.ApplyStoredHook("notary", "BeforeCreate, BeforeUpdate", StoredDeployments, ByReconcile, notary.Spec(), "order: -1")
	review := s.StoredHook("review", "BeforeCreate, BeforeUpdate", StoredDeployments, ByReconcile, Approval)
	s.Expect(s.AwaitNotReady(scaling, "CannotFreeze")).To(ContainSubstring("hold: Request"))
	manifest := func(image string) string {
		return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: ` + image + `}]}}}}`
	}
	write := func(command, image string) Result {
		return s.Bob.KubectlWithInput("---\n"+manifest(image), command+" -f -")
	}
	rolledOut := func() (images []string) {
		var list appsv1.ReplicaSetList
		s.Expect(s.Client.List(t.Context(), &list, client.InNamespace(s.NS))).To(Succeed())
		for _, set := range list.Items {
			images = append(images, set.Spec.Template.Spec.Containers[0].Image)
		}
		return images
	}

	s.Expect(write("apply --dry-run=server", "v1")).To(And(ExitZero(), Mention("would be paused")))
	s.Expect(write("apply", "v1")).To(And(ExitZero(), Mention("is paused until"), Mention(review.GetName())))
	web := s.Live(s.Parse(manifest("v1")))
	s.AwaitSeenPaused(web)
	s.Expect(rolledOut()).To(BeEmpty())
	s.Expect(s.Bob.Interlock("status deployment/web")).To(And(Mention("Progressing"), Mention(review.GetName())))
	// On a busy machine the time may be up before the cluster has answered, so each try gets twice as long.
	timeout := time.Second / 2
	s.Eventually(func() Result {
		timeout *= 2
		timedOut := s.Bob.Interlock("wait deployment/web --accept Suspended --timeout " + timeout.String())
		s.Expect(timedOut).To(HaveField("Code", BeElementOf(3, 4)))
		return timedOut
	}).Should(And(HaveField("Code", 3), Mention(review.GetName())))
	s.SettleStored("approve", web, v1alpha1.BeforeCreate, HaveField("Spec.Requester", "bob"), HaveField("Spec.Hooks", HaveLen(2)))
	s.Eventually(rolledOut).Should(ConsistOf("v1"))
	s.AwaitNoTrace(web)

	// However it is written, a newer change keeps the hold and takes over the run.
	for i, command := range []string{"apply", "apply --server-side --force-conflicts", "replace"} {
		image := fmt.Sprint("v", i+2)
		s.Expect(write(command, image)).To(ExitZero())
		s.AwaitStoredRun(web, v1alpha1.BeforeUpdate, StoredSequence(i+1), Saying("needs approval"))
		calls := notary.Calls()
		last := calls[len(calls)-1]
		s.Expect(StoredField(last.Object, "spec.template.spec.containers")).To(ConsistOf(HaveKeyWithValue("image", image)))
		s.Expect(StoredField(last.OldObject, "spec.template.spec.containers")).To(ConsistOf(HaveKeyWithValue("image", "v1")))
	}
	s.Expect(write("replace", "v4")).To(ExitZero())
	s.Expect(s.Bob.Kubectl("scale deployment/web --replicas 0")).To(ExitZero(), "a paused Deployment scales anyway")
	s.AwaitSeenPaused(web)
	s.Expect(rolledOut()).To(ConsistOf("v1"))
	s.SettleStored("approve", web, v1alpha1.BeforeUpdate, StoredSequence(3))
	s.Eventually(rolledOut).Should(ConsistOf("v1", "v4"))
	s.Expect(StoredField(s.AwaitNoTrace(web), "spec.paused")).To(BeNil())
	s.Expect(s.StoredRuns(web, v1alpha1.BeforeUpdate)).To(HaveExactElements(Cancelled(v1alpha1.CancelledSuperseded), Cancelled(v1alpha1.CancelledSuperseded), Passed()))
}

func TestReconcileLeavesTheSwitchOfACronJobAsItsAuthorWroteIt(t *testing.T) {
	s := shared(t)
	s.AllowPatching("batch", "cronjobs")
	const cronJobs = "target: {group: batch, kind: CronJob, namespace: $NS}"
	s.ApplyStoredHook("notary", "BeforeCreate, BeforeUpdate", cronJobs, ByReconcile, s.Subscriber(Done).Spec())
	s.StoredHook("review", "BeforeCreate, BeforeUpdate", cronJobs, ByReconcile, Approval)
	create := func(suspend string) Object {
		o := s.Parse(`{apiVersion: batch/v1, kind: CronJob, metadata: {generateName: nightly-, namespace: $NS}, spec: {schedule: "0 0 29 2 *", suspend: ` + suspend + `,
			jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}}}`)
		s.Expect(s.Client.Create(t.Context(), o)).To(Succeed())
		s.Expect(StoredField(o, "spec.suspend")).To(BeTrue())
		s.SettleStored("approve", o, v1alpha1.BeforeCreate)
		return s.AwaitNoTrace(o)
	}
	s.Expect(StoredField(create("false"), "spec.suspend")).To(BeFalse())
	resting := create("true")
	s.Expect(StoredField(resting, "spec.suspend")).To(BeTrue())

	// Turning the switch off is an update like any other, however many Hooks amend the write.
	s.Patch(resting, "{spec: {suspend: false}}")
	s.Expect(StoredField(resting, "spec.suspend")).To(BeTrue())
	s.SettleStored("approve", resting, v1alpha1.BeforeUpdate)
	s.Expect(StoredField(s.AwaitNoTrace(resting), "spec.suspend")).To(BeFalse())
}

func TestReconcileHoldsScalingAndDeletion(t *testing.T) {
	s := shared(t)
	controller, notary := s.RunFleets(), s.Subscriber(Done)
	s.ApplyStoredHook("notary", "BeforeScaleDown", Fleets, ByReconcile, notary.Spec(), "order: -1")
	s.StoredHook("review", "BeforeScaleUp, BeforeScaleDown, BeforeDelete", Fleets, ByReconcile, Approval)
	fleet := s.Fleet("web")
	scale := func(to string) {
		s.Expect(s.Bob.Kubectl("scale fleets.$NS.example.com/web --replicas " + to)).To(ExitZero())
	}
	putScale := func() Result {
		return s.Robot.KubectlWithInput(fmt.Sprintf(`{"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": 5},
			"metadata": {"name": "web", "namespace": "$NS", "resourceVersion": %q}}`, s.Live(fleet).GetResourceVersion()),
			"replace -f - --raw /apis/$NS.example.com/v1/namespaces/$NS/fleets/web/scale")
	}
	controller.AwaitActs(fleet, "a*3")

	// Both count from 3, and the second is a scale-down although it raises the count.
	scale("1")
	s.AwaitStoredRun(fleet, v1alpha1.BeforeScaleDown, StoredScaling(3, 1), Saying("needs approval"))
	s.Patch(fleet, "{spec: {size: 2}}")
	s.AwaitStoredRun(fleet, v1alpha1.BeforeScaleDown, StoredScaling(3, 2), Saying("needs approval"))
	last := notary.Calls()[len(notary.Calls())-1]
	s.Expect(string(last.Body)).To(ContainSubstring(`"replicas":{"from":3,"to":2}`))
	s.Expect([]any{StoredField(last.OldObject, "spec.size"), StoredField(last.Object, "spec.size")}).To(Equal([]any{int64(3), int64(2)}))
	s.AwaitSeenPaused(fleet)
	controller.AwaitActs(fleet, "a*3")
	s.SettleStored("approve", fleet, v1alpha1.BeforeScaleDown)
	controller.AwaitActs(fleet, "a*3", "a*2")

	// An autoscaler must come back, and may be told so by a conflict with our pause. If it does not, the object is let go.
	s.AwaitNoTrace(fleet)
	s.Eventually(func() bool {
		s.Expect(putScale()).To(Or(BeHeld(), FailWith("(Conflict)")))
		return s.Held(fleet)
	}).Should(BeTrue())
	s.AwaitSeenPaused(fleet)
	lapsing := regexp.MustCompile(`"until":"[^"]+`).ReplaceAllString(s.AnnotationsOf(fleet)[PendingAnnotation], `"until":"`+time.Now().Add(2*time.Second).Format(time.RFC3339))
	s.Expect(s.Admin.Kubectl("annotate --overwrite --field-manager "+claim.FieldManager+" fleets.$NS.example.com/web", PendingAnnotation+"="+lapsing)).To(ExitZero())
	s.AwaitNoTrace(fleet)
	s.Expect(s.StoredRuns(fleet, v1alpha1.BeforeScaleUp)).To(BeEmpty())

	// A refusal stays until the change is undone.
	s.Eventually(putScale).Should(ExitZero())
	s.SettleStored("deny", fleet, v1alpha1.BeforeScaleUp, StoredScaling(2, 5), HaveField("Spec.Requester", RobotName))
	s.AwaitStoredRun(fleet, v1alpha1.BeforeScaleUp, Refused())
	s.AwaitSeenPaused(fleet)
	scale("2")
	s.AwaitNoTrace(fleet)

	s.Patch(fleet, "{spec: {size: 4}}")
	s.SettleStored("approve", fleet, v1alpha1.BeforeScaleUp, StoredScaling(2, 4))
	s.Expect(s.AwaitNoTrace(fleet).Object["spec"]).To(Equal(map[string]any{"size": int64(4), "image": "a"}))

	s.Expect(s.Bob.Delete(fleet, "--cascade=foreground")).To(BeHeld())
	s.Expect(s.Held(fleet)).To(BeFalse())
	s.Patch(fleet, "{metadata: {finalizers: [example.com/teardown]}}")
	s.Expect(s.Bob.Delete(fleet)).To(ExitZero())
	s.Patch(fleet, "{spec: {paused: false}}")
	s.Expect(StoredField(fleet, "spec.paused")).To(BeTrue(), "a write to what is being deleted must not start its teardown")
	s.AwaitSeenPaused(fleet)
	controller.AwaitActs(fleet, "a*3", "a*2", "a*4")
	s.Expect(s.Alice.Interlock("approve " + s.awaitReconcileDelete(fleet).Name)).To(ExitZero())
	controller.AwaitActs(fleet, "a*3", "a*2", "a*4", "teardown")
	s.Expect(s.AwaitNoTrace(fleet).GetFinalizers()).To(ConsistOf("example.com/teardown"))
}

// awaitReconcileDelete tells the run from that of a delete which was held as a request.
func (s *scenario) awaitReconcileDelete(o Object) (run v1alpha1.HookRun) {
	s.T.Helper()
	s.Eventually(s.StoredRuns).WithArguments(o, v1alpha1.BeforeDelete).Should(ContainElement(And(Running(), HaveField("Spec.Hold", v1alpha1.HoldReconcile)), &run))
	return run
}

func TestReconcileSharesItsHoldWithPauses(t *testing.T) {
	s := shared(t)
	controller := s.RunFleets()
	s.StoredHook("review", "BeforeUpdate", Fleets, ByReconcile, Approval)
	fleet, acts := s.Fleet("web"), []string{"a*3"}
	var freeze Object
	for i, holder := range []struct{ take, release func() }{
		{func() { s.Expect(s.Bob.Interlock("pause fleets.$NS.example.com/web")).To(ExitZero()) }, func() { s.Bob.Interlock("resume fleets.$NS.example.com/web") }},
		{func() { freeze = s.Pause("freeze", Fleets); s.AwaitPause(freeze, "Paused") }, func() { s.Remove(freeze); s.AwaitGone(freeze) }},
	} {
		// Replacing drops the switch and all our records, unless the webhooks put them back.
		update := func(image string) {
			s.Eventually(func() Result {
				return s.Bob.KubectlWithInput("---\n"+FleetManifest("web", "size: 3, image: "+image), "replace -f -")
			}).Should(ExitZero())
		}
		first, second := fmt.Sprint("b", i), fmt.Sprint("c", i)

		holder.take()
		s.Patch(fleet, "{spec: {image: "+first+"}}")
		s.SettleStored("approve", fleet, v1alpha1.BeforeUpdate)
		s.Eventually(s.AnnotationsOf).WithArguments(fleet).ShouldNot(HaveKey(PendingAnnotation))
		s.Expect(StoredField(s.Live(fleet), "spec.paused")).To(BeTrue())
		holder.release()
		acts = append(acts, first+"*3")
		controller.AwaitActs(fleet, acts...)

		update(second)
		holder.take()
		update(second)
		holder.release()
		s.AwaitSeenPaused(fleet)
		controller.AwaitActs(fleet, acts...)
		s.SettleStored("approve", fleet, v1alpha1.BeforeUpdate)
		acts = append(acts, second+"*3")
		s.Expect(s.AwaitNoTrace(fleet).Object["spec"]).To(Equal(map[string]any{"size": int64(3), "image": second}))
	}
}

func TestReconcileFollowsARequestHookOnTheSameWrite(t *testing.T) {
	s := shared(t)
	controller, gate := s.RunFleets(), s.Subscriber(Done)
	s.ApplyStoredHook("gate", "BeforeCreate, BeforeUpdate", Fleets, gate.Spec(), FailPolicy)
	s.StoredHook("review", "BeforeCreate, BeforeScaleDown", Fleets, ByReconcile, Approval)
	fleet := s.Fleet("web")
	s.Expect(gate.Calls()).To(HaveLen(1))
	s.AwaitStoredRun(fleet, v1alpha1.BeforeCreate, Running())

	// The pass of a create covers its replicas too.
	s.Patch(fleet, "{spec: {size: 30}}")
	s.Expect(gate.Calls()).To(HaveLen(2))
	s.SettleStored("approve", fleet, v1alpha1.BeforeCreate, StoredSequence(2))
	controller.AwaitActs(fleet, "a*30")

	// A pause would void the other Hook's pass, so at /scale both hold the request.
	s.Expect(s.Bob.Kubectl("scale fleets.$NS.example.com/web --replicas 1")).To(BeHeld())
	s.Expect(s.Held(fleet)).To(BeFalse())
	s.SettleStored("approve", fleet, v1alpha1.BeforeScaleDown)
	s.Eventually(func() Result { return s.Bob.Kubectl("scale fleets.$NS.example.com/web --replicas 1") }).Should(ExitZero())
	controller.AwaitActs(fleet, "a*30", "a*1")
}

func TestReconcileHoldEnds(t *testing.T) {
	s := shared(t)
	controller := s.RunFleets()
	hook := s.StoredHook("review", "BeforeUpdate", Fleets, ByReconcile, Approval)
	change := func(name string, deny bool) Object {
		fleet := s.Fleet(name)
		s.Patch(fleet, "{spec: {image: b}}")
		if s.AwaitRun(fleet, Running()); deny {
			s.SettleStored("deny", fleet, v1alpha1.BeforeUpdate)
			s.AwaitRun(fleet, Refused())
		}
		return fleet
	}
	undone, deleted, waiting := change("undone", false), change("deleted", false), change("waiting", false)
	skipped, retried, denied, dropped := change("skipped", true), change("retried", true), change("denied", true), change("dropped", true)

	s.Patch(undone, "{spec: {image: a}}")
	s.AwaitNoTrace(undone)
	s.Remove(deleted)
	s.Remove(dropped)
	s.Expect(s.Alice.Interlock("skip fleets.$NS.example.com/skipped")).To(ExitZero())
	controller.AwaitActs(skipped, "a*3", "b*3")
	s.Expect(s.Alice.Interlock("retry fleets.$NS.example.com/retried")).To(ExitZero())
	s.SettleStored("deny", retried, v1alpha1.BeforeUpdate, StoredSequence(1))
	s.AwaitRun(retried, Refused())
	s.Patch(retried, "{spec: {image: c}}")
	s.SettleStored("approve", retried, v1alpha1.BeforeUpdate, StoredSequence(2))
	controller.AwaitActs(retried, "a*3", "c*3")
	s.AwaitRun(undone, Cancelled(v1alpha1.CancelledReleased))
	s.AwaitRun(deleted, Cancelled(v1alpha1.CancelledObjectGone))
	s.AwaitRun(dropped, Cancelled(v1alpha1.CancelledObjectGone))

	// A tool that owns all labels, or all annotations, must not part the switch from its record.
	s.Patch(denied, "{metadata: {labels: null}}")
	s.Patch(waiting, "{metadata: {annotations: {"+claim.Annotation+": null}}}")
	s.AwaitSeenPaused(denied)
	controller.AwaitActs(denied, "a*3")
	s.Remove(hook)
	for _, fleet := range []Object{waiting, denied} {
		controller.AwaitActs(fleet, "a*3", "b*3")
		s.AwaitNoTrace(fleet)
	}
	s.AwaitRun(waiting, Passed(), Step(hook, "HookDeleted"))
	s.AwaitRun(denied, Or(Passed(), Cancelled(v1alpha1.CancelledReleased))) // whether the run controller or the object controller sees it first
}

func TestReconcileTrustsNoRecord(t *testing.T) {
	s := shared(t)
	controller, stranger := s.RunFleets(), s.Subscriber(Done)
	other := s.ApplyStoredHook("other", "BeforeUpdate", "target: {group: $NS.example.com, kind: Fleet, namespace: elsewhere}", ByReconcile, stranger.Spec())
	s.StoredHook("review", "BeforeUpdate", Fleets, ByReconcile, Approval)
	fleet := s.Fleet("web")
	const id = `{"group": "$NS.example.com", "kind": "Fleet", "namespace": "$NS", "name": "web"}`
	for _, record := range []string{
		`{`,
		`{"version": 1, "object": $ID, "events": [{"event": "BeforeScaleUp", "hooks": ["$NS-review"]}, {"event": "Finalize"}]}`,
		`{"version": 1, "object": $ID, "events": [{"event": "BeforeUpdate", "edited": true, "hooks": ["` + other.GetName() + `", "none"]}]}`,
	} {
		record = strings.ReplaceAll(record, "$ID", id)
		s.Patch(fleet, fmt.Sprintf("{metadata: {labels: {%s: 'true'}, annotations: {%s: %q}}}", claim.Label, PendingAnnotation, record))
		s.Eventually(s.AnnotationsOf).WithArguments(fleet).Should(BeEmpty(), record)
	}
	s.Expect(s.Runs(fleet)).To(BeEmpty())
	s.Expect(stranger.Calls()).To(BeEmpty())

	// An unreadable record refuses a change under Fail, but not the write that cures it.
	for i, record := range []struct{ key, value, refusal string }{
		{claim.Annotation, "damaged", "it is damaged"},
		{PendingAnnotation, `{"version": 2, "object": ` + id + `}`, "use a newer release"},
	} {
		s.Patch(fleet, fmt.Sprintf("{metadata: {labels: {%s: 'true'}, annotations: {%s: %q}}}", claim.Label, record.key, record.value))
		s.Expect(s.Bob.Kubectl("patch fleets.$NS.example.com/web --type merge -p", `{"spec": {"image": "x"}}`)).To(BeRefused(record.refusal))
		s.Patch(fleet, fmt.Sprintf("{metadata: {labels: null, annotations: null}, spec: {image: b%d}}", i))
		s.SettleStored("approve", fleet, v1alpha1.BeforeUpdate)
		s.AwaitNoTrace(fleet)
	}
	controller.AwaitActs(fleet, "a*3", "b0*3", "b1*3")
}

func TestReconcileNeedsRightsAndOutlastsTheirLoss(t *testing.T) {
	s := shared(t)
	s.FleetKind()
	s.Allow("get, list", "fleets")
	review := s.ApplyStoredHook("review", "BeforeCreate, Finalize", Fleets, ByReconcile, Approval)
	s.Expect(s.AwaitNotReady(review, "MissingRights")).To(And(ContainSubstring(`resources: ["fleets"]`), ContainSubstring(`"patch"`)))
	free := s.Fleet("free")
	s.Expect(s.Held(free)).To(BeFalse())
	s.Expect(free.GetFinalizers()).To(BeEmpty())

	// An edit has the rights checked at once.
	s.Allow(AllVerbs, "fleets")
	s.Patch(review, "{spec: {order: 1}}")
	s.AwaitReady(review)
	fleet := s.Fleet("web")
	s.SettleStored("deny", fleet, v1alpha1.BeforeCreate)
	s.AwaitRun(fleet, Refused())

	// Nothing tells the operator that they are back, so its watch may resume before the Hook is Ready again.
	s.Allow("get, list, watch", "fleets")
	s.Patch(review, "{spec: {order: 2}}")
	s.AwaitNotReady(review, "MissingRights")
	s.Expect(s.Held(s.Fleet("meanwhile"))).To(BeTrue(), "under Fail")
	s.Allow(AllVerbs, "fleets")
	s.AwaitReady(review)
	s.Expect(claim.Hooks(s.Live(fleet))).To(ConsistOf(review.GetName()))
}
