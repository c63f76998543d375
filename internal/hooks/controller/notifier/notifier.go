// Package notifier delivers the transitions of runs to their Hooks' targets and to the history's URL, on the leader.
//
// Each destination has a goroutine of its own while it has work, so one that is down delays no other, and no run.
// What is owed is on the runs: a cursor moves only after a delivery, so a kill can repeat a message, and loses none.
package notifier

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/hooks/subscriber"
)

// Config is what the Notifier needs.
type Config struct {
	// Client reads from the cache.
	Client      client.Client
	Live        client.Reader
	Hooks       *lookup.Hooks
	Runs        *store.Store
	Subscribers *subscriber.Set
	Authors     author.Authors
	Clock       clock.PassiveClock
	// Namespace has the Secrets of Hooks.
	Namespace string
	// HistoryURL and RunURL may be empty.
	HistoryURL, RunURL string
}

// Notifier is a runnable of the manager.
type Notifier struct {
	// Changed gets each Hook whose status has news.
	Changed chan event.TypedGenericEvent[types.NamespacedName]

	config Config
	tests  *utilcache.Expiring

	mu     sync.Mutex
	queues map[destination]*queue
}

// New returns a Notifier that has not started.
func New(config Config) *Notifier {
	return &Notifier{Changed: make(chan event.TypedGenericEvent[types.NamespacedName]), config: config, tests: utilcache.NewExpiring(), queues: map[destination]*queue{}}
}

// destination is the same for targets that can share a message.
type destination string

const (
	history destination = "history"
	// nowhere takes what is owed to a target that has been removed, so that its runs can be collected.
	nowhere destination = ""
)

// destinationOf keeps each LocalHook's apart, since each has an author of its own.
func destinationOf(hook *match.Hook, target v1alpha1.NotifyTarget) destination {
	service, server := target.Service()
	id := fmt.Sprintf("%s %q %x", service, server.SecretRef, crc32.ChecksumIEEE(server.CABundle))
	if target.Email != nil {
		id += fmt.Sprintf(" %q %q", target.Email.From, target.Email.To)
	}
	if hook.IsLocal() {
		id += " " + string(hook.UID)
	}
	return destination(id)
}

// debt is what a run owes one consumer.
type debt struct {
	to       destination
	consumer string
	// hook is nil for history and nowhere.
	hook   *match.Hook
	target v1alpha1.NotifyTarget
}

func (n *Notifier) debtsOf(run *v1alpha1.HookRun) (debts []debt) {
	if n.config.HistoryURL != "" && len(hookrun.Owed(run, hookrun.History)) > 0 {
		debts = append(debts, debt{to: history, consumer: hookrun.History})
	}
	for _, part := range run.Spec.Hooks {
		for _, name := range part.Notify {
			d := debt{to: nowhere, consumer: hookrun.Consumer(part.Name, name)}
			if len(hookrun.Owed(run, d.consumer)) == 0 {
				continue
			}
			if hook := n.config.Hooks.Get(hookrun.HookID(&run.Spec, part.Name)); hook != nil && slices.Contains(hook.Notify, name) {
				d.hook, d.target = hook, hook.Spec.Notify[slices.Index(hook.Notify, name)]
				d.to = destinationOf(hook, d.target)
			}
			debts = append(debts, d)
		}
	}
	return debts
}

// Start delivers until ctx ends.
func (n *Notifier) Start(ctx context.Context) error {
	// Without the Hooks, every target would seem to have been removed.
	if _, err := n.config.Hooks.All(ctx); err != nil {
		return nil //nolint:nilerr // it fails only at shutdown
	}
	collector := failing{ctx, n}
	if err := metrics.Registry.Register(collector); err != nil {
		return err
	}
	defer metrics.Registry.Unregister(collector)
	n.config.Runs.OnChange(func(run *v1alpha1.HookRun) { n.enqueue(ctx, run) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, run := range n.config.Runs.All(ctx) {
			n.enqueue(ctx, &run)
		}
	}, 10*time.Minute)
	return nil
}

func (n *Notifier) enqueue(ctx context.Context, run *v1alpha1.HookRun) {
	for _, d := range n.debtsOf(run) {
		n.mu.Lock()
		q := n.queues[d.to]
		if q == nil {
			q = &queue{notifier: n, to: d.to, runs: sets.New[string]()}
			n.queues[d.to] = q
			go q.serve(ctx)
		}
		q.runs.Insert(run.Name)
		n.mu.Unlock()
	}
}

// failureOf is empty unless the last delivery to a destination failed.
func (n *Notifier) failureOf(to destination) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if q := n.queues[to]; q != nil {
		return q.failure
	}
	return ""
}

func (n *Notifier) announce(ctx context.Context, hook types.NamespacedName) {
	select {
	case n.Changed <- event.TypedGenericEvent[types.NamespacedName]{Object: hook}:
	case <-ctx.Done():
	}
}
