package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/routes"
)

const (
	// maxLapsed is how many runs are kept only as a record. The namespaces share it evenly.
	maxLapsed    = 5_000
	collectEvery = time.Minute
)

// Collect deletes and trims old runs until ctx ends.
func (s *Store) Collect(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.collect(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot collect finished runs")
		}
	}, collectEvery)
	return nil
}

func (s *Store) collect(ctx context.Context) error {
	runs, now := s.All(ctx), s.clock.Now()
	c := s.Retention.Collect(runs, hookrun.Expired(runs, now, maxLapsed), now)
	// First, so that the history never seems whole when it is not.
	for name, cut := range c.Cuts {
		run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: name}}
		patch := client.MergeFrom(run.DeepCopy())
		run.Status.HistoryCut = &metav1.Time{Time: cut}
		if err := s.client.Status().Patch(ctx, run, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("noting on run %s that the history is cut: %w", name, err)
		}
	}
	var first error
	for _, run := range c.Delete {
		// The precondition spares a run that a decision has just reopened.
		err := s.client.Delete(ctx, run.DeepCopy(), client.Preconditions{ResourceVersion: &run.ResourceVersion})
		first = cmp.Or(first, client.IgnoreNotFound(err))
	}
	for _, run := range c.Trim {
		first = cmp.Or(first, client.IgnoreNotFound(s.trim(ctx, run)))
	}
	if c.Undelivered > 0 {
		first = errors.Join(first, fmt.Errorf("%d runs were collected that a target or the history's URL had not heard of", c.Undelivered))
	}
	return first
}

func (s *Store) trim(ctx context.Context, cached *v1alpha1.HookRun) error {
	run := &v1alpha1.HookRun{}
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(cached), run); err != nil || run.UID != cached.UID || run.Generation != cached.Generation {
		return err // a decision may have reopened it
	}
	patch := client.MergeFromWithOptions(run.DeepCopy(), client.MergeFromWithOptimisticLock{})
	run.Spec.Change = hookrun.Trimmed(&run.Spec)
	return s.client.Patch(ctx, run, patch, client.FieldOwner(routes.RelayManager))
}
