package hooks

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// MarkDisarmed turns every Hook's Ready condition False, so that none claims to be in effect while
// no operator is there to say otherwise. It returns the Hooks' names.
func MarkDisarmed(ctx context.Context, c client.Client, note string) ([]string, error) {
	var list v1alpha1.HookList
	if err := c.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing Hooks: %w", err)
	}
	var marked []string
	for _, hook := range list.Items {
		patch := client.MergeFrom(hook.DeepCopy())
		meta.SetStatusCondition(&hook.Status.Conditions, readyCondition(&hook, disarmed(note)))
		if err := c.Status().Patch(ctx, &hook, patch); client.IgnoreNotFound(err) != nil {
			return marked, fmt.Errorf("updating the status of Hook %s: %w", hook.Name, err)
		}
		marked = append(marked, hook.Name)
	}
	return marked, nil
}

func disarmed(note string) *problem {
	return problemf("Disarmed", "Interlock was disarmed %s; run `interlock rearm`", note)
}

// problem is why a Hook is not Ready.
type problem struct{ reason, message string }

func problemf(reason, format string, args ...any) *problem {
	return &problem{reason, fmt.Sprintf(format, args...)}
}

func readyCondition(hook *v1alpha1.Hook, p *problem) metav1.Condition {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, ObservedGeneration: hook.Generation,
		Status: metav1.ConditionTrue, Reason: "Armed", Message: "the API server enforces this Hook",
	}
	if p != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, p.reason, p.message
	}
	return ready
}
