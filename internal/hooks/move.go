package hooks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
)

// leavesByMove is believed only by the holds that whoever can write the annotations could lift anyway.
func leavesByMove(object *unstructured.Unstructured) bool {
	_, leaving := object.GetAnnotations()[hold.LeavingAnnotation]
	_, moving := object.GetAnnotations()[hold.MoveAnnotation]
	return leaving || moving && object.GetDeletionTimestamp() != nil
}

// awaitsHooks is true of a run as a move has created it. Its creator is not trusted to say which Hooks apply.
func awaitsHooks(run *v1alpha1.HookRun) bool {
	return run.Spec.Event == v1alpha1.BeforeMove && run.Status.Phase == "" && len(run.Spec.Hooks) == 0
}

// assignHooks stores the Hooks that select the run's object, and updates run. With none, it will pass.
func (r *runner) assignHooks(ctx context.Context, run *v1alpha1.HookRun) error {
	object, err := r.objects.Get(ctx, run.Spec.Object)
	if errors.Is(err, objects.ErrGone) || err == nil && object.GetKind() != run.Spec.Object.Kind {
		cancel(run, v1alpha1.CancelledObjectGone, "the object is gone", time.Now())
		return nil
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", Describe(run.Spec.Object), err)
	}
	var list v1alpha1.HookList
	if err := r.live.List(ctx, &list); err != nil { // a cache that is behind must not let an object go
		return fmt.Errorf("reading Hooks: %w", err)
	}
	m := matcher{cluster: r.cluster, namespaceLabels: func(ctx context.Context, name string) (labels.Set, error) {
		ns, err := r.readNamespace(ctx, name)
		return ns.labels, err
	}}
	for i := range list.Items {
		if g := guardOf(&list.Items[i]); g.kind == object.GroupVersionKind().GroupKind() && g.unusable == nil {
			m.guards = append(m.guards, g)
		}
	}
	o := occurrence{event: v1alpha1.BeforeMove, object: object, old: object}

	audit := subject{HookRunSpec: v1alpha1.HookRunSpec{Event: o.event, Mode: v1alpha1.ModeAudit, Object: run.Spec.Object, Requester: run.Spec.Requester}}
	if audit.Hooks, _, _ = m.match(ctx, o, func(g *guard) bool { return g.audit }); len(audit.Hooks) > 0 {
		_, _ = r.join(ctx, audit) // an audit stands in nobody's way
	}
	hooks, _, err := m.match(ctx, o, func(g *guard) bool { return !g.audit })
	if len(hooks) == 0 || err != nil {
		return err
	}
	s, runs := subject{HookRunSpec: run.Spec, object: object}, r.runs.of(ctx, &run.Spec)
	s.Hooks = hooks
	s.Hooks = r.withApprovers(&s.HookRunSpec)
	patch := client.MergeFromWithOptions(run.DeepCopy(), client.MergeFromWithOptimisticLock{})
	run.Spec.Hooks = withCarriedPasses(runs, r.withUnmet(ctx, s, runs...), time.Now())
	return r.client.Patch(ctx, run, patch)
}
