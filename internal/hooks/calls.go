package hooks

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

// instant is how long a new run's first status waits for a subscriber's answer.
const instant = 100 * time.Millisecond

// calls runs one goroutine for each subscriber that a run waits for, so that a slow one takes no worker
// from other runs. It stores nothing: after a restart the runs' status starts the same calls again.
type calls struct {
	*cluster

	mu sync.Mutex
	// ctx and queue are the controller's. They are set before its first reconcile.
	ctx   context.Context
	queue queue
	byRun map[string]map[attempt]*call
}

// attempt is what a call is for. When the run's status changes any of this, another call takes over.
type attempt struct {
	run    types.UID
	hook   string
	number int32
	job    types.UID
	over   bool
}

func attemptOf(run *v1alpha1.HookRun, step v1alpha1.Step) attempt {
	return attempt{run.UID, step.Hook, step.Attempt, step.Job.UID, stateOf(run, step.Hook) != waiting}
}

type call struct {
	began  time.Time
	stop   context.CancelFunc
	latest *report
}

func (c *calls) attach(ctx context.Context, q queue) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx, c.queue, c.byRun = ctx, q, map[string]map[attempt]*call{}
	return nil
}

// sync makes the calls under way match run's steps. It starts and stops Jobs, so a step that names one must be stored.
func (c *calls) sync(run *v1alpha1.HookRun, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, wanted := c.byRun[run.Name], map[attempt]*call{}
	for _, hook := range run.Spec.Hooks {
		step := stepOf(run, hook.Name)
		if step == nil || hook.Subscriber == v1alpha1.SubscriberApproval {
			continue
		}
		key := attemptOf(run, *step)
		if key.over && key.job == "" {
			continue
		}
		if wanted[key] = old[key]; wanted[key] == nil {
			if key.over {
				wanted[key] = c.startRetiring(step.Job, now)
			} else {
				wanted[key] = c.start(run.DeepCopy(), hook, *step, now)
			}
		}
		delete(old, key)
	}
	for _, unwanted := range old {
		unwanted.stop()
	}
	if c.byRun[run.Name] = wanted; len(wanted) == 0 {
		delete(c.byRun, run.Name)
	}
}

func (c *calls) forget(name string) {
	gone := &v1alpha1.HookRun{}
	gone.Name = name
	c.sync(gone, time.Time{})
}

func (c *calls) start(run *v1alpha1.HookRun, hook v1alpha1.RunHook, step v1alpha1.Step, now time.Time) *call {
	ctx, stop := context.WithDeadline(c.ctx, step.Deadline.Time)
	started, q := &call{began: now, stop: stop}, c.queue
	go c.subscriberOf(run, hook, step).poll(ctx, func(r report) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if started.latest == nil || *started.latest != r {
			started.latest = &r
			q.Add(requestFor(run.Name))
		}
	})
	return started
}

func (c *calls) startRetiring(job v1alpha1.JobReference, now time.Time) *call {
	// Not stopped with the call: the next attempt may replace it at once.
	go c.retireInTime(c.ctx, job)
	return &call{began: now, stop: func() {}}
}

// addReports adds the latest word on each current attempt of run to reports.
func (c *calls) addReports(run *v1alpha1.HookRun, reports map[string]report) {
	c.each(run, func(key attempt, call *call) {
		_, known := reports[key.hook]
		if step := stepOf(run, key.hook); !known && call.latest != nil && step != nil && attemptOf(run, *step) == key {
			reports[key.hook] = *call.latest
		}
	})
}

// began is when run's first calls began, so that the deadline on record is the one that subscribers were told.
func (c *calls) began(run *v1alpha1.HookRun, now time.Time) time.Time {
	c.each(run, func(_ attempt, call *call) { now = call.began })
	return now
}

// grace is how much longer a call of run might still be answered in an instant.
func (c *calls) grace(run *v1alpha1.HookRun) (left time.Duration) {
	c.each(run, func(_ attempt, call *call) {
		if call.latest == nil {
			left = max(left, instant-time.Since(call.began))
		}
	})
	return left
}

func (c *calls) each(run *v1alpha1.HookRun, f func(attempt, *call)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, call := range c.byRun[run.Name] {
		if key.run == run.UID {
			f(key, call)
		}
	}
}
