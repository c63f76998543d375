package hookrun

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	// KeepFor is how long a finished run is kept as a record.
	KeepFor = 24 * time.Hour
	// largeChange is the size from which a run counts against a budget of bytes, and is not kept as a record.
	largeChange = 16 << 10
)

// BulkOf is the size of a run's change if that is large, and else zero.
func BulkOf(spec *v1alpha1.HookRunSpec) int64 {
	if size := ChangeOf(spec).Size; size > largeChange {
		return size
	}
	return 0
}

// InForce reports whether run is open, or has a refusal or any Hook's pass that has not lapsed.
func InForce(run *v1alpha1.HookRun, together []Period, now time.Time) bool {
	if !Passed(run) {
		return Stands(run, now) || Undecided(run)
	}
	_, last := lapses(run, together)
	return now.Before(last) || UnderWay(run, now)
}

// Expired returns the runs to delete, of those that are no longer in force: the old, the large, and all beyond limit.
// The limit takes from the namespaces that have the most, so a busy one cannot push out another's records.
func Expired(runs []v1alpha1.HookRun, now time.Time, limit int) (doomed []*v1alpha1.HookRun) {
	together := periodsByDeletion(runs)
	lapsed := map[string][]*v1alpha1.HookRun{}
	for i := range runs {
		run := &runs[i]
		// Until the hour is over, the next run could get this one's name, and a subscriber would take it for done.
		needed := InForce(run, together[DeletedWith(&run.Spec)], now) || now.Truncate(nameInterval).Equal(run.CreationTimestamp.Truncate(nameInterval))
		switch {
		case run.Status.CompletedAt == nil, needed && !OnlyRecords(&run.Spec):
		case now.Sub(run.Status.CompletedAt.Time) >= KeepFor, BulkOf(&run.Spec) > 0:
			doomed = append(doomed, run)
		default:
			lapsed[ShareOf(&run.Spec)] = append(lapsed[ShareOf(&run.Spec)], run)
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
	case InHistory(run):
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
func periodsByDeletion(runs []v1alpha1.HookRun) map[types.UID][]Period {
	members := map[types.UID][]v1alpha1.HookRun{}
	for _, run := range runs {
		if uid := DeletedWith(&run.Spec); uid != "" {
			members[uid] = append(members[uid], run)
		}
	}
	periods := map[types.UID][]Period{}
	for uid, runs := range members {
		periods[uid] = PeriodsOf(runs...)
	}
	return periods
}

// DeletedWith is the UID of the namespace or CRD whose delete started a run, or empty.
func DeletedWith(spec *v1alpha1.HookRunSpec) types.UID {
	if spec.DeletedWith == nil {
		return ""
	}
	return spec.DeletedWith.UID
}
