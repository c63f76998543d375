package hookrun

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// A run's transitions are stored in the same write as the status that they lead to, and each consumer has a cursor
// into them. So no kill can come between a transition and its being owed.

// maxTransitionMessage keeps a run with hundreds of retries small.
const maxTransitionMessage = 512

// History is the consumer that gets every transition: the operator's --history-url.
const History = "history"

// Consumer names one target of one Hook in status.delivered.
func Consumer(hook, target string) string { return hook + "/" + target }

// RecordTransitions adds to run what has happened since its stored status, before.
func RecordTransitions(before, run *v1alpha1.HookRun, now time.Time) {
	if run.Spec.Mode == v1alpha1.ModeAudit {
		return
	}
	for _, t := range slices.Concat(progressSince(before, run), admissionOf(run)) {
		if t.Time.IsZero() {
			t.Time = metav1.NewTime(now).Rfc3339Copy()
		}
		t.Message = text.Clip(t.Message, maxTransitionMessage)
		run.Status.Transitions = append(run.Status.Transitions, t)
	}
}

func progressSince(before, run *v1alpha1.HookRun) (all []v1alpha1.Transition) {
	was, is := &before.Status, &run.Status
	if run.Spec.Bypass != "" {
		return bypassOf(before, run)
	}
	if was.Phase == "" && is.Phase != "" {
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionStarted, User: run.Spec.Requester})
	}
	reopened := false
	for i := was.ObservedDecisions; i < is.ObservedDecisions; i++ {
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionDecided, Decision: new(int32(i))})
		reopened = reopened || !explains(run.Spec.Decisions[i])
	}
	for _, hook := range HooksIn(run, Is(Waived)) {
		if StateOf(before, hook.Name) != Waived {
			all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionWaived, Hook: hook.Name, User: run.Status.Waivers[hook.Name].GrantedBy, Message: MessageOf(run, hook.Name)})
		}
	}
	beginsToWait := func(hook v1alpha1.RunHook) bool {
		step := StepOf(before, hook.Name)
		return IsApproval(hook) && (step == nil || step.Attempt != StepOf(run, hook.Name).Attempt)
	}
	switch {
	case is.Cancelled != was.Cancelled:
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionCancelled, Message: is.Message})
	case slices.ContainsFunc(HooksIn(run, Is(Waiting)), beginsToWait):
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionWaiting, Message: is.Message + messagesOf(run, Is(Waiting))})
	case Passed(run) && !Passed(before):
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionPassed})
	case is.Phase == v1alpha1.PhaseRefused && (was.Phase != is.Phase || reopened):
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionRefused, Message: is.Message})
	}
	return all
}

func bypassOf(before, run *v1alpha1.HookRun) []v1alpha1.Transition {
	if before.Status.Phase != "" || run.Status.Phase == "" {
		return nil
	}
	t := v1alpha1.Transition{Type: v1alpha1.TransitionBypassed, User: run.Spec.Requester, Message: run.Status.Message}
	if run.Spec.Bypass == v1alpha1.BypassWaiver {
		t.Type, t.Hook, t.Message = v1alpha1.TransitionWaived, run.Spec.Hooks[0].Name, MessageOf(run, run.Spec.Hooks[0].Name)
	}
	return []v1alpha1.Transition{t}
}

// admissionOf looks at run alone, since any replica writes status.admission.
func admissionOf(run *v1alpha1.HookRun) (all []v1alpha1.Transition) {
	admission := run.Status.Admission
	if admission != nil && !has(run, v1alpha1.TransitionAdmitted) {
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionAdmitted, Time: admission.Time, User: admission.User})
	}
	if Written(run) && !has(run, v1alpha1.TransitionWritten) {
		all = append(all, v1alpha1.Transition{Type: v1alpha1.TransitionWritten, User: admission.User})
	}
	return all
}

func has(run *v1alpha1.HookRun, want v1alpha1.TransitionType) bool {
	return slices.ContainsFunc(run.Status.Transitions, func(t v1alpha1.Transition) bool { return t.Type == want })
}

// Written reports whether the operator has seen the write that run admitted.
func Written(run *v1alpha1.HookRun) bool {
	admission := run.Status.Admission
	return admission != nil && admission.Written != nil && *admission.Written
}

// Unconfirmed reports whether the operator has yet to look for the write that run admitted.
func Unconfirmed(run *v1alpha1.HookRun) bool {
	return run.Status.Admission != nil && run.Status.Admission.Written == nil
}

// DecidedAt is when the operator took in a decision, by its index. It is zero until then.
func DecidedAt(run *v1alpha1.HookRun, decision int) time.Time {
	for _, t := range run.Status.Transitions {
		if t.Decision != nil && int(*t.Decision) == decision {
			return t.Time.Time
		}
	}
	return time.Time{}
}

// Owed returns the indexes of the transitions that a consumer has yet to get. A Hook's targets get only those that concern people.
func Owed(run *v1alpha1.HookRun, consumer string) (indexes []int) {
	for i := int(run.Status.Delivered[consumer]); i < len(run.Status.Transitions); i++ {
		t := run.Status.Transitions[i].Type
		if consumer == History || t != v1alpha1.TransitionStarted && t != v1alpha1.TransitionAdmitted && t != v1alpha1.TransitionWritten {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// owesTargets reports whether any target of run's Hooks has yet to hear of it.
func owesTargets(run *v1alpha1.HookRun) bool {
	return slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool {
		return slices.ContainsFunc(hook.Notify, func(target string) bool { return len(Owed(run, Consumer(hook.Name, target))) > 0 })
	})
}

// WrittenWithin is how long after an admission its write can still be stored. The API server gives a request a minute.
func WrittenWithin(run *v1alpha1.HookRun) time.Duration {
	if run.Spec.Release != nil {
		return ReleaseLasts
	}
	return 2 * time.Minute
}
