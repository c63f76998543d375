package hookrun

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
)

const (
	// maxUndelivered is how many expired runs wait for a consumer that is down. The namespaces share it evenly.
	maxUndelivered = 5_000
	// A trimmed run keeps this much of its diff, and the names of this many objects of its release.
	trimmedDiff, trimmedObjects = 2 << 10, 20
)

// Retention says how long runs are kept after Expired would collect them.
type Retention struct {
	// KeepFor and PerNamespace bound the runs that the history is made of.
	KeepFor      time.Duration
	PerNamespace int
	// History is set if there is a consumer of that name.
	History bool
}

// InHistory reports whether people have had a hand in run: by a decision, a bypass or a Waiver.
func InHistory(run *v1alpha1.HookRun) bool {
	return Decided(run) || run.Spec.Bypass != "" || len(run.Status.Waivers) > 0
}

// Collection is what to do with the runs, in this order.
type Collection struct {
	// Cuts has, for the name of a run that stays, the end of the latest of its namespace's history that goes.
	Cuts         map[string]time.Time
	Delete, Trim []*v1alpha1.HookRun
	// Undelivered counts those of Delete that a consumer has yet to hear of.
	Undelivered int
}

// Collect spares, of the expired runs, the history and those that a consumer has yet to hear of.
func (r Retention) Collect(runs []v1alpha1.HookRun, expired []*v1alpha1.HookRun, now time.Time) Collection {
	var inHistory, undelivered []*v1alpha1.HookRun
	young := func(run *v1alpha1.HookRun) bool { return now.Sub(endOf(run)) < r.KeepFor }
	for i := range runs {
		if InHistory(&runs[i]) {
			inHistory = append(inHistory, &runs[i])
		}
	}
	history, spared := newestByShare(inHistory), map[string]bool{}
	for _, runs := range history {
		for _, run := range runs[:min(len(runs), r.PerNamespace)] {
			spared[run.Name] = young(run)
		}
	}
	for _, run := range expired {
		if !spared[run.Name] && young(run) && r.isOwed(run) {
			undelivered = append(undelivered, run)
		}
	}
	waiting := newestByShare(undelivered)
	var counts []int
	for runs := range maps.Values(waiting) {
		counts = append(counts, len(runs))
	}
	share := evenShare(counts, maxUndelivered)
	for _, runs := range waiting {
		for _, run := range runs[:min(len(runs), share)] {
			spared[run.Name] = true
		}
	}

	c, deleted := Collection{Cuts: map[string]time.Time{}}, map[string]bool{}
	for _, run := range expired {
		if spared[run.Name] {
			if ChangeOf(&run.Spec).Size > 0 {
				c.Trim = append(c.Trim, run)
			}
			continue
		}
		c.Delete, deleted[run.Name] = append(c.Delete, run), true
		if r.isOwed(run) {
			c.Undelivered++
		}
	}
	for _, runs := range history {
		var cut time.Time
		var oldest string
		for _, run := range runs {
			if !deleted[run.Name] {
				oldest = run.Name
			} else if cut = later(cut, endOf(run)); run.Status.HistoryCut != nil {
				cut = later(cut, run.Status.HistoryCut.Time)
			}
		}
		if oldest != "" && !cut.IsZero() {
			c.Cuts[oldest] = cut
		}
	}
	return c
}

func (r Retention) isOwed(run *v1alpha1.HookRun) bool {
	return owesTargets(run) || r.History && len(Owed(run, History)) > 0
}

// endOf is a run's start while it has no end.
func endOf(run *v1alpha1.HookRun) time.Time {
	return cmp.Or(run.Status.CompletedAt, &run.CreationTimestamp).Time
}

func newestByShare(runs []*v1alpha1.HookRun) map[string][]*v1alpha1.HookRun {
	slices.SortFunc(runs, func(a, b *v1alpha1.HookRun) int { return cmp.Or(endOf(b).Compare(endOf(a)), Compare(*b, *a)) })
	shares := map[string][]*v1alpha1.HookRun{}
	for _, run := range runs {
		shares[ShareOf(&run.Spec)] = append(shares[ShareOf(&run.Spec)], run)
	}
	return shares
}

// DiffOf returns the diff of a run for one object. That of a create is not stored, since the patch has the whole object.
func DiffOf(spec *v1alpha1.HookRunSpec) string {
	c := ChangeOf(spec)
	if spec.Event == v1alpha1.BeforeCreate && c.Patch != nil {
		if object, err := change.Decode(*c.Patch); err == nil {
			return change.Diff(nil, object)
		}
	}
	return c.Diff
}

// Trimmed returns what is kept of the whole change in spec, once its run is only a record.
func Trimmed(spec *v1alpha1.HookRunSpec) *v1alpha1.RunChange {
	c := spec.Change.DeepCopy()
	c.Diff, _ = change.FirstLines(DiffOf(spec), trimmedDiff)
	c.Fields, c.Patch, c.Revert, c.Objects, c.Size, c.Trimmed = nil, nil, nil, c.Objects[:min(len(c.Objects), trimmedObjects)], 0, true
	for i, object := range c.Objects {
		diff, cut := change.FirstLines(object.Diff, trimmedDiff/len(c.Objects))
		c.Objects[i].Diff, c.Objects[i].Truncated, c.Objects[i].Digest = diff, object.Truncated || cut, ""
	}
	return c
}
