package store

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

func (s *Store) list(ctx context.Context, options ...client.ListOption) []v1alpha1.HookRun {
	var list v1alpha1.HookRunList
	_ = s.client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...) // a synced cache does not fail
	return list.Items
}

// All returns every run.
func (s *Store) All(ctx context.Context) []v1alpha1.HookRun { return s.list(ctx) }

// Of returns the runs that share the key of spec, oldest first.
func (s *Store) Of(ctx context.Context, spec *v1alpha1.HookRunSpec) []v1alpha1.HookRun {
	runs := s.list(ctx, client.MatchingFields{byKey: hookrun.Key(spec)})
	slices.SortFunc(runs, hookrun.Compare)
	return runs
}

// OpenWithHook returns the open runs in which the named Hook has a part.
func (s *Store) OpenWithHook(ctx context.Context, hook types.NamespacedName) []v1alpha1.HookRun {
	return s.list(ctx, client.MatchingFields{byOpenHook: hook.String()})
}

// OpenForObject returns the open runs of an object's stored events.
func (s *Store) OpenForObject(ctx context.Context, object types.UID) []v1alpha1.HookRun {
	return s.list(ctx, client.MatchingFields{byOpenObject: string(object)})
}

// Periods returns the steps of all runs that the delete of a namespace or CRD has started.
func (s *Store) Periods(ctx context.Context, deleted types.UID) []hookrun.Period {
	return hookrun.PeriodsOf(s.list(ctx, client.MatchingFields{byDeletion: string(deleted)})...)
}

// Follow returns the cache's copy of run once enough is true of it, or ctx ends.
func (s *Store) Follow(ctx context.Context, run *v1alpha1.HookRun, enough func(*v1alpha1.HookRun) bool) *v1alpha1.HookRun {
	for {
		s.mu.Lock()
		changed := s.changed // before the read, so that no change falls between
		s.mu.Unlock()
		cached := &v1alpha1.HookRun{}
		if s.client.Get(ctx, client.ObjectKeyFromObject(run), cached) == nil && cached.UID == run.UID {
			run = cached
		}
		if enough(run) {
			return run
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return run
		}
	}
}

// ReadChange returns the whole change of run. The cache has no patches, and not all fields.
func ReadChange(ctx context.Context, live client.Reader, run *v1alpha1.HookRun) (*v1alpha1.RunChange, error) {
	whole := &v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Change: &v1alpha1.RunChange{}}}
	if err := live.Get(ctx, client.ObjectKeyFromObject(run), whole); err != nil {
		return nil, fmt.Errorf("reading HookRun %s: %w", run.Name, err)
	}
	return whole.Spec.Change, nil
}

// maxCompared is how many of an object's latest runs a request is compared with field by field, besides refusals.
const maxCompared = 8

// withFields returns the runs that share the key of request, oldest first. Those that could answer it have their fields.
func (s *Store) withFields(ctx context.Context, request hookrun.Request) ([]v1alpha1.HookRun, error) {
	runs, want, read := s.Of(ctx, &request.HookRunSpec), hookrun.ChangeOf(&request.HookRunSpec), 0
	if len(want.Fields) == 0 {
		return runs, nil
	}
	for i := range slices.Backward(runs) {
		run := &runs[i]
		if run.Spec.Change.Fields != nil || request.Repeats(run) || !hookrun.InForce(run, nil, s.clock.Now()) || read >= maxCompared && !hookrun.Refusing(run) {
			continue
		}
		change, err := ReadChange(ctx, s.live, run)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil {
			run.Spec.Change = change
		}
		read++
	}
	return runs, nil
}

// NearMiss says how request differs from one that has passed, if it seems to be a repeat of that.
func (s *Store) NearMiss(ctx context.Context, request hookrun.Request) string {
	runs, _ := s.withFields(ctx, request) // it only adds to a message
	return hookrun.NearMiss(runs, request, s.clock.Now())
}
