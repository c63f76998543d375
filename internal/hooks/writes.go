package hooks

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
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// write is a create or an update of a guarded object, by whichever door.
type write struct {
	shape
	// old is nil for a create.
	old, next *unstructured.Unstructured
}

// admitWrite answers at the create, update and scale doors.
func (r *request) admitWrite(ctx context.Context) (webhook.Response, error) {
	w, err := r.write(ctx)
	if w == nil {
		return allow(), err
	}
	var subjects []subject
	for _, o := range w.occurrences(w.old, w.next) {
		s, err := r.subjectOf(ctx, o, func(g *guard) bool {
			// The Hooks that pause have had their turn at the pause door, but that never sees /scale.
			return !g.pauses || w.canFreeze(o) && (g.audit || r.door == scaleDoor)
		})
		if err != nil {
			return webhook.Response{}, err
		}
		if len(s.Hooks) == 0 {
			continue
		}
		if s.Object, s.Change = w.identify(o, r.resource); !r.guard.audit {
			if s.Change.Patch, err = o.asked(); err != nil {
				return webhook.Response{}, err
			}
			r.addFields(&s, w.shape, o)
		}
		subjects = append(subjects, s)
	}
	if r.door == scaleDoor && r.mayPause(ctx, subjects) {
		return r.pauseFirst(ctx, w.old, w.pause, func(p *pending) error { return r.notice(ctx, p, w) })
	}
	subjects = slices.DeleteFunc(subjects, func(s subject) bool { return !r.speaksFor(s) })
	if r.door == createDoor && len(subjects) > 0 && r.taken(ctx, subjects[0]) {
		if r.guard.audit {
			return allow(), nil
		}
		// Not allowed, since the object could go before the API server looks.
		exists := apierrors.NewAlreadyExists(schema.GroupResource{Group: r.guard.kind.Group, Resource: r.resource}, w.next.GetName()).Status()
		return webhook.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &exists}}, nil
	}
	return r.hold(ctx, subjects)
}

// addFields gives s the fields that o changes, and those among them whose value may differ from a run's.
func (r *request) addFields(s *subject, shape shape, o occurrence) {
	old, next := shape.compared(o)
	s.Change.Fields = shape.digestsOf(s.Object).changed(old, next)
	guards := slices.DeleteFunc(slices.Clone(r.guards), func(g *guard) bool { return !slices.ContainsFunc(s.Hooks, sameAs(g.RunHook)) })
	s.ignored = ignoredFields(s.Change.Fields, next, guards)
	if o.replicas != nil { // the counts are compared as numbers
		path := "$"
		for _, name := range shape.replicasPath {
			path = expr.Child(path, name)
		}
		s.ignored.Insert(path)
	}
}

// taken reports whether a create is bound to fail. Many clients create what exists, and count on being told so.
func (r *request) taken(ctx context.Context, s subject) bool {
	if s.Change.Generated {
		return false
	}
	_, err := r.objects.For(s.Object).Get(ctx, s.Object.Name, metav1.GetOptions{})
	return err == nil
}

// canFreeze is false for an update that only scales, if the switch does not stop scaling.
func (s shape) canFreeze(o occurrence) bool {
	return s.pause != nil && (o.event != v1alpha1.BeforeUpdate || o.edited || freezes(s.pause, v1alpha1.BeforeScaleUp))
}

// write returns nil if the request is none of our business.
func (r *request) write(ctx context.Context) (*write, error) {
	isScale := r.review.SubResource == "scale"
	// Just after a Hook's kind is edited, its old webhook may still call.
	if !isScale && (schema.GroupKind{Group: r.review.Kind.Group, Kind: r.review.Kind.Kind}) != r.guard.kind {
		return nil, nil
	}
	var w write
	var err error
	switch {
	case isScale:
		return r.scaling(ctx)
	case r.review.OldObject.Raw != nil:
		if w.old, err = decode(r.review.OldObject); err != nil {
			return nil, err
		}
	}
	if w.next, err = decode(r.review.Object); err != nil {
		return nil, err
	}
	if w.shape, err = r.shapeOf(ctx, w.next); err != nil {
		return nil, err
	}
	return &w, nil
}

// scaling turns a write to /scale, which shows no more than a count, into one of the whole object.
// Should the object change after this read, the API server asks again.
func (r *request) scaling(ctx context.Context) (*write, error) {
	var scale autoscalingv1.Scale
	if json.Unmarshal(r.review.Object.Raw, &scale) != nil {
		return nil, errors.New("the admission review holds no readable Scale")
	}
	old, err := r.objects.Resource(schema.GroupVersionResource(r.review.Resource)).Namespace(r.review.Namespace).Get(ctx, r.review.Name, metav1.GetOptions{})
	if err != nil || old.GroupVersionKind().GroupKind() != r.guard.kind {
		return nil, client.IgnoreNotFound(err)
	}
	s, err := r.shapeOf(ctx, old)
	if err != nil {
		return nil, err
	}
	if s.replicasPath == nil {
		return nil, fmt.Errorf("discovery does not show the scale subresource of %s yet", r.guard.kind)
	}
	return &write{s, old, s.scaled(old, int64(scale.Spec.Replicas))}, nil
}
