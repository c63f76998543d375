package integration

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

// Every test that waits for the namespace controller belongs here. These run beside each other, but before the other
// parallel tests. The controller empties a namespace one kind at a time, and those tests add dozens of kinds, after
// which a single pass can take longer than Eventually waits.
func TestWithTheNamespaceController(t *testing.T) {
	t.Run("NamespaceDeleteWaitsForTheGuardedObjectsInIt", testNamespaceDeleteWaitsForTheGuardedObjectsInIt)
	t.Run("TerminatingNamespaceStartsAllItsRunsTogether", testTerminatingNamespaceStartsAllItsRunsTogether)
	t.Run("FinalizeFollowsBeforeDeleteOfTheObjectOrItsNamespace", testFinalizeFollowsBeforeDeleteOfTheObjectOrItsNamespace)
	t.Run("FinalizeJobInATerminatingNamespaceFailsAtOnce", testFinalizeJobInATerminatingNamespaceFailsAtOnce)
	t.Run("PauseLetsGoOfWhatIsBeingDeleted", testPauseLetsGoOfWhatIsBeingDeleted)
	t.Run("WhatALocalHookCannotHold", testWhatALocalHookCannotHold)
	t.Run("AClaimIsBackedUpOnlyOnceNoPodWritesToIt", testAClaimIsBackedUpOnlyOnceNoPodWritesToIt)
	t.Run("TheBackupsOfANamespaceLastUntilItIsGone", testTheBackupsOfANamespaceLastUntilItIsGone)
	t.Run("TerminatingNamespaceEndsAJobHookAtOnce", testTerminatingNamespaceEndsAJobHookAtOnce)
	t.Run("ATerminatingNamespaceIsDecidedOnItsHookRuns", testATerminatingNamespaceIsDecidedOnItsHookRuns)
}

func testNamespaceDeleteWaitsForTheGuardedObjectsInIt(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	a, b, bystander, namespace := s.Guarded("a"), s.Guarded("b"), s.Unguarded("bystander"), s.Namespace()

	s.Expect(s.Bob.Delete(namespace, "--dry-run=server")).To(ExitZero())
	s.Expect(s.Runs(a)).To(BeEmpty())

	s.Expect(s.Bob.Delete(namespace)).To(And(BeHeld(), Mention("interlock approve namespace/"+s.NS)))
	s.AwaitRun(b, Running())
	s.Approve(a)
	s.Expect(s.Bob.Delete(namespace)).To(BeHeld())
	s.Expect([]string{s.Fate(namespace), s.Fate(a), s.Fate(b), s.Fate(bystander)}).To(HaveEach(Intact))

	s.Expect(s.Alice.Interlock("approve namespace/$NS")).To(ExitZero())
	s.AwaitRun(b, Passed())
	s.Expect(s.Bob.Delete(namespace)).To(ExitZero())
	s.AwaitGone(namespace)
	s.Expect(append(s.Runs(a), s.Runs(b)...)).To(HaveLen(2), "the namespace controller uses the same passes")
}

func testTerminatingNamespaceStartsAllItsRunsTogether(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Working)
	// `when` lets bob's delete of the namespace in, and holds only its controller.
	s.Hook("backup", backup.Spec(), `target: {kind: ConfigMap, namespace: $NS, selector: {matchLabels: `+GuardedLabel+`},
		when: "request.userInfo.username != 'bob'"}`)
	objects, namespace := []Object{s.Guarded("a"), s.Guarded("b"), s.Guarded("c")}, s.Namespace()
	// A finalizer keeps the namespace there to be looked at.
	s.Patch(namespace, "{metadata: {finalizers: [example.com/test]}}")

	s.Expect(s.Bob.Delete(namespace)).To(ExitZero())
	for _, o := range objects {
		s.AwaitRun(o, Running())
	}
	s.awaitToldOfHold(namespace)
	for _, o := range objects {
		s.Expect(s.Fate(o)).To(Equal(Intact))
	}

	allowDeletes := s.denyDeletes(objects[0])
	backup.Answer(Done)
	for _, o := range objects {
		s.AwaitRun(o, Passed(), Woken())
	}
	s.Expect(s.Namespace().GetAnnotations()).To(HaveKey("interlock.dev/woken-by"))
	allowDeletes()
	for _, o := range objects {
		s.AwaitGone(o)
	}
	s.Patch(namespace, "{metadata: {finalizers: null}}")
	s.AwaitGone(namespace)
}

func testFinalizeFollowsBeforeDeleteOfTheObjectOrItsNamespace(t *testing.T) {
	s := shared(t)
	controller := s.RunFleets()
	s.StoredHook("backup", "BeforeDelete, Finalize", Fleets, ByReconcile, Approval)
	alone, contained := s.Fleet("alone"), s.Fleet("contained")

	s.Expect(s.Bob.Delete(alone)).To(ExitZero())
	s.AwaitSeenPaused(alone)
	s.SettleStored("deny", alone, v1alpha1.BeforeDelete)
	s.AwaitRun(alone, Refused())
	s.Expect(s.StoredRuns(alone, v1alpha1.Finalize)).To(BeEmpty())
	controller.AwaitActs(alone, "a*3")
	s.Expect(s.Alice.Interlock("skip fleets.$NS.example.com/alone")).To(ExitZero())
	controller.AwaitActs(alone, "a*3", "teardown")
	s.SettleStored("approve", alone, v1alpha1.Finalize)
	s.AwaitGone(alone)

	// No pause would keep the rest of a namespace, so its delete is held as a request, and that pass is not asked for again.
	s.Expect(s.Bob.Delete(s.Namespace())).To(BeHeld())
	s.Expect(s.Held(contained)).To(BeFalse())
	s.SettleStored("approve", contained, v1alpha1.BeforeDelete)
	s.Eventually(s.Bob.Delete).WithArguments(s.Namespace()).Should(ExitZero())
	run := s.AwaitStoredRun(contained, v1alpha1.Finalize, Running())
	// alice's binding goes with the namespace, and so do its LocalRuns.
	s.Grant("", "{apiGroups: [interlock.dev], resources: [hooks], verbs: [approve], resourceNames: [$NS-backup]}", "alice")
	s.Grant("", "{apiGroups: [interlock.dev], resources: [hookruns], verbs: [get, list, patch], resourceNames: ["+run.Name+"]}", "alice")
	s.Agree("approve", run)
	s.AwaitGone(contained)
	s.Expect(s.StoredRuns(contained, v1alpha1.BeforeDelete)).To(HaveLen(1))
}

// A terminating namespace takes no Jobs. Trying for ever would keep the finalizer, and so the namespace.
func testFinalizeJobInATerminatingNamespaceFailsAtOnce(t *testing.T) {
	s := shared(t)
	s.AllowPatching("", "configmaps")
	s.AllowJobs()
	elsewhere := s.Subscriber(Done)
	s.ApplyStoredHook("elsewhere", "Finalize", ConfigMaps, elsewhere.Spec())
	hook := s.StoredHook("cleanup", "Finalize", ConfigMaps, JobBeside("", ""))
	data := s.Guarded("data")

	s.Remove(s.Namespace())
	s.AwaitRun(data, Passed(), Step(hook, "FailureIgnored"), Saying("terminat"))
	s.AwaitGone(data)
	s.Expect(elsewhere.Calls()).To(HaveLen(1))
}

func testPauseLetsGoOfWhatIsBeingDeleted(t *testing.T) {
	s := shared(t)
	s.Pausable()
	doomed, last := s.App("doomed"), s.App("last")
	orphan, deleted, kept := s.Child("Part", "orphan", doomed), s.Child("Part", "deleted", last), s.Child("Part", "kept", last)
	for _, o := range []Object{doomed, last, deleted, kept} {
		s.Patch(o, "metadata: {finalizers: [example.com/teardown]}")
		// Or the controller would keep the other tests' API server busy with this namespace.
		defer s.Patch(o, "metadata: {finalizers: null}")
	}
	p := s.Pause("p", Apps)
	s.AwaitHeld(doomed, orphan, last, deleted, kept)

	s.Remove(deleted)
	s.AwaitFree(deleted)
	s.AwaitEvent(deleted, "Normal", "ReleasedForDeletion", "pause/"+p.GetName())

	s.Remove(doomed)
	s.AwaitFree(doomed, orphan)
	s.AwaitPause(p, "Paused", s.Tally("Confirmed", last), s.Tally("Set", kept))

	s.Remove(s.Namespace())
	s.AwaitFree(last, kept)
}

func testWhatALocalHookCannotHold(t *testing.T) {
	s := team(t)
	s.Grant("", WidgetRights, OperatorName)
	s.Grant(s.NS, WidgetRights, "bob")
	crd := s.WidgetCRD("Namespaced")
	s.Widget("gadget")
	deployment := s.Workload("Deployment", "web", 2)
	pods := s.AwaitPods(2)
	hook := s.LocalHook("everything", "target: {kinds: [{kind: Pod}, {kind: ConfigMap}, {group: $NS.example.com, kind: Widget}]}", Approval)
	s.Patch(hook, "{metadata: {finalizers: [example.com/keep]}}")
	t.Cleanup(func() { s.Admin.Kubectl(`patch localhook everything --type merge -p {"metadata":{"finalizers":null}}`) })
	data := s.Guarded("data")
	s.Expect(s.Alice.Delete(pods[0])).To(BeHeld())

	eviction := `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "` + pods[0].GetName() + `"}}`
	s.Expect(s.Admin.KubectlWithInput(eviction, "create -f - --raw /api/v1/namespaces/$NS/pods/"+pods[0].GetName()+"/eviction")).To(ExitZero())
	s.AwaitGone(pods[0])
	s.Patch(deployment, "{spec: {replicas: 0}}")
	s.AwaitPods(0)
	s.Expect(s.Admin.Delete(crd)).To(ExitZero())
	s.AwaitGone(crd)

	// bob may delete this namespace, but not all.
	s.Expect(s.Bob.Delete(s.Namespace())).To(BeHeld())
	s.Expect(s.Admin.Delete(s.Namespace())).To(ExitZero())
	s.AwaitGone(data)
}

func testAClaimIsBackedUpOnlyOnceNoPodWritesToIt(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Done)
	s.Hook("backup", "target: {kind: PersistentVolumeClaim, namespace: $NS}", backup.Spec())
	claimInUse := func(name string) (claim, pod Object) {
		claim = s.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, namespace: $NS},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
		return claim, s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: $NS}, spec: {nodeName: $NS,
			containers: [{name: c, image: none}], volumes: [{name: data, persistentVolumeClaim: {claimName: ` + name + `}}]}}`)
	}
	s.Apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS}, spec: {unschedulable: true}}`)
	claim, pod := claimInUse("orders")

	s.Ask(claim)
	s.AwaitRun(claim, Running(), Saying("Pod "+s.NS+"/orders"))
	s.Expect(backup.Calls()).To(BeEmpty())
	s.Remove(pod)
	s.AwaitRun(claim, Passed())

	_, pod = claimInUse("orders")
	s.Expect(s.Robot.Delete(claim)).To(BeHeld(), "the claim has been written to since its backup")
	s.AwaitRun(claim, Running(), Saying("Pod "+s.NS+"/orders"))

	s.Expect(s.Bob.Delete(s.Namespace())).To(ExitZero())
	s.AwaitGone(pod)
	s.AwaitGone(claim)
}

func testTheBackupsOfANamespaceLastUntilItIsGone(t *testing.T) {
	s := shared(t)
	const objects = 6
	var oneAtATime sync.Mutex
	backup := s.Subscriber(func(http.ResponseWriter, *http.Request) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		time.Sleep(time.Second) // the work that it stands for
	})
	s.Hook("backup", ConfigMaps, backup.Spec(), "validFor: 3s")
	for i := range objects {
		s.Guarded(fmt.Sprint("data-", i))
	}
	namespace := s.Namespace()

	s.Expect(s.Bob.Delete(namespace)).To(ExitZero())
	s.AwaitGone(namespace)
	s.Expect(backup.Calls()).To(HaveLen(objects))
}

func testTerminatingNamespaceEndsAJobHookAtOnce(t *testing.T) {
	s := shared(t)
	s.AllowJobs()
	// The delete of the namespace passes, and that by its controller is held.
	hook := s.Hook("job", `target: {kind: ConfigMap, namespace: $NS, name: data, when: "request.userInfo.username.endsWith('namespace-controller')"}`,
		JobBeside("", ""), "failurePolicy: Ignore")
	cm, ns := s.Guarded("data"), s.Namespace()

	s.Remove(ns)
	s.AwaitRun(cm, Passed(), Step(hook, "FailureIgnored"), Saying("namespace "+s.NS+" is terminating"))
	s.AwaitGone(cm)
}

func testATerminatingNamespaceIsDecidedOnItsHookRuns(t *testing.T) {
	s := shared(t)
	data := s.Guarded("data")
	// The Hook lets the administrator through, and so holds only the namespace controller.
	s.Hook("sign-off", "target: {kind: ConfigMap, namespace: $NS, name: data}", "exempt: {users: [admin]}", "approval: {allowSelf: true}")
	namespace := s.Namespace()
	s.Expect(s.Admin.Delete(namespace)).To(ExitZero())

	run := s.AwaitRun(data, Running())
	s.Expect(s.Admin.Kubectl("get localrun " + run.Name)).To(FailWith("NotFound"))
	s.Expect(s.Admin.Interlock("approve " + run.Name)).To(ExitZero())
	s.AwaitGone(data)
}
