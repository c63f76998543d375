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

// What a pass stands for is still true when it is used.

func TestABackupThatHasLapsedRunsAgainAndTheApprovalStands(t *testing.T) {
	s, clock := alone(t)
	backup := s.Subscriber(Done)
	first := s.Hook("backup", ConfigMaps, backup.Spec())
	second := s.Hook("sign-off", ConfigMaps, Approval, "order: 1")
	data := s.Guarded("data")
	clock.step(-time.Hour) // so that the step ends at the real time, by which the command judges the backup
	s.Hold(data)
	s.AwaitRun(data, Step(first, "Done"))
	clock.step(time.Hour)

	s.Expect(s.Alice.Interlock("approve configmap/data")).To(And(ExitZero(), Mention("have run again: "+first.GetName())))
	approved := s.AwaitRun(data, Passed())
	backup.Answer(Working)
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Running(), Step(first, "Waiting"), Step(second, "Approved"))

	backup.Answer(Done)
	s.AwaitDeleted(s.Bob, data)
	s.Expect(backup.Calls()).To(ContainElement(HaveField("Run", Not(Equal(approved.Name)))))
}

func TestAPassThatLapsesWhileTheCallIsOpenIsNotUsed(t *testing.T) {
	s, clock := alone(t)
	backup, slow := s.Subscriber(Done), s.Subscriber(Working)
	s.Hook("backup", ConfigMaps, backup.Spec(), "validFor: 2s")
	s.Hook("slow", ConfigMaps, slow.Spec(), "order: 1")
	s.Guarded("data")

	deletion := s.Bob.Background("delete configmap data")
	slow.AwaitCalls(1)
	clock.step(3 * time.Second) // less than the 8 s for which the call is kept open
	slow.Answer(Done)
	s.Eventually(deletion).Should(Receive(ExitZero()))
	s.Expect(len(backup.Calls())).To(BeNumerically(">=", 2))
}

func TestUntilMustHoldAtTheWrite(t *testing.T) {
	s := shared(t)
	s.Hook("idle", ConfigMaps, `until: "object.data.sessions == '0' && now.getHours('Europe/Berlin') < 24"`)
	cm := s.Guarded("data")
	s.Patch(cm, `{data: {sessions: "0"}}`)
	s.Ask(cm)
	s.AwaitRun(cm, Passed(), HaveField("Spec.Hooks", ConsistOf(HaveField("FailurePolicy", v1alpha1.FailurePolicyFail))))

	s.Patch(cm, `{data: {sessions: "3"}}`)
	s.Expect(s.Robot.Delete(cm)).To(BeHeld())
	s.Patch(cm, `{data: {sessions: "0"}}`)
	s.AwaitDeleted(s.Robot, cm)

	typo := s.ApplyHook("typo", ConfigMaps, `until: "now.getHours('Europe/Berln') < 5"`)
	s.Expect(s.AwaitNotReady(typo, "InvalidExpression")).To(ContainSubstring("Europe/Berln"))
}

func TestAClaimIsBackedUpOnlyOnceNoPodWritesToIt(t *testing.T) {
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

func TestTheBackupsOfANamespaceLastUntilItIsGone(t *testing.T) {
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
