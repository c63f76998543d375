package hooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	keepFinishedFor = 24 * time.Hour
	maxFinished     = 5_000
	collectEvery    = time.Minute
)

// collect deletes old runs until ctx ends.
func (c *cluster) collect(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		runs, _ := c.runs.list(ctx) // a synced cache does not fail
		for _, run := range expired(runs, time.Now(), maxFinished) {
			// The precondition spares a run that a decision has just reopened.
			err := c.client.Delete(ctx, run.DeepCopy(), client.Preconditions{ResourceVersion: &run.ResourceVersion})
			if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot collect a finished run", "run", run.Name)
			}
		}
	}, collectEvery)
	return nil
}

// expired returns the finished runs that are too old, beyond the cap, or large and lapsed. The cap takes those that
// still answer requests last, and the oldest first.
func expired(runs []v1alpha1.HookRun, now time.Time, limit int) []v1alpha1.HookRun {
	finished := slices.DeleteFunc(runs, func(run v1alpha1.HookRun) bool {
		return run.Status.CompletedAt == nil || undecided(&run) || Lasting(&run)
	})
	worth := func(run *v1alpha1.HookRun) int {
		switch {
		case Stands(run, now) && run.Spec.Mode != v1alpha1.ModeAudit:
			return 2
		case now.Sub(run.Status.CompletedAt.Time) < keepFinishedFor && bulkOf(&run.Spec) == 0:
			return 1
		}
		return 0
	}
	slices.SortFunc(finished, func(a, b v1alpha1.HookRun) int {
		return cmp.Or(cmp.Compare(worth(&a), worth(&b)), a.Status.CompletedAt.Compare(b.Status.CompletedAt.Time))
	})
	n := max(len(finished)-limit, 0)
	for n < len(finished) && worth(&finished[n]) == 0 {
		n++
	}
	return finished[:n]
}
