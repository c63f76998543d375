package hookrun

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// Preview returns a copy of run with the status that the operator is about to give it.
// It is for choosing what to say or decide; only a stored status lets a request through.
func Preview(run *v1alpha1.HookRun, now time.Time) *v1alpha1.HookRun {
	run = run.DeepCopy()
	if run.Status.Phase == "" || Undecided(run) {
		Advance(run, nil, now)
	}
	return run
}

// Decidable returns nil if action on the named Hook would have an effect on run, and otherwise says why not.
func Decidable(run *v1alpha1.HookRun, hookName string, action v1alpha1.Action) error {
	i := slices.IndexFunc(run.Spec.Hooks, func(h v1alpha1.RunHook) bool { return h.Name == hookName })
	s := StateOf(run, hookName)
	switch {
	case run.Status.Cancelled != "":
		return CancelledError(run)
	case run.Status.Phase == v1alpha1.PhasePassed:
		return errors.New("it has already passed")
	case ChangeOf(&run.Spec).Trimmed:
		return errors.New("it is only kept as a record; repeat the request to start a new run")
	case i < 0:
		return fmt.Errorf("it has no hook %q; its hooks are %s", hookName, strings.Join(Names(run.Spec.Hooks), ", "))
	case action == v1alpha1.ActionExplain:
	case action == v1alpha1.ActionApprove && run.Spec.Hooks[i].Subscriber != v1alpha1.SubscriberApproval:
		return fmt.Errorf("hook %s is not an approval; use skip to pass it", hookName)
	case s.Refuses() && (action == v1alpha1.ActionApprove || action == v1alpha1.ActionDeny):
		return fmt.Errorf("hook %s has already refused: %s; use retry to reopen it", hookName, MessageOf(run, hookName))
	case s.Passes() && action != v1alpha1.ActionDeny:
		return fmt.Errorf("hook %s has already passed: %s", hookName, MessageOf(run, hookName))
	case s.Open() && action == v1alpha1.ActionRetry:
		return fmt.Errorf("hook %s has not refused, so there is nothing to retry", hookName)
	}
	return nil
}

// CancelledError says that run was cancelled, and what to do.
func CancelledError(run *v1alpha1.HookRun) error {
	return fmt.Errorf("it was %s; repeat the request to start a new run", run.Status.Message)
}

// Candidates names the Hooks that action can be meant for when the user names none:
// those that hold the run now, or failing that those still to come.
func Candidates(run *v1alpha1.HookRun, action v1alpha1.Action) []string {
	for _, match := range []func(State) bool{State.Refuses, Is(Waiting), Is(Queued)} {
		hooks := slices.DeleteFunc(HooksIn(run, match), func(h v1alpha1.RunHook) bool { return Decidable(run, h.Name, action) != nil })
		if action == v1alpha1.ActionDeny {
			// People deny the approval that they were asked for. To veto another Hook, they name it.
			hooks = slices.DeleteFunc(hooks, func(h v1alpha1.RunHook) bool {
				return h.Subscriber != v1alpha1.SubscriberApproval && slices.ContainsFunc(HooksIn(run, State.Open), IsApproval)
			})
		}
		if len(hooks) > 0 {
			return Names(hooks)
		}
	}
	return nil
}

// applyDecisions takes in the new decisions. The admission policy has checked who made them.
func (p progress) applyDecisions() {
	for i := p.Status.ObservedDecisions; i < len(p.Spec.Decisions); i++ {
		d := p.Spec.Decisions[i]
		if d.Action == v1alpha1.ActionExplain || Decidable(p.HookRun, d.Hook, d.Action) != nil {
			continue
		}
		hook := p.Spec.Hooks[slices.Index(Names(p.Spec.Hooks), d.Hook)]
		users := []string{d.User}
		if needed := peopleNeeded(hook, d.Action == v1alpha1.ActionSkip); Supports(d.Action) && needed > 1 {
			users = Supporters(p.Spec.Decisions[:i+1], d.Hook)
			if s := StateOf(p.HookRun, d.Hook); len(users) < needed {
				if s.Open() {
					p.set(d.Hook, s, approvalsNeeded(hook, users))
				}
				continue
			}
		}
		by := " by " + text.Line(strings.Join(users, " and "))
		if reason := text.Line(d.Reason); reason != "" {
			by += ": " + reason
		}
		switch d.Action {
		case v1alpha1.ActionApprove:
			p.set(d.Hook, Approved, "approved"+by)
		case v1alpha1.ActionDeny:
			p.set(d.Hook, Denied, "denied"+by)
		case v1alpha1.ActionSkip:
			p.set(d.Hook, Skipped, "skipped"+by)
		case v1alpha1.ActionRetry:
			p.set(d.Hook, Queued, "retried"+by)
		}
		// A refusal that outlives this decision stands anew, for as long as its remaining causes say.
		p.Status.Phase = v1alpha1.PhaseRunning
	}
	p.Status.ObservedDecisions = len(p.Spec.Decisions)
}

// peopleNeeded is how many users must agree to hook. For a skip, allowSelfSkip spares the one more for a hidden requester.
func peopleNeeded(hook v1alpha1.RunHook, skip bool) int {
	if skip && hook.AllowSelfSkip && hook.HiddenRequester {
		return int(hook.Approvers) - 1
	}
	return max(int(hook.Approvers), 1)
}

// Supports reports whether action counts towards passing a Hook.
func Supports(action v1alpha1.Action) bool {
	return action == v1alpha1.ActionApprove || action == v1alpha1.ActionSkip
}

// Supporters returns the different users who have approved or skipped hook since it was last denied or retried.
func Supporters(decisions []v1alpha1.Decision, hook string) (users []string) {
	for _, d := range decisions {
		switch {
		case d.Hook != hook, d.Action == v1alpha1.ActionExplain:
		case !Supports(d.Action):
			users = nil
		case !slices.Contains(users, d.User):
			users = append(users, d.User)
		}
	}
	return users
}

// Explanation returns the requester's reason, if they have given one.
func Explanation(run *v1alpha1.HookRun) string {
	if i := slices.IndexFunc(run.Spec.Decisions, explains); i >= 0 {
		return run.Spec.Decisions[i].Reason
	}
	return ""
}

// Decided reports whether anyone has approved, denied, skipped or retried run.
func Decided(run *v1alpha1.HookRun) bool {
	return slices.ContainsFunc(run.Spec.Decisions, func(d v1alpha1.Decision) bool { return !explains(d) })
}

func explains(d v1alpha1.Decision) bool { return d.Action == v1alpha1.ActionExplain }

// approvalsNeeded is the message of an approval that users alone cannot give.
func approvalsNeeded(hook v1alpha1.RunHook, users []string) string {
	switch {
	case hook.Approvers <= 1:
		return "needs approval"
	case len(users) == 0 && !hook.HiddenRequester:
		return fmt.Sprintf("needs approval from %d people", hook.Approvers)
	case len(users) == 0:
		return fmt.Sprintf("needs approval from %d people, since Kubernetes does not say who asked", hook.Approvers)
	}
	return fmt.Sprintf("needs approval from %d people, and has that of %s", hook.Approvers, text.Line(strings.Join(users, " and ")))
}
