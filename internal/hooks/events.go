package hooks

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// maxNote is the API server's limit for an Event's text.
const maxNote = 1024

// announce tells the held object what has changed between two statuses of its run.
func (c *cluster) announce(before, run *v1alpha1.HookRun) {
	for _, hook := range hooksIn(run, state.overlooked) {
		reason := "HookTimedOut"
		if stateOf(run, hook.Name) == excused {
			reason = "HookFailed"
		}
		if !stateOf(before, hook.Name).overlooked() {
			c.event(run, corev1.EventTypeWarning, reason, hook.Name, fmt.Sprintf("hook %s %s", hook.Name, messageOf(run, hook.Name)))
		}
	}
	was, now := before.Status, run.Status
	switch {
	case was.Phase == now.Phase && was.HeldBy == now.HeldBy, now.Cancelled == v1alpha1.CancelledObjectGone:
	case now.Cancelled != "":
		c.event(run, corev1.EventTypeNormal, "Cancelled", "", now.Message)
	case run.Spec.Mode == v1alpha1.ModeAudit:
		c.event(run, corev1.EventTypeNormal, "Audited", "", now.Message)
	case run.Spec.Bypass != "":
		c.event(run, corev1.EventTypeWarning, "Bypassed", "", now.Message)
	case now.Phase == v1alpha1.PhaseRunning && run.Spec.Event == v1alpha1.AfterReady:
		c.event(run, corev1.EventTypeNormal, "Started", "", now.Message)
	case now.Phase == v1alpha1.PhaseRunning:
		c.event(run, corev1.EventTypeNormal, "Held", "", now.Message)
	case now.Phase == v1alpha1.PhasePassed:
		c.event(run, corev1.EventTypeNormal, "Passed", "", now.Message)
	default:
		c.event(run, corev1.EventTypeWarning, "Refused", "", now.Message)
	}
}

// event puts the Hook, if any, in the action: the recorder merges Events that differ only in their text.
func (c *cluster) event(run *v1alpha1.HookRun, kind, reason, hook, message string) {
	o, action := run.Spec.Object, string(run.Spec.Event)
	if hook != "" {
		action += "/" + hook
	}
	object := &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	c.events.Eventf(object, run, kind, reason, action, "%s", text.Clip(fmt.Sprintf("%s, run %s: %s", run.Spec.Event, run.Name, message), maxNote))
}
