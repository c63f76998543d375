package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

// What a pass stands for is still true when it is used.

func TestABackupThatHasLapsedRunsAgainAndTheApprovalStands(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(done)
	first := s.hook("backup", configMaps, backup.spec(), "validFor: 3s")
	second := s.hook("sign-off", configMaps, approval, "order: 1")
	data := s.guarded("data")
	s.hold(data)
	s.awaitRun(data, step(first, "Done"))
	s.awaitTime(time.Now().Add(4 * time.Second))

	s.Expect(s.alice.interlock("approve configmap/data")).To(And(succeed(), mention("have run again: "+first.GetName())))
	approved := s.awaitRun(data, passed())
	backup.answer(working)
	s.Expect(s.robot.delete(data)).To(beHeld())
	s.awaitRun(data, running(), step(first, "Waiting"), step(second, "Approved"))

	backup.answer(done)
	s.awaitDeleted(s.bob, data)
	s.Expect(backup.calls()).To(ContainElement(HaveField("Run", Not(Equal(approved.Name)))))
}

func TestAPassThatLapsesWhileTheCallIsOpenIsNotUsed(t *testing.T) {
	s := shared(t)
	backup, slow := s.subscriber(done), s.subscriber(working)
	s.hook("backup", configMaps, backup.spec(), "validFor: 1s")
	s.hook("slow", configMaps, slow.spec(), "order: 1")
	s.guarded("data")

	deletion := s.bob.background("delete configmap data")
	slow.awaitCalls(4)
	slow.answer(done)
	s.Eventually(deletion).Should(Receive(succeed()))
	s.Expect(len(backup.calls())).To(BeNumerically(">=", 2))
}

func TestUntilMustHoldAtTheWrite(t *testing.T) {
	s := shared(t)
	s.hook("idle", configMaps, `until: "object.data.sessions == '0' && now.getHours('Europe/Berlin') < 24"`)
	cm := s.guarded("data")
	s.patch(cm, `{data: {sessions: "0"}}`)
	s.ask(cm)
	s.awaitRun(cm, passed(), HaveField("Spec.Hooks", ConsistOf(HaveField("FailurePolicy", v1alpha1.FailurePolicyFail))))

	s.patch(cm, `{data: {sessions: "3"}}`)
	s.Expect(s.robot.delete(cm)).To(beHeld())
	s.patch(cm, `{data: {sessions: "0"}}`)
	s.awaitDeleted(s.robot, cm)

	typo := s.applyHook("typo", configMaps, `until: "now.getHours('Europe/Berln') < 5"`)
	s.Expect(s.awaitNotReady(typo, "InvalidExpression")).To(ContainSubstring("Europe/Berln"))
}

func TestAClaimIsBackedUpOnlyOnceNoPodWritesToIt(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(done)
	s.hook("backup", "target: {kind: PersistentVolumeClaim, namespace: $NS}", backup.spec())
	claimInUse := func(name string) (claim, pod object) {
		claim = s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, namespace: $NS},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
		return claim, s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: $NS}, spec: {nodeName: $NS,
			containers: [{name: c, image: none}], volumes: [{name: data, persistentVolumeClaim: {claimName: ` + name + `}}]}}`)
	}
	s.apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS}, spec: {unschedulable: true}}`)
	claim, pod := claimInUse("orders")

	s.ask(claim)
	s.awaitRun(claim, running(), saying("Pod "+s.ns+"/orders"))
	s.Expect(backup.calls()).To(BeEmpty())
	s.remove(pod)
	s.awaitRun(claim, passed())

	_, pod = claimInUse("orders")
	s.Expect(s.robot.delete(claim)).To(beHeld(), "the claim has been written to since its backup")
	s.awaitRun(claim, running(), saying("Pod "+s.ns+"/orders"))

	s.Expect(s.bob.delete(s.namespace())).To(succeed())
	s.awaitGone(pod)
	s.awaitGone(claim)
}

func TestTheBackupsOfANamespaceLastUntilItIsGone(t *testing.T) {
	s := shared(t)
	const objects = 6
	var oneAtATime sync.Mutex
	backup := s.subscriber(func(http.ResponseWriter, *http.Request) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		time.Sleep(time.Second) // the work that it stands for
	})
	s.hook("backup", configMaps, backup.spec(), "validFor: 3s")
	for i := range objects {
		s.guarded(fmt.Sprint("data-", i))
	}
	namespace := s.namespace()

	s.Expect(s.bob.delete(namespace)).To(succeed())
	s.awaitGone(namespace)
	s.Expect(backup.calls()).To(HaveLen(objects))
}
