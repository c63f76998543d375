package admit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/hooks/routes"
)

// write is a create or an update of an object, by whichever route.
type write struct {
	shape change.Shape
	// old is nil for a create.
	old, next *unstructured.Unstructured
}

// admitWrite answers a create, an update or a write to /scale.
func (r *request) admitWrite(ctx context.Context) (admission.Response, error) {
	w, err := r.readWrite(ctx)
	if w == nil {
		return allow(), err
	}
	if audits, _ := r.runsForWrite(ctx, w, match.Auditing); len(audits) > 0 && !r.existsAlready(ctx, audits[0]) {
		r.audit(ctx, audits)
	}
	wanted, err := r.runsForWrite(ctx, w, match.Enforcing)
	if err != nil {
		return allow(), err
	}
	if r.address.Route == routes.Scale && r.mayPause(ctx, wanted) {
		return r.pauseFirst(ctx, w.old, w.shape.Pause, func(record *pending.Record) error { return r.addEvents(ctx, record, w) })
	}
	wanted = r.answeredFor(wanted)
	if len(wanted) > 0 && r.existsAlready(ctx, wanted[0]) {
		// Not allowed, since the object could go before the API server looks.
		exists := apierrors.NewAlreadyExists(schema.GroupResource{Group: r.review.Resource.Group, Resource: r.resource}, w.next.GetName()).Status()
		return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &exists}}, nil
	}
	return r.hold(ctx, wanted)
}

// runsForWrite returns the runs that w needs from the Hooks of one mode.
func (r *request) runsForWrite(ctx context.Context, w *write, inMode func(*match.Hook) bool) (all []hookrun.Request, _ error) {
	if !slices.ContainsFunc(r.called, inMode) {
		return nil, nil
	}
	for _, e := range w.shape.Events(w.old, w.next) {
		wanted, err := r.runFor(ctx, match.Filter(r.hooks, func(hook *match.Hook) bool {
			// The Hooks that pause have had their turn in the mutating webhook, but that never sees /scale.
			return inMode(hook) && (!hook.Pauses || w.shape.CanFreeze(e) && (hook.Audit || r.address.Route == routes.Scale))
		}), e)
		if err != nil {
			return nil, err
		} else if len(wanted.Hooks) == 0 {
			continue
		}
		wanted.Object, wanted.Change = w.shape.Identify(e, r.resource)
		if wanted.Mode != v1alpha1.ModeAudit && len(r.calledAmong(wanted.Hooks)) > 0 {
			if wanted.Change.Patch, err = e.Patch(); err != nil {
				return nil, err
			}
			if e.Old != nil {
				wanted.Diff = func() string { return change.StoredDiff(e.Old, e.Object) }
			}
			var ignores [][]*expr.Query
			for _, hook := range r.hooksOf(wanted.Hooks) {
				// The run shows the change to whoever wrote a LocalHook.
				if err := r.handler.Authors.CheckObject(ctx, hook, wanted.Object); err != nil {
					r.blamed = []string{hook.Name}
					return nil, err
				}
				ignores = append(ignores, hook.Ignore)
			}
			wanted.Change.Fields, wanted.IgnoredFields = w.shape.Fields(e, wanted.Object, ignores)
		}
		all = append(all, wanted)
	}
	return all, nil
}

// existsAlready reports whether a create is bound to fail. Many clients create what exists, and count on being told so.
func (r *request) existsAlready(ctx context.Context, wanted hookrun.Request) bool {
	if wanted.Event != v1alpha1.BeforeCreate || wanted.Change.Generated {
		return false
	}
	_, err := r.handler.Objects.For(wanted.Object).Get(ctx, wanted.Object.Name, metav1.GetOptions{})
	return err == nil
}

// readWrite returns nil if the object is gone.
func (r *request) readWrite(ctx context.Context) (w *write, err error) {
	if r.review.SubResource == "scale" {
		return r.readScale(ctx)
	}
	w = &write{}
	if r.review.OldObject.Raw != nil {
		if w.old, err = change.Decode(r.review.OldObject); err != nil {
			return nil, err
		}
	}
	if w.next, err = change.Decode(r.review.Object); err != nil {
		return nil, err
	}
	if w.shape, err = r.handler.Kinds.Shape(ctx, w.next); err != nil {
		return nil, err
	}
	return w, nil
}

// readScale turns a write to /scale, which shows no more than a count, into one of the whole object.
// Should the object change after this read, the API server asks again.
func (r *request) readScale(ctx context.Context) (*write, error) {
	var scale autoscalingv1.Scale
	if json.Unmarshal(r.review.Object.Raw, &scale) != nil {
		return nil, errors.New("the admission review holds no readable Scale")
	}
	old, err := r.handler.Objects.Resource(schema.GroupVersionResource(r.review.Resource)).Namespace(r.review.Namespace).Get(ctx, r.review.Name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	shape, err := r.handler.Kinds.Shape(ctx, old)
	if err != nil {
		return nil, err
	}
	if shape.ReplicasPath == nil {
		return nil, fmt.Errorf("discovery does not show the scale subresource of %s yet", old.GroupVersionKind().GroupKind())
	}
	return &write{shape, old, shape.Scaled(old, int64(scale.Spec.Replicas))}, nil
}
