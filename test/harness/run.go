package harness

import (
	"fmt"
	"slices"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// Runs returns the runs of o, oldest first.
func (s *Scenario) Runs(o Object) []v1alpha1.HookRun {
	s.T.Helper()
	var list v1alpha1.HookRunList
	s.Expect(s.Client.List(s.T.Context(), &list, client.MatchingFields{"spec.object.namespace": o.GetNamespace(), "spec.object.name": o.GetName()})).To(Succeed())
	runs := slices.DeleteFunc(list.Items, func(run v1alpha1.HookRun) bool { return run.Spec.Object.UID != o.GetUID() })
	slices.SortFunc(runs, hookrun.Compare)
	return runs
}

// AwaitRun waits until the latest run of o matches all that is asked, and returns it.
func (s *Scenario) AwaitRun(o Object, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.T.Helper()
	run := &v1alpha1.HookRun{}
	s.Eventually(func() *v1alpha1.HookRun {
		if runs := s.Runs(o); len(runs) > 0 {
			run = &runs[len(runs)-1]
			run.ManagedFields = nil // they would drown a failure's message
		}
		return run
	}).Should(And(matchers...), "the latest run of %s %s", o.GetKind(), o.GetName())
	return run
}

func Running() OmegaMatcher { return HaveField("Status.Phase", v1alpha1.PhaseRunning) }
func Passed() OmegaMatcher  { return HaveField("Status.Phase", v1alpha1.PhasePassed) }
func Refused() OmegaMatcher { return HaveField("Status.Phase", v1alpha1.PhaseRefused) }
func Woken() OmegaMatcher   { return HaveField("Status.Woken", true) }

func Cancelled(why v1alpha1.Cancellation) OmegaMatcher { return HaveField("Status.Cancelled", why) }

func Saying(text string) OmegaMatcher { return HaveField("Status.Message", ContainSubstring(text)) }

// Step matches a run in which the Hook's condition has the given reason.
func Step(hook Object, reason string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", hook.GetName()), HaveField("Reason", reason))))
}

// Hold has bob ask for the delete of an object that needs approval, and returns the run.
func (s *Scenario) Hold(o Object) *v1alpha1.HookRun {
	s.T.Helper()
	s.Expect(s.Bob.Delete(o)).To(BeHeld())
	return s.AwaitRun(o, Running())
}

// Agree has alice approve or skip run, and the administrator as well if that takes two.
func (s *Scenario) Agree(action string, run *v1alpha1.HookRun) {
	s.T.Helper()
	s.Expect(s.Alice.Interlock(action + " " + run.Name)).To(ExitZero())
	if slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.Approvers > 1 }) {
		s.Expect(s.Admin.Interlock(action + " " + run.Name)).To(ExitZero())
	}
}

// Approve gives the one approval that o waits for.
func (s *Scenario) Approve(o Object) *v1alpha1.HookRun {
	s.T.Helper()
	s.Agree("approve", s.AwaitRun(o, Running()))
	return s.AwaitRun(o, Passed())
}

// AwaitDeleted repeats a delete that has been let go, since the API server and the operator learn that a moment after the test.
func (s *Scenario) AwaitDeleted(u User, o Object) (last Result) {
	s.T.Helper()
	s.Eventually(func() Result { last = u.Delete(o); return last }).Should(ExitZero())
	s.AwaitGone(o)
	return last
}

// Guarantee 3: a pass cannot be forged. These tests write runs directly, so that no check of the CLI stands in for the server's.

func Decision(hook Object, action, name string) string {
	return fmt.Sprintf(`{"hook": %q, "action": %q, "user": %q}`, hook.GetName(), action, name)
}

// SetDecisions writes to the HookRun for the administrator, and for the others to its LocalRun if it has one.
func (u User) SetDecisions(run *v1alpha1.HookRun, decisions string) Result {
	kind := "hookrun"
	if u.Name != "admin" && hookrun.NamespaceOf(&run.Spec) != "" {
		kind = "localrun"
		u.scenario.AwaitLocalRun(run, HaveField("Status.Phase", Not(BeEmpty())))
	}
	return u.Kubectl("patch "+kind+" "+run.Name+" --type merge -p", `{"spec": {"decisions": [`+decisions+`]}}`)
}

func (u User) Decide(run *v1alpha1.HookRun, hook Object, action string) Result {
	return u.SetDecisions(run, Decision(hook, action, u.Name))
}
