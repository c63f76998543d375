package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
)

// Complete returns request with the number of approvers that each Hook needs for it, and the Waivers that it has now.
func (s *Store) Complete(ctx context.Context, request hookrun.Request) hookrun.Request {
	request.Hooks = s.users.WithApprovers(&request.HookRunSpec)
	for i, hook := range request.Hooks {
		if s.WaiverFor != nil && !hookrun.OnlyRecords(&request.HookRunSpec) {
			request.Hooks[i].Waiver = s.WaiverFor(ctx, &request.HookRunSpec, hook)
		}
	}
	return request
}

// prepare returns the runs that could answer request, and adds to request what choosing among them needs.
func (s *Store) prepare(ctx context.Context, request *hookrun.Request) ([]v1alpha1.HookRun, error) {
	*request = s.Complete(ctx, *request)
	runs, err := s.withFields(ctx, *request)
	s.addUnmet(ctx, request, runs)
	return runs, err
}

func (s *Store) addUnmet(ctx context.Context, request *hookrun.Request, runs []v1alpha1.HookRun) {
	request.Unmet = nil
	if hookrun.OnlyRecords(&request.HookRunSpec) || request.Event == v1alpha1.AfterReady {
		return
	}
	for i := range slices.Backward(runs) {
		if hookrun.Passed(&runs[i]) && request.Repeats(&runs[i]) {
			request.Unmet = s.recheck(ctx, *request, &runs[i])
			return
		}
	}
}

// Find returns the run that answers request, or nil if it would have to start one.
func (s *Store) Find(ctx context.Context, request hookrun.Request) (*v1alpha1.HookRun, error) {
	runs, err := s.prepare(ctx, &request)
	if err != nil {
		return nil, err
	}
	return hookrun.Choose(runs, request, s.clock.Now())
}

// Join returns the run that answers request, and starts it if there is none.
func (s *Store) Join(ctx context.Context, request hookrun.Request) (*v1alpha1.HookRun, error) {
	runs, err := s.prepare(ctx, &request)
	if err != nil {
		return nil, err
	}
	for {
		run, err := hookrun.Choose(runs, request, s.clock.Now())
		if err != nil {
			return nil, err
		} else if run != nil {
			return run, s.setWaiter(ctx, run, request.Waiter)
		}
		spec := request.DeepCopy()
		spec.Sequence, spec.Hooks = 1, hookrun.WithCarriedPasses(runs, request, s.clock.Now())
		if request.Diff != nil {
			spec.Change.Diff = request.Diff()
		}
		if len(runs) > 0 {
			spec.Sequence += runs[len(runs)-1].Spec.Sequence
		}
		if run, err = s.create(ctx, spec); err != nil {
			return nil, err
		}
		runs = append(runs, *run)
	}
}

// HooksFor returns the Hooks of a run for request that someone else has created, with the passes that they carry over.
func (s *Store) HooksFor(ctx context.Context, request hookrun.Request) ([]v1alpha1.RunHook, error) {
	runs, err := s.prepare(ctx, &request)
	return hookrun.WithCarriedPasses(runs, request, s.clock.Now()), err
}

// HasLapsed reports whether a run that has passed since request joined it is already no good for request.
func (s *Store) HasLapsed(ctx context.Context, request hookrun.Request, run *v1alpha1.HookRun) bool {
	request = s.Complete(ctx, request)
	request.Unmet = s.recheck(ctx, request, run)
	return request.HasLapsed(run, s.clock.Now())
}

// create stores a run, or returns the one that someone else has put in that place. It must not be changed.
func (s *Store) create(ctx context.Context, spec *v1alpha1.HookRunSpec) (*v1alpha1.HookRun, error) {
	if c := spec.Change; c != nil {
		c.Size = int64(change.SizeOfFields(c.Fields) + change.SizeOfObjects(c.Objects) + change.SizeOfText(c.Diff) + len(ptr.Deref(c.Patch, runtime.RawExtension{}).Raw) + len(ptr.Deref(c.Revert, runtime.RawExtension{}).Raw))
	}
	s.mu.Lock()
	err := s.usage.room(spec)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	key := client.ObjectKey{Name: hookrun.Name(spec, s.clock.Now())}
	// The API server calls all matching webhooks at once, and each call arrives here.
	shared, err, _ := s.creating.Do(key.Name, func() (any, error) {
		run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: key.Name}, Spec: *spec}
		err := s.client.Create(ctx, run)
		if apierrors.IsAlreadyExists(err) {
			run = &v1alpha1.HookRun{}
			err = s.live.Get(ctx, key, run)
		}
		return run, err
	})
	if err != nil {
		return nil, err
	}
	run := shared.(*v1alpha1.HookRun)
	if hookrun.Key(&run.Spec) != hookrun.Key(spec) {
		return nil, fmt.Errorf("HookRun %s is about another object; delete it", run.Name)
	}
	if spec.Change != nil && !spec.Change.Generated {
		s.awaitCached(ctx, run) // for another change, the same sequence has another name
	}
	return run, nil
}

// awaitCached returns once the cache has run, so that the next run is numbered after it. It need not wait beyond a
// second, since from then on their times of creation order them.
func (s *Store) awaitCached(ctx context.Context, run *v1alpha1.HookRun) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s.Follow(ctx, run, func(latest *v1alpha1.HookRun) bool { return latest != run })
}

// setWaiter has a controller woken when run passes. A controller whose delete we must finish ourselves replaces another.
func (s *Store) setWaiter(ctx context.Context, run *v1alpha1.HookRun, waiter *v1alpha1.Waiter) error {
	cannotBeWoken := func(w *v1alpha1.Waiter) bool { return match.IsCollector(w.User) || match.IsTaintController(w.User) }
	if waiter == nil || hookrun.Final(run) || run.Spec.Release != nil || run.Spec.Waiter != nil && (!cannotBeWoken(waiter) || cannotBeWoken(run.Spec.Waiter)) {
		return nil
	}
	patch := client.MergeFrom(run.DeepCopy())
	run.Spec.Waiter = waiter
	return s.client.Patch(ctx, run, patch)
}
