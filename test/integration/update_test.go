package integration

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

func TestANewerUpdateSupersedesAndMetadataIsFree(t *testing.T) {
	s := shared(t)
	web := s.Workload("Deployment", "web", 0)
	s.RequestHook("apps", "Deployment", "events: [BeforeUpdate], "+Approval)
	s.Expect(s.Bob.Kubectl("label deployment/web a=b")).To(ExitZero())
	s.Expect(s.Bob.Interlock("pause deployment/web")).To(ExitZero())
	s.Expect(s.Bob.Interlock("resume deployment/web")).To(ExitZero())
	s.Expect(s.Runs(web)).To(BeEmpty())

	s.Expect(s.Bob.Kubectl("set image deployment/web c=one")).To(FailWith("is held"))
	s.Expect(s.Bob.Kubectl("set image deployment/web c=two")).To(FailWith("is held"))
	s.Eventually(s.Runs).WithArguments(web).Should(HaveExactElements(Cancelled(v1alpha1.CancelledSuperseded), Running()))
	s.Expect(s.Bob.Kubectl("get rs -o wide")).NotTo(Mention("two"))
	s.Approve(web)
	s.Eventually(func() Result { return s.Bob.Kubectl("set image deployment/web c=two") }).Should(ExitZero())
	s.Eventually(func() Result { return s.Bob.Kubectl("get rs -o wide") }).Should(Mention("two"))
}

func TestAnApprovalCoversOnlyTheChosenNodePort(t *testing.T) {
	s := shared(t)
	web := s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {type: NodePort, ports: [{port: 80}]}}`)
	s.RequestHook("", "Service", "events: [BeforeUpdate], "+Approval)
	move := func(port string) Result {
		return s.Bob.Kubectl(`patch service/web -p {"spec":{"ports":[{"port":80,"nodePort":` + port + `}]}}`)
	}
	s.Expect(move("30001")).To(BeHeld())
	s.Approve(web)
	s.Expect(move("30002")).To(BeHeld())
	s.Expect(move("30001")).To(ExitZero())
}

func TestAnUpdateOfAFullConfigMapIsHeld(t *testing.T) {
	s := shared(t)
	cm := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+Approval)
	apply := func() Result {
		return s.Bob.KubectlWithInput(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data"}, "data": {"big": "`+
			strings.Repeat("x", 1<<20-100)+`"}}`, "apply --server-side -f -")
	}
	s.Expect(apply()).To(FailWith("is held"))
	s.Approve(cm)
	s.Eventually(apply).Should(ExitZero())
}

func TestEveryWayToWriteIsHeldAndPassesUnchanged(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"apply", "apply --server-side --force-conflicts", "replace"} {
		t.Run(way, func(t *testing.T) {
			s := shared(t)
			s.RequestHook("apps", "StatefulSet", "events: [BeforeCreate, BeforeUpdate], "+Approval)
			write := func(command, image string) Result {
				return s.Bob.KubectlWithInput(`---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 1, serviceName: db, selector: {matchLabels: {app: db}},
	template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: `+image+`}]}}}}`, command+" -f -")
			}
			pass := func(command, image string) {
				s.Expect(write(command, image)).To(FailWith("is held"))
				s.Expect(s.Bob.Kubectl("get statefulsets,pods -o yaml")).NotTo(Mention(image))
				s.Expect(s.Alice.Interlock("approve statefulset/db")).To(ExitZero())
				s.Eventually(write).WithArguments(command, image).Should(ExitZero())
				s.Eventually(func() Result { return s.Bob.Kubectl("get pods -o yaml") }).Should(Mention(image))
			}
			pass(strings.Replace(way, "replace", "create", 1), "first-image")
			pass(way, "second-image")
			s.Expect(s.RequestRuns()).To(HaveExactElements(Passed(), Passed()))
		})
	}
}

func TestAForgedClaimRecordHidesNoChange(t *testing.T) {
	s := shared(t)
	s.Workload("Deployment", "web", 0)
	s.RequestHook("apps", "Deployment", "events: [BeforeUpdate], "+Approval)
	record := `{"version":1,"object":{"group":"apps","kind":"Deployment","namespace":"$NS","name":"web"},"switches":[{"path":["spec","minReadySeconds"],"value":9,` +
		`"holders":[{"holder":"cli","root":{"kind":"Deployment","name":"web"},"since":null}]}]}`
	s.Expect(s.Bob.Kubectl("patch deployment/web --field-manager interlock-hold -p", fmt.Sprintf(
		`{"metadata":{"labels":{"interlock.dev/held":"true"},"annotations":{"interlock.dev/holds":%q}},"spec":{"minReadySeconds":9}}`, record))).To(BeHeld())
}

func TestAChangedSecretIsHeldAndShownToNobody(t *testing.T) {
	s := shared(t)
	secret, sub := s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS}, stringData: {password: old-password}}`), s.Subscriber(Working)
	hook := s.RequestHook("", "Secret", "events: [BeforeUpdate], "+sub.Spec())
	change := func(to string) Result {
		return s.Robot.Kubectl(`patch secret/key -p {"stringData":{"password":"` + to + `"}}`)
	}
	s.Expect(change("new-password")).To(BeHeld())
	body := string(sub.AwaitCalls(1)[0].Body)
	s.AwaitEvent(secret, "Normal", "Held", "")

	// Removing the event ends the wait, and so does not need the subscriber.
	s.Patch(hook, "{spec: {events: [BeforeCreate]}}")
	run := s.AwaitRun(secret, Passed(), Step(hook, "HookDeleted"))
	shown := body + s.Admin.Kubectl("get -o yaml hookrun/"+run.Name).Output + s.Admin.Kubectl("get -o yaml events").Output + s.operator.Log()
	for _, value := range []string{"old-password", "new-password"} {
		s.Expect(shown).NotTo(Or(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
	}
}

func TestBeingDeletedIsNoWayPastAHeldUpdate(t *testing.T) {
	s := shared(t)
	cm := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeCreate, BeforeUpdate], "+Approval)
	s.Expect(s.Bob.Kubectl("create configmap data")).To(FailWith(`configmaps "data" already exists`))
	s.Expect(s.RequestRuns()).To(BeEmpty())

	s.Patch(cm, "{metadata: {finalizers: [example.com/for-ever]}}")
	s.Remove(cm)
	change := func(to string) Result { return s.Bob.Kubectl(`patch cm/data -p {"data":{"key":"` + to + `"}}`) }
	s.Expect(change("denied")).To(BeHeld())
	s.Expect(s.Alice.Interlock("deny configmap/data")).To(ExitZero())
	first := s.AwaitRun(cm, Refused())

	// A refusal outlives a request for something else, and so must the way to overrule it.
	s.Expect(change("other")).To(BeHeld())
	s.Expect(change("denied")).To(BeRefused("interlock skip " + first.Name))
	s.Expect(s.Alice.Interlock("skip " + first.Name)).To(ExitZero())
	s.Eventually(change).WithArguments("denied").Should(ExitZero())
	s.Patch(cm, "{metadata: {finalizers: null}}")
}
