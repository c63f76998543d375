package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestANewerUpdateSupersedesAndMetadataIsFree(t *testing.T) {
	s := shared(t)
	web := s.workload("Deployment", "web", 0)
	s.requestHook("apps", "Deployment", "events: [BeforeUpdate], "+approval)
	s.Expect(s.bob.kubectl("label deployment/web a=b")).To(succeed())
	s.Expect(s.bob.interlock("pause deployment/web")).To(succeed())
	s.Expect(s.bob.interlock("resume deployment/web")).To(succeed())
	s.Expect(s.runs(web)).To(BeEmpty())

	s.Expect(s.bob.kubectl("set image deployment/web c=one")).To(failWith("is held"))
	s.Expect(s.bob.kubectl("set image deployment/web c=two")).To(failWith("is held"))
	s.Eventually(s.runs).WithArguments(web).Should(HaveExactElements(cancelled(v1alpha1.CancelledSuperseded), running()))
	s.Expect(s.bob.kubectl("get rs -o wide")).NotTo(mention("two"))
	s.approve(web)
	s.Eventually(func() result { return s.bob.kubectl("set image deployment/web c=two") }).Should(succeed())
	s.Eventually(func() result { return s.bob.kubectl("get rs -o wide") }).Should(mention("two"))
}

func TestAnApprovalCoversOnlyTheChosenNodePort(t *testing.T) {
	s := shared(t)
	web := s.apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {type: NodePort, ports: [{port: 80}]}}`)
	s.requestHook("", "Service", "events: [BeforeUpdate], "+approval)
	move := func(port string) result {
		return s.bob.kubectl(`patch service/web -p {"spec":{"ports":[{"port":80,"nodePort":` + port + `}]}}`)
	}
	s.Expect(move("30001")).To(beHeld())
	s.approve(web)
	s.Expect(move("30002")).To(beHeld())
	s.Expect(move("30001")).To(succeed())
}

func TestAnUpdateOfAFullConfigMapIsHeld(t *testing.T) {
	s := shared(t)
	cm := s.guarded("data")
	s.requestHook("", "ConfigMap", "events: [BeforeUpdate], "+approval)
	apply := func() result {
		return s.bob.kubectlWithInput(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data"}, "data": {"big": "`+
			strings.Repeat("x", 1<<20-100)+`"}}`, "apply --server-side -f -")
	}
	s.Expect(apply()).To(failWith("is held"))
	s.approve(cm)
	s.Eventually(apply).Should(succeed())
}

func TestEveryWayToWriteIsHeldAndPassesUnchanged(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"apply", "apply --server-side --force-conflicts", "replace"} {
		t.Run(way, func(t *testing.T) {
			s := shared(t)
			s.requestHook("apps", "StatefulSet", "events: [BeforeCreate, BeforeUpdate], "+approval)
			write := func(command, image string) result {
				return s.bob.kubectlWithInput(`---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 1, serviceName: db, selector: {matchLabels: {app: db}},
	template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: `+image+`}]}}}}`, command+" -f -")
			}
			pass := func(command, image string) {
				s.Expect(write(command, image)).To(failWith("is held"))
				s.Expect(s.bob.kubectl("get statefulsets,pods -o yaml")).NotTo(mention(image))
				s.Expect(s.alice.interlock("approve statefulset/db")).To(succeed())
				s.Eventually(write).WithArguments(command, image).Should(succeed())
				s.Eventually(func() result { return s.bob.kubectl("get pods -o yaml") }).Should(mention(image))
			}
			pass(strings.Replace(way, "replace", "create", 1), "first-image")
			pass(way, "second-image")
			s.Expect(s.requestRuns()).To(HaveExactElements(passed(), passed()))
		})
	}
}

func TestAForgedHoldRecordHidesNoChange(t *testing.T) {
	s := shared(t)
	s.workload("Deployment", "web", 0)
	s.requestHook("apps", "Deployment", "events: [BeforeUpdate], "+approval)
	record := `{"version":1,"object":{"group":"apps","kind":"Deployment","namespace":"$NS","name":"web"},"switches":[{"path":["spec","minReadySeconds"],"value":9,` +
		`"holders":[{"holder":"cli","root":{"kind":"Deployment","name":"web"},"since":null}]}]}`
	s.Expect(s.bob.kubectl("patch deployment/web --field-manager interlock-hold -p", fmt.Sprintf(
		`{"metadata":{"labels":{"interlock.dev/held":"true"},"annotations":{"interlock.dev/holds":%q}},"spec":{"minReadySeconds":9}}`, record))).To(beHeld())
}

func TestAChangedSecretIsHeldAndShownToNobody(t *testing.T) {
	s := shared(t)
	secret, sub := s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS}, stringData: {password: old-password}}`), s.subscriber(working)
	hook := s.requestHook("", "Secret", "events: [BeforeUpdate], "+sub.spec())
	change := func(to string) result {
		return s.robot.kubectl(`patch secret/key -p {"stringData":{"password":"` + to + `"}}`)
	}
	s.Expect(change("new-password")).To(beHeld())
	body := string(sub.awaitCalls(1)[0].body)
	s.awaitEvent(secret, "Normal", "Held", "")

	// Removing the event ends the wait, and so does not need the subscriber.
	s.patch(hook, "{spec: {events: [BeforeCreate]}}")
	run := s.awaitRun(secret, passed(), step(hook, "HookDeleted"))
	shown := body + s.admin.kubectl("get -o yaml hookrun/"+run.Name).Output + s.admin.kubectl("get -o yaml events").Output + s.operator.Log()
	for _, value := range []string{"old-password", "new-password"} {
		s.Expect(shown).NotTo(Or(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
	}
}

func TestBeingDeletedIsNoWayPastAHeldUpdate(t *testing.T) {
	s := shared(t)
	cm := s.guarded("data")
	s.requestHook("", "ConfigMap", "events: [BeforeCreate, BeforeUpdate], "+approval)
	s.Expect(s.bob.kubectl("create configmap data")).To(failWith(`configmaps "data" already exists`))
	s.Expect(s.requestRuns()).To(BeEmpty())

	s.patch(cm, "{metadata: {finalizers: [example.com/for-ever]}}")
	s.remove(cm)
	change := func(to string) result { return s.bob.kubectl(`patch cm/data -p {"data":{"key":"` + to + `"}}`) }
	s.Expect(change("denied")).To(beHeld())
	s.Expect(s.alice.interlock("deny configmap/data")).To(succeed())
	first := s.awaitRun(cm, refused())

	// A refusal outlives a request for something else, and so must the way to overrule it.
	s.Expect(change("other")).To(beHeld())
	s.Expect(change("denied")).To(beRefused("interlock skip " + first.Name))
	s.Expect(s.alice.interlock("skip " + first.Name)).To(succeed())
	s.Eventually(change).WithArguments("denied").Should(succeed())
	s.patch(cm, "{metadata: {finalizers: null}}")
}
