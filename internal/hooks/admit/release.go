package admit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/profile"
)

// This file answers for the Hooks with `per: Release`. The release routes stop a release at its first write. The other
// routes get its writes to selected objects, and hold on its own each that the release does not cover.

// releaseWrite is a write that may belong to a release.
type releaseWrite struct {
	// old is nil for a create, and next for a delete.
	old, next *unstructured.Unstructured
	// hooks have `per: Release`, and are all in mode.
	hooks []*match.Hook
	mode  v1alpha1.Mode
}

func (w releaseWrite) object() *unstructured.Unstructured { return cmp.Or(w.next, w.old) }

// verdict is what its release says of a write. It is zero for one that belongs to none.
type verdict struct {
	// wanted is a run that must pass first.
	wanted *hookrun.Request
	// covered are the Hooks that then have no more to say.
	covered []*match.Hook
	// admitted, if set, is to be called then.
	admitted func()
	// differs is why a release that has the object does not cover the write.
	differs error
}

// admitRelease answers a call on a release route.
func (r *request) admitRelease(ctx context.Context) (admission.Response, error) {
	response, _, err := r.askRelease(ctx)
	return response, err
}

// leaveToRelease takes out of the Hooks at hand those that the write's release covers. It is false if the release holds the write.
func (r *request) leaveToRelease(ctx context.Context) (response admission.Response, goOn bool, _ error) {
	wholeObject := r.review.SubResource == "" && slices.Contains([]routes.Route{routes.Create, routes.Update, routes.Delete, routes.Select}, r.address.Route)
	if !wholeObject || !slices.ContainsFunc(r.hooks, match.PerRelease) {
		return allow(), true, nil
	}
	response, covered, err := r.askRelease(ctx)
	r.setHooks(match.Filter(r.hooks, func(hook *match.Hook) bool {
		// Only an approver can let an object out of the selection.
		return !slices.ContainsFunc(covered, func(h *match.Hook) bool { return h.UID == hook.UID }) || r.address.Route == routes.Select && !hookrun.IsApproval(hook.RunHook)
	}))
	return response, err == nil && response.Allowed && len(r.called) > 0, err
}

func (r *request) askRelease(ctx context.Context) (response admission.Response, covered []*match.Hook, err error) {
	var w releaseWrite
	var errOld, errNext error
	w.old, errOld = decodeIfSet(r.review.OldObject)
	w.next, errNext = decodeIfSet(r.review.Object)
	if err := errors.Join(errOld, errNext); err != nil {
		return allow(), nil, err
	}
	hooks, err := r.releaseHooks(ctx, w.object())
	if err != nil {
		return allow(), nil, err
	}
	if r.onReleaseRoute() {
		r.setHooks(hooks)
	}
	response = allow()
	for _, w.mode = range []v1alpha1.Mode{v1alpha1.ModeAudit, ""} {
		w.hooks = match.Filter(hooks, func(hook *match.Hook) bool { return hook.Audit == (w.mode != "") })
		if len(w.hooks) == 0 {
			continue
		}
		v, err := r.judge(ctx, w)
		switch {
		case w.mode == v1alpha1.ModeAudit && v.wanted != nil:
			r.audit(ctx, []hookrun.Request{*v.wanted})
		case w.mode == v1alpha1.ModeAudit: // which never stands in a request's way
		case err != nil:
			return allow(), nil, err
		case v.wanted != nil:
			if response, err = r.hold(ctx, []hookrun.Request{*v.wanted}); err != nil || !response.Allowed {
				return response, nil, err
			}
		case v.differs != nil && r.escapesOtherRoutes(ctx, w):
			return refuse(fmt.Sprintf("%v. To have it held on its own, write it in the preferred version of its kind.", v.differs)), nil, nil
		case v.differs != nil:
			r.note = fmt.Sprintf("It is held on its own, since %v.", v.differs)
		}
		if v.admitted != nil {
			v.admitted()
		}
		covered = append(covered, v.covered...)
	}
	return response, covered, nil
}

func (r *request) judge(ctx context.Context, w releaseWrite) (verdict, error) {
	if release.IsRecord(w.object()) && r.onReleaseRoute() {
		return r.judgeRecord(ctx, w)
	}
	if v, err := r.judgeGitOps(ctx, w); err != nil || v.covered != nil {
		return v, err
	}
	return r.judgeHelmMember(ctx, w)
}

func decodeIfSet(raw runtime.RawExtension) (*unstructured.Unstructured, error) {
	if raw.Raw == nil {
		return nil, nil
	}
	return change.Decode(raw)
}

func (r *request) onReleaseRoute() bool {
	return r.address.Route == routes.Release || r.address.Route == routes.ReleaseProgress
}

// converted reports whether the API server shows the write in another version than its own. It then cannot be compared
// with a manifest, so the release route, which gets it as it was made, does that.
func (r *request) converted() bool {
	return r.review.RequestKind != nil && r.review.RequestKind.Version != r.review.Kind.Version
}

// escapesOtherRoutes reports whether w is to a selected object, and the other routes get it converted.
func (r *request) escapesOtherRoutes(ctx context.Context, w releaseWrite) bool {
	preferred, err := r.handler.Objects.Resolve(ctx, w.object().GroupVersionKind().GroupKind())
	return r.onReleaseRoute() && (err != nil || preferred.Version != r.review.Kind.Version) && slices.ContainsFunc(w.hooks, func(hook *match.Hook) bool {
		return hook.Covers(w.object()) && hook.Names(w.object()) && (hook.HasLabels(w.object()) || w.old != nil && hook.HasLabels(w.old))
	})
}

// releaseHooks returns the Hooks that hold a release which writes object: all of its namespace, whatever kinds they select.
func (r *request) releaseHooks(ctx context.Context, object *unstructured.Unstructured) (hooks []*match.Hook, _ error) {
	m, namespace := r.matcher(), object.GetNamespace()
	candidates := r.index().PerRelease(namespace)
	for _, hook := range candidates {
		inScope, err := m.InNamespace(ctx, hook, namespace)
		if err != nil {
			return nil, err
		}
		if namespace == "" {
			inScope = inScope && hook.Covers(object) && hook.Names(object)
		}
		if inScope && !m.Exempt(hook, object) && !m.ExemptsRequester(hook, v1alpha1.BeforeUpdate) {
			hooks = append(hooks, hook)
		}
	}
	return hooks, nil
}

// releaseRequest returns the run that w's release needs from those of its Hooks that have one of parts.
func (r *request) releaseRequest(w releaseWrite, object v1alpha1.ObjectReference, of v1alpha1.RunRelease, parts []v1alpha1.RunHook) *hookrun.Request {
	wanted := &hookrun.Request{ByController: !r.byPerson, HookRunSpec: v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeUpdate, Object: object, Release: &of, Mode: w.mode, Requester: r.user(), Hooks: parts, HookNamespace: r.hookNamespace(),
	}}
	switch of.Operation {
	case v1alpha1.OperationInstall:
		wanted.Event = v1alpha1.BeforeCreate
	case v1alpha1.OperationUninstall, v1alpha1.OperationDelete:
		wanted.Event = v1alpha1.BeforeDelete
	}
	if of.AppliedBy != nil && w.mode == "" {
		wanted.Waiter = &v1alpha1.Waiter{User: r.user()}
	}
	return wanted
}

func (r *request) fieldManager() string {
	var options metav1.UpdateOptions
	_ = json.Unmarshal(r.review.Options.Raw, &options) // the API server has validated them
	return options.FieldManager
}

// suggestPerRelease is for the message of a run that holds one object of a release.
func (r *request) suggestPerRelease(ctx context.Context, wanted hookrun.Request) string {
	object := wanted.Seen
	if object == nil || r.namesCascade() || hookrun.ChangeOf(&wanted.HookRunSpec).Selection || slices.ContainsFunc(r.hooksOf(wanted.Hooks), match.PerRelease) {
		return ""
	}
	if object.GetAnnotations()[release.NameAnnotation] == "" && !slices.ContainsFunc(r.handler.Owners.Rules(ctx), func(rule profile.ReleaseRule) bool { return rule.Marks(object) }) {
		return ""
	}
	return "It belongs to a release: a Hook with `per: Release` would ask once, before any of that is applied."
}
