package notifier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/notify"
)

const (
	// gather is the pause before each delivery. It also keeps to Slack's one message a second.
	gather     = time.Second
	maxBackoff = 30 * time.Second
	// People get messageBurst messages at once, and then one in each messageInterval, with all that has happened meanwhile.
	messageBurst, messageInterval = 3, 15 * time.Second
	// stopFor is how long a server that has said not to try again is left alone, unless its URL changes.
	stopFor = time.Hour
	// maxEventRuns is how many runs' CloudEvents are sent before their cursors are stored, and so can be repeated.
	maxEventRuns = 500
)

// queue is the work for one destination.
type queue struct {
	notifier *Notifier
	to       destination

	// The notifier's mutex guards these two.
	runs    sets.Set[string]
	failure string

	// stoppedURL is not called before stoppedUntil.
	stoppedURL   string
	stoppedUntil time.Time
	// hooks are those whose status shows failure.
	hooks sets.Set[types.NamespacedName]
}

// item is a run, and its debts to the queue's destination.
type item struct {
	run   *v1alpha1.HookRun
	debts []debt
}

// serve ends once there is nothing to send, and the next message need not be held back.
func (q *queue) serve(ctx context.Context) {
	messages := rate.NewLimiter(rate.Every(messageInterval), messageBurst)
	for pause := gather; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if messages.Tokens() < 1 {
			continue
		}
		items := q.take(ctx)
		if len(items) == 0 {
			q.report(ctx, nil, nil)
			if pause = gather; messages.Tokens() >= messageBurst && q.retire() {
				return
			}
			continue
		}
		batched, err := q.deliver(ctx, items)
		if batched {
			messages.Allow()
		}
		q.report(ctx, items, err)
		if pause = min(2*pause, maxBackoff); err == nil {
			pause = gather
		}
		// The next turn finds what is still owed.
		for _, item := range items {
			q.notifier.enqueue(ctx, item.run)
		}
	}
}

func (q *queue) retire() bool {
	q.notifier.mu.Lock()
	defer q.notifier.mu.Unlock()
	if len(q.runs) == 0 {
		delete(q.notifier.queues, q.to)
	}
	return len(q.runs) == 0
}

// take empties the queue, oldest run first. What a corrected Hook now sends elsewhere goes to that queue.
func (q *queue) take(ctx context.Context) (items []item) {
	n := q.notifier
	n.mu.Lock()
	names := q.runs
	q.runs = sets.New[string]()
	n.mu.Unlock()
	for name := range names {
		run := &v1alpha1.HookRun{}
		if n.config.Client.Get(ctx, client.ObjectKey{Name: name}, run, client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		if debts := slices.DeleteFunc(n.debtsOf(run), func(d debt) bool { return d.to != q.to }); len(debts) > 0 {
			items = append(items, item{run, debts})
		} else {
			n.enqueue(ctx, run)
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(a.run.CreationTimestamp.Compare(b.run.CreationTimestamp.Time), hookrun.Compare(*a.run, *b.run))
	})
	return items
}

// deliver reports whether it has sent a message to people.
func (q *queue) deliver(ctx context.Context, items []item) (batched bool, _ error) {
	if q.to == nowhere {
		return false, q.advance(ctx, items)
	}
	server, err := q.notifier.server(ctx, items[0].debts[0].hook, items[0].debts[0].target)
	if err != nil {
		return false, err
	} else if server.URL().String() == q.stoppedURL && time.Now().Before(q.stoppedUntil) {
		return false, errors.New(q.notifier.failureOf(q.to))
	}
	if !server.Batches() {
		items = items[:min(len(items), maxEventRuns)]
	}
	var events []notify.Event
	ends := make([]int, len(items))
	for i, item := range items {
		owed := sets.New[int]()
		for _, d := range item.debts {
			owed.Insert(hookrun.Owed(item.run, d.consumer)...)
		}
		for _, index := range sets.List(owed) {
			events = append(events, notify.EventOf(item.run, index, q.notifier.config.RunURL))
		}
		ends[i] = len(events)
	}
	sent, err := server.Send(ctx, events)
	if failure, ok := errors.AsType[*notify.Failure](err); ok {
		q.stoppedURL, q.stoppedUntil = server.URL().String(), time.Now().Add(failure.RetryAfter)
		if failure.Lasting {
			q.stoppedUntil = time.Now().Add(stopFor)
		}
	}
	whole, _ := slices.BinarySearch(ends, sent+1)
	if errAdvance := q.advance(ctx, items[:whole]); errAdvance != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(errAdvance, "A notification will be sent again")
	}
	return err == nil && server.Batches(), err
}

// advance stores the cursors of items, and returns once the cache has them.
func (q *queue) advance(ctx context.Context, items []item) error {
	c := q.notifier.config
	var group errgroup.Group
	group.SetLimit(4)
	for _, item := range items {
		group.Go(func() error {
			base := &v1alpha1.HookRun{}
			base.Name = item.run.Name
			next, count := base.DeepCopy(), int32(len(item.run.Status.Transitions))
			next.UID, next.Status.Delivered = item.run.UID, map[string]int32{}
			for _, d := range item.debts {
				next.Status.Delivered[d.consumer] = count
			}
			if err := c.Client.Status().Patch(ctx, next, client.MergeFrom(base)); err != nil {
				return client.IgnoreNotFound(fmt.Errorf("recording a delivery on run %s: %w", base.Name, err))
			}
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			c.Runs.Follow(ctx, item.run, func(run *v1alpha1.HookRun) bool { return run.Status.Delivered[item.debts[0].consumer] >= count })
			return nil
		})
	}
	return group.Wait()
}

// report has the status of the Hooks show how the delivery of items has ended.
func (q *queue) report(ctx context.Context, items []item, err error) {
	failure, hooks := "", sets.New[types.NamespacedName]()
	if err != nil {
		failure = err.Error()
	}
	for _, item := range items {
		for _, d := range item.debts {
			if err != nil && d.hook != nil {
				hooks.Insert(d.hook.ID())
			}
		}
	}
	q.notifier.mu.Lock()
	changed := q.failure != failure
	q.failure = failure
	q.notifier.mu.Unlock()
	if changed && err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot deliver notifications", "history", q.to == history, "hooks", hooks.UnsortedList())
	}
	for hook := range hooks.Union(q.hooks) {
		if changed || !q.hooks.Has(hook) {
			q.notifier.announce(ctx, hook)
		}
	}
	q.hooks = hooks
}
