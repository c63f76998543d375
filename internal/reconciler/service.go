package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/pkg/engine"
	"interlock.dev/interlock/pkg/lifecycle"
)

const (
	// These limit the calls for a parent whose response changes each time, for example because it contains the time.
	callBurst    = 10
	callInterval = time.Second

	firstRetry, slowestRetry = time.Second, time.Minute
	// recheckChildren is how often unready children are evaluated again. A verdict can change although the child does not.
	recheckChildren = 30 * time.Second
)

// service is the [lifecycle.Service] that calls sync or finalize for a parent, and applies the response.
type service struct {
	env      *engine.Env
	clock    clock.PassiveClock
	kinds    []childKind
	sync     function
	finalize *function
	// customize is nil if there are no related objects.
	customize *function
	relations *relations
	role      role
	// peers returns the Composite Reconcilers of the kind, oldest first.
	peers   func(context.Context) []role
	objects *kube.Client
	events  events.EventRecorder
	resync  time.Duration
	judge   func(context.Context, object) readiness.Verdict

	// states maps each parent's client.ObjectKey to its *parentState.
	states sync.Map
}

// parentState lets a pass skip the calls and writes that would change nothing. Losing it only costs one round of them.
type parentState struct {
	uid   types.UID
	calls *rate.Limiter

	// lastRequest is the digest of the last request, and generation is the parent's at that time.
	lastRequest digest
	generation  int64
	// due is when to call again even if the request is unchanged, or zero.
	due time.Time
	// retry is the current backoff. A successful sync resets it.
	retry time.Duration

	status    map[string]any
	applied   map[kube.ID]applied
	finalized bool
	problem   *condition.Problem
	rollout   *condition.Problem

	// customized is the digest of the parent for which customize gave rules, or failed with rulesErr.
	customized digest
	rules      []rule
	rulesErr   error
}

func (*service) Name() string { return "sync" }

func (s *service) Reconcile(ctx context.Context, parent object) (lifecycle.Progress, error) {
	f := s.functionFor(parent)
	if f == &s.sync {
		s.role.dropOldFinalizer(parent) // ours is stored by now, if it is needed
		return s.pass(ctx, parent, *f)
	}
	progress, err := s.Delete(ctx, parent)
	if err == nil && !progress.Pending {
		// Another Reconciler may get it next. Until then it must not look ready.
		setStatus(parent, statusOf(parent), condition.Problemf(reasonNotSelected, "Reconciler %s does not select it, and has let it go", s.role.name), s.clock.Now())
	}
	return progress, err
}

// Delete finalizes a parent that is being deleted or is no longer selected, and then lets it go.
func (s *service) Delete(ctx context.Context, parent object) (progress lifecycle.Progress, err error) {
	if f := s.functionFor(parent); f != nil {
		progress, err = s.pass(ctx, parent, *f)
		progress.Pending = progress.Pending || !s.stateOf(parent).finalized
	} else if s.role.shares() && parent.GetAnnotations()[holderAnnotation] != s.role.name {
		progress.Pending = holderOf(parent, s.peers(ctx)) != "" // it has changed since route saw it
	}
	if err == nil && !progress.Pending {
		s.role.letGo(parent)
	}
	return progress, err
}

func (s *service) stateOf(parent object) *parentState {
	key := client.ObjectKeyFromObject(parent)
	if state, ok := s.states.Load(key); ok && state.(*parentState).uid == parent.GetUID() {
		return state.(*parentState)
	}
	state := &parentState{uid: parent.GetUID(), calls: rate.NewLimiter(rate.Every(callInterval), callBurst), applied: map[kube.ID]applied{}}
	s.states.Store(key, state)
	return state
}

// parentWriter stores what a response says of the parent itself.
type parentWriter func(context.Context, *childSet, syncResponse) error

// advance calls f and applies its response, unless that would change nothing. write may be nil.
// It returns no children if the call must wait for the rate limit.
func (s *service) advance(ctx context.Context, parent object, f function, state *parentState, write parentWriter) (*childSet, error) {
	now := s.clock.Now()
	children := &childSet{syncRequest: syncRequest{parent: parent, kinds: s.kinds, role: s.role}, env: s.env, now: now, applied: state.applied, judge: s.judge, rollout: state.rollout}
	if err := children.observe(ctx); err != nil {
		return nil, err
	}
	due := !state.due.IsZero() && !now.Before(state.due)
	unrelated := s.relate(ctx, children, state, due)
	request := func() digest { return digestOf([]any{children.digest(), fmt.Sprint(unrelated)}) }
	current := request()
	if current == state.lastRequest && !due {
		return children, nil
	}
	// A decorator's own annotation can make a new generation, so that is no reason to skip the limit.
	if (parent.GetGeneration() == state.generation || s.role.decorator) && !state.calls.AllowN(now, 1) {
		return nil, nil
	}
	state.lastRequest, state.generation = current, parent.GetGeneration()
	var resp syncResponse
	err := unrelated
	if err == nil {
		resp, err = call(ctx, f, children)
	}
	// If a child is deleted right after it was created, the next request equals this one, and must not be skipped.
	changed := request() != current
	if err == nil && write != nil {
		if err = write(ctx, children, resp); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			state.lastRequest, state.applied = digest{}, children.applied
			return nil, err
		} else if err != nil {
			err = syncError{error: err, reason: reasonSyncFailed}
		}
	}
	s.record(state, f, children, resp, err)
	if ctx.Err() != nil || changed {
		state.lastRequest = digest{}
	}
	return children, ctx.Err()
}

// relate finds the related objects. It calls customize only for a parent that has changed, or when a failed call is due again.
func (s *service) relate(ctx context.Context, f *childSet, state *parentState, due bool) (err error) {
	if s.customize == nil {
		return nil
	}
	if current := f.parentDigest(); current != state.customized || due && state.rulesErr != nil {
		var kinds catalog
		if kinds, _, err = s.objects.All(ctx); err == nil {
			state.rules, err = s.customize.rules(ctx, f.syncRequest, kinds)
		}
		if err == nil {
			err = s.relations.set(client.ObjectKeyFromObject(f.parent), state.rules)
		}
		state.customized, state.rulesErr = current, err
	}
	if err = state.rulesErr; err == nil {
		f.related, err = collect(ctx, state.rules, s.relations.list)
	}
	if _, explained := errors.AsType[syncError](err); err != nil && !explained {
		return syncError{error: err, reason: reasonSyncFailed}
	}
	return err
}

// call calls f, and makes the children match its response.
func call(ctx context.Context, f function, children *childSet) (syncResponse, error) {
	resp, err := f.call(ctx, children.syncRequest)
	// The garbage collector takes the children of a parent that is deleted, but not those of one that is no longer selected.
	if err != nil || resp.finalized && isDeleting(children.parent) || garbageCollecting(children.parent) {
		return resp, err
	}
	children.rollout = nil
	return resp, children.converge(ctx, resp)
}

// record stores the result of a call in state.
func (s *service) record(state *parentState, f function, children *childSet, resp syncResponse, err error) {
	finalizing := f.name == "finalize"
	state.finalized = err == nil && finalizing && resp.finalized
	state.status, state.applied, state.rollout, state.problem, state.due = resp.status, children.applied, children.rollout, nil, time.Time{}

	after := sooner(resp.resyncAfter, s.resync)
	if err == nil && !finalizing {
		state.retry = 0
	} else {
		state.retry = min(max(2*state.retry, firstRetry), slowestRetry)
		after = cmp.Or(resp.resyncAfter, state.retry)
	}
	if state.rollout != nil {
		after = sooner(after, recheckChildren)
	}
	if err != nil {
		cause, _ := errors.AsType[syncError](err)
		state.problem, after = &condition.Problem{Reason: cmp.Or(cause.reason, reasonChildRefused), Message: err.Error()}, max(state.retry, cause.retryAfter)
	}
	if after > 0 {
		state.due = s.clock.Now().Add(after)
	}
}

// sooner returns the shorter delay. Zero means never.
func sooner(a, b time.Duration) time.Duration { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (s *service) untilDue(state *parentState) time.Duration {
	if state.due.IsZero() {
		return 0
	}
	return max(state.due.Sub(s.clock.Now()), time.Millisecond)
}

// pass advances parent, and sets its status. It is Pending if the call has to wait.
func (s *service) pass(ctx context.Context, parent object, f function) (progress lifecycle.Progress, _ error) {
	state := s.stateOf(parent)
	children, err := s.advance(ctx, parent, f, state, nil)
	if err != nil {
		return progress, err
	} else if children == nil {
		return lifecycle.Progress{Pending: true, RequeueAfter: callInterval}, nil
	}

	status, problem := withRollout(state.status, children), state.problem
	switch {
	case problem != nil:
		status = statusOf(parent)
	case f.name == "finalize":
		problem = condition.Problemf(reasonFinalizing, "finalize has not yet answered finalized: true")
	default:
		problem = readinessProblem(s.verdicts(ctx, children))
		if state.rollout != nil && (problem == nil || problem.Reason != reasonChildFailed) {
			problem = &condition.Problem{Reason: reasonRollingOut, Message: state.rollout.Message}
		}
		if problem != nil {
			progress.RequeueAfter = recheckChildren
		}
	}
	if state.finalized {
		problem = condition.Problemf(reasonFinalizing, "finalize is done, and the parent waits for other finalizers")
		if state.status == nil {
			status = statusOf(parent)
		}
	}
	// A parent whose last finalizer is ours is about to be deleted, so its status need not be written.
	if !state.finalized || len(parent.GetFinalizers()) > 1 || !isDeleting(parent) {
		setStatus(parent, status, problem, children.now)
	}
	progress.RequeueAfter = sooner(progress.RequeueAfter, s.untilDue(state))
	return progress, nil
}

// reportInvalidStatus handles a status from sync that the CRD's schema refuses. Ready was in the same write and is lost,
// so the next pass writes the error to Ready, without that status.
func (s *service) reportInvalidStatus(parents reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := parents.Reconcile(ctx, request)
		if value, ok := s.states.Load(request.NamespacedName); ok && apierrors.IsInvalid(err) {
			if state := value.(*parentState); state.problem == nil {
				state.problem, state.due = condition.Problemf(reasonSyncFailed, "%v", invalidStatus(err)), s.clock.Now().Add(slowestRetry)
				return reconcile.Result{RequeueAfter: time.Millisecond}, nil
			}
		}
		return result, err
	}
}

// garbageCollecting is true while the garbage collector deletes or orphans the children, which we must not undo.
func garbageCollecting(parent object) bool {
	return parent.GetDeletionTimestamp() != nil && slices.ContainsFunc(parent.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents
	})
}

// verdicts judges the children that are wanted.
func (s *service) verdicts(ctx context.Context, f *childSet) (all []childVerdict) {
	observed := byID(f.observed)
	for id := range f.applied {
		v := readiness.Verdict{State: readiness.Missing, Message: "it is being made"}
		if child := observed[id]; child != nil {
			v = s.judge(ctx, child)
		}
		all = append(all, childVerdict{id, v})
	}
	return all
}
