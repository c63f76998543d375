package claim

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
)

// The switch history lists the switches that the cluster's Profiles have or had, oldest first. Without it, an object
// would stay paused once its Profile was changed or deleted. It is on a CRD, which only administrators can write.
const (
	historyCRD        = "profiles.interlock.dev"
	historyAnnotation = "interlock.dev/switch-history"
	// maxHistory is in bytes. It leaves room for the CRD's other annotations.
	maxHistory = 64 << 10
)

// readHistory takes a damaged history for an empty one.
func readHistory(ctx context.Context, reader client.Reader) (crd *metav1.PartialObjectMetadata, history []v1alpha1.ProfileSpec, _ error) {
	crd = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	if err := reader.Get(ctx, client.ObjectKey{Name: historyCRD}, crd); err != nil {
		return nil, nil, fmt.Errorf("reading CRD %s: %w", historyCRD, err)
	}
	if json.Unmarshal([]byte(crd.Annotations[historyAnnotation]), &history) != nil {
		history = nil
	}
	return crd, history, nil
}

// KeepSwitchHistory has the leader add the switches of each Profile to the history.
func KeepSwitchHistory(mgr manager.Manager) error {
	c := mgr.GetClient()
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	return builder.ControllerManagedBy(mgr).Named("switch-history").
		Watches(&v1alpha1.Profile{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, updateHistory(ctx, c, mgr.GetAPIReader())
		}))
}

func updateHistory(ctx context.Context, c client.Client, live client.Reader) error {
	var list v1alpha1.ProfileList
	if err := c.List(ctx, &list); err != nil {
		return err
	}
	crd, history, err := readHistory(ctx, live)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	next := extendHistory(history, list.Items)
	if reflect.DeepEqual(next, history) {
		return nil
	}
	content, err := json.Marshal(next)
	if err != nil {
		return err
	}
	patch := client.MergeFrom(crd.DeepCopy())
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, historyAnnotation, string(content))
	if err := c.Patch(ctx, crd, patch); err != nil {
		return fmt.Errorf("writing annotation %s on CRD %s: %w", historyAnnotation, historyCRD, err)
	}
	return nil
}

// extendHistory adds the switches of profiles that history lacks. Past maxHistory, the oldest go.
func extendHistory(history []v1alpha1.ProfileSpec, profiles []v1alpha1.Profile) []v1alpha1.ProfileSpec {
	history = slices.Clone(history)
	for _, p := range profiles {
		entry := v1alpha1.ProfileSpec{Kinds: p.Spec.Kinds, Pause: withoutRules(p.Spec.Pause), Stop: withoutRules(p.Spec.Stop)}
		known := slices.ContainsFunc(history, func(old v1alpha1.ProfileSpec) bool { return reflect.DeepEqual(old, entry) })
		if !known && (entry.Pause != nil || entry.Stop != nil) {
			history = append(history, entry)
		}
	}
	size := len("[")
	for i, entry := range slices.Backward(history) {
		size += len(formatValue(entry)) + len(",")
		if size > maxHistory {
			return history[i+1:]
		}
	}
	return history
}

// withoutRules keeps of a switch only where it is, and the value that turns it on.
func withoutRules(sw *v1alpha1.Switch) *v1alpha1.Switch {
	if sw == nil {
		return nil
	}
	return &v1alpha1.Switch{Field: sw.Field, Annotation: sw.Annotation, Label: sw.Label}
}
