package harness

import (
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/lookup"
)

func HookManifest(name string, spec ...string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: ` + name + `}, spec: {events: [BeforeDelete], ` + strings.Join(spec, ", ") + `}}`
}

// ApplyHook makes or changes the Hook $NS-name, which lasts until the test ends.
func (s *Scenario) ApplyHook(name string, spec ...string) Object {
	s.T.Helper()
	hook := s.Apply(HookManifest("$NS-"+name, spec...))
	s.T.Cleanup(func() { s.Remove(hook) })
	return hook
}

// Hook is applyHook, and waits until the Hook is Ready.
func (s *Scenario) Hook(name string, spec ...string) Object {
	s.T.Helper()
	hook := s.ApplyHook(name, spec...)
	s.AwaitReady(hook)
	return hook
}

func (s *Scenario) AwaitReady(hook Object) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		ready, err := s.Readiness(hook)
		g.Expect(ready.Status, err).To(Equal(metav1.ConditionTrue), "%s: %s", ready.Reason, ready.Message)
	}).Should(Succeed(), hook.GetName())
}

// AwaitNotReady returns the condition's message.
func (s *Scenario) AwaitNotReady(hook Object, reason string) string {
	s.T.Helper()
	var ready metav1.Condition
	s.Eventually(func() (_ metav1.Condition, err error) {
		ready, err = s.Readiness(hook)
		return ready, err
	}).Should(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason)), hook.GetName())
	return ready.Message
}

func (s *Scenario) Readiness(hook Object) (metav1.Condition, error) {
	var live v1alpha1.Hook
	err := s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(hook), lookup.Stored(client.ObjectKeyFromObject(hook), &live))
	if ready := meta.FindStatusCondition(live.Status.Conditions, "Ready"); ready != nil && ready.ObservedGeneration == live.Generation {
		return *ready, err
	}
	return metav1.Condition{}, err
}

// RequestHook makes a Ready Hook on a kind in the test's namespace.
func (s *Scenario) RequestHook(group, kind, spec string) Object {
	s.T.Helper()
	s.Grant(s.NS, `{apiGroups: ["`+group+`"], resources: ["*"], verbs: [get, list]}`, OperatorName)
	hook := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS-request},
		spec: {target: {group: "` + group + `", kind: ` + kind + `, namespace: $NS}, ` + spec + `}}`)
	s.T.Cleanup(func() { s.Remove(hook) })
	s.AwaitReady(hook)
	return hook
}

func (s *Scenario) RequestRuns() ([]v1alpha1.HookRun, error) {
	var list v1alpha1.HookRunList
	err := s.Client.List(s.T.Context(), &list, client.MatchingFields{"spec.object.namespace": s.NS})
	return list.Items, err
}
