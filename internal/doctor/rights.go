package doctor

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/webhook"
)

// right is a verb on a resource, which is spelled as for `kubectl auth can-i`.
type right struct{ verb, resource, subresource, namespace, name string }

func (r right) String() string {
	s := r.verb + " " + strings.TrimSuffix(r.resource+"/"+r.subresource, "/")
	if r.namespace != "" {
		s += " in namespace " + r.namespace
	}
	return s
}

// needs samples the rights of each role and feature. Missing rights to users' kinds show in the Ready conditions instead.
func needs(o install.Operator) []right {
	rights := []right{
		{verb: "watch", resource: "profiles.interlock.dev"},
		{verb: "watch", resource: "customresourcedefinitions.apiextensions.k8s.io"},
		{verb: "patch", resource: "validatingwebhookconfigurations.admissionregistration.k8s.io", name: install.ConfigurationName},
		{verb: "patch", resource: "mutatingwebhookconfigurations.admissionregistration.k8s.io", name: install.ConfigurationName},
		{verb: "update", resource: "secrets", namespace: o.Namespace, name: webhook.SecretName},
	}
	if o.LeaderElect {
		rights = append(rights, right{verb: "update", resource: "leases.coordination.k8s.io", namespace: o.Namespace, name: install.ConfigurationName})
	}
	for _, feature := range o.Features {
		resources := map[string][]string{
			"hooks": {"hooks", "hookruns", "localhooks"}, "pause": {"pauses"}, "report": {"profiles"},
			"reconcilers": {"reconcilers"}, "machines": {"interlockmachines", "machinedrivers"},
		}[feature]
		for _, resource := range resources {
			resource += ".interlock.dev"
			rights = append(rights, right{verb: "list", resource: resource}, right{verb: "update", resource: resource, subresource: "status"})
		}
	}
	return rights
}

// adminRights are rights that make the operator's account as good as an administrator's.
var adminRights = []right{
	{verb: "get", resource: "secrets"},
	{verb: "list", resource: "secrets"},
	{verb: "create", resource: "clusterrolebindings.rbac.authorization.k8s.io"},
}

func (d Doctor) checkRights(ctx context.Context) (summary string, found []Finding, err error) {
	namespace, _, err := serviceaccount.SplitUsername(d.operator.User)
	if err != nil {
		return "not checked: only a service account's groups can be known", nil, nil
	}
	subject := authorizationv1.SubjectAccessReviewSpec{User: d.operator.User, Groups: append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated)}
	lacking, err := d.rightsWhere(ctx, subject, needs(d.operator), false)
	if err != nil {
		return "", nil, err
	}
	if lacking != "" {
		found = append(found, Finding{
			State: Problem, Object: d.operator.User, Message: "it may not " + lacking,
			Cure: "put its roles and bindings back with `helm upgrade`, or by applying rbac.yaml",
		})
	}
	excess, err := d.rightsWhere(ctx, subject, adminRights, true)
	if excess != "" {
		found = append(found, Finding{
			State: Warning, Object: d.operator.User, Message: "in the whole cluster it may " + excess,
			Cure: "take that from the ClusterRoles that are bound or aggregated to it, unless a Hook or Reconciler needs it",
		})
	}
	return d.operator.User + " has what its features need", found, err
}

// rightsWhere names the rights that the operator has, or with allowed false, those that it lacks.
func (d Doctor) rightsWhere(ctx context.Context, subject authorizationv1.SubjectAccessReviewSpec, rights []right, allowed bool) (string, error) {
	var names []string
	for _, r := range rights {
		resource := schema.ParseGroupResource(r.resource)
		review := &authorizationv1.SubjectAccessReview{Spec: subject}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: r.verb, Group: resource.Group, Resource: resource.Resource, Subresource: r.subresource, Namespace: r.namespace, Name: r.name,
		}
		if err := d.Client.Create(ctx, review); err != nil {
			return "", fmt.Errorf("asking for the operator's rights: %w", err)
		}
		if review.Status.Allowed == allowed {
			names = append(names, r.String())
		}
	}
	return strings.Join(names, ", "), nil
}
