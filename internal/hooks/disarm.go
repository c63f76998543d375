package hooks

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
)

// MarkDisarmed turns every Hook's Ready condition False, so that none claims to be in effect while
// no operator is there to say otherwise. It returns the Hooks' names.
func MarkDisarmed(ctx context.Context, c client.Client, note string) ([]string, error) {
	var list v1alpha1.HookList
	if err := c.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing Hooks: %w", err)
	}
	var marked []string
	for _, hook := range list.Items {
		patch := client.MergeFrom(hook.DeepCopy())
		meta.SetStatusCondition(&hook.Status.Conditions, condition.Ready(hook.Generation, condition.Disarmed(note), "", ""))
		if err := c.Status().Patch(ctx, &hook, patch); client.IgnoreNotFound(err) != nil {
			return marked, fmt.Errorf("updating the status of Hook %s: %w", hook.Name, err)
		}
		marked = append(marked, hook.Name)
	}
	return marked, nil
}
