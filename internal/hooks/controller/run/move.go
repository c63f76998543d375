package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// awaitsHooks is true of a run as a move has created it. Its creator is not trusted to say which Hooks apply.
func awaitsHooks(run *v1alpha1.HookRun) bool {
	return run.Spec.Event == v1alpha1.BeforeMove && run.Status.Phase == "" && len(run.Spec.Hooks) == 0
}

// assignHooks stores the Hooks that select the run's object, and updates run. With none, it will pass.
func (r *reconciler) assignHooks(ctx context.Context, run *v1alpha1.HookRun) error {
	c := r.config
	object, err := c.Objects.Get(ctx, run.Spec.Object)
	if errors.Is(err, kube.ErrGone) || err == nil && object.GetKind() != run.Spec.Object.Kind {
		hookrun.Cancel(run, v1alpha1.CancelledObjectGone, "the object is gone", c.Clock.Now())
		return nil
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", hookrun.Describe(run.Spec.Object), err)
	}
	hooks, err := c.Hooks.ListLive(ctx, object.GroupVersionKind().GroupKind(), object.GetNamespace())
	if err != nil {
		return err
	}
	matcher, e := c.Matcher, change.Event{Type: v1alpha1.BeforeMove, Object: object, Old: object}
	matcher.NamespaceLabels = lookup.NewNamespaces(c.Live).Labels
	hooks = match.Filter(hooks, func(hook *match.Hook) bool { return !slices.Contains(hook.Spec.Exempt.Users, run.Spec.Requester) })
	if s, _ := matcher.Select(ctx, match.Filter(hooks, match.Auditing), e); len(s.Selecting) > 0 {
		audit := v1alpha1.HookRunSpec{Event: e.Type, Mode: v1alpha1.ModeAudit, Object: run.Spec.Object, Requester: run.Spec.Requester, Hooks: s.Selecting}
		_, _ = c.Runs.Join(ctx, hookrun.Request{HookRunSpec: audit}) // an audit stands in nobody's way
	}
	s, err := matcher.Select(ctx, match.Filter(hooks, match.Enforcing), e)
	if len(s.Selecting) == 0 || err != nil {
		return err
	}
	wanted := hookrun.Request{HookRunSpec: run.Spec, Seen: object}
	wanted.Hooks = s.Selecting
	patch := client.MergeFromWithOptions(run.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if run.Spec.Hooks, err = c.Runs.HooksFor(ctx, wanted); err != nil {
		return err
	}
	return c.Client.Patch(ctx, run, patch)
}
