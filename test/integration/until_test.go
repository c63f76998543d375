package integration

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestUntilWaitsForTheLiveObject(t *testing.T) {
	s := shared(t)
	hook := s.Hook("until", ConfigMaps, `until: "object.data.sessions == '0'"`)
	cm := s.Guarded("data")
	s.Ask(cm)
	s.AwaitRun(cm, Running(), Saying("no such key: sessions"))

	s.Patch(cm, `{data: {sessions: "3"}}`)
	s.AwaitRun(cm, Running(), HaveField("Status.Message", HaveSuffix("waits until object.data.sessions == '0'")))
	s.Expect(s.Robot.Delete(cm)).To(BeHeld())

	s.Patch(cm, `{data: {sessions: "0"}}`)
	s.AwaitRun(cm, Passed(), Step(hook, "Done"))
	s.AwaitDeleted(s.Bob, cm)
}

func TestUntilIsCorrectedInMidRunAndSeesTimePass(t *testing.T) {
	s, clock := alone(t)
	hook := s.ApplyHook("until", ConfigMaps, `until: "today > 1"`)
	s.Expect(s.AwaitNotReady(hook, "InvalidExpression")).To(ContainSubstring("line 1, column 1: undeclared reference to 'today'"))
	cm := s.Guarded("data")
	s.Ask(cm)
	s.AwaitRun(cm, Running(), Saying("does not compile"))

	opens := time.Now().Add(5 * time.Minute).Truncate(time.Second)
	s.Hook("until", ConfigMaps, fmt.Sprintf(`until: "now >= timestamp('%s') && now.getDayOfWeek('+01:00') < 7"`, opens.Format(time.RFC3339)))
	s.AwaitRun(cm, Running(), Saying("waits until now >="))
	clock.set(opens)
	s.Expect(s.AwaitRun(cm, Passed()).Status.CompletedAt.Time).To(BeTemporally(">=", opens))
}

func TestACreateCanWaitForItsOwnAge(t *testing.T) {
	s, clock := alone(t)
	s.StoredHook("cool-off", "BeforeCreate", "target: {kind: ConfigMap, namespace: $NS, name: data}",
		`until: "now - timestamp(object.metadata.creationTimestamp) > duration('5m')"`)
	creation := s.Bob.Background("create configmap data")
	s.Eventually(s.RequestRuns).Should(ConsistOf(And(Running(), Saying("waits until"))))
	clock.step(5 * time.Minute)
	s.Eventually(creation).Should(Receive(ExitZero()))
	s.Expect(s.RequestRuns()).To(HaveLen(1))
}

func TestUntilSeesNoValuesOfASecret(t *testing.T) {
	s := shared(t)
	s.Grant(s.NS, `{apiGroups: [""], resources: [secrets], verbs: [get, list]}`, OperatorName)
	s.Hook("until", "target: {kind: Secret, namespace: $NS}", `until: "object.data['<' + object.data.password + '>'] == ''"`)
	secret := s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS}, stringData: {password: hunter2}}`)
	s.Ask(secret)
	s.AwaitRun(secret, Running(), Saying("no such key: <>"))
}
