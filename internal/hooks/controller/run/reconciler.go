package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/controller/localrun"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
)

type reconciler struct {
	config  Config
	polls   *polls
	metrics *runMetrics
	// objectChecks limits the reads that only find out whether a held request still matters.
	objectChecks *rate.Limiter
	// replaced has, by run name, the resourceVersion that our last write replaced, until the cache moves on.
	replaced sync.Map
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stored := &v1alpha1.HookRun{}
	if err := r.config.Client.Get(ctx, request.NamespacedName, stored); err != nil {
		r.polls.forget(request.Name)
		r.replaced.Delete(request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if version, _ := r.replaced.Load(request.Name); version == stored.ResourceVersion {
		return reconcile.Result{}, nil // our own write is on its way
	}
	r.replaced.Delete(request.Name)
	// Before the deadlines apply: a decision that was made in time counts, however late the operator sees it.
	if relayed, err := localrun.Relay(ctx, r.config.Client, stored); relayed {
		if apierrors.IsConflict(err) {
			err = nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(err) // the change to the run brings us back
	}

	run, now := stored.DeepCopy(), r.config.Clock.Now()
	var err error
	if hookrun.IsOpen(run) || hookrun.Undecided(run) {
		err = r.advance(ctx, run, now)
	} else if needsWaking(run, now) {
		err = r.wake(ctx, run)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if grace := r.polls.grace(run); stored.Status.Phase == "" && hookrun.Running(run) && grace > 0 {
		return reconcile.Result{RequeueAfter: grace}, nil
	}
	if hookrun.Unconfirmed(run) {
		r.confirmWrite(ctx, run, now)
	}
	hookrun.RecordTransitions(stored, run, now)
	if !equality.Semantic.DeepEqual(stored.Status, run.Status) {
		// An update, so that a verdict is never written over a decision that it has not seen.
		if err := r.config.Client.Status().Update(ctx, run); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, nil // that change brings us back
		} else if err != nil {
			return reconcile.Result{}, fmt.Errorf("recording the status of HookRun %s: %w", run.Name, err)
		}
		if run.ResourceVersion != stored.ResourceVersion {
			r.replaced.Store(run.Name, stored.ResourceVersion)
		}
		r.announce(stored, run)
		r.metrics.observe(stored, run)
	}
	r.polls.sync(run, now)

	if hookrun.Unconfirmed(run) {
		return reconcile.Result{RequeueAfter: max(now.Sub(run.Status.Admission.Time.Time)/2, time.Second)}, nil
	} else if !hookrun.IsOpen(run) {
		return reconcile.Result{}, nil
	}
	check := min(max(now.Sub(run.CreationTimestamp.Time)/4, minObjectCheck), maxObjectCheck)
	if deadline := hookrun.Deadline(run); !deadline.IsZero() {
		check = max(min(check, deadline.Sub(r.config.Clock.Now())), time.Millisecond)
	}
	return reconcile.Result{RequeueAfter: check}, nil
}

// advance gathers the facts about an open run, and applies them to its status.
func (r *reconciler) advance(ctx context.Context, run *v1alpha1.HookRun, now time.Time) error {
	if hookrun.OnlyRecords(&run.Spec) {
		hookrun.Advance(run, nil, now)
		return nil
	}
	if awaitsHooks(run) {
		if err := r.assignHooks(ctx, run); err != nil || hookrun.Final(run) {
			return err
		}
	}
	if why, message, err := r.obsolete(ctx, run, now); err != nil {
		return err
	} else if why != "" {
		hookrun.Cancel(run, why, message, now)
		return nil
	}
	reports, err := r.withdrawnHooks(ctx, run)
	if err != nil {
		return err
	}
	if hookrun.IsOpen(run) {
		hookrun.Waive(run, r.config.Runs.Complete(ctx, hookrun.Request{HookRunSpec: run.Spec}), now)
	}
	if run.Status.Phase == "" {
		// The first subscribers are called before anything is written: a quick one then costs one write, not two.
		// Later ones are called only once it is on record that those before them have finished.
		began := r.polls.began(run, now)
		hookrun.Advance(run, reports, began)
		r.polls.sync(run, began)
	}
	r.polls.addReports(run, reports)
	r.addOverdueJobs(ctx, run, reports, now)
	hookrun.Advance(run, reports, now)
	return r.askForDryRuns(ctx, run)
}

// withdrawnHooks reports the run's Hooks that no longer exist, or no longer hold its event.
func (r *reconciler) withdrawnHooks(ctx context.Context, run *v1alpha1.HookRun) (map[string]hookrun.Report, error) {
	reports := map[string]hookrun.Report{}
	for _, part := range hookrun.HooksIn(run, func(s hookrun.State) bool { return !s.Passes() }) {
		hook, err := r.config.Hooks.Of(ctx, &run.Spec, part)
		if err == nil && !hook.TakesPart(&run.Spec) {
			hook, err = r.config.Hooks.Live(ctx, &run.Spec, part)
		}
		switch {
		case errors.Is(err, lookup.ErrDeleted):
			reports[part.Name] = hookrun.Report{State: hookrun.HookDeleted, Message: err.Error()}
		case err != nil:
			return nil, err
		case !hook.TakesPart(&run.Spec):
			reports[part.Name] = hookrun.Report{State: hookrun.HookDeleted, Message: "the Hook no longer holds this event"}
		}
	}
	return reports, nil
}

// addOverdueJobs looks once more at the Jobs whose time is up, since they may have ended while the operator was down.
func (r *reconciler) addOverdueJobs(ctx context.Context, run *v1alpha1.HookRun, reports map[string]hookrun.Report, now time.Time) {
	for _, hook := range hookrun.HooksIn(run, hookrun.Is(hookrun.Waiting)) {
		step := hookrun.StepOf(run, hook.Name)
		if step.Job.UID == "" || now.Before(step.Deadline.Time) || !reports[hook.Name].State.Open() {
			continue
		}
		// An error leaves the step to its deadline.
		if report, err := r.config.Subscribers.Jobs.LastReport(ctx, step.Job); err == nil {
			reports[hook.Name] = report
		}
	}
}
