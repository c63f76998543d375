package hooks

import (
	"context"
	"slices"
	"time"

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
	runs, err := r.joinAll(ctx, subjects)
	if err != nil || r.guard.audit {
		return allow(), err
	}
	if slices.ContainsFunc(runs, func(run *v1alpha1.HookRun) bool { return !passed(run) }) {
		r.startSiblings(ctx)
		if r.patient && r.openCalls.TryAcquire(1) {
			defer r.openCalls.Release(1)
			r.await(ctx, runs)
		}
	}
	return r.answer(runs, time.Now()), nil
}

// await keeps runs up to date until there is no point in waiting longer.
func (r *request) await(ctx context.Context, runs []*v1alpha1.HookRun) {
	ctx, cancel := context.WithDeadline(ctx, r.arrived.Add(keepOpen))
	defer cancel()
	answerable := func(run *v1alpha1.HookRun) bool {
		return passed(run) || refusing(run) || run.Status.Cancelled != "" || needsPerson(Preview(run, time.Now()))
	}
	for i := range runs {
		if runs[i] = r.runs.follow(ctx, runs[i], answerable); !passed(runs[i]) {
			return
		}
	}
}

// startSiblings spares a terminating namespace from running its hooks one by one: its controller deletes
// by collection, which stops at the first object held. Other collection deletes do not show us their
// selector, so there we cannot know the siblings, and must not run hooks on objects that will stay.
func (r *request) startSiblings(ctx context.Context) {
	if r.door != deleteDoor || r.review.Name != "" || r.review.Namespace == "" {
		return
	}
	ns, err := r.namespace(ctx, r.review.Namespace)
	var siblings []subject
	if ns.terminating {
		siblings, err = r.contained(ctx, r.review.Namespace)
	}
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
