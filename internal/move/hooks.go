package move

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/target"
)

// operatorSilence is how long a new run may go unnoticed before the operator counts as down.
const operatorSilence = 30 * time.Second

// hooks returns none where Interlock is not installed.
func (s Side) hooks(ctx context.Context) ([]v1alpha1.Hook, error) {
	var list v1alpha1.HookList
	if err := s.Client.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing the Hooks at %s: %w", s.Host, err)
	}
	return list.Items, nil
}

// mayRun returns the Hooks that may select e at event. The operator has the last word, with `when` and the namespace's labels.
func mayRun(hooks []v1alpha1.Hook, event v1alpha1.Event, e *Entry) []v1alpha1.Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(hook v1alpha1.Hook) bool {
		t := hook.Spec.Target
		if t.NamespaceSelector = nil; target.KindOf(t) != e.GroupKind() || !slices.Contains(hook.Spec.Events, event) {
			return true
		}
		matcher, err := target.Compile(t)
		return err != nil || !matcher.Selects(e.source, nil)
	})
}

// noteHooks says in the plan which Hooks the move will meet.
func (m *Mover) noteHooks(ctx context.Context, p *Plan) error {
	here, err := m.Source.hooks(ctx)
	if apierrors.IsForbidden(err) {
		p.refuse("you may not list the source's Hooks, so its BeforeMove hooks cannot run; ask for ClusterRole interlock-user")
	} else if err != nil {
		return err
	}
	there, err := m.Target.hooks(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	hooksResource := v1alpha1.GroupVersion.WithResource("hooks").GroupResource()
	for _, e := range where(p.Entries, (*Entry).travels) {
		fires := func(hooks []v1alpha1.Hook, event v1alpha1.Event, atTarget bool) (err error) {
			for _, hook := range mayRun(hooks, event, e) {
				var bypass bool
				if bypass, err = m.may(ctx, collection{atTarget, hooksResource, "", e.Namespace}, "bypass", hook.Name); err != nil {
					return err
				} else if !bypass && hook.Spec.Mode != v1alpha1.ModeAudit {
					e.note("%s hook %s may run, since you lack the verb bypass on it", event, hook.Name)
				}
			}
			return nil
		}
		if err := fires(there, v1alpha1.BeforeCreate, true); err != nil {
			return err
		}
		if !e.moves() {
			continue
		}
		if err := fires(here, v1alpha1.BeforeDelete, false); err != nil {
			return err
		}
		for _, hook := range mayRun(here, v1alpha1.BeforeMove, e) {
			e.note("hook %s may run first", hook.Name)
		}
	}
	return nil
}

// runHooks returns once the BeforeMove hooks of entries have passed. Until then, the runs are all that the move has written.
func (m *Mover) runHooks(ctx context.Context, entries []*Entry) error {
	hooks, err := m.Source.hooks(ctx)
	if entries = where(entries, func(e *Entry) bool { return len(mayRun(hooks, v1alpha1.BeforeMove, e)) > 0 }); len(entries) == 0 {
		return err
	}
	m.Progress("Running the BeforeMove hooks of " + some(entries))
	runs, err := m.latestRuns(ctx)
	if err != nil {
		return err
	}
	if err := each(ctx, entries, func(ctx context.Context, e *Entry) error {
		return m.startRun(ctx, e, runs[e.source.GetUID()], mayRun(hooks, v1alpha1.BeforeMove, e))
	}); err != nil {
		return err
	}
	began := time.Now()
	return m.patiently(ctx, func() (awaited string, err error) {
		if runs, err = m.latestRuns(ctx); err != nil {
			return "", err
		}
		for _, e := range entries {
			switch run := runs[e.source.GetUID()]; {
			case run.Status.Phase == v1alpha1.PhasePassed, run.Status.Cancelled == v1alpha1.CancelledDisarmed:
			case run.Status.Phase == v1alpha1.PhaseRefused && run.Status.ObservedDecisions >= len(run.Spec.Decisions):
				return "", fmt.Errorf("the move of %s is refused: %s; see `interlock runs %s`", e.ID, run.Status.Message, run.Name)
			case run.Status.Phase != "":
				awaited = cmp.Or(awaited, fmt.Sprintf("the hooks of %s: %s; see `interlock runs %s`", e.ID, run.Status.Message, run.Name))
			case time.Since(began) < operatorSilence || slices.ContainsFunc(mayRun(hooks, v1alpha1.BeforeMove, e), insists):
				awaited = cmp.Or(awaited, fmt.Sprintf("the source's operator to take up the run of %s; check that it runs", e.ID))
			}
		}
		return awaited, nil
	})
}

// insists reports whether silence refuses.
func insists(hook v1alpha1.Hook) bool {
	policy := hook.Spec.FailurePolicy
	return hook.Spec.Mode != v1alpha1.ModeAudit && (policy == v1alpha1.FailurePolicyFail || policy == "" && hook.Spec.Approval != nil)
}

func (m *Mover) latestRuns(ctx context.Context) (map[types.UID]v1alpha1.HookRun, error) {
	var list v1alpha1.HookRunList
	if err := m.Source.Client.List(ctx, &list, client.MatchingFields{"spec.event": string(v1alpha1.BeforeMove)}); err != nil {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	latest := map[types.UID]v1alpha1.HookRun{}
	for _, run := range list.Items {
		if run.Spec.Mode != v1alpha1.ModeAudit && run.Spec.Sequence >= latest[run.Spec.Object.UID].Spec.Sequence {
			latest[run.Spec.Object.UID] = run
		}
	}
	return latest, nil
}

// answers reports whether an earlier try's run is still the word of hooks.
func answers(run v1alpha1.HookRun, hooks []v1alpha1.Hook, now time.Time) bool {
	lapsed := run.Status.ValidUntil != nil && now.After(run.Status.ValidUntil.Time) && run.Status.ObservedDecisions >= len(run.Spec.Decisions)
	passedUnasked := run.Status.Phase == v1alpha1.PhasePassed && len(run.Spec.Hooks) == 0
	return run.Name != "" && run.Status.Cancelled == "" && !lapsed && !passedUnasked &&
		!slices.ContainsFunc(hooks, func(hook v1alpha1.Hook) bool { return run.CreationTimestamp.Before(&hook.CreationTimestamp) })
}

func (m *Mover) startRun(ctx context.Context, e *Entry, latest v1alpha1.HookRun, hooks []v1alpha1.Hook) error {
	if answers(latest, hooks, time.Now()) {
		return nil
	}
	resource, err := m.Source.Objects.Resolve(ctx, e.GroupKind())
	if err != nil {
		return err
	}
	spec := v1alpha1.HookRunSpec{Event: v1alpha1.BeforeMove, Object: objects.Reference(e.source, resource.Resource), Requester: m.User, Sequence: latest.Spec.Sequence + 1}
	// Moves that race compute the same name. The day is in it, since sequences restart once runs are collected.
	sum := sha256.Sum256(fmt.Append(nil, spec.Object.UID, spec.Sequence, time.Now().UTC().Format(time.DateOnly)))
	run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("move-%.30s-%.5x", resource.Resource, sum)}, Spec: spec}
	if err := m.Source.Client.Create(ctx, run); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("starting the hooks of %s, which ClusterRole interlock-mover allows: %w", e.ID, err)
	}
	return nil
}
