package e2e

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestUntilWaitsForTheLiveObject(t *testing.T) {
	s := shared(t)
	hook := s.hook("until", configMaps, `until: "object.data.sessions == '0'"`)
	cm := s.guarded("data")
	s.ask(cm)
	s.awaitRun(cm, running(), saying("no such key: sessions"))

	s.patch(cm, `{data: {sessions: "3"}}`)
	s.awaitRun(cm, running(), HaveField("Status.Message", HaveSuffix("waits until object.data.sessions == '0'")))
	s.Expect(s.robot.delete(cm)).To(beHeld())

	s.patch(cm, `{data: {sessions: "0"}}`)
	s.awaitRun(cm, passed(), step(hook, "Done"))
	s.awaitDeleted(s.bob, cm)
}

func TestUntilIsCorrectedInMidRunAndSeesTimePass(t *testing.T) {
	s := shared(t)
	hook := s.applyHook("until", configMaps, `until: "today > 1"`)
	s.Expect(s.awaitNotReady(hook, "InvalidExpression")).To(ContainSubstring("line 1, column 1: undeclared reference to 'today'"))
	cm := s.guarded("data")
	s.ask(cm)
	s.awaitRun(cm, running(), saying("does not compile"))

	opens := time.Now().Add(4 * time.Second).Truncate(time.Second)
	s.hook("until", configMaps, fmt.Sprintf(`until: "now >= timestamp('%s') && now.getDayOfWeek('+01:00') < 7"`, opens.Format(time.RFC3339)))
	s.Expect(s.awaitRun(cm, passed()).Status.CompletedAt.Time).To(BeTemporally(">=", opens))
}

func TestACreateCanWaitForItsOwnAge(t *testing.T) {
	s := shared(t)
	s.storedHook("cool-off", "BeforeCreate", "target: {kind: ConfigMap, namespace: $NS, name: data}",
		`until: "now - timestamp(object.metadata.creationTimestamp) > duration('2s')"`)
	s.Expect(s.bob.kubectl("create configmap data")).To(succeed())
	s.Expect(s.requestRuns()).To(HaveLen(1))
}

func TestUntilSeesNoValuesOfASecret(t *testing.T) {
	s := shared(t)
	s.grant(s.ns, `{apiGroups: [""], resources: [secrets], verbs: [get, list]}`, operatorName)
	s.hook("until", "target: {kind: Secret, namespace: $NS}", `until: "object.data['<' + object.data.password + '>'] == ''"`)
	secret := s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS}, stringData: {password: hunter2}}`)
	s.ask(secret)
	s.awaitRun(secret, running(), saying("no such key: <>"))
}
