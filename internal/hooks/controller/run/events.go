package run

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/text"
)

// announce tells the held object what has changed between two statuses of its run.
func (r *reconciler) announce(before, run *v1alpha1.HookRun) {
	for _, hook := range hookrun.HooksIn(run, hookrun.State.Ignored) {
		reason := "HookTimedOut"
		if hookrun.StateOf(run, hook.Name) == hookrun.FailureIgnored {
			reason = "HookFailed"
		}
		if !hookrun.StateOf(before, hook.Name).Ignored() {
			r.event(run, corev1.EventTypeWarning, reason, hook.Name, fmt.Sprintf("hook %s %s", hook.Name, hookrun.MessageOf(run, hook.Name)))
		}
	}
	was, now := before.Status, run.Status
	switch {
	case was.Phase == now.Phase && was.HeldBy == now.HeldBy, now.Cancelled == v1alpha1.CancelledObjectGone:
	case now.Cancelled != "":
		r.event(run, corev1.EventTypeNormal, "Cancelled", "", now.Message)
	case run.Spec.Mode == v1alpha1.ModeAudit:
		r.event(run, corev1.EventTypeNormal, "Audited", "", now.Message)
	case run.Spec.Bypass != "":
		r.event(run, corev1.EventTypeWarning, "Bypassed", "", now.Message)
	case now.Phase == v1alpha1.PhaseRunning && run.Spec.Event == v1alpha1.AfterReady:
		r.event(run, corev1.EventTypeNormal, "Started", "", now.Message)
	case now.Phase == v1alpha1.PhaseRunning:
		r.event(run, corev1.EventTypeNormal, "Held", "", now.Message)
	case now.Phase == v1alpha1.PhasePassed:
		r.event(run, corev1.EventTypeNormal, "Passed", "", now.Message)
	default:
		r.event(run, corev1.EventTypeWarning, "Refused", "", now.Message)
	}
}

// event puts the Hook, if any, in the action: the recorder merges Events that differ only in their text.
func (r *reconciler) event(run *v1alpha1.HookRun, kind, reason, hook, message string) {
	o, action := run.Spec.Object, string(run.Spec.Event)
	if hook != "" {
		action += "/" + hook
	}
	object := &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	r.config.Events.Eventf(object, run, kind, reason, action, "%s", text.Clip(fmt.Sprintf("%s, run %s: %s", run.Spec.Event, run.Name, message), hookrun.MaxNote))
}
