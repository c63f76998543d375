package hooks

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
	"k8s.io/apimachinery/pkg/runtime"
	storagenames "k8s.io/apiserver/pkg/storage/names"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

// This file is the gate's half of hold: Reconcile. It pauses, and starts no run: the write may never be stored.

// pauseInWrite answers at the pause door: it amends a create or update so that the object is stored paused.
func (r *request) pauseInWrite(ctx context.Context) (webhook.Response, error) {
	w, err := r.write(ctx)
	if w == nil {
		return allow(), err
	}
	var p pending
	if w.old != nil {
		// An unreadable record must not refuse the write that removes it. One that stays is found in w.next.
		p, _ = readPending(w.old)
		switches, err := r.switchesOf(ctx, w.old)
		if err != nil {
			return webhook.Response{}, err
		}
		_, _ = hold.Enforce(w.old, w.next, switches)
	}
	if _, err := readPending(w.next); err != nil {
		return webhook.Response{}, unholdable{err}
	}
	if err := r.notice(ctx, &p, w); err != nil {
		return webhook.Response{}, err
	}
	if r.dryRun() {
		r.wouldPause(w.next, p)
		return allow(), nil
	}
	if len(p.Events) > 0 && w.next.GetName() == "" && w.next.GetGenerateName() != "" {
		// A hold names its object, and the API server would choose the name only after us.
		w.next.SetName(storagenames.SimpleNameGenerator.GenerateName(w.next.GetGenerateName()))
	}
	if err := r.storePending(ctx, p, w.next, w.pause, r.arrived); err != nil {
		return webhook.Response{}, err
	}
	// The API server shows it once, however many Hooks say it.
	if slices.ContainsFunc(p.Events, func(e pendingEvent) bool { return e.landed(w.shape, w.next) }) {
		r.warn(fmt.Sprintf("%s is paused until these hooks pass: %s. To follow: `interlock runs %s`", hold.IDOf(w.next), strings.Join(p.hooks(), ", "), argumentsFor(w.next)))
	}
	return r.amend(w.next)
}

// unholdable is why an object cannot take a hold. Asking again will not help.
type unholdable struct{ error }

// notice adds the events of a write to p.
func (r *request) notice(ctx context.Context, p *pending, w *write) error {
	old := w.old
	if old != nil && w.replicas(old) != w.replicas(w.next) {
		old = w.scaled(old, p.actedOn(w.shape, old))
	}
	for _, o := range w.occurrences(old, w.next) {
		hooks, _, err := r.matcher().match(ctx, o, func(g *guard) bool { return g.pauses && !g.audit && w.canFreeze(o) })
		if err != nil {
			return err
		}
		base := ""
		if old != nil {
			base = old.GetResourceVersion()
		}
		e := p.add(o.event, names(hooks), r.review.UserInfo.Username, base)
		if e == nil {
			continue
		}
		if o.replicas != nil && w.pause != nil && freezes(w.pause, v1alpha1.BeforeScaleUp) && (e.From == nil || !e.landed(w.shape, w.old)) {
			e.From = &o.replicas.From
		}
		if o.event == v1alpha1.BeforeUpdate && o.edited {
			if err := e.edit(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// edit keeps e.Revert leading back to what the controller last acted on.
func (e *pendingEvent) edit(w *write) (err error) {
	original := shown(w.old)
	switch {
	case e.Edited && e.Revert == nil:
		return nil
	case e.Edited:
		if original, err = patched(original, &runtime.RawExtension{Raw: e.Revert}); err != nil {
			return err
		}
	}
	held := w.heldSwitches(w.old, w.next)
	e.Revert, err = difference(w.content(shown(w.next), held), w.content(original, held))
	e.Edited = string(e.Revert) != "{}" || objects.IsSecret(w.next) // whose values are not in the difference
	return err
}

// mayPause reports whether a /scale or a delete can be let in with its object paused. If any Hook holds the request,
// the others wait there too: pausing could raise the generation, and so void the pass.
func (r *request) mayPause(ctx context.Context, subjects []subject) bool {
	if !r.guard.pauses || r.guard.audit {
		return false
	}
	for _, s := range subjects {
		holdsRequest := slices.ContainsFunc(r.guards, func(g *guard) bool { return !g.pauses && slices.Contains(names(s.Hooks), g.Name) })
		// The Hooks may have passed already, when the namespace's delete was held.
		run, _ := choose(r.runs.of(ctx, &s.HookRunSpec), s, time.Now())
		if holdsRequest || run != nil && passed(run) {
			return false
		}
	}
	return true
}

// pauseFirst answers a request that cannot be amended. It pauses the object in a write of its own and has the client
// come back, and admits the request that finds the object paused for it.
func (r *request) pauseFirst(ctx context.Context, object *unstructured.Unstructured, sw *profile.Switch, notice func(*pending) error) (webhook.Response, error) {
	p, err := readPending(object)
	if err != nil {
		return webhook.Response{}, unholdable{err}
	}
	before := slices.Clone(p.Events)
	if err := notice(&p); err != nil {
		return webhook.Response{}, err
	}
	if r.dryRun() {
		r.wouldPause(object, p)
		return allow(), nil
	}
	for i := len(before); i < len(p.Events); i++ {
		p.Events[i].Until = new(metav1.NewTime(r.arrived.Add(landWithin)))
	}
	if len(p.Events) == 0 {
		return allow(), nil
	}
	paused := object.DeepCopy()
	if err := r.storePending(ctx, p, paused, sw, r.arrived); err != nil {
		return webhook.Response{}, err
	}
	// Nothing can release the object between this answer and the write: the API server would ask again.
	if reflect.DeepEqual(paused, object) {
		return allow(), nil
	}
	if err := r.writer().Patch(ctx, object, paused); err != nil && !apierrors.IsConflict(err) {
		return webhook.Response{}, fmt.Errorf("pausing %s: %w", hold.IDOf(object), err)
	}
	return holdFor(r.retryAfter(time.Second), fmt.Sprintf("%s is held for a moment, while it is paused for hook %s. Repeat the request within %s.",
		hold.IDOf(object), strings.Join(p.hooks(), ", "), text.Duration(landWithin))), nil
}

func (r *request) wouldPause(object *unstructured.Unstructured, p pending) {
	if hooks := p.hooks(); len(hooks) > 0 {
		r.warn(fmt.Sprintf("dry run, so no hook was started; %s would be paused until these pass: %s", hold.IDOf(object), strings.Join(hooks, ", ")))
	}
}

func (p pending) hooks() []string {
	var hooks []string
	for _, e := range p.Events {
		hooks = append(hooks, e.Hooks...)
	}
	return slices.Compact(slices.Sorted(slices.Values(hooks)))
}

// amend answers a mutating door with the object that is to be stored.
func (r *request) amend(object *unstructured.Unstructured) (webhook.Response, error) {
	amended, err := object.MarshalJSON()
	if err != nil {
		return webhook.Response{}, errors.New("the amended object cannot be written as JSON")
	}
	return webhook.PatchResponseFromRaw(r.review.Object.Raw, amended), nil
}

// argumentsFor names object on a command line.
func argumentsFor(object *unstructured.Unstructured) string {
	arguments := strings.ToLower(object.GroupVersionKind().GroupKind().String()) + "/" + object.GetName()
	if namespace := object.GetNamespace(); namespace != "" {
		arguments += " -n " + namespace
	}
	return arguments
}
