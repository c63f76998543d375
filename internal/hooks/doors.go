package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
)

// maxContained is how many guarded objects one delete of a namespace or CRD can start runs for.
const maxContained = maxRunningInNamespace

var errTooManyContained = fmt.Errorf("it contains more than %d guarded objects; delete some of them first", maxContained)

// subjects returns the guarded objects that the request would delete.
func (r *request) subjects(ctx context.Context) ([]subject, error) {
	switch r.door {
	case deleteDoor:
		object, err := decode(r.review.OldObject)
		if err != nil {
			return nil, err
		}
		return r.only(ctx, object, r.review.Resource.Resource)
	case evictionDoor:
		pod, err := r.objects.For(v1alpha1.ObjectReference{APIVersion: "v1", Resource: "pods", Namespace: r.review.Namespace}).Get(ctx, r.review.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return r.only(ctx, pod, "pods")
	case namespaceDoor, crdDoor:
		container, err := decode(r.review.OldObject)
		if err != nil {
			return nil, err
		}
		r.review.Name = container.GetName() // a collection delete leaves it empty
		if r.door == crdDoor {
			return r.contained(ctx, r.guard.target.Namespace)
		}
		return r.contained(ctx, container.GetName())
	}
	return nil, fmt.Errorf("this replica does not know door %q, so it must be older than the leader", r.door)
}

// ofContainer reports whether the request names a namespace or CRD, and not the guarded object itself.
func (r *request) ofContainer() bool { return r.door == namespaceDoor || r.door == crdDoor }

func (r *request) only(ctx context.Context, object *unstructured.Unstructured, resource string) ([]subject, error) {
	// Just after a Hook's kind is edited, its old webhook may still call.
	if object.GroupVersionKind().GroupKind() != r.guard.kind {
		return nil, nil
	}
	object, err := r.inPreferredVersion(ctx, object, resource)
	if err != nil {
		return nil, err
	}
	s, guarded, err := r.match(ctx, object, resource)
	if !guarded {
		return nil, err
	}
	return []subject{s}, nil
}

// inPreferredVersion keeps a client from dodging `when` by asking in a version whose fields differ.
func (r *request) inPreferredVersion(ctx context.Context, object *unstructured.Unstructured, resource string) (*unstructured.Unstructured, error) {
	if !slices.ContainsFunc(r.guards, func(g *guard) bool { return g.when != nil }) {
		return object, nil
	}
	preferred, err := r.objects.Resolve(ctx, r.guard.kind)
	if err != nil || preferred.GroupVersion().String() == object.GetAPIVersion() {
		return object, err
	}
	ref := objects.Reference(object, resource)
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
	var subjects []subject
	for object, err := range r.labelled(ctx, resource, namespace) {
		if apierrors.IsNotFound(err) && r.door != crdDoor {
			break // the CRD has gone ahead of discovery
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		s, guarded, err := r.match(ctx, object, resource.Resource)
		switch {
		case err != nil:
			return nil, err
		case guarded && len(subjects) == maxContained:
			return nil, errTooManyContained
		case guarded:
			subjects = append(subjects, s)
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

// keepSelected answers at the label doors. The API server calls only for users who may not bypass the Hook.
// `when` plays no part, since it may be false now and true at the delete.
func (r *request) keepSelected(ctx context.Context) (webhook.Response, error) {
	before, errBefore := decode(r.review.OldObject)
	after, errAfter := decode(r.review.Object)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return webhook.Response{}, err
	}
	selector, guarded := r.guard.target.Labels, before
	if r.door == namespaceLabelDoor {
		selector = r.guard.target.NamespaceLabels
	}
	if r.guard.FailurePolicy != v1alpha1.FailurePolicyFail || !selector.Matches(labels.Set(before.GetLabels())) || selector.Matches(labels.Set(after.GetLabels())) {
		return allow(), nil
	}
	if r.door == namespaceLabelDoor {
		var err error
		if guarded, err = r.anyIn(ctx, before.GetName()); err != nil || guarded == nil {
			return allow(), err
		}
	}
	return r.mustBypass(guarded, selector), nil
}

func (r *request) anyIn(ctx context.Context, namespace string) (*unstructured.Unstructured, error) {
	resource, err := r.objects.Resolve(ctx, r.guard.kind)
	if errors.Is(err, objects.ErrNoSuchKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for object, err := range r.labelled(ctx, resource, namespace) {
		if err != nil || object.GetDeletionTimestamp() == nil {
			return object, client.IgnoreNotFound(err)
		}
	}
	return nil, nil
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
