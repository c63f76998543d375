package hooks

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// This file gathers the facts that choose needs, and that the cache of runs does not have.

// maxCompared is how many of an object's latest runs a request is compared with field by field, besides refusals.
const maxCompared = 8

// runsFor returns the runs that share the key of s, oldest first. Those that could answer it have their fields.
func (c *cluster) runsFor(ctx context.Context, s subject, now time.Time) ([]v1alpha1.HookRun, error) {
	runs, want, read := c.runs.of(ctx, &s.HookRunSpec), changeIn(&s.HookRunSpec), 0
	if len(want.Fields) == 0 {
		return runs, nil
	}
	for i := range slices.Backward(runs) {
		run := &runs[i]
		if run.Spec.Change.Fields != nil || s.asksAs(run) || !inForce(run, nil, now) || read >= maxCompared && !refusing(run) {
			continue
		}
		change, err := c.changeOf(ctx, run)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil {
			run.Spec.Change = change
		}
		read++
	}
	return runs, nil
}

// withUnmet returns s with the Hooks whose pass rests on something that is not true at this moment.
func (c *cluster) withUnmet(ctx context.Context, s subject, runs ...v1alpha1.HookRun) subject {
	s.unmet = nil
	if onlyRecords(&s.HookRunSpec) || s.Event == v1alpha1.AfterReady || !slices.ContainsFunc(runs, func(run v1alpha1.HookRun) bool { return passed(&run) }) {
		return s
	}
	inUse := mustBeUnused(&s.HookRunSpec) && slices.ContainsFunc(s.Hooks, works) && c.checkUnused(ctx, s.Object) != nil
	for _, hook := range s.Hooks {
		if works(hook) && inUse || hook.Subscriber == v1alpha1.SubscriberUntil && !c.untilMetNow(ctx, s, hook, runs) {
			s.unmet = append(s.unmet, hook.Name)
		}
	}
	return s
}

// untilMetNow tries the object that came with the request first. If that says no, it asks the object that the run would
// see: a call that was kept open has an old copy, and each try of a create has a new creationTimestamp.
func (c *cluster) untilMetNow(ctx context.Context, s subject, hook v1alpha1.RunHook, runs []v1alpha1.HookRun) bool {
	if s.object != nil && c.untilMet(ctx, hook, func() (*unstructured.Unstructured, error) { return s.object.DeepCopy(), nil }) == nil {
		return true
	}
	last := lastPass(runs, s)
	return last >= 0 && c.untilMet(ctx, hook, func() (*unstructured.Unstructured, error) { return c.objectOf(ctx, &runs[last]) }) == nil
}
