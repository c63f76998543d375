package admit

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	storagenames "k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

// This file is the first half of hold: Reconcile. It pauses, and starts no run, since the write may never be stored.
// The object controller does the rest.

// cannotPauseError is why an object cannot take a claim. Asking again will not help.
type cannotPauseError struct{ error }

// pauseInWrite amends a create or an update so that the object is stored paused.
func (r *request) pauseInWrite(ctx context.Context) (admission.Response, error) {
	w, err := r.readWrite(ctx)
	if w == nil {
		return allow(), err
	}
	var record pending.Record
	if w.old != nil {
		// An unreadable record must not refuse the write that removes it. One that stays is found in w.next.
		record, _ = pending.Read(w.old)
		switches, err := r.handler.Kinds.Switches(ctx, w.old)
		if err != nil {
			return allow(), err
		}
		_, _ = claim.Enforce(w.old, w.next, switches)
	}
	if _, err := pending.Read(w.next); err != nil {
		return allow(), cannotPauseError{err}
	}
	if err := r.addEvents(ctx, &record, w); err != nil {
		return allow(), err
	}
	if r.dryRun() {
		r.warnOfPause(w.next, record)
		return allow(), nil
	}
	if len(record.Events) > 0 && w.next.GetName() == "" && w.next.GetGenerateName() != "" {
		// A claim names its object, and the API server would choose the name only after us.
		w.next.SetName(storagenames.SimpleNameGenerator.GenerateName(w.next.GetGenerateName()))
	}
	if err := r.storeRecord(ctx, record, w.next, w.shape.Pause); err != nil {
		return allow(), err
	}
	if slices.ContainsFunc(record.Events, func(e pending.Event) bool { return e.Persisted(w.shape, w.next) }) {
		r.warn(fmt.Sprintf("%s is paused until these hooks pass: %s. To follow: `interlock runs %s`", kube.IDOf(w.next), strings.Join(record.Hooks(), ", "), argumentsFor(w.next)))
	}
	return r.amend(w.next)
}

func (r *request) storeRecord(ctx context.Context, record pending.Record, object *unstructured.Unstructured, sw *profile.Switch) error {
	switches, err := r.handler.Kinds.Switches(ctx, object)
	if err != nil {
		return err
	}
	if err := record.Store(object, sw, switches, r.arrived); err != nil {
		return cannotPauseError{err}
	}
	return nil
}

// addEvents adds the events of w to record.
func (r *request) addEvents(ctx context.Context, record *pending.Record, w *write) error {
	old, shape, base := w.old, w.shape, ""
	if old != nil {
		base = old.GetResourceVersion()
		if shape.Replicas(old) != shape.Replicas(w.next) {
			old = shape.Scaled(old, record.ActedOn(shape, old))
		}
	}
	for _, e := range shape.Events(old, w.next) {
		s, err := r.selecting(ctx, match.Filter(r.hooks, func(hook *match.Hook) bool { return hook.Pauses && !hook.Audit && shape.CanFreeze(e) }), e)
		if err != nil {
			return err
		}
		added := record.Add(e.Type, match.NamesOnObjects(r.hooksOf(s.Selecting)), r.user(), base)
		if added == nil {
			continue
		}
		if e.Replicas != nil && shape.Pause != nil && change.Freezes(shape.Pause, v1alpha1.BeforeScaleUp) && (added.From == nil || !added.Persisted(shape, w.old)) {
			added.From = &e.Replicas.From
		}
		if e.Type == v1alpha1.BeforeUpdate && e.Edited {
			if err := added.Edit(shape, w.old, w.next); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayPause reports whether a /scale or a delete can be let in with its object paused. If any Hook holds the request,
// the others wait there too: pausing could raise the generation, and so void the pass.
func (r *request) mayPause(ctx context.Context, wanted []hookrun.Request) bool {
	if !slices.ContainsFunc(r.called, func(hook *match.Hook) bool { return hook.Pauses && !hook.Audit }) {
		return false
	}
	for _, w := range wanted {
		if slices.ContainsFunc(r.hooksOf(w.Hooks), func(hook *match.Hook) bool { return !hook.Pauses }) {
			return false
		}
		// The Hooks may have passed already, when the namespace's delete was held.
		if run, _ := r.handler.Runs.Find(ctx, w); run != nil && hookrun.Passed(run) {
			return false
		}
	}
	return true
}

// pauseFirst answers a request that cannot be amended. It pauses the object in a write of its own and has the client
// come back, and admits the request that finds the object paused for it.
func (r *request) pauseFirst(ctx context.Context, object *unstructured.Unstructured, sw *profile.Switch, addEvents func(*pending.Record) error) (admission.Response, error) {
	record, err := pending.Read(object)
	if err != nil {
		return allow(), cannotPauseError{err}
	}
	known := len(record.Events)
	if err := addEvents(&record); err != nil {
		return allow(), err
	}
	if r.dryRun() {
		r.warnOfPause(object, record)
		return allow(), nil
	}
	if len(record.Events) == 0 {
		return allow(), nil
	}
	for i := known; i < len(record.Events); i++ {
		record.Events[i].Until = new(metav1.NewTime(r.arrived.Add(pending.RepeatWithin)))
	}
	paused := object.DeepCopy()
	if err := r.storeRecord(ctx, record, paused, sw); err != nil {
		return allow(), err
	}
	// Nothing can release the object between this answer and the write: the API server would ask again.
	if reflect.DeepEqual(paused, object) {
		return allow(), nil
	}
	writer := claim.Writer{Client: r.handler.Client, Live: r.handler.Live}
	if err := writer.Patch(ctx, object, paused); err != nil && !apierrors.IsConflict(err) {
		return allow(), fmt.Errorf("pausing %s: %w", kube.IDOf(object), err)
	}
	return holdFor(r.retryAfter(time.Second), fmt.Sprintf("%s is held for a moment, while it is paused for hook %s. Repeat the request within %s.",
		kube.IDOf(object), strings.Join(record.Hooks(), ", "), text.Duration(pending.RepeatWithin))), nil
}

func (r *request) warnOfPause(object *unstructured.Unstructured, record pending.Record) {
	if hooks := record.Hooks(); len(hooks) > 0 {
		r.warn(fmt.Sprintf("dry run, so no hook was started; %s would be paused until these pass: %s", kube.IDOf(object), strings.Join(hooks, ", ")))
	}
}

// amend answers a mutating webhook with the object that is to be stored.
func (r *request) amend(object *unstructured.Unstructured) (admission.Response, error) {
	amended, err := object.MarshalJSON()
	if err != nil {
		return allow(), errors.New("the amended object cannot be written as JSON")
	}
	return admission.PatchResponseFromRaw(r.review.Object.Raw, amended), nil
}

// argumentsFor names object on a command line.
func argumentsFor(object *unstructured.Unstructured) string {
	arguments := strings.ToLower(object.GroupVersionKind().GroupKind().String()) + "/" + object.GetName()
	if namespace := object.GetNamespace(); namespace != "" {
		arguments += " -n " + namespace
	}
	return arguments
}
