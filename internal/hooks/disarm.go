package hooks

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/install"
)

// MarkDisarmed turns the Ready condition of every Hook and LocalHook False, so that none claims to be in effect while
// no operator is there to say otherwise. It returns their names.
func MarkDisarmed(ctx context.Context, c client.Client, note string) (marked []string, _ error) {
	hooks, errHooks := query.Hooks(ctx, c)
	if errors.Is(errHooks, install.ErrNotInstalled) {
		return nil, nil
	}
	local, errLocal := query.LocalHooks(ctx, c, "")
	for _, hook := range append(hooks, local...) {
		id := client.ObjectKeyFromObject(&hook)
		patch := client.MergeFrom(lookup.Stored(id, hook.DeepCopy()))
		meta.SetStatusCondition(&hook.Status.Conditions, condition.Ready(hook.Generation, condition.Disarmed(note), "", ""))
		name := strings.TrimPrefix(id.String(), "/")
		if err := c.Status().Patch(ctx, lookup.Stored(id, &hook), patch); client.IgnoreNotFound(err) != nil {
			return marked, fmt.Errorf("updating the status of Hook %s: %w", name, err)
		}
		marked = append(marked, name)
	}
	return marked, errors.Join(errHooks, errLocal)
}
