package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"interlock.dev/interlock/pkg/lifecycle"
)

func setUpPages(mgr ctrl.Manager) error {
	r, err := lifecycle.New(mgr.GetClient(), &Page{}, lifecycle.Options[*Page]{
		Finalizer: "example.com/page",
		Services:  []lifecycle.Service[*Page]{publisher{mgr.GetClient()}},
	})
	if err != nil {
		return err
	}
	changed := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, lifecycle.PauseChanged(lifecycle.Switch{}))
	return ctrl.NewControllerManagedBy(mgr).
		For(&Page{}, builder.WithPredicates(changed)).
		Owns(&corev1.ConfigMap{}).
		WatchesRawSource(r.ClusterSource(mgr.GetCache())).
		Complete(r)
}

// publisher keeps a Page's ConfigMap. Nothing happens unless it is called, so it need not be a Pauser.
type publisher struct{ client client.Client }

func (publisher) Name() string { return "publisher" }

func (p publisher) Reconcile(ctx context.Context, page *Page) (lifecycle.Progress, error) {
	published := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: page.Namespace, Name: page.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, p.client, published, func() error {
		if published.UID != "" && !metav1.IsControlledBy(published, page) {
			return fmt.Errorf("ConfigMap %s is someone else's; rename the Page", published.Name)
		}
		published.Data = map[string]string{"text": page.Spec.Text}
		return ctrl.SetControllerReference(page, published, p.client.Scheme())
	})
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Published", ObservedGeneration: page.Generation}
	if err != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "NotPublished", err.Error()
	}
	meta.SetStatusCondition(&page.Status.Conditions, ready) // the Reconciler writes it
	return lifecycle.Progress{}, err
}

// Delete leaves the ConfigMap to the garbage collector. What lives outside the cluster would be removed here.
func (publisher) Delete(context.Context, *Page) (lifecycle.Progress, error) {
	return lifecycle.Progress{}, nil
}
