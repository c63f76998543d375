package hooks

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
)

const finalizerPrefix = hold.HookFinalizerPrefix

func isHookFinalizer(name string) bool { return strings.HasPrefix(name, finalizerPrefix) }

// finalizingHooks names the Hooks whose finalizers object has.
func finalizingHooks(object *unstructured.Unstructured) (hooks []string) {
	for _, finalizer := range object.GetFinalizers() {
		if hook, ours := strings.CutPrefix(finalizer, finalizerPrefix); ours {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// setFinalizers gives object the finalizers of just those Hooks that select it.
func (m matcher) setFinalizers(ctx context.Context, object *unstructured.Unstructured) error {
	m.request = nil // the keeper has none, and both must come to the same answer
	hooks, _, err := m.match(ctx, occurrence{event: v1alpha1.Finalize, object: object, old: object}, func(g *guard) bool { return !g.audit })
	if err != nil {
		return err
	}
	keepFinalizers(object, hooks)
	for _, hook := range hooks {
		controllerutil.AddFinalizer(object, finalizerPrefix+hook.Name)
	}
	return nil
}

func keepFinalizers(object *unstructured.Unstructured, of []v1alpha1.RunHook) {
	removeFinalizers(object, func(name string) bool {
		hook, ours := strings.CutPrefix(name, finalizerPrefix)
		return ours && !slices.Contains(names(of), hook)
	})
}

// addFinalizers answers at the finalizer door, where points get their marks too. An object could be deleted before the keeper has seen it.
func (r *request) addFinalizers(ctx context.Context) (webhook.Response, error) {
	object, err := decode(r.review.Object)
	if err != nil || r.dryRun() || object.GroupVersionKind().GroupKind() != r.guard.kind || leavesByMove(object) {
		return allow(), err
	}
	if err := errors.Join(r.matcher().setFinalizers(ctx, object), r.matcher().markAll(ctx, object)); err != nil {
		return webhook.Response{}, err
	}
	return r.amend(object)
}

// finalize keeps the finalizers of a live object right, and runs the Hooks of one that is being deleted.
func (v *visit) finalize(ctx context.Context) error {
	if leavesByMove(v.object) {
		removeFinalizers(v.object, isHookFinalizer)
		return nil
	}
	if v.object.GetDeletionTimestamp() == nil {
		return v.setFinalizers(ctx, v.object)
	}
	waitsFor := finalizingHooks(v.object)
	if len(waitsFor) == 0 || slices.Contains(v.object.GetFinalizers(), pendingKey) { // BeforeDelete comes first
		return nil
	}
	hooks, err := v.named(ctx, v1alpha1.Finalize, waitsFor)
	if err != nil {
		return err
	}
	through, err := v.through(ctx, subject{HookRunSpec: v1alpha1.HookRunSpec{Event: v1alpha1.Finalize, Hooks: hooks}})
	if through {
		removeFinalizers(v.object, isHookFinalizer)
	} else if len(hooks) > 0 {
		keepFinalizers(v.object, hooks)
	}
	return err
}
