package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/examples"
	"interlock.dev/interlock/internal/operator/manifests"
)

// InstallOperatorRBAC does what an administrator would, and returns the operator's service account.
func (c *Cluster) InstallOperatorRBAC(ctx context.Context) (*Identity, error) {
	if !c.opts.Controllers {
		return nil, errors.New("the operator's ClusterRole is aggregated by a controller: start the sandbox with Options.Controllers")
	}
	rights, err := examples.Manifests.ReadFile("operator-rights.yaml")
	if err != nil {
		return nil, err
	}
	apply := c.Kubectl(ctx, "apply", "--server-side", "--validate=false", "-f", "-")
	apply.Stdin = bytes.NewReader(slices.Concat(manifests.RBAC, []byte("\n---\n"), rights))
	if out, err := apply.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("applying the operator's RBAC rules: %w\n%s", err, out)
	}
	if err := c.AwaitAggregatedRoles(ctx); err != nil {
		return nil, err
	}
	return c.ServiceAccount(ctx, "interlock-system", "interlock")
}

// AwaitAggregatedRoles waits until each aggregated ClusterRole has the rules of all that it selects.
// Call it after granting the operator a right.
func (c *Cluster) AwaitAggregatedRoles(ctx context.Context) error {
	return await(ctx, "aggregated ClusterRoles", func(ctx context.Context) error {
		roles, err := c.client.RbacV1().ClusterRoles().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, whole := range roles.Items {
			for _, part := range roles.Items {
				if selects(whole, part) && !includes(whole, part) {
					return fmt.Errorf("ClusterRole %s lacks the rules of %s", whole.Name, part.Name)
				}
			}
		}
		return nil
	})
}

func selects(whole, part rbacv1.ClusterRole) bool {
	return whole.AggregationRule != nil &&
		slices.ContainsFunc(whole.AggregationRule.ClusterRoleSelectors, func(s metav1.LabelSelector) bool {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			return err == nil && selector.Matches(labels.Set(part.Labels))
		})
}

func includes(whole, part rbacv1.ClusterRole) bool {
	for _, rule := range part.Rules {
		if !slices.ContainsFunc(whole.Rules, func(r rbacv1.PolicyRule) bool { return reflect.DeepEqual(r, rule) }) {
			return false
		}
	}
	return true
}
