package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	resync   time.Duration
	judge    func(context.Context, object) readiness.Verdict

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
}

func (*service) Name() string { return "sync" }

func (s *service) Reconcile(ctx context.Context, parent object) (lifecycle.Progress, error) {
	progress, _, err := s.pass(ctx, parent, s.sync)
	return progress, err
}

func (s *service) Delete(ctx context.Context, parent object) (lifecycle.Progress, error) {
	if s.finalize == nil {
		return lifecycle.Progress{}, nil
	}
	progress, finalized, err := s.pass(ctx, parent, *s.finalize)
	progress.Pending = !finalized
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

func (s *service) pass(ctx context.Context, parent object, f function) (progress lifecycle.Progress, finalized bool, err error) {
	state, now := s.stateOf(parent), s.clock.Now()
	children := &childSet{syncRequest: syncRequest{parent: parent, kinds: s.kinds}, env: s.env, now: now, applied: state.applied}
	if err := children.observe(ctx); err != nil {
		return progress, false, err
	}
	if current := children.digest(); current != state.lastRequest || !state.due.IsZero() && !now.Before(state.due) {
		if parent.GetGeneration() == state.generation && !state.calls.AllowN(now, 1) {
			return lifecycle.Progress{RequeueAfter: callInterval}, false, nil
		}
		state.lastRequest, state.generation = current, parent.GetGeneration()
		s.call(ctx, f, children, state)
		// If a child is deleted right after it was created, the next request equals this one, and must not be skipped.
		if ctx.Err() != nil || children.digest() != current {
			state.lastRequest = digest{}
		}
		if ctx.Err() != nil {
			return progress, false, ctx.Err()
		}
	}

	status, problem := state.status, state.problem
	switch {
	case problem != nil:
		status = statusOf(parent)
	case parent.GetDeletionTimestamp() != nil:
		problem = condition.Problemf(reasonFinalizing, "finalize has not yet answered finalized: true")
	default:
		problem = readinessProblem(s.verdicts(ctx, children))
		if problem != nil {
			progress.RequeueAfter = recheckChildren
		}
	}
	if state.finalized {
		problem = condition.Problemf(reasonFinalizing, "finalize is done, and the parent waits for other finalizers")
		if status == nil {
			status = statusOf(parent)
		}
	}
	// A parent whose last finalizer is ours is about to be deleted, so its status need not be written.
	if !state.finalized || len(parent.GetFinalizers()) > 1 {
		setStatus(parent, status, problem, now)
	}
	if wait := max(state.due.Sub(s.clock.Now()), time.Millisecond); !state.due.IsZero() {
		progress.RequeueAfter = min(cmp.Or(progress.RequeueAfter, wait), wait)
	}
	return progress, state.finalized, nil
}

// call calls f, applies its response, and records the result in state.
func (s *service) call(ctx context.Context, f function, children *childSet, state *parentState) {
	deleting := children.parent.GetDeletionTimestamp() != nil
	resp, err := f.call(ctx, children.syncRequest)
	state.finalized = err == nil && deleting && resp.finalized
	if err == nil && !state.finalized && !garbageCollecting(children.parent) {
		err = children.converge(ctx, resp)
	}
	state.status, state.applied, state.problem, state.due = resp.status, children.applied, nil, time.Time{}

	after := min(cmp.Or(resp.resyncAfter, s.resync), cmp.Or(s.resync, resp.resyncAfter))
	if err == nil && !deleting {
		state.retry = 0
	} else {
		state.retry = min(max(2*state.retry, firstRetry), slowestRetry)
		after = cmp.Or(resp.resyncAfter, state.retry)
	}
	if err != nil {
		cause, _ := errors.AsType[syncError](err)
		state.problem, after = &condition.Problem{Reason: cmp.Or(cause.reason, reasonChildRefused), Message: err.Error()}, max(state.retry, cause.retryAfter)
	}
	if after > 0 {
		state.due = s.clock.Now().Add(after)
	}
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

// dropStateOfDeleted drops the state of a deleted parent. In an event handler, a running pass could put it back.
func (s *service) dropStateOfDeleted(prototype object, parents reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if apierrors.IsNotFound(s.env.Client.Get(ctx, request.NamespacedName, prototype.DeepCopy(), client.UnsafeDisableDeepCopy)) {
			s.states.Delete(request.NamespacedName)
			return reconcile.Result{}, nil
		}
		return parents.Reconcile(ctx, request)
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
