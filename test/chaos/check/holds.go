package check

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/api/v1alpha1"
)

func resourceOf(hook v1alpha1.Hook) string { return keyOf(hook.Spec.Target.Kind, "", "").resource }

func selects(hook v1alpha1.Hook, l *life) bool {
	selector, err := metav1.LabelSelectorAsSelector(hook.Spec.Target.Selector)
	return err == nil && l.resource == resourceOf(hook) && selector.Matches(labels.Set(l.asked.Labels))
}

// guarded yields each Hook that says failurePolicy: Fail with each object that it selects.
func (h *history) guarded(yield func(v1alpha1.Hook, *life) bool) {
	for _, hook := range h.Hooks {
		for _, l := range h.lives {
			if hook.Spec.FailurePolicy == v1alpha1.FailurePolicyFail && selects(hook, l) && !yield(hook, l) {
				return
			}
		}
	}
}

// finished reports whether a Hook's subscriber had said yes before a time: to that event, and to such an object.
func (h *history) finished(hook v1alpha1.Hook, event v1alpha1.Event, l *life, before time.Time, such func(Spec) bool) bool {
	if hook.Spec.Approval != nil {
		return h.approved(hook, event, l, before)
	}
	return slices.ContainsFunc(h.Calls, func(c Call) bool {
		return c.Hook == hook.Name && c.Event == event && c.Object.key() == l.key && such(c.Object.Spec) &&
			!c.Finished.IsZero() && c.Finished.Before(before)
	})
}

func whatever(Spec) bool { return true }

func (v version) sameImage(s Spec) bool { return s.Image == v.Spec.Image }

// approved goes by what the approver sent, not by what the operator made of it.
func (h *history) approved(hook v1alpha1.Hook, event v1alpha1.Event, l *life, before time.Time) bool {
	approves := func(r request) bool {
		var patch v1alpha1.HookRun
		return r.User.Username != h.Operator && (r.succeeded() || r.inDoubt()) && r.RequestObject != nil &&
			json.Unmarshal(r.RequestObject.Raw, &patch) == nil &&
			slices.ContainsFunc(patch.Spec.Decisions, func(d v1alpha1.Decision) bool { return d.Hook == hook.Name && d.Action == v1alpha1.ActionApprove })
	}
	for name, versions := range h.runs {
		if subjectOf(versions[0]) == (subject{event, l.key}) && h.of(key{resource: "hookruns", name: name}).first(request.began, approves).Before(before) {
			return true
		}
	}
	return false
}

// steps yields each version after the first, with the one before it.
func (l *life) steps() iter.Seq2[version, version] {
	return func(yield func(version, version) bool) {
		for i := 1; i < len(l.versions) && yield(l.versions[i-1], l.versions[i]); i++ {
		}
	}
}

func requestsWait(h *history, result *Result) {
	for hook, l := range h.guarded {
		if hook.Spec.Hold == v1alpha1.HoldReconcile {
			continue
		}
		expect := func(event v1alpha1.Event, by time.Time, such func(Spec) bool) {
			if slices.Contains(hook.Spec.Events, event) {
				result.expect(h.finished(hook, event, l, by, such), "%s was past %s by %s, before hook %s had finished", l, event, stamp(by), hook.Name)
			}
		}
		if born := l.bornBy(); born.Before(never) {
			expect(v1alpha1.BeforeCreate, born, version{Object: l.asked}.sameImage)
		}
		for old, v := range l.steps() {
			if old.Spec.Image != v.Spec.Image {
				expect(v1alpha1.BeforeUpdate, v.write.ended(), v.sameImage)
			}
		}
		for _, r := range l.requests {
			var scale struct{ Spec struct{ Replicas int } }
			if r.ObjectRef.Subresource == "scale" && r.writes() && r.succeeded() && json.Unmarshal(r.ResponseObject.Raw, &scale) == nil && scale.Spec.Replicas < l.asked.Spec.Size {
				expect(v1alpha1.BeforeScaleDown, r.ended(), func(s Spec) bool { return s.Size == scale.Spec.Replicas })
			}
		}
		accepted := h.firstDelete(l, request.ended, request.succeeded)
		if by, gone := h.goneBy(l); gone || accepted.Before(never) {
			expect(v1alpha1.BeforeDelete, slices.MinFunc([]time.Time{by, accepted}, time.Time.Compare), whatever)
		}
	}
}

// changesWait looks at every stored version, since a controller could have acted on any.
func changesWait(h *history, result *Result) {
	for hook, l := range h.guarded {
		if hook.Spec.Hold != v1alpha1.HoldReconcile {
			continue
		}
		for _, v := range l.versions {
			passed := func(event v1alpha1.Event) bool { return h.finished(hook, event, l, v.write.ended(), v.sameImage) }
			result.expect(v.paused() || slices.ContainsFunc(hook.Spec.Events, passed),
				"the %s stored image %s unpaused, before hook %s had finished", v.write, v.Spec.Image, hook.Name)
		}
	}
}

func finalizersWait(h *history, result *Result) {
	for hook, l := range h.guarded {
		has := func(v version) bool { return slices.Contains(v.Finalizers, "hook.interlock.dev/"+hook.Name) }
		by, released := h.goneBy(l)
		for old, v := range l.steps() {
			if has(old) && !has(v) && v.write.ended().Before(by) {
				by, released = v.write.ended(), true
			}
		}
		if released && slices.ContainsFunc(l.versions, has) {
			result.expect(h.finished(hook, v1alpha1.Finalize, l, by, whatever), "%s was let go by %s, before hook %s had finished", l, stamp(by), hook.Name)
		}
	}
}

func holdsEnd(h *history, result *Result) {
	refused := map[key]bool{}
	for _, run := range h.Runs {
		result.expect(ended(run), "run %s has not ended: %s", run.Name, run.Status.Message)
		if refuses(run) {
			refused[subjectOf(run).key] = true
		}
	}
	for _, o := range h.Objects {
		var traces []string
		for _, annotation := range []string{holdsKey, "interlock.dev/pending"} {
			if _, found := o.Annotations[annotation]; found {
				traces = append(traces, annotation)
			}
		}
		if o.DeletionTimestamp != nil {
			traces = append(append(traces, "a deletionTimestamp"), o.Finalizers...)
		}
		result.expect(len(traces) == 0 || refused[o.key()], "%s still has %s", o.key(), strings.Join(traces, ", "))
	}
	for _, hook := range h.Hooks {
		result.expect(meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready"), "hook %s is not Ready: %v", hook.Name, hook.Status.Conditions)
	}
}
