package integration

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

func TestEvenAClusterAdminCannotForgeAPass(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data, other := s.Guarded("data"), s.Guarded("other")
	s.Expect(s.Admin.Delete(data)).To(BeHeld())
	run := s.AwaitRun(data, Running())

	s.Expect(s.Admin.KubectlWithInput(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: $NS-forged},
		spec: {event: BeforeDelete, sequence: 9, object: {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: data, uid: %q}}}`, data.GetUID()),
		"create -f -")).To(FailWith("only the operator"))
	s.Expect(s.Admin.Kubectl("patch hookrun "+run.Name+" --subresource status --type merge -p",
		`{"status": {"phase": "Passed", "validUntil": "2999-01-01T00:00:00Z"}}`)).To(FailWith("only the operator"))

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
		s.Expect(s.Client.Patch(t.Context(), run, client.RawPatch(types.JSONPatchType, []byte("["+patch+"]")))).To(MatchError(ContainSubstring("frozen")), patch)
	}
	s.Expect(s.Admin.SetDecisions(run, Decision(hook, "Approve", "alice"))).To(FailWith("your own user name"))
	s.Expect(s.Admin.SetDecisions(run, Decision(hook, "Approve", "alice")+","+Decision(hook, "Retry", "admin"))).To(FailWith("one decision in each write"))
	s.Expect(s.Admin.Decide(run, hook, "Approve")).To(FailWith("your own request"))
	s.Expect(s.Admin.Decide(run, hook, "Skip")).To(FailWith("your own request"))
	s.Expect(s.Admin.Delete(data)).To(BeHeld())

	s.Expect(s.Admin.Kubectl("delete hookrun " + run.Name)).To(ExitZero())
	s.Expect(s.Admin.Delete(data)).To(BeHeld(), "deleting a run is no pass")
}

func TestDecisionsCannotBeRewritten(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	run := s.Hold(data)
	s.Expect(s.Alice.Decide(run, hook, "Deny")).To(ExitZero())
	s.AwaitRun(data, Refused()) // she has decided on the LocalRun

	for _, decisions := range []string{"", Decision(hook, "Approve", "admin"), Decision(hook, "Approve", "alice") + "," + Decision(hook, "Retry", "admin")} {
		s.Expect(s.Admin.SetDecisions(run, decisions)).To(FailWith("can only be appended to"))
	}
	s.AwaitRun(data, Refused())
}

func TestDecisionNeedsTheVerbOnThatHookInThatNamespace(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Expect(s.Admin.Delete(data)).To(BeHeld())
	run := s.AwaitRun(data, Running())

	const approve = `{apiGroups: [interlock.dev], resources: [hooks], verbs: [approve], resourceNames: `
	s.Grant("default", approve+"[$NS-sign-off]}", "bob")
	s.Grant(s.NS, approve+"[another-hook]}", "bob")
	for _, action := range []string{"Approve", "Deny", "Skip", "Retry"} {
		s.Expect(s.Bob.Decide(run, hook, action)).To(FailWith("needs the verb approve"))
	}
	s.Expect(s.Bob.Interlock("approve configmap/data")).To(FailWith("needs the verb approve"))
	s.Expect(s.Bob.SetDecisions(run, Decision(hook, "Approve", "alice"))).To(FailWith("your own user name"))

	s.Grant(s.NS, approve+"[$NS-sign-off]}", "bob")
	s.Expect(s.Bob.Decide(run, hook, "Approve")).To(ExitZero())
	s.AwaitRun(data, Passed(), Saying("approved by bob"))
}

func TestClusterScopedObjectNeedsAClusterWideApprover(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", "target: {kind: Namespace, name: $NS}", Approval)
	namespace := s.Namespace()
	run := s.Hold(namespace)

	s.Expect(s.Alice.Interlock("approve namespace/$NS")).To(FailWith("no run holds"))
	s.Grant("", `{apiGroups: [interlock.dev], resources: [hookruns], verbs: [get, patch], resourceNames: [`+run.Name+`]}`, "alice")
	s.Expect(s.Alice.Decide(run, hook, "Approve")).To(FailWith("cluster-wide"))
	s.Expect(s.Admin.Decide(run, hook, "Approve")).To(ExitZero())
	s.AwaitRun(namespace, Passed())
	s.Expect(s.Bob.Delete(namespace)).To(ExitZero())
}

func TestRequesterDecidesOnlyAsTheHookAllows(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec    string
		allowed map[string]bool
	}{
		"by default":    {Approval, map[string]bool{"Approve": false, "Skip": false}},
		"allowSelf":     {"approval: {allowSelf: true}", map[string]bool{"Approve": true, "Skip": true}},
		"allowSelfSkip": {Approval + ", allowSelfSkip: true", map[string]bool{"Approve": false, "Skip": true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			hook := s.Hook("sign-off", ConfigMaps, tc.spec)
			for action, allowed := range tc.allowed {
				data := s.Guarded(fmt.Sprintf("data-%x", action))
				s.Expect(s.Alice.Delete(data)).To(BeHeld())
				got := s.Alice.Decide(s.AwaitRun(data, Running()), hook, action)
				if allowed {
					s.Expect(got).To(ExitZero())
					s.AwaitDeleted(s.Alice, data)
				} else {
					s.Expect(got).To(FailWith("your own request"))
				}
			}
			s.Expect(s.Bob.Decide(s.Hold(s.Guarded("bobs")), hook, "Skip")).To(FailWith("needs the verb approve"))
		})
	}
}

func TestRequesterCannotPassTheirOwnHTTPHook(t *testing.T) {
	s := shared(t)
	hook := s.Hook("backup", ConfigMaps, s.Subscriber(Working).Spec())
	data := s.Guarded("data")
	s.Alice.Background("delete configmap data")
	run := s.AwaitRun(data, Running())

	s.Expect(s.Alice.Decide(run, hook, "Skip")).To(FailWith("your own request"))
	s.Expect(s.Alice.Decide(run, hook, "Approve")).To(FailWith("only an approval"))
}
