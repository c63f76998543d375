package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/condition"
)

const bootstrapKey = "value"

// bootstrap returns the instance's user data, or what its creation waits for.
func (p *pass) bootstrap(ctx context.Context) ([]byte, *condition.Problem, error) {
	key := client.ObjectKey{Namespace: p.machine.Namespace, Name: p.machine.Spec.BootstrapSecretName}
	if underClusterAPI(p.machine) {
		name, problem, err := p.bootstrapOfOwner(ctx)
		if problem != nil || err != nil {
			return nil, problem, err
		}
		key.Name = name
	}
	switch {
	case key.Name == "":
		return nil, nil, nil
	case len(validation.IsDNS1123Subdomain(key.Name)) > 0:
		return nil, condition.Problemf(reasonNoBootstrap, "%q cannot be the name of a Secret; name one in namespace %s", key.Name, key.Namespace), nil
	case key.Namespace == p.c.secrets.Namespace:
		return nil, condition.Problemf(reasonForbidden, "the Secrets of namespace %s are the operator's own; make the machine in another", key.Namespace), nil
	}
	var secret corev1.Secret
	switch err := p.c.live.Get(ctx, key, &secret); {
	case apierrors.IsForbidden(err):
		return nil, condition.Problemf(reasonForbidden, `the operator may not read Secret %s; in that namespace, bind ClusterRole interlock-bootstrap-reader to it, `+
			`or a Role with the rule {apiGroups: [""], resources: [secrets], verbs: [get]}`, key), nil
	case client.IgnoreNotFound(err) != nil:
		return nil, nil, fmt.Errorf("reading Secret %s: %w", key, err)
	case len(secret.Data[bootstrapKey]) == 0:
		return nil, condition.Problemf(reasonNoBootstrap, "waiting for Secret %s to exist, with the user data under key %q", key, bootstrapKey), nil
	}
	return secret.Data[bootstrapKey], nil, nil
}
