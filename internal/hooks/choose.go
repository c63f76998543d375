package hooks

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
)

// A requester that keeps changing its mind must neither starve nor start runs without end.
const (
	// freeRuns is how many runs may follow each other from one state of an object, within restlessFor.
	freeRuns    = 3
	restlessFor = 10 * time.Minute
	// Past those, one run starts in each pace, and a controller's only once the last has ended.
	pace = 10 * time.Second
	// maxGenerated is how many runs the creates of one owner may have open, or start within a pace.
	maxGenerated = 16
)

// subject is the run that an event on an object needs.
type subject struct {
	v1alpha1.HookRunSpec
	// others are the Hooks of the same kind that are known not to select the object.
	others []v1alpha1.RunHook
	// byController is set if the requester is a controller, which will ask again whatever it is told.
	byController bool

	// object is what an until sees, as it came with the request. It is nil where there is no request.
	object *unstructured.Unstructured
	// ignored has the paths of those changed fields whose value may differ from a run's.
	ignored sets.Set[string]
	// unmet names the Hooks whose pass would rest on something that is not true at this moment.
	unmet []string
	// together has the steps of all runs in the same delete of a namespace or CRD, if the request is part of one.
	together []period
	// acceptedAt is when that delete was accepted, and zero until then.
	acceptedAt time.Time
}

// busyError is why no run can start just now. It passes by itself.
type busyError struct{ error }

func busyf(format string, args ...any) error { return busyError{fmt.Errorf(format, args...)} }

// choose returns the run that answers s, or nil if s is to start the next. runs are those of its key, oldest first.
func choose(runs []v1alpha1.HookRun, s subject, now time.Time) (*v1alpha1.HookRun, error) {
	var chosen *v1alpha1.HookRun
	for i := range runs {
		run := &runs[i]
		if (i == len(runs)-1 || outlivesSuccessors(run)) && serves(run, s, now) && !s.isOutdated(runs, i) && (chosen == nil || weight(run) >= weight(chosen)) {
			chosen = run
		}
	}
	switch {
	case chosen != nil:
		return chosen.DeepCopy(), nil
	case s.Change == nil || s.Bypass != "" || len(runs) == 0:
		return nil, nil
	case passed(&runs[len(runs)-1]) && s.asksAs(&runs[len(runs)-1]): // the request is the same, and only a pass has lapsed
		return nil, nil
	case s.Change.Generated:
		return nil, crowded(runs, now)
	}
	return nil, restless(runs, s, now)
}

// askedAgain reports whether a run after runs[i] has asked hook to work again for the request of s. That run was started
// because the earlier work no longer held, as when a Pod has written to a claim since its backup.
func (s subject) askedAgain(runs []v1alpha1.HookRun, i int, hook v1alpha1.RunHook) bool {
	return works(hook) && slices.ContainsFunc(runs[i+1:], func(later v1alpha1.HookRun) bool {
		j := slices.IndexFunc(later.Spec.Hooks, sameAs(hook))
		return j >= 0 && later.Spec.Hooks[j].CarriedOver == nil && s.asksAs(&later)
	})
}

func (s subject) isOutdated(runs []v1alpha1.HookRun, i int) bool {
	return passed(&runs[i]) && slices.ContainsFunc(s.Hooks, func(hook v1alpha1.RunHook) bool { return s.askedAgain(runs, i, hook) })
}

// outlivesSuccessors keeps the verdict on one request while another is being asked for.
func outlivesSuccessors(run *v1alpha1.HookRun) bool {
	if run.Spec.Event == v1alpha1.AfterReady {
		return false
	}
	return changeIn(&run.Spec).Generated || passed(run) || refusing(run) && !Stored(&run.Spec)
}

// weight lets a refusal of this very change beat the pass of a larger one.
func weight(run *v1alpha1.HookRun) int {
	switch {
	case refusing(run):
		return 2
	case passed(run):
		return 1
	}
	return 0
}

// serves reports whether run answers a request for s made now.
func serves(run *v1alpha1.HookRun, s subject, now time.Time) bool {
	in := func(hooks []v1alpha1.RunHook) func(v1alpha1.RunHook) bool {
		return func(hook v1alpha1.RunHook) bool { return slices.ContainsFunc(hooks, sameAs(hook)) }
	}
	if run.Status.Cancelled != "" {
		return false
	}
	if run.Status.Phase == "" || undecided(run) {
		run = Preview(run, now)
	}
	switch {
	case run.Status.Phase == v1alpha1.PhaseRefused:
		return (Stands(run, now) || Stored(&run.Spec)) && s.isRefusedBy(run) && slices.ContainsFunc(hooksIn(run, state.refuses), in(s.Hooks))
	case !s.asksAs(run), passed(run) && s.hasLapsed(run, now):
		return false
	case Running(run) && slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.Approvers < s.approversOf(hook) }):
		return false
	case Running(run) && mustBeUnused(&run.Spec) && !mustBeUnused(&s.HookRunSpec):
		return false // it may be waiting for a Pod that only this delete of the namespace would stop
	}
	asked := in(hooksIn(run, func(s state) bool { return s != withdrawn }))
	return !slices.ContainsFunc(s.Hooks, func(h v1alpha1.RunHook) bool { return !asked(h) }) &&
		!slices.ContainsFunc(hooksIn(run, state.open), in(s.others))
}

// asksAs reports whether s is the request that run is for, perhaps after a change elsewhere in the object.
func (s subject) asksAs(run *v1alpha1.HookRun) bool {
	had, want := changeIn(&run.Spec), changeIn(&s.HookRunSpec)
	// Our own hold raises the generation of what is stored, and a move takes the object as it is by then.
	sameGeneration := Stored(&run.Spec) || s.Event == v1alpha1.BeforeMove || run.Spec.Object.Generation == s.Object.Generation
	switch {
	case !covers(had.Replicas, want.Replicas, s.byController):
		return false
	case sameGeneration && had.Base == want.Base && had.Digest == want.Digest:
		return true
	case s.ContentDigest != "":
		return s.ContentDigest == run.Spec.ContentDigest
	case run.Status.AdmittedGeneration != nil && s.Object.Generation > *run.Status.AdmittedGeneration+1:
		// It takes two generations to make a change and undo it. After one, the admitted write has only lost a race.
		return false
	}
	d := compareFields(had.Fields, want.Fields, s.ignored)
	return d.asksTheSame() && !d.overwritten
}

// approversOf is how many people s needs for hook, if that is more than one.
func (s subject) approversOf(hook v1alpha1.RunHook) int32 {
	if i := slices.IndexFunc(s.Hooks, sameAs(hook)); i >= 0 {
		return s.Hooks[i].Approvers
	}
	return 0
}

// isRefusedBy reports whether s asks for what run has refused. Editing the object does not lift a refusal.
func (s subject) isRefusedBy(run *v1alpha1.HookRun) bool {
	had, want := changeIn(&run.Spec), changeIn(&s.HookRunSpec)
	return covers(had.Replicas, want.Replicas, false) && (had.Base == want.Base || !Stored(&run.Spec)) &&
		(had.Digest == want.Digest || compareFields(had.Fields, want.Fields, s.ignored).asksTheSame())
}

// nearMiss explains how s differs from the latest unused pass that it seems to repeat, if there is one.
func nearMiss(runs []v1alpha1.HookRun, s subject, now time.Time) string {
	for i := range slices.Backward(runs) {
		run := &runs[i]
		if !passed(run) || run.Status.AdmittedGeneration != nil || !inForce(run, nil, now) {
			continue
		}
		if d := compareFields(changeIn(&run.Spec).Fields, changeIn(&s.HookRunSpec).Fields, s.ignored); d.shared > 0 && !d.overwritten && !d.asksTheSame() {
			return d.explain(run.Name)
		}
	}
	return ""
}

func changeIn(spec *v1alpha1.HookRunSpec) v1alpha1.RunChange {
	if spec.Change == nil {
		return v1alpha1.RunChange{}
	}
	return *spec.Change
}

// covers reports whether scaling as had includes scaling as want. An autoscaler seldom asks for the same count
// twice, so for a controller a shorter step in the same direction will do.
func covers(had, want *v1alpha1.Replicas, orShorter bool) bool {
	if had == nil || want == nil {
		return had == want
	}
	return *had == *want || orShorter && had.From == want.From &&
		direction(want.From, want.To) == direction(had.From, had.To) && direction(want.To, had.To) == direction(had.From, had.To)
}

// restless says why s may not supersede the latest run yet, if so.
func restless(runs []v1alpha1.HookRun, s subject, now time.Time) error {
	latest, tries := &runs[len(runs)-1], 0
	for i := len(runs) - 1; i >= 0 && tries < freeRuns; i-- {
		run := &runs[i]
		if changeIn(&run.Spec).Base != s.Change.Base || latest.CreationTimestamp.Sub(run.CreationTimestamp.Time) > restlessFor ||
			!Stored(&run.Spec) && run.Spec.Object.Generation != s.Object.Generation {
			break
		}
		tries++
	}
	switch {
	case tries < freeRuns:
	// People approve whatever run they find, so they cannot be starved, and may be waiting for a corrected change.
	case s.byController && Running(latest) && (!needsPerson(latest) || now.Sub(latest.CreationTimestamp.Time) < restlessFor):
		return busyf("the requested change keeps changing, so run %s, for an earlier one, is not superseded; see `interlock runs %[1]s`", latest.Name)
	case now.Sub(latest.CreationTimestamp.Time) < pace:
		return busyf("the requested change keeps changing, so a new run starts at most every %s", pace)
	}
	return nil
}

// crowded is restless for creates by generateName. Their runs go side by side, since one owner may want several
// different objects.
func crowded(runs []v1alpha1.HookRun, now time.Time) error {
	active := 0
	for i := range runs {
		if Running(&runs[i]) || now.Sub(runs[i].CreationTimestamp.Time) < pace {
			active++
		}
	}
	if active >= maxGenerated {
		return busyf("%d runs for other objects of its owner are open or have just begun, which is the limit", maxGenerated)
	}
	return nil
}
