package run

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/hooks/subscriber"
)

// instant is how long a new run's first status waits for a subscriber's answer.
const instant = 100 * time.Millisecond

// polls runs one goroutine for each subscriber that a run waits for, so that a slow one takes no worker
// from other runs. It stores nothing: after a restart the runs' status starts the same polls again.
type polls struct {
	subscribers *subscriber.Set
	runs        *store.Store
	clock       clock.PassiveClock

	mu sync.Mutex
	// ctx and queue are the controller's. They are set before its first reconcile.
	ctx   context.Context
	queue priorityqueue.PriorityQueue[reconcile.Request]
	byRun map[string]map[attempt]*poll
}

// attempt is what a poll is for. When the run's status changes any of this, another poll takes over.
type attempt struct {
	run    types.UID
	hook   string
	number int32
	job    types.UID
	over   bool
}

func attemptOf(run *v1alpha1.HookRun, step v1alpha1.Step) attempt {
	return attempt{run.UID, step.Hook, step.Attempt, step.Job.UID, hookrun.StateOf(run, step.Hook) != hookrun.Waiting}
}

type poll struct {
	began  time.Time
	stop   context.CancelFunc
	latest *hookrun.Report
}

func (p *polls) start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ctx, p.queue, p.byRun = ctx, queue.(priorityqueue.PriorityQueue[reconcile.Request]), map[string]map[attempt]*poll{}
	return nil
}

// sync makes the polls under way match run's steps. It starts and stops Jobs, so a step that names one must be stored.
func (p *polls) sync(run *v1alpha1.HookRun, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, wanted := p.byRun[run.Name], map[attempt]*poll{}
	for _, hook := range run.Spec.Hooks {
		step := hookrun.StepOf(run, hook.Name)
		if step == nil || hookrun.IsApproval(hook) {
			continue
		}
		switch key := attemptOf(run, *step); {
		case old[key] != nil:
			wanted[key] = old[key]
			delete(old, key)
		case !key.over:
			wanted[key] = p.begin(subscriber.Step{Step: *step, Run: run.DeepCopy(), Part: hook}, now)
		case key.job != "":
			// Not stopped with the poll: the next attempt may replace it at once.
			go p.subscribers.Jobs.Retire(p.ctx, step.Job)
			wanted[key] = &poll{began: now, stop: func() {}}
		}
	}
	for _, unwanted := range old {
		unwanted.stop()
	}
	p.byRun[run.Name] = wanted
	if len(wanted) == 0 {
		delete(p.byRun, run.Name)
	}
}

func (p *polls) forget(name string) {
	p.sync(&v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: name}}, time.Time{})
}

func (p *polls) begin(step subscriber.Step, now time.Time) *poll {
	ctx, stop := context.WithCancel(p.ctx)
	begun, priority := &poll{began: now, stop: stop}, priorityqueue.AddOpts{Priority: new(p.runs.Priority(step.Run))}
	go p.subscribers.Poll(ctx, step, func(report hookrun.Report) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if begun.latest == nil || *begun.latest != report {
			begun.latest = &report
			p.queue.AddWithOpts(priority, requestFor(step.Run.Name))
		}
	})
	return begun
}

// addReports adds the latest word on each current attempt of run to reports.
func (p *polls) addReports(run *v1alpha1.HookRun, reports map[string]hookrun.Report) {
	p.each(run, func(key attempt, poll *poll) {
		_, known := reports[key.hook]
		if step := hookrun.StepOf(run, key.hook); !known && poll.latest != nil && step != nil && attemptOf(run, *step) == key {
			reports[key.hook] = *poll.latest
		}
	})
}

// began is when run's first polls began, so that the deadline on record is the one that subscribers were told.
func (p *polls) began(run *v1alpha1.HookRun, now time.Time) time.Time {
	p.each(run, func(_ attempt, poll *poll) { now = poll.began })
	return now
}

// grace is how much longer a subscriber of run might still answer in an instant.
func (p *polls) grace(run *v1alpha1.HookRun) (left time.Duration) {
	p.each(run, func(_ attempt, poll *poll) {
		if poll.latest == nil {
			left = max(left, instant-p.clock.Since(poll.began))
		}
	})
	return left
}

func (p *polls) each(run *v1alpha1.HookRun, f func(attempt, *poll)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, poll := range p.byRun[run.Name] {
		if key.run == run.UID {
			f(key, poll)
		}
	}
}
