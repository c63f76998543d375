package hooks

import (
	"context"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
)

// subscriberProblem says why hook's subscriber cannot work, if that can be known beforehand.
func (c *cluster) subscriberProblem(ctx context.Context, hook *v1alpha1.Hook) *condition.Problem {
	if hook.Spec.HTTP != nil {
		if _, err := c.endpointOf(ctx, hook.Spec.HTTP); err != nil {
			return condition.Problemf("InvalidSubscriber", "the subscriber cannot be called: %v", err)
		}
	}
	return nil
}
