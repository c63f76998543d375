// Package subscriber asks the subscribers of Hooks: an HTTP server, a Job, a condition or a window. Each type is a file, or a few,
// behind one interface.
package subscriber

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// Step is one attempt of one Hook in a run.
type Step struct {
	v1alpha1.Step
	Run  *v1alpha1.HookRun
	Part v1alpha1.RunHook
}

// subscriber is one type of subscriber. An approval has none, since nobody is asked: the decision comes by itself.
type subscriber interface {
	// ask says where step stands, and may say how long to wait before asking again. It gets the Hook as it is now,
	// so that a correction rescues a run under way.
	ask(ctx context.Context, hook *match.Hook, step Step) (hookrun.Report, time.Duration)
	// intervals are the shortest and the longest wait between two questions. The wait doubles from one to the other.
	intervals() (first, last time.Duration)
	// check says why hook's subscriber cannot work, if that can be known beforehand.
	check(ctx context.Context, hook *match.Hook) *condition.Problem
}

// Config is what subscribers need of the operator.
type Config struct {
	Client  client.Client
	Live    client.Reader
	Objects *kube.Client
	// Pods is for logs, which Client cannot read.
	Pods  corev1client.PodsGetter
	Hooks *lookup.Hooks
	Clock clock.PassiveClock
	// Namespace has the signing Secrets, and the Jobs of Hooks that name no other.
	Namespace string
	Username  string
	JobNames  match.JobNames
	Authors   author.Authors
	// AllowedHosts are those that LocalHooks may call, besides their namespace's Services.
	AllowedHosts []string
}

// Set has a subscriber of each type.
type Set struct {
	// Jobs is also for the Jobs of steps that are over.
	Jobs *Jobs

	hooks        *lookup.Hooks
	clock        clock.PassiveClock
	authors      author.Authors
	localServers localServers
	until        *until
	volumes      volumes
	byType       map[v1alpha1.SubscriberType]subscriber
}

// New returns the subscribers.
func New(c Config) *Set {
	documents := documents{live: c.Live, objects: c.Objects}
	s := &Set{
		hooks: c.Hooks, clock: c.Clock, authors: c.Authors, localServers: localServers{c.Live, c.AllowedHosts},
		until: &until{documents: documents, clock: c.Clock}, volumes: volumes{c.Objects, c.JobNames},
		Jobs: &Jobs{
			client: c.Client, live: c.Live, objects: c.Objects, pods: c.Pods, documents: documents, clock: c.Clock,
			names: c.JobNames, namespace: c.Namespace, username: c.Username, retiring: semaphore.NewWeighted(maxRetiring),
		},
	}
	s.byType = map[v1alpha1.SubscriberType]subscriber{
		v1alpha1.SubscriberHTTP:   &httpSubscriber{secrets: callout.Secrets{Live: c.Live, Namespace: c.Namespace}, local: s.localServers, documents: documents},
		v1alpha1.SubscriberJob:    s.Jobs,
		v1alpha1.SubscriberUntil:  s.until,
		v1alpha1.SubscriberWindow: windows{c.Clock},
	}
	return s
}

// Check says why hook's subscriber cannot work, if that can be known beforehand.
func (s *Set) Check(ctx context.Context, hook *match.Hook) *condition.Problem {
	if subscriber := s.byType[hook.Subscriber]; subscriber != nil {
		return subscriber.check(ctx, hook)
	}
	return nil
}

// Poll asks step's subscriber until it has finished, the deadline has passed or ctx ends, and passes on each thing that it says.
func (s *Set) Poll(ctx context.Context, step Step, heard func(hookrun.Report)) {
	ctx, cancel := context.WithTimeout(ctx, step.Deadline.Sub(s.clock.Now()))
	defer cancel()
	subscriber := s.byType[step.Part.Subscriber]
	mayBegin := !hookrun.Works(step.Part) || !hookrun.MustBeUnused(&step.Run.Spec) || step.Job.UID != ""
	first, last := subscriber.intervals()
	// allowed is the version of the Hook whose author has been checked for this step.
	var allowed *match.Hook
	poll(ctx, first, last, heard, func() (hookrun.Report, time.Duration) {
		hook, err := s.hooks.Of(ctx, &step.Run.Spec, step.Part)
		if err == nil && hook != allowed && step.Job.UID == "" {
			err = s.authors.CheckObject(ctx, hook, step.Run.Spec.Object)
		}
		if errors.Is(err, author.ErrNotAllowed) {
			return hookrun.Reportf(hookrun.Unable, "%v", err), 0
		} else if err == nil {
			allowed = hook
		}
		if err == nil && !mayBegin {
			err = s.volumes.checkUnused(ctx, &step.Run.Spec)
			mayBegin = err == nil
		}
		if err != nil {
			return hookrun.Reportf(hookrun.Waiting, "%v", err), 0
		}
		return subscriber.ask(ctx, hook, step)
	})
}

// Recheck names the Hooks whose pass would rest on something that is not true at this moment: a condition that has
// turned false, a window that has closed, or the backup of a claim that is in use again. It is a [store.Recheck].
func (s *Set) Recheck(ctx context.Context, request hookrun.Request, pass *v1alpha1.HookRun) (unmet []string) {
	inUse := hookrun.MustBeUnused(&request.HookRunSpec) && slices.ContainsFunc(request.Hooks, hookrun.Works) && s.volumes.checkUnused(ctx, &request.HookRunSpec) != nil
	for _, part := range request.Hooks {
		holds := !inUse || !hookrun.Works(part)
		if part.Subscriber == v1alpha1.SubscriberUntil {
			hook, err := s.hooks.Of(ctx, &request.HookRunSpec, part)
			holds = errors.Is(err, lookup.ErrDeleted) || err == nil && s.until.holds(ctx, hook, request.Seen, pass)
		}
		if part.Subscriber == v1alpha1.SubscriberWindow {
			hook, err := s.hooks.Of(ctx, &request.HookRunSpec, part)
			holds = errors.Is(err, lookup.ErrDeleted) || err == nil && hook.WindowAt(s.clock.Now()).Open
		}
		if !holds {
			unmet = append(unmet, part.Name)
		}
	}
	return unmet
}
