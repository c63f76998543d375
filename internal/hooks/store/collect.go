package store

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/hooks/hookrun"
)

const (
	// maxLapsed is how many runs are kept only as a record. The namespaces share it evenly.
	maxLapsed    = 5_000
	collectEvery = time.Minute
)

// Collect deletes old runs until ctx ends.
func (s *Store) Collect(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, run := range hookrun.Expired(s.All(ctx), s.clock.Now(), maxLapsed) {
			// The precondition spares a run that a decision has just reopened.
			err := s.client.Delete(ctx, run.DeepCopy(), client.Preconditions{ResourceVersion: &run.ResourceVersion})
			if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot collect a finished run", "run", run.Name)
			}
		}
	}, collectEvery)
	return nil
}
