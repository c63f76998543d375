package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/internal/condition"
)

const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 10 * time.Second
	retryJitter  = 0.1
	checkTimeout = 30 * time.Second
	stuckAfter   = 5 * time.Second
)

var preparing = Status{Starting, "checking kinds and rights, and filling caches"}

// A supervisor is the one goroutine that starts and stops the controllers of one name.
// That alone keeps them from overlapping, and from holding up any other name.
type supervisor struct {
	engine    *Engine
	name      string
	log       logr.Logger
	recheck   chan struct{}
	informers []*sharedInformer // touched only by supervise

	// Guarded by engine.mu.
	spec       *Spec // nil once told to stop
	cancelSpec context.CancelFunc
	status     Status
}

func newSupervisor(e *Engine, name string) *supervisor {
	return &supervisor{
		engine:     e,
		name:       name,
		log:        e.mgr.GetLogger().WithValues("controller", controllerName(name)),
		recheck:    make(chan struct{}, 1),
		cancelSpec: func() {},
	}
}

func (s *supervisor) supervise(ctx context.Context) {
	defer s.retain(nil)
	for {
		specCtx, spec := s.next(ctx)
		if spec == nil {
			return
		}
		s.keepRunning(specCtx, spec)
	}
}

// next returns the spec to run, with a context that ends when another is assigned.
// If there is none, it takes the supervisor out of the engine.
func (s *supervisor) next(ctx context.Context) (context.Context, *Spec) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if s.spec == nil || ctx.Err() != nil {
		s.engine.removeLocked(s.name)
		return ctx, nil
	}
	s.setStatusLocked(preparing)
	ctx, s.cancelSpec = context.WithCancel(ctx)
	return ctx, s.spec
}

func (s *supervisor) keepRunning(ctx context.Context, spec *Spec) {
	for delay := firstRetry; ; delay = min(2*delay, slowestRetry) {
		began := time.Now()
		if resources, err := s.check(ctx, spec); err != nil {
			s.report(ctx, statusOf(err))
		} else {
			s.runOnce(ctx, spec, resources)
		}
		if ctx.Err() != nil {
			return // The informers are retained, so that a replacement need not list again.
		}
		s.retain(nil)
		if time.Since(began) > slowestRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-s.recheck:
			delay = firstRetry
		case <-time.After(wait.Jitter(delay, retryJitter)):
		}
	}
}

// check finds the resources behind the spec's kinds, and confirms the rights to them.
func (s *supervisor) check(ctx context.Context, spec *Spec) ([]resource, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := s.engine.requireRights(ctx, catalogRules); err != nil {
		return nil, err
	}
	var resources []resource
	var rules []rule
	for _, kind := range spec.Kinds {
		found, err := s.engine.catalog.resolve(ctx, kind)
		if err != nil {
			return nil, err
		}
		resources = append(resources, found)
		rules = append(rules, rulesFor(kind, found.plural)...)
	}
	return resources, s.engine.requireRights(ctx, rules)
}

// runOnce runs the controller until something ends it, and returns only after it has.
func (s *supervisor) runOnce(ctx context.Context, spec *Spec, resources []resource) {
	informers := make([]*sharedInformer, len(resources))
	for i, r := range resources {
		informers[i] = s.engine.informers.acquire(informerKey{r, spec.Kinds[i].MetadataOnly})
	}
	s.retain(informers)

	runCtx, end := context.WithCancelCause(logr.NewContext(ctx, s.log))
	r := &run{
		engine: s.engine, name: s.name, spec: spec, informers: informers, end: end,
		started: func() { s.report(runCtx, Status{Running, "the controller is running"}) },
	}
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		end(r.run(runCtx))
	}()
	end(s.monitor(runCtx, spec, resources))

	cause := context.Cause(runCtx)
	s.report(ctx, statusOf(cause))
	select {
	case <-returned:
	case <-time.After(stuckAfter):
		// The cause may be long cured by the time someone reads the status.
		s.report(ctx, Status{Failed, "the controller cannot restart until its code returns, which must heed its context; it was cancelled with: " + cause.Error()})
		<-returned
	}
}

// monitor returns when ctx ends, or with the reason why the controller cannot go on as it is.
func (s *supervisor) monitor(ctx context.Context, spec *Spec, resources []resource) error {
	interval := s.engine.recheckInterval
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.recheck:
		case <-time.After(wait.Jitter(interval, retryJitter)):
		}
		interval = s.engine.recheckInterval
		current, err := s.check(ctx, spec)
		switch _, diagnosed := errors.AsType[condition.Error](err); {
		case diagnosed:
			return err
		case err != nil:
			// A failed check is no reason to stop. If the problem is real, the informers will fail.
			s.log.V(1).Info("Could not confirm the controller's kinds and rights", "error", err)
			interval = min(interval, slowestRetry)
		case !slices.Equal(current, resources):
			return stateErrorf(Starting, "restarting, because a kind was re-created or changed its version")
		}
	}
}

// retain swaps the informers that the supervisor keeps open.
func (s *supervisor) retain(informers []*sharedInformer) {
	for _, f := range s.informers {
		s.engine.informers.release(f)
	}
	s.informers = informers
}

// requestRecheck asks for a check now.
func (s *supervisor) requestRecheck() {
	select {
	case s.recheck <- struct{}{}:
	default:
	}
}

// report sets the status, unless ctx has ended, which makes it out of date.
func (s *supervisor) report(ctx context.Context, status Status) {
	s.engine.mu.Lock()
	changed := ctx.Err() == nil && s.setStatusLocked(status)
	s.engine.mu.Unlock()
	if changed {
		s.log.Info("Controller status changed", "state", status.State, "message", status.Message)
	}
}

func (s *supervisor) assignLocked(spec *Spec, status Status) {
	s.cancelSpec()
	s.spec = spec
	s.setStatusLocked(status)
}

func (s *supervisor) setStatusLocked(status Status) (changed bool) {
	if status == s.status {
		return false
	}
	s.status = status
	s.engine.publishLocked(s.name)
	return true
}
