package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// Guarantee 3: a pass cannot be forged. These tests write runs directly, so that no check of the CLI stands in for the server's.

func decision(hook object, action, name string) string {
	return fmt.Sprintf(`{"hook": %q, "action": %q, "user": %q}`, hook.GetName(), action, name)
}

func (u user) setDecisions(run *v1alpha1.HookRun, decisions string) result {
	return u.kubectl("patch hookrun "+run.Name+" --type merge -p", `{"spec": {"decisions": [`+decisions+`]}}`)
}

func (u user) decide(run *v1alpha1.HookRun, hook object, action string) result {
	return u.setDecisions(run, decision(hook, action, u.name))
}

func TestEvenAClusterAdminCannotForgeAPass(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	data, other := s.guarded("data"), s.guarded("other")
	s.Expect(s.admin.delete(data)).To(beHeld())
	run := s.awaitRun(data, running())

	s.Expect(s.admin.kubectlWithInput(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: $NS-forged},
		spec: {event: BeforeDelete, sequence: 9, object: {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: data, uid: %q}}}`, data.GetUID()),
		"create -f -")).To(failWith("only the operator"))
	s.Expect(s.admin.kubectl("patch hookrun "+run.Name+" --subresource status --type merge -p",
		`{"status": {"phase": "Passed", "validUntil": "2999-01-01T00:00:00Z"}}`)).To(failWith("only the operator"))

	for _, patch := range []string{
		`{"op": "remove", "path": "/spec/hooks"}`,
		`{"op": "remove", "path": "/spec/requester"}`,
		`{"op": "replace", "path": "/spec/requester", "value": "bob"}`,
		`{"op": "replace", "path": "/spec/object/uid", "value": "` + string(other.GetUID()) + `"}`,
		`{"op": "replace", "path": "/spec/object/namespace", "value": "default"}`,
		`{"op": "replace", "path": "/spec/hooks/0/failurePolicy", "value": "Ignore"}`,
		`{"op": "add", "path": "/spec/hooks/0/allowSelfApprove", "value": true}`,
		`{"op": "add", "path": "/spec/waiter", "value": {"user": "system:kube-controller-manager"}}`,
		`{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}`,
		`{"op": "add", "path": "/metadata/annotations", "value": {"a": "b"}}`,
		`{"op": "add", "path": "/metadata/finalizers", "value": ["example.com/keep"]}`,
		`{"op": "add", "path": "/metadata/ownerReferences", "value": [{"apiVersion": "v1", "kind": "Node", "name": "x", "uid": "x"}]}`,
	} {
		s.Expect(s.client.Patch(t.Context(), run, client.RawPatch(types.JSONPatchType, []byte("["+patch+"]")))).To(MatchError(ContainSubstring("frozen")), patch)
	}
	s.Expect(s.admin.setDecisions(run, decision(hook, "Approve", "alice"))).To(failWith("your own user name"))
	s.Expect(s.admin.setDecisions(run, decision(hook, "Approve", "alice")+","+decision(hook, "Retry", "admin"))).To(failWith("one decision in each write"))
	s.Expect(s.admin.decide(run, hook, "Approve")).To(failWith("your own request"))
	s.Expect(s.admin.decide(run, hook, "Skip")).To(failWith("your own request"))
	s.Expect(s.admin.delete(data)).To(beHeld())

	s.Expect(s.admin.kubectl("delete hookrun " + run.Name)).To(succeed())
	s.Expect(s.admin.delete(data)).To(beHeld(), "deleting a run is no pass")
}

func TestDecisionsCannotBeRewritten(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	run := s.hold(data)
	s.Expect(s.alice.decide(run, hook, "Deny")).To(succeed())

	for _, decisions := range []string{"", decision(hook, "Approve", "admin"), decision(hook, "Approve", "alice") + "," + decision(hook, "Retry", "admin")} {
		s.Expect(s.admin.setDecisions(run, decisions)).To(failWith("can only be appended to"))
	}
	s.awaitRun(data, refused())
}

func TestDecisionNeedsTheVerbOnThatHookInThatNamespace(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	s.Expect(s.admin.delete(data)).To(beHeld())
	run := s.awaitRun(data, running())

	const approve = `{apiGroups: [interlock.dev], resources: [hooks], verbs: [approve], resourceNames: `
	s.grant("default", approve+"[$NS-sign-off]}", "bob")
	s.grant(s.ns, approve+"[another-hook]}", "bob")
	for _, action := range []string{"Approve", "Deny", "Skip", "Retry"} {
		s.Expect(s.bob.decide(run, hook, action)).To(failWith("needs the verb approve"))
	}
	s.Expect(s.bob.interlock("approve configmap/data")).To(failWith("needs the verb approve"))
	s.Expect(s.bob.setDecisions(run, decision(hook, "Approve", "alice"))).To(failWith("your own user name"))

	s.grant(s.ns, approve+"[$NS-sign-off]}", "bob")
	s.Expect(s.bob.decide(run, hook, "Approve")).To(succeed())
	s.awaitRun(data, passed(), saying("approved by bob"))
}

func TestClusterScopedObjectNeedsAClusterWideApprover(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", "target: {kind: Namespace, name: $NS}", approval)
	namespace := s.namespace()
	run := s.hold(namespace)

	s.Expect(s.alice.decide(run, hook, "Approve")).To(failWith("cluster-wide"))
	s.Expect(s.admin.decide(run, hook, "Approve")).To(succeed())
	s.awaitRun(namespace, passed())
	s.Expect(s.bob.delete(namespace)).To(succeed())
}

func TestRequesterDecidesOnlyAsTheHookAllows(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec    string
		allowed map[string]bool
	}{
		"by default":    {approval, map[string]bool{"Approve": false, "Skip": false}},
		"allowSelf":     {"approval: {allowSelf: true}", map[string]bool{"Approve": true, "Skip": true}},
		"allowSelfSkip": {approval + ", allowSelfSkip: true", map[string]bool{"Approve": false, "Skip": true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			hook := s.hook("sign-off", configMaps, tc.spec)
			for action, allowed := range tc.allowed {
				data := s.guarded(fmt.Sprintf("data-%x", action))
				s.Expect(s.alice.delete(data)).To(beHeld())
				got := s.alice.decide(s.awaitRun(data, running()), hook, action)
				if allowed {
					s.Expect(got).To(succeed())
					s.awaitDeleted(s.alice, data)
				} else {
					s.Expect(got).To(failWith("your own request"))
				}
			}
			s.Expect(s.bob.decide(s.hold(s.guarded("bobs")), hook, "Skip")).To(failWith("needs the verb approve"))
		})
	}
}

func TestRequesterCannotPassTheirOwnHTTPHook(t *testing.T) {
	s := shared(t)
	hook := s.hook("backup", configMaps, s.subscriber(working).spec())
	data := s.guarded("data")
	s.alice.background("delete configmap data")
	run := s.awaitRun(data, running())

	s.Expect(s.alice.decide(run, hook, "Skip")).To(failWith("your own request"))
	s.Expect(s.alice.decide(run, hook, "Approve")).To(failWith("only an approval"))
}
