package kube

import (
	"context"
	"fmt"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// User returns the name under which the API server knows c's user.
func User(ctx context.Context, c client.Writer) (string, error) {
	var review authenticationv1.SelfSubjectReview
	if err := c.Create(ctx, &review); err != nil {
		return "", fmt.Errorf("asking the cluster who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// May asks the API server whether c's user has a right.
func May(ctx context.Context, c client.Writer, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
	err := c.Create(ctx, review)
	return review.Status.Allowed, err
}

// UserMay asks the API server whether another user has a right.
func UserMay(ctx context.Context, c client.Writer, user authenticationv1.UserInfo, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: &right,
	}}
	for key, value := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(value)
	}
	err := c.Create(ctx, review)
	return review.Status.Allowed, err
}

// Rights asks about the rights of a client's own user. It remembers those that were granted, so it must not be kept for long.
// It is safe for concurrent use.
type Rights struct {
	client  client.Writer
	granted sync.Map
}

// NewRights returns Rights that remember nothing yet.
func NewRights(c client.Writer) *Rights { return &Rights{client: c} }

// Missing returns those of verbs that the user lacks on resource in namespace, or in all if that is empty.
func (r *Rights) Missing(ctx context.Context, resource schema.GroupResource, namespace string, verbs ...string) (missing []string, _ error) {
	for _, verb := range verbs {
		// One answer for the whole cluster saves one for each namespace.
		right := authorizationv1.ResourceAttributes{Verb: verb, Group: resource.Group, Resource: resource.Resource}
		granted, err := r.has(ctx, right)
		if !granted && err == nil && namespace != "" {
			right.Namespace = namespace
			granted, err = r.has(ctx, right)
		}
		if err != nil {
			return nil, fmt.Errorf("checking the rights to %s: %w", resource, err)
		} else if !granted {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}

func (r *Rights) has(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	if _, granted := r.granted.Load(right); granted {
		return true, nil
	}
	granted, err := May(ctx, r.client, right)
	if granted {
		r.granted.Store(right, nil)
	}
	return granted, err
}
