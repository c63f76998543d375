package reconciler

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/pkg/lifecycle"
)

// profileOf returns the Profile that tells wait, pause and Hooks how to treat the parents of r.
func profileOf(r *v1alpha1.Reconciler) *v1alpha1.Profile {
	ready := func(test string) string {
		return fmt.Sprintf("object.status.conditions.exists(c, c.type == %q && %s)", v1alpha1.ConditionReady, test)
	}
	// Until the controller has resumed, Ready dates from before the pause, or from the cluster that the parent has left.
	resuming := fmt.Sprintf(`object.status.conditions.exists(c, c.type == %q && (has(c.reason) ? c.reason != "NotPaused" : c.status == "True"))`, lifecycle.ConditionPaused)
	// Ready sums up only the children. These are sync's ways to say that the parent itself is not done.
	const (
		gaveUp     = `c.type == "Stalled" && c.status == "True"`
		broken     = `c.type in ["Failed", "Degraded"] && c.status == "True"`
		unfinished = `(c.type in ["Complete", "Completed", "Succeeded", "Finished", "Available", "Healthy", "Synced"] || c.type.endsWith("Ready")) && c.status != "True"` +
			` || c.type == "Reconciling" && c.status == "True"`
		objections = `object.status.conditions.filter(c, c.type != "Ready" && (` + gaveUp + " || " + broken + " || " + unfinished + "))"
		objection  = objections + `.map(c, c.type + "=" + c.status + (has(c.message) && c.message != "" ? ": " + c.message : ""))[0]`
	)
	has := func(test string) string { return "object.status.conditions.exists(c, " + test + ")" }
	childrenReady := ready(`c.status == "True"`)
	return &v1alpha1.Profile{
		ObjectMeta: metav1.ObjectMeta{
			Name:            "reconciler-" + r.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Reconciler", Name: r.Name, UID: r.UID, Controller: new(true)}},
		},
		Spec: v1alpha1.ProfileSpec{
			Kinds: []v1alpha1.KindPattern{{Group: r.Spec.Parent.Group, Kind: r.Spec.Parent.Kind}},
			Ready: &v1alpha1.ReadyRule{CEL: &v1alpha1.CELRule{
				Progressing: resuming,
				Failed:      ready("c.reason == "+expr.Quote(reasonChildFailed)) + " || " + has(gaveUp),
				// These are tried again, so they do not end a wait.
				Failing: ready("c.reason in "+expr.QuoteList([]string{reasonSyncFailed, reasonChildRefused, reasonChildNotOurs})) + " || " + has(broken),
				Ready:   childrenReady + " && size(" + objections + ") == 0",
				Message: fmt.Sprintf(`%s ? "its controller has yet to resume" : %s && size(%s) > 0 ? %s : object.status.conditions.filter(c, c.type == %q)[0].message`,
					resuming, childrenReady, objections, objection, v1alpha1.ConditionReady),
			}},
			Pause: &v1alpha1.Switch{
				Annotation: &v1alpha1.KeySwitch{Key: pausedAnnotation, Value: "true", AnyValue: true},
				Confirmed: fmt.Sprintf(`object.status.conditions.exists(c, c.type == %q && c.status == "True" && (!has(c.observedGeneration) || c.observedGeneration == object.metadata.generation))`,
					lifecycle.ConditionPaused),
				OnDelete: v1alpha1.OnDeleteWaits,
			},
		},
	}
}

func (m *manager) writeProfile(ctx context.Context, r *v1alpha1.Reconciler) (*condition.Problem, error) {
	wanted, stored := profileOf(r), &v1alpha1.Profile{}
	err := m.client.Get(ctx, client.ObjectKeyFromObject(wanted), stored)
	if apierrors.IsNotFound(err) {
		if err = m.client.Create(ctx, wanted); !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
		err = m.live.Get(ctx, client.ObjectKeyFromObject(wanted), stored)
	}
	switch {
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(stored, r):
		return condition.Problemf("Conflict", "Profile %s exists and is not this Reconciler's; delete it, or give the Reconciler another name", stored.Name), nil
	case equality.Semantic.DeepEqual(stored.Spec, wanted.Spec):
		return nil, nil
	}
	patch := client.MergeFrom(stored.DeepCopy())
	stored.Spec = wanted.Spec
	return nil, m.client.Patch(ctx, stored, patch)
}

// deleteProfile does not rely on the garbage collector: r may remain, and the Profile would describe a switch that nothing obeys.
func deleteProfile(ctx context.Context, c client.Client, live client.Reader, r *v1alpha1.Reconciler) error {
	stored := &v1alpha1.Profile{}
	if err := live.Get(ctx, client.ObjectKeyFromObject(profileOf(r)), stored); err != nil || !metav1.IsControlledBy(stored, r) {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(c.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
}
