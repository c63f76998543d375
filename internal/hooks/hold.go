package hooks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
)

// hold starts or joins the subjects' runs, gives them a few seconds if the client can wait, and answers by their status.
func (r *request) hold(ctx context.Context, subjects []subject) (webhook.Response, error) {
	if len(subjects) == 0 || r.guard.audit && r.dryRun() {
		return allow(), nil
	} else if r.dryRun() {
		return r.wouldHold(subjects), nil
	}
	for {
		runs, err := r.joinAll(ctx, subjects)
		if err != nil || r.guard.audit {
			return allow(), err
		}
		if !allPassed(runs) {
			r.startSiblings(ctx)
			if r.await(ctx, runs) && r.anyLapsed(ctx, subjects, runs) {
				continue // one step's pass lapsed while we waited for another
			}
		}
		if i := slices.IndexFunc(runs, func(run *v1alpha1.HookRun) bool { return stalled(run, time.Now()) }); i >= 0 && !slices.ContainsFunc(runs, refusing) {
			return webhook.Response{}, fmt.Errorf("the operator has not moved run %s on, although its deadline has passed; see its log", runs[i].Name)
		}
		if allPassed(runs) {
			err = r.recordAdmission(ctx, subjects, runs)
		} else {
			r.nearMiss = r.findNearMiss(ctx, subjects, runs)
		}
		return r.answer(runs, time.Now()), err
	}
}

func allPassed(runs []*v1alpha1.HookRun) bool {
	return !slices.ContainsFunc(runs, func(run *v1alpha1.HookRun) bool { return !passed(run) })
}

// await keeps runs up to date until there is no point in waiting longer, and reports whether all have passed.
func (r *request) await(ctx context.Context, runs []*v1alpha1.HookRun) bool {
	if !r.patient || !r.openCalls.TryAcquire(1) {
		return false
	}
	defer r.openCalls.Release(1)
	ctx, cancel := context.WithDeadline(ctx, r.arrived.Add(keepOpen))
	defer cancel()
	answerable := func(run *v1alpha1.HookRun) bool {
		return passed(run) || refusing(run) || run.Status.Cancelled != "" || needsPerson(Preview(run, time.Now()))
	}
	for i := range runs {
		if runs[i] = r.runs.follow(ctx, runs[i], answerable); !passed(runs[i]) {
			return false
		}
	}
	return true
}

func (r *request) anyLapsed(ctx context.Context, subjects []subject, runs []*v1alpha1.HookRun) bool {
	r.ageTogether(ctx, subjects)
	for i, s := range subjects {
		if r.withUnmet(ctx, s, *runs[i]).hasLapsed(runs[i], time.Now()) {
			return true
		}
	}
	return false
}

// stalled reports whether run is still running well after its deadline, as when its status cannot be written.
// That is an outage, so the failure policy must apply.
func stalled(run *v1alpha1.HookRun, now time.Time) bool {
	if run.Status.Phase == "" {
		run = Preview(run, run.CreationTimestamp.Time)
	}
	deadline := Deadline(run)
	return Running(run) && !deadline.IsZero() && now.Sub(deadline) > stalledAfter
}

// stalledAfter outlasts a change of leader.
const stalledAfter = 30 * time.Second

// recordAdmission notes on the runs of an update that their pass has been used.
func (r *request) recordAdmission(ctx context.Context, subjects []subject, runs []*v1alpha1.HookRun) error {
	for i, run := range runs {
		if !judgesChange(run.Spec.Event) || run.Status.AdmittedGeneration != nil {
			continue
		}
		used := run.DeepCopy()
		used.Status.AdmittedGeneration = &subjects[i].Object.Generation
		if err := r.client.Status().Patch(ctx, used, client.MergeFrom(run)); err != nil {
			return fmt.Errorf("recording the use of run %s: %w", run.Name, err)
		}
	}
	return nil
}

// findNearMiss says how a held write differs from one that has passed, if it seems to be a repeat of that.
func (r *request) findNearMiss(ctx context.Context, subjects []subject, runs []*v1alpha1.HookRun) string {
	i := slices.IndexFunc(runs, Running)
	if i < 0 || subjects[i].Change == nil || subjects[i].Change.Generated {
		return ""
	}
	earlier, _ := r.runsFor(ctx, subjects[i], time.Now()) // it only adds to a message
	return nearMiss(earlier, subjects[i], time.Now())
}

// startSiblings spares a terminating namespace from running its hooks one by one: its controller deletes
// by collection, which stops at the first object held. Other collection deletes do not show us their
// selector, so there we cannot know the siblings, and must not run hooks on objects that will stay.
func (r *request) startSiblings(ctx context.Context) {
	if r.door != deleteDoor || r.review.Name != "" || r.deletion == nil {
		return
	}
	siblings, err := r.contained(ctx, r.review.Namespace)
	if err == nil {
		_, err = r.joinAll(ctx, siblings)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "The hooks in a terminating namespace will run one by one")
	}
}

func passed(run *v1alpha1.HookRun) bool { return run.Status.Phase == v1alpha1.PhasePassed }

func refusing(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.Cancelled == "" && !undecided(run)
}

func needsPerson(run *v1alpha1.HookRun) bool {
	return slices.ContainsFunc(hooksIn(run, is(waiting)), isApproval)
}
