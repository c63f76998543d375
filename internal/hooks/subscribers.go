package hooks

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
)

// subscriber is how one step learns where it stands.
type subscriber struct {
	// ask may also say how long to wait before asking again.
	ask func(context.Context) (report, time.Duration)
	// Otherwise the pause doubles from the first to the last.
	firstPause, lastPause time.Duration
}

const (
	// maxPause bounds the wait that a subscriber can ask for.
	maxPause = 5 * time.Minute
	// lastCallLead is how long before the deadline a subscriber gets its last chance.
	lastCallLead = 3 * time.Second
)

func (c *cluster) subscriberOf(run *v1alpha1.HookRun, hook v1alpha1.RunHook, step v1alpha1.Step) (s subscriber) {
	switch hook.Subscriber {
	case v1alpha1.SubscriberUntil:
		return c.untilSubscriber(run, hook)
	case v1alpha1.SubscriberJob:
		s = c.jobSubscriber(run, hook, step)
	default:
		s = c.httpSubscriber(run, hook, step)
	}
	if mustBeUnused(&run.Spec) && step.Job.UID == "" {
		return s.after(func(ctx context.Context) error { return c.checkUnused(ctx, run.Spec.Object) })
	}
	return s
}

// after returns a subscriber that is first asked once ready has succeeded. Until then, it reports ready's error.
func (s subscriber) after(ready func(context.Context) error) subscriber {
	ask, began := s.ask, false
	s.ask = func(ctx context.Context) (report, time.Duration) {
		if !began {
			if err := ready(ctx); err != nil {
				return reportf(waiting, "%v", err), 0
			}
			began = true
		}
		return ask(ctx)
	}
	return s
}

// poll asks until the subscriber has finished or ctx ends, and passes on each thing that it says.
// It also ends with a new Job, since another call takes over once that is on record.
func (s subscriber) poll(ctx context.Context, heard func(report)) {
	for pause := s.firstPause; ; pause = min(2*pause, s.lastPause) {
		r, asked := s.ask(ctx)
		if r.state == waiting && ctx.Err() != nil {
			return
		}
		if heard(r); r.state != waiting || r.job.UID != "" {
			return
		}
		next := wait.Jitter(pause, 0.1)
		if asked > 0 {
			next = min(max(asked, s.firstPause), maxPause)
		}
		if deadline, ok := ctx.Deadline(); ok {
			next = min(next, max(time.Until(deadline)-lastCallLead, s.firstPause))
		}
		select {
		case <-time.After(next):
		case <-ctx.Done():
			return
		}
	}
}

// subscriberProblem says why hook's subscriber cannot work, if that can be known beforehand.
func (c *cluster) subscriberProblem(ctx context.Context, hook *v1alpha1.Hook) *condition.Problem {
	switch spec := &hook.Spec; {
	case spec.HTTP != nil:
		if _, err := c.endpointOf(ctx, spec.HTTP); err != nil {
			return condition.Problemf("InvalidSubscriber", "the subscriber cannot be called: %v", err)
		}
	case spec.Job != nil:
		if err := c.checkJob(ctx, hook); err != nil {
			return condition.Problemf("InvalidSubscriber", "the Job cannot be made: %v", err)
		}
	case spec.Until != "":
		if _, err := compileUntil(spec.Until); err != nil {
			return condition.Problemf("InvalidExpression", "%v", err)
		}
	}
	return nil
}
