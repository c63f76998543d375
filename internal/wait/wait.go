package wait

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

const (
	progressEvery = 200 * time.Millisecond
	// retryEvery is for what no watch announces: a kind that arrives, or its schema.
	retryEvery = time.Second
	// rediscoverEvery is for new kinds of descendants.
	rediscoverEvery = 30 * time.Second
)

// Waiter reads the status of a selection in a cluster, or waits for it.
type Waiter struct {
	Client    *kube.Client
	Profiles  *profile.Set
	Selection Selection
	// KeepObjects gives each Item its object, which takes memory.
	KeepObjects bool
	// Notify is given lines for the user, by the goroutine that called the Waiter.
	Notify func(line string)
}

// Status reads the selection once.
func (w Waiter) Status(ctx context.Context, detail Detail) (Report, error) {
	return w.run(ctx, &tracker{detail: detail, once: true, statusOnly: true, typesMustExist: true})
}

// Check is a wait that looks only once.
func (w Waiter) Check(ctx context.Context, goal Goal) (Report, error) {
	return w.run(ctx, &tracker{goal: goal, once: true, typesMustExist: goal.wantsGone()})
}

// Wait returns when all objects have reached goal at the same moment, one has failed, or ctx ends.
// Until then it calls progress when something has changed, a few times a second at most.
func (w Waiter) Wait(ctx context.Context, goal Goal, progress func(Report)) (Report, error) {
	// A misspelt type has no objects, and must not count as deleted.
	return w.run(ctx, &tracker{goal: goal, progress: progress, typesMustExist: goal.wantsGone()})
}

// tracker is the state of one call of a Waiter. Streams only send it updates: one goroutine judges and decides.
type tracker struct {
	client    *kube.Client
	selection Selection
	notify    func(line string)

	goal                             Goal
	detail                           Detail
	progress                         func(Report)
	once, statusOnly, typesMustExist bool
	keepObjects                      bool

	verdicts *readiness.Judge
	kinds    errorTrackingKinds
	graph    *graph.Cluster
	ownable  []kube.Resource
	walker   graph.Walker

	// unresolved are the indexes of the targets whose kinds the cluster has not served yet.
	unresolved   []int
	discovered   bool
	discoveryErr error
	selected     sets.Set[schema.GroupKind]

	updates chan update
	running sync.WaitGroup
	// These are the streams that have not answered yet, that are not current, and whose kind has been removed.
	unanswered, outdated, unserved sets.Set[*stream]

	entries            map[key]*entry
	unfinished, failed sets.Set[*entry]
	// Entries in toRecheck are judged again after retryEvery, and dependent ones when their descendants change.
	toRecheck sets.Set[*entry]
	dependent map[types.UID]*entry

	// deletedJobs left the selection before they were seen to finish. Their Events may still say how they ended.
	deletedJobs map[key]*entry
	// controllers are those of failed Pods, read at most once for each retry.
	controllers map[types.UID]controllerState
	idlePVCs    map[types.NamespacedName]string
	// unreadyWorkloads may yet add Pods to the selection. Each has a line that says so.
	unreadyWorkloads map[key]string

	events       *related[corev1.Event]
	runs         *related[v1alpha1.HookRun]
	runResources map[schema.GroupKind]kube.Resource

	changed, disconnected, warnedOfUnlisted bool
	warned                                  sets.Set[string]
}

func (w Waiter) run(ctx context.Context, t *tracker) (Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer t.running.Wait()
	defer stop()
	t.init(ctx, w)
	if err := t.resolve(ctx); err != nil {
		return Report{}, err
	}
	if err := t.loop(ctx); err != nil {
		return Report{}, err
	}
	return t.report(), nil
}

func (t *tracker) init(ctx context.Context, w Waiter) {
	t.client, t.selection, t.notify, t.kinds.Kinds = w.Client, w.Selection, w.Notify, w.Client.Kinds
	t.keepObjects = w.KeepObjects
	t.verdicts = newJudge(w.Profiles, &t.kinds)
	t.graph = graph.Watch(ctx, t.client)
	if t.once {
		t.graph = graph.List(ctx, t.client)
	}
	t.walker = graph.Walker{Source: graph.Live{Objects: t.client, ForVerdicts: true}, Profiles: w.Profiles, Kinds: t.client}
	for order := range t.selection.Targets {
		t.unresolved = append(t.unresolved, order)
	}
	t.updates = make(chan update, 256) // so that a page is judged while the next is fetched
	t.unanswered, t.outdated, t.unserved = sets.New[*stream](), sets.New[*stream](), sets.New[*stream]()
	t.unfinished, t.failed, t.toRecheck = sets.New[*entry](), sets.New[*entry](), sets.New[*entry]()
	t.entries, t.dependent = map[key]*entry{}, map[types.UID]*entry{}
	t.deletedJobs, t.controllers, t.idlePVCs = map[key]*entry{}, map[types.UID]controllerState{}, idlePVCs(t.selection.Targets)
	t.unreadyWorkloads = map[key]string{}
	t.runResources = map[schema.GroupKind]kube.Resource{}
	t.events, t.runs = newRelated(subjectOfEvent), newRelated(subjectOfRun)
	t.selected, t.warned, t.changed = sets.New[schema.GroupKind](), sets.New[string](), true
}

func (t *tracker) loop(ctx context.Context) error {
	show, retry, rediscover := time.Tick(progressEvery), time.Tick(retryEvery), time.Tick(rediscoverEvery)
	if t.once {
		show, retry, rediscover = nil, nil, nil
	}
	// No update is applied once ctx has ended: the one before it may have been left unjudged.
	for ctx.Err() == nil && !t.ended() {
		var err error
		select {
		case <-ctx.Done():
		case u := <-t.updates:
			err = t.apply(ctx, u)
		case <-t.graph.Changed():
			t.judgeAgain(ctx, t.affected(t.graph.TakeChanges()))
		case <-retry:
			clear(t.controllers)
			t.judgeAgain(ctx, t.toRecheck.UnsortedList())
			err = t.resolve(ctx)
		case <-rediscover:
			if t.ownable != nil {
				t.ownable = nil
				t.judgeAgain(ctx, t.affected(graph.Changes{All: true}))
			}
		case <-show:
			if t.changed && len(t.unanswered) == 0 {
				t.changed = false
				t.progress(t.report())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ended waits for every stream's first answer even after a failure, so that the report is whole.
func (t *tracker) ended() bool {
	return len(t.unanswered) == 0 && (t.once || t.outcome() != Unfinished)
}

func (t *tracker) outcome() Outcome {
	switch {
	case len(t.failed) > 0:
		return Failed
	case len(t.outdated) > 0, t.discoveryErr != nil, len(t.unfinished) > 0, len(t.unreadyWorkloads) > 0:
		return Unfinished
	case t.goal.wantsGone():
		return Done // what is left is a manifest's kind that is not served, and so has no objects
	case !t.selection.Named() && (len(t.entries) == 0 || len(t.unserved) > 0):
		return Unfinished
	}
	for _, order := range t.unresolved {
		if t.exemption(order) == nil {
			return Unfinished
		}
	}
	return Done
}

func (t *tracker) setServed(s *stream, served bool) {
	t.changed = t.changed || t.unserved.Has(s) == served
	include(t.unserved, s, !served)
}

func (t *tracker) warnOnce(message string) {
	if !t.warned.Has(message) {
		t.warned.Insert(message)
		t.notify("Warning: " + message)
	}
}
