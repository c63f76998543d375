package hooks

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	keepFinishedFor = 24 * time.Hour
	// maxLapsed is how many runs are kept only as a record. The namespaces share it evenly.
	maxLapsed    = 5_000
	collectEvery = time.Minute
)

// collect deletes old runs until ctx ends.
func (c *cluster) collect(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		runs, _ := c.runs.list(ctx) // a synced cache does not fail
		for _, run := range expired(runs, time.Now(), maxLapsed) {
			// The precondition spares a run that a decision has just reopened.
			err := c.client.Delete(ctx, run.DeepCopy(), client.Preconditions{ResourceVersion: &run.ResourceVersion})
			if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot collect a finished run", "run", run.Name)
			}
		}
	}, collectEvery)
	return nil
}

// inForce reports whether run is open, or has a refusal or any Hook's pass that has not lapsed.
func inForce(run *v1alpha1.HookRun, together []period, now time.Time) bool {
	if !passed(run) {
		return Stands(run, now) || undecided(run)
	}
	_, last := lapses(run, together)
	return now.Before(last)
}

// expired returns the runs to delete, of those that are no longer in force: the old, the large, and all beyond limit.
// The limit takes from the namespaces that have the most, so a busy one cannot push out another's records.
func expired(runs []v1alpha1.HookRun, now time.Time, limit int) (doomed []*v1alpha1.HookRun) {
	together := periodsByDeletion(runs)
	lapsed := map[string][]*v1alpha1.HookRun{}
	for i := range runs {
		run := &runs[i]
		// Until the hour is over, the next run could get this one's name, and a subscriber would take it for done.
		needed := inForce(run, together[deletedWith(&run.Spec)], now) || now.Truncate(nameInterval).Equal(run.CreationTimestamp.Truncate(nameInterval))
		switch {
		case run.Status.CompletedAt == nil, needed && !onlyRecords(&run.Spec):
		case now.Sub(run.Status.CompletedAt.Time) >= keepFinishedFor, bulkOf(&run.Spec) > 0:
			doomed = append(doomed, run)
		default:
			lapsed[run.Spec.Object.Namespace] = append(lapsed[run.Spec.Object.Namespace], run)
		}
	}
	var counts []int
	for _, runs := range lapsed {
		counts = append(counts, len(runs))
	}
	share := evenShare(counts, limit)
	for _, runs := range lapsed {
		slices.SortFunc(runs, func(a, b *v1alpha1.HookRun) int {
			return cmp.Or(cmp.Compare(worth(b), worth(a)), b.Status.CompletedAt.Compare(a.Status.CompletedAt.Time))
		})
		doomed = append(doomed, runs[min(share, len(runs)):]...)
	}
	return doomed
}

// worth ranks records: what people did, then what subscribers did, then audits.
func worth(run *v1alpha1.HookRun) int {
	switch {
	case run.Spec.Bypass != "" || len(run.Spec.Decisions) > 0:
		return 2
	case run.Spec.Mode != v1alpha1.ModeAudit:
		return 1
	}
	return 0
}

// evenShare is the most that each may keep of its count, so that all together keep no more than limit.
func evenShare(counts []int, limit int) int {
	slices.Sort(counts)
	for i, count := range counts {
		if share := limit / (len(counts) - i); count > share {
			return share
		}
		limit -= count
	}
	return math.MaxInt
}

// periodsByDeletion returns the periods of the runs in each delete of a namespace or CRD, by that one's UID.
func periodsByDeletion(runs []v1alpha1.HookRun) map[types.UID][]period {
	members := map[types.UID][]v1alpha1.HookRun{}
	for _, run := range runs {
		if uid := deletedWith(&run.Spec); uid != "" {
			members[uid] = append(members[uid], run)
		}
	}
	periods := map[types.UID][]period{}
	for uid, runs := range members {
		periods[uid] = periodsOf(runs...)
	}
	return periods
}

func deletedWith(spec *v1alpha1.HookRunSpec) types.UID {
	if spec.DeletedWith == nil {
		return ""
	}
	return spec.DeletedWith.UID
}
