package move

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// operatorTimeout is how long a new run may go unnoticed before the operator counts as down.
const operatorTimeout = 30 * time.Second

// maxHookRounds is how many runs one object may get in one try.
const maxHookRounds = 10

// hooks returns none where Interlock is not installed.
func (s Side) hooks(ctx context.Context) (hooks []*match.Hook, _ error) {
	var list v1alpha1.HookList
	if err := s.Client.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing the Hooks at %s: %w", s.Host, err)
	}
	for i := range list.Items {
		hooks = append(hooks, match.Compile(&list.Items[i]))
	}
	return hooks, nil
}

// mayRun returns the Hooks that may select e at event. The operator also checks `when` and the namespace's labels.
func mayRun(hooks []*match.Hook, event v1alpha1.Event, e *Entry) []*match.Hook {
	return match.Filter(hooks, func(h *match.Hook) bool {
		return h.Unusable == nil && h.Kind == e.GroupKind() && h.On(event) && h.Names(e.source) && h.HasLabels(e.source)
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
	for _, e := range where(p.Entries, (*Entry).getsCopy) {
		fires := func(hooks []*match.Hook, event v1alpha1.Event, atTarget bool) error {
			for _, hook := range mayRun(hooks, event, e) {
				switch bypass, err := m.may(ctx, collection{atTarget, hooksResource, "", e.Namespace}, "bypass", hook.Name); {
				case err != nil:
					return err
				case hook.Audit:
				case !bypass:
					e.note("%s hook %s may run, since you lack the verb bypass on it", event, hook.Name)
				case strings.HasPrefix(m.User, serviceaccount.ServiceAccountUsernamePrefix):
					e.note("%s hook %s may run, unless you are among the operator's --pipeline-users", event, hook.Name)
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
	entries = where(entries, func(e *Entry) bool { return len(mayRun(hooks, v1alpha1.BeforeMove, e)) > 0 })
	if len(entries) == 0 {
		return err
	}
	m.Progress("Running the BeforeMove hooks of " + some(entries))
	// While one Hook is waited for, another's pass may lapse, or a new Hook may come to select the object. Only the
	// operator can tell, so each object gets runs until one finds that all its Hooks have passed already.
	for round := 0; len(entries) > 0; round++ {
		if round == maxHookRounds {
			return fmt.Errorf("the passes of %s keep lapsing before all have passed; give their Hooks a longer validFor, and run the same command again", some(entries))
		}
		runs, err := m.awaitRuns(ctx, entries, hooks)
		if err != nil {
			return err
		}
		entries = where(entries, func(e *Entry) bool {
			run := runs[e.source.GetUID()]
			return hookrun.Passed(&run) && slices.ContainsFunc(run.Spec.Hooks, func(h v1alpha1.RunHook) bool { return h.CarriedOver == nil })
		})
	}
	return nil
}

// awaitRuns starts or takes up a run for each of entries, and returns the runs once none holds the move back.
func (m *Mover) awaitRuns(ctx context.Context, entries []*Entry, hooks []*match.Hook) (map[types.UID]v1alpha1.HookRun, error) {
	runs, err := m.latestRuns(ctx)
	if err != nil {
		return nil, err
	}
	if err := each(ctx, entries, func(ctx context.Context, e *Entry) error { return m.startRun(ctx, e, runs[e.source.GetUID()]) }); err != nil {
		return nil, err
	}
	began := time.Now()
	err = m.poll(ctx, func() (awaited string, err error) {
		if runs, err = m.latestRuns(ctx); err != nil {
			return "", err
		}
		for _, e := range entries {
			switch run := runs[e.source.GetUID()]; {
			case hookrun.Passed(&run), run.Status.Cancelled == v1alpha1.CancelledDisarmed:
			case run.Status.Phase == v1alpha1.PhaseRefused && !hookrun.Undecided(&run):
				return "", fmt.Errorf("the move of %s is refused: %s; see `interlock runs %s`", e.ID, run.Status.Message, run.Name)
			case run.Status.Phase != "":
				awaited = cmp.Or(awaited, fmt.Sprintf("the hooks of %s: %s; see `interlock runs %s`", e.ID, run.Status.Message, run.Name))
			case time.Since(began) < operatorTimeout || slices.ContainsFunc(mayRun(hooks, v1alpha1.BeforeMove, e), failsClosed):
				awaited = cmp.Or(awaited, fmt.Sprintf("the source's operator to take up the run of %s; check that it runs", e.ID))
			}
		}
		return awaited, nil
	})
	return runs, err
}

// failsClosed reports whether an outage of the operator stops the move.
func failsClosed(hook *match.Hook) bool {
	return !hook.Audit && hook.Spec.FailurePolicyFor(v1alpha1.BeforeMove) == v1alpha1.FailurePolicyFail
}

func (m *Mover) latestRuns(ctx context.Context) (map[types.UID]v1alpha1.HookRun, error) {
	var list v1alpha1.HookRunList
	if err := m.Source.Client.List(ctx, &list, client.MatchingFields{"spec.event": string(v1alpha1.BeforeMove)}); err != nil {
		return nil, fmt.Errorf("listing runs, which ClusterRole interlock-mover allows: %w", err)
	}
	latest := map[types.UID]v1alpha1.HookRun{}
	for _, run := range list.Items {
		if run.Spec.Mode != v1alpha1.ModeAudit && run.Spec.Sequence >= latest[run.Spec.Object.UID].Spec.Sequence {
			latest[run.Spec.Object.UID] = run
		}
	}
	return latest, nil
}

func (m *Mover) startRun(ctx context.Context, e *Entry, latest v1alpha1.HookRun) error {
	// An earlier try's run is taken up while it is open or its refusal stands. One that has passed never is:
	// the operator carries what is still valid of it into the next run.
	if latest.Name != "" && (hookrun.Holding(&latest, time.Now()) || hookrun.Undecided(&latest)) {
		return nil
	}
	resource, err := m.Source.Objects.Resolve(ctx, e.GroupKind())
	if err != nil {
		return err
	}
	spec := v1alpha1.HookRunSpec{Event: v1alpha1.BeforeMove, Object: kube.Reference(e.source, resource.Resource), Requester: m.User, Sequence: latest.Spec.Sequence + 1}
	// Moves that race compute the same name. The hour is in it, since sequences restart once runs are collected.
	sum := sha256.Sum256(fmt.Append(nil, spec.Object.UID, spec.Sequence, time.Now().Truncate(time.Hour).Unix()))
	run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("move-%.30s-%.5x", resource.Resource, sum)}, Spec: spec}
	if err := m.Source.Client.Create(ctx, run); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("starting the hooks of %s, which ClusterRole interlock-mover allows: %w", e.ID, err)
	}
	return nil
}
