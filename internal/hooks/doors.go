package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
)

// maxContained is how many guarded objects one delete of a namespace or CRD can start runs for.
const maxContained = maxRunningInNamespace

var errTooManyContained = fmt.Errorf("it contains more than %d guarded objects; delete some of them first", maxContained)

// deletion is the delete of a namespace or CRD.
type deletion struct {
	of v1alpha1.ObjectReference
	// acceptedAt is zero while that delete is held.
	acceptedAt time.Time
}

// admitDelete answers at the doors through which a guarded object can be lost.
func (r *request) admitDelete(ctx context.Context) (webhook.Response, error) {
	if r.ofContainer() {
		subjects, err := r.contents(ctx)
		if err != nil {
			return webhook.Response{}, err
		}
		return r.hold(ctx, subjects)
	}
	object, err := r.doomed(ctx)
	if object == nil {
		return allow(), err
	}
	// The namespace controller deletes by collection, and the garbage collector joins in.
	if name := object.GetNamespace(); name != "" && (r.review.Name == "" || r.components().has(r.review.UserInfo.Username)) {
		ns, err := r.namespace(ctx, name)
		if err != nil {
			return webhook.Response{}, err
		}
		r.deletion = ns.deletion
	}
	subjects, err := r.deleting(ctx, object)
	if err != nil || len(subjects) == 0 {
		return allow(), err
	}
	// A foreground delete takes the children at once, and an eviction does not wait for a paused Pod.
	if r.door != deleteDoor || r.inForeground(object) || !r.mayPause(ctx, subjects) {
		return r.hold(ctx, subjects)
	}
	sw, _, err := r.switchFor(ctx, r.guard)
	if err != nil {
		return webhook.Response{}, err
	}
	return r.pauseFirst(ctx, object, sw, func(p *pending) error {
		p.add(v1alpha1.BeforeDelete, names(subjects[0].Hooks), r.review.UserInfo.Username, "")
		return nil
	})
}

func (r *request) inForeground(object *unstructured.Unstructured) bool {
	if policy := r.deleteOptions().PropagationPolicy; policy != nil {
		return *policy == metav1.DeletePropagationForeground
	}
	return slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

// ofContainer reports whether the request names a namespace or CRD, and not the guarded object itself.
func (r *request) ofContainer() bool { return r.door == namespaceDoor || r.door == crdDoor }

// contents returns what the delete of a namespace or CRD must wait for.
func (r *request) contents(ctx context.Context) ([]subject, error) {
	container, err := decode(r.review.OldObject)
	if err != nil {
		return nil, err
	}
	r.review.Name = container.GetName() // a collection delete leaves it empty
	r.deletion = &deletion{of: objects.Reference(container, r.review.Resource.Resource)}
	if r.door == crdDoor {
		return r.contained(ctx, r.guard.target.Namespace)
	}
	return r.contained(ctx, container.GetName())
}

// doomed returns the object that the request would delete, or nil if that is none of the Hook's kind.
func (r *request) doomed(ctx context.Context) (object *unstructured.Unstructured, err error) {
	if r.door == evictionDoor {
		object, err = r.objects.For(v1alpha1.ObjectReference{APIVersion: "v1", Resource: "pods", Namespace: r.review.Namespace}).Get(ctx, r.review.Name, metav1.GetOptions{})
	} else {
		object, err = decode(r.review.OldObject)
	}
	// Just after a Hook's kind is edited, its old webhook may still call.
	if err != nil || object.GroupVersionKind().GroupKind() != r.guard.kind {
		return nil, client.IgnoreNotFound(err)
	}
	return r.inPreferredVersion(ctx, object)
}

// deleting returns the runs that the delete of object needs, of those that the called Hook speaks for.
func (r *request) deleting(ctx context.Context, object *unstructured.Unstructured) (subjects []subject, err error) {
	events := []v1alpha1.Event{v1alpha1.BeforeDelete}
	if r.guard.audit && r.door == deleteDoor {
		// An audit leaves no finalizer or annotation to tell by.
		events = append(events, slices.DeleteFunc(slices.Clone(r.guard.events), func(e v1alpha1.Event) bool { return e != v1alpha1.Finalize && !profile.IsPoint(e) })...)
	}
	for _, event := range events {
		s, err := r.subjectOf(ctx, occurrence{event: event, object: object, old: object}, func(*guard) bool { return true })
		if err != nil {
			return nil, err
		}
		if !r.speaksFor(s) {
			continue
		}
		if r.deletion != nil {
			s.DeletedWith, s.acceptedAt = &r.deletion.of, r.deletion.acceptedAt
		}
		if s.ContentDigest, err = r.contentDigest(ctx, object); err != nil {
			return nil, err
		}
		subjects = append(subjects, s)
	}
	return subjects, nil
}

// inPreferredVersion keeps a client from dodging `when` by asking in a version whose fields differ.
func (r *request) inPreferredVersion(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !slices.ContainsFunc(r.guards, func(g *guard) bool { return g.when != nil }) {
		return object, nil
	}
	preferred, err := r.objects.Resolve(ctx, r.guard.kind)
	if err != nil {
		return nil, err
	} else if preferred.GroupVersion().String() == object.GetAPIVersion() {
		return object, nil
	}
	ref := objects.Reference(object, r.resource)
	ref.APIVersion = preferred.GroupVersion().String()
	// ErrGone is not taken for an answer: the version may just have stopped being served. The client will ask again.
	return r.objects.Get(ctx, ref)
}

func (r *request) contained(ctx context.Context, namespace string) ([]subject, error) {
	resource, err := r.objects.Resolve(ctx, r.guard.kind)
	if errors.Is(err, objects.ErrNoSuchKind) && r.door != crdDoor {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r.resource = resource.Resource
	var subjects []subject
	for object, err := range r.labelled(ctx, resource, namespace) {
		if apierrors.IsNotFound(err) && r.door != crdDoor {
			break // the CRD has gone ahead of discovery
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		needed, err := r.deleting(ctx, object)
		if err != nil {
			return nil, err
		}
		if subjects = append(subjects, needed...); len(subjects) > maxContained {
			return nil, errTooManyContained
		}
	}
	return subjects, nil
}

// labelled lists the objects that have the Hook's labels and name.
func (r *request) labelled(ctx context.Context, resource objects.Resource, namespace string) iter.Seq2[*unstructured.Unstructured, error] {
	options := metav1.ListOptions{LabelSelector: r.guard.target.Labels.String()}
	if name := r.guard.target.Name; name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	return r.objects.List(ctx, resource, namespace, options)
}

// deleteOptions are in the review's options for a delete, and in the body for an eviction.
func (r *request) deleteOptions() metav1.DeleteOptions {
	// The API server has validated both; what cannot be read has no options.
	if r.door == evictionDoor {
		var eviction policyv1.Eviction
		_ = json.Unmarshal(r.review.Object.Raw, &eviction)
		return ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	}
	var options metav1.DeleteOptions
	_ = json.Unmarshal(r.review.Options.Raw, &options)
	return options
}

// dryRun also sees an eviction that asks in its body, as kubectl drain does.
func (r *request) dryRun() bool {
	return ptr.Deref(r.review.DryRun, false) || len(r.deleteOptions().DryRun) > 0
}

func decode(raw runtime.RawExtension) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(raw.Raw) != nil {
		// The decoder's error quotes the object, which may be a Secret.
		return nil, errors.New("the admission review holds no readable object")
	}
	return object, nil
}
