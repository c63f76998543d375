package reconciler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/pkg/engine"
	"interlock.dev/interlock/pkg/lifecycle"
)

const (
	// A sync whose answer never settles, such as one with the time in it, is slowed to a trickle.
	callBurst = 10
	callPace  = time.Second

	firstRetry, slowestRetry = time.Second, time.Minute
	// rejudgeAfter is for a verdict that changes although its child does not.
	rejudgeAfter = 30 * time.Second
)

// service is a Reconciler's work on its parents, as pkg/lifecycle calls for it.
type service struct {
	env      *engine.Env
	kinds    []childKind
	sync     function
	finalize *function
	resync   time.Duration
	judge    func(context.Context, object) readiness.Verdict

	// memories has a *memory for each client.ObjectKey.
	memories sync.Map
}

// memory spares a parent the calls and writes that would change nothing. Losing it costs one round of them.
type memory struct {
	uid   types.UID
	calls *rate.Limiter

	// asked is the last question, and generation the parent's at that time.
	asked      digest
	generation int64
	// due is when to ask although the question is the same, or zero.
	due time.Time
	// retry is how long the last wait was, since an answer last settled things.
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

func (s *service) remember(parent object) *memory {
	key := client.ObjectKeyFromObject(parent)
	if m, ok := s.memories.Load(key); ok && m.(*memory).uid == parent.GetUID() {
		return m.(*memory)
	}
	m := &memory{uid: parent.GetUID(), calls: rate.NewLimiter(rate.Every(callPace), callBurst), applied: map[kube.ID]applied{}}
	s.memories.Store(key, m)
	return m
}

func (s *service) pass(ctx context.Context, parent object, f function) (progress lifecycle.Progress, finalized bool, err error) {
	m, now := s.remember(parent), time.Now()
	family := &family{question: question{parent: parent, kinds: s.kinds}, env: s.env, applied: m.applied}
	if err := family.observe(ctx); err != nil {
		return progress, false, err
	}
	if asked := family.digest(); asked != m.asked || !m.due.IsZero() && !now.Before(m.due) {
		if parent.GetGeneration() == m.generation && !m.calls.AllowN(now, 1) {
			return lifecycle.Progress{RequeueAfter: callPace}, false, nil
		}
		m.asked, m.generation = asked, parent.GetGeneration()
		s.ask(ctx, f, family, m)
		// A child that is deleted as soon as it is made brings the same question back, and that needs acting on again.
		if ctx.Err() != nil || family.digest() != asked {
			m.asked = digest{}
		}
		if ctx.Err() != nil {
			return progress, false, ctx.Err()
		}
	}

	status, problem := m.status, m.problem
	if problem != nil {
		status = statusOf(parent)
	} else if problem = shortfall(s.verdicts(ctx, family)); parent.GetDeletionTimestamp() != nil {
		problem = condition.Problemf(reasonFinalizing, "finalize has not yet answered finalized: true")
	} else if problem != nil {
		progress.RequeueAfter = rejudgeAfter
	}
	if m.finalized {
		problem = condition.Problemf(reasonFinalizing, "finalize is done, and the parent waits for other finalizers")
		if status == nil {
			status = statusOf(parent)
		}
	}
	// Nobody could read the status of a parent that goes with our finalizer.
	if !m.finalized || len(parent.GetFinalizers()) > 1 {
		setStatus(parent, status, problem, now)
	}
	if wait := max(time.Until(m.due), time.Millisecond); !m.due.IsZero() {
		progress.RequeueAfter = min(cmp.Or(progress.RequeueAfter, wait), wait)
	}
	return progress, m.finalized, nil
}

// ask calls f, acts on its answer, and keeps what came of it in m.
func (s *service) ask(ctx context.Context, f function, family *family, m *memory) {
	deleting := family.parent.GetDeletionTimestamp() != nil
	a, err := f.ask(ctx, family.question)
	if m.finalized = err == nil && deleting && a.finalized; err == nil && !m.finalized && !collectorIsAtWork(family.parent) {
		err = family.converge(ctx, a)
	}
	m.status, m.applied, m.problem, m.due = a.status, family.applied, nil, time.Time{}

	after := min(cmp.Or(a.resyncAfter, s.resync), cmp.Or(s.resync, a.resyncAfter))
	if err == nil && !deleting {
		m.retry = 0
	} else {
		m.retry = min(max(2*m.retry, firstRetry), slowestRetry)
		after = cmp.Or(a.resyncAfter, m.retry)
	}
	if err != nil {
		cause, _ := errors.AsType[setback](err)
		m.problem, after = &condition.Problem{Reason: cmp.Or(cause.reason, reasonChildRefused), Message: err.Error()}, max(m.retry, cause.retryAfter)
	}
	if after > 0 {
		m.due = time.Now().Add(after)
	}
}

// explaining lets the retry tell a parent that its schema refused the status from sync, which took Ready down with it.
func (s *service) explaining(parents reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := parents.Reconcile(ctx, request)
		if value, ok := s.memories.Load(request.NamespacedName); ok && apierrors.IsInvalid(err) {
			if m := value.(*memory); m.problem == nil {
				m.problem, m.due = condition.Problemf(reasonSyncFailed, "%v", misfit(err)), time.Now().Add(slowestRetry)
				return reconcile.Result{RequeueAfter: time.Millisecond}, nil
			}
		}
		return result, err
	}
}

// forgetting drops the memory of a parent that has gone. An event handler could not: a pass under way would put it back.
func (s *service) forgetting(prototype object, parents reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if apierrors.IsNotFound(s.env.Client.Get(ctx, request.NamespacedName, prototype.DeepCopy(), client.UnsafeDisableDeepCopy)) {
			s.memories.Delete(request.NamespacedName)
			return reconcile.Result{}, nil
		}
		return parents.Reconcile(ctx, request)
	}
}

// collectorIsAtWork is true while the garbage collector deletes or orphans the children, which we must not undo.
func collectorIsAtWork(parent object) bool {
	return parent.GetDeletionTimestamp() != nil && slices.ContainsFunc(parent.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents
	})
}

// digest changes with all that sync sees, apart from what we ourselves say in the parent's status.
func (q question) digest() digest {
	parent := maps.Clone(q.parent.Object)
	parent["metadata"] = []any{q.parent.GetLabels(), q.parent.GetAnnotations(), q.parent.GetFinalizers(), q.parent.GetDeletionTimestamp()}
	parent["status"] = withoutOurs(statusOf(q.parent))
	children := make([]string, len(q.observed))
	for i, child := range q.observed {
		children[i] = string(child.GetUID()) + "/" + child.GetResourceVersion()
	}
	return digestOf([]any{parent, children})
}

// verdicts judges the children that are wanted.
func (s *service) verdicts(ctx context.Context, f *family) (all []judged) {
	children := f.byID()
	for id := range f.applied {
		v := readiness.Verdict{State: readiness.Missing, Message: "it is being made"}
		if child := children[id]; child != nil {
			v = s.judge(ctx, child)
		}
		all = append(all, judged{id, v})
	}
	return all
}
