package query

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// Hooks returns all Hooks.
func Hooks(ctx context.Context, c client.Reader) ([]v1alpha1.Hook, error) {
	var list v1alpha1.HookList
	err := c.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; ask for a ClusterRoleBinding to the ClusterRole interlock-user", err)
	}
	return list.Items, listError("Hooks", err)
}

// LocalHooks returns those of a namespace, or of all if it is empty, in the form of Hooks. There are none where the
// operator is older than the kind.
func LocalHooks(ctx context.Context, c client.Reader, namespace string) (hooks []v1alpha1.Hook, _ error) {
	var list v1alpha1.LocalHookList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil && !isNotInstalled(err) {
		return nil, fmt.Errorf("listing LocalHooks: %w", err)
	}
	for _, local := range list.Items {
		hooks = append(hooks, v1alpha1.Hook(local))
	}
	return hooks, nil
}

// Waivers returns those of a namespace, or of all if it is empty, that have not expired.
func Waivers(ctx context.Context, c client.Reader, namespace string, now time.Time) ([]v1alpha1.Waiver, error) {
	var list v1alpha1.WaiverList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil && !isNotInstalled(err) {
		return nil, fmt.Errorf("listing Waivers: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(w v1alpha1.Waiver) bool {
		return w.DeletionTimestamp != nil || !now.Before(w.Status.ExpiresAt.Time)
	}), nil
}

func isNotInstalled(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }
