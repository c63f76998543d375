package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// keepOpen is how long a person's call waits for its run. If the object changes meanwhile, the API server
// calls again within the same request, and gives up on the request after 34 seconds.
const keepOpen = 8 * time.Second

// answeredFor keeps the runs in which a called Hook has a part, and blames those Hooks for any error from here on.
func (r *request) answeredFor(wanted []hookrun.Request) (kept []hookrun.Request) {
	for _, w := range wanted {
		called := r.calledAmong(w.Hooks)
		if len(called) == 0 {
			continue
		}
		kept = append(kept, w)
		if w.Mode != v1alpha1.ModeAudit {
			r.blamed = called
		}
	}
	return kept
}

// audit records what Hooks in mode Audit would have run. It never stands in a request's way.
func (r *request) audit(ctx context.Context, wanted []hookrun.Request) {
	if len(wanted) == 0 || r.dryRun() {
		return
	}
	// Enforcing Hooks need the rest of the time.
	ctx, cancel := context.WithTimeout(ctx, answerWithin/4)
	defer cancel()
	if _, err := r.joinAll(ctx, wanted); err != nil && !isLimit(err) {
		log.FromContext(ctx).Error(err, "Cannot record an audit")
	}
}

// hold starts or joins the wanted runs, gives them a few seconds if the client can wait, and answers by their status.
func (r *request) hold(ctx context.Context, all []hookrun.Request) (admission.Response, error) {
	for {
		wanted := r.withoutOpenWindows(all)
		if len(wanted) == 0 {
			return allow(), nil
		} else if r.dryRun() {
			return r.answerDryRun(wanted), nil
		}
		if refusal, err := r.closedWindow(ctx, wanted); err != nil {
			return allow(), err
		} else if refusal != "" {
			return refuse(refusal), nil
		}
		runs, err := r.joinAll(ctx, wanted)
		if err != nil {
			return allow(), err
		}
		if !allPassed(runs) {
			r.startSiblings(ctx)
			if r.await(ctx, runs) && (r.anyLapsed(ctx, wanted, runs) || countHooks(r.withoutOpenWindows(all)) > countHooks(wanted)) {
				continue // one step's pass lapsed, or a window closed, while we waited for another
			}
		}
		if allPassed(runs) {
			for i, run := range runs {
				err = errors.Join(err, r.handler.Runs.RecordAdmission(ctx, run, wanted[i]))
			}
			return r.answerPassed(runs), err
		}
		if i := slices.IndexFunc(runs, hookrun.Refusing); i >= 0 {
			return refuse(hookrun.RefusedMessage(r.describe(runs[i], 1), runs[i])), nil
		}
		if i := slices.IndexFunc(runs, func(run *v1alpha1.HookRun) bool { return hookrun.Stalled(run, r.handler.Clock.Now()) }); i >= 0 {
			return allow(), fmt.Errorf("the operator has not moved run %s on, although its deadline has passed; see its log", runs[i].Name)
		}
		r.awaitLocalRun(ctx, runs)
		return r.answerHeld(runs, cmp.Or(r.note, r.nearMiss(ctx, wanted, runs), r.suggestPerRelease(ctx, wanted[0]))), nil
	}
}

func countHooks(wanted []hookrun.Request) (n int) {
	for _, w := range wanted {
		n += len(w.Hooks)
	}
	return n
}

func allPassed(runs []*v1alpha1.HookRun) bool {
	return !slices.ContainsFunc(runs, func(run *v1alpha1.HookRun) bool { return !hookrun.Passed(run) })
}

func (r *request) joinAll(ctx context.Context, wanted []hookrun.Request) ([]*v1alpha1.HookRun, error) {
	runs := make([]*v1alpha1.HookRun, len(wanted))
	r.ageTogether(ctx, wanted)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, w := range wanted {
		group.Go(func() (err error) {
			if runs[i], err = r.handler.Runs.Join(ctx, w); isLimit(err) {
				return hookrun.Limitf("%s is held: %v", hookrun.Describe(w.Object), err)
			} else if err != nil {
				return fmt.Errorf("starting the hooks of %s: %w", hookrun.Describe(w.Object), err)
			}
			return nil
		})
	}
	err := group.Wait()
	if errors.Is(err, context.DeadlineExceeded) && slices.ContainsFunc(runs, func(run *v1alpha1.HookRun) bool { return run != nil }) {
		err = hookrun.Limitf("the request is held while the runs of its %d objects are started", len(wanted)) // each try gets further
	}
	return runs, err
}

// ageTogether tells the requests within the delete of a namespace or CRD how far all its runs are.
func (r *request) ageTogether(ctx context.Context, wanted []hookrun.Request) {
	if r.cascade == nil {
		return
	}
	periods := r.handler.Runs.Periods(ctx, r.cascade.of.UID)
	for i := range wanted {
		wanted[i].Together = periods
	}
}

// await keeps runs up to date until there is no point in waiting longer, and reports whether all have passed.
func (r *request) await(ctx context.Context, runs []*v1alpha1.HookRun) bool {
	h, share := r.handler, hookrun.ShareOf(&runs[0].Spec)
	// A run that Waivers pass asks nobody, so even a controller can wait for its status.
	waived := !slices.ContainsFunc(runs, func(run *v1alpha1.HookRun) bool {
		return !hookrun.Passed(run) && slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.Waiver == nil })
	})
	if !r.byPerson && !waived || !h.openCalls.enter(share) {
		return false
	}
	defer h.openCalls.leave(share)
	ctx, cancel := context.WithTimeout(ctx, keepOpen-h.Clock.Since(r.arrived))
	defer cancel()
	answerable := func(run *v1alpha1.HookRun) bool {
		if hookrun.Final(run) || hookrun.Refusing(run) {
			return true
		}
		// The leader is about to take in a Waiver that was granted after the run began.
		own := h.Runs.Complete(ctx, hookrun.Request{HookRunSpec: run.Spec})
		return slices.ContainsFunc(hookrun.HooksIn(hookrun.Preview(run, h.Clock.Now()), hookrun.Is(hookrun.Waiting)), func(hook v1alpha1.RunHook) bool {
			return hookrun.IsApproval(hook) && !own.IsWaived(hook)
		})
	}
	for i := range runs {
		runs[i] = h.Runs.Follow(ctx, runs[i], answerable)
		if !hookrun.Passed(runs[i]) {
			return false
		}
	}
	return true
}

func (r *request) anyLapsed(ctx context.Context, wanted []hookrun.Request, runs []*v1alpha1.HookRun) bool {
	r.ageTogether(ctx, wanted)
	for i, w := range wanted {
		if r.handler.Runs.HasLapsed(ctx, w, runs[i]) {
			return true
		}
	}
	return false
}

// awaitLocalRun gives the leader a moment to make the LocalRun that a person is about to be told to approve.
func (r *request) awaitLocalRun(ctx context.Context, runs []*v1alpha1.HookRun) {
	run := runs[len(runs)-1]
	key := client.ObjectKey{Namespace: hookrun.NamespaceOf(&run.Spec), Name: run.Name}
	if !r.byPerson || key.Namespace == "" || r.handler.Clock.Since(r.arrived) > keepOpen || !hookrun.NeedsPerson(hookrun.Preview(run, r.arrived)) {
		return
	}
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, r.handler.LocalRunWait, true, func(ctx context.Context) (bool, error) {
		return r.handler.Client.Get(ctx, key, &v1alpha1.LocalRun{}) == nil, nil
	})
}

// nearMiss says how a held write differs from one that has passed, if it seems to be a repeat of that.
func (r *request) nearMiss(ctx context.Context, wanted []hookrun.Request, runs []*v1alpha1.HookRun) string {
	i := slices.IndexFunc(runs, hookrun.Running)
	if i < 0 || wanted[i].Change == nil || wanted[i].Change.Generated {
		return ""
	}
	return r.handler.Runs.NearMiss(ctx, wanted[i])
}
