package lifecycle

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/internal/claim"
)

const (
	pausedAnnotation    = "cluster.x-k8s.io/paused"
	clusterNameLabel    = "cluster.x-k8s.io/cluster-name"
	blockMoveAnnotation = claim.BlockMoveAnnotation

	// clusterKindPoll is how often to look whether Cluster API has been installed.
	clusterKindPoll = 10 * time.Second
)

var (
	clusterKind   = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}
	clusterSwitch = Switch{Field: "spec.paused"}
)

// clusterName is empty if object belongs to no Cluster. A Cluster's objects are all in its namespace.
func clusterName(object metav1.Object) string {
	if object.GetNamespace() == "" {
		return ""
	}
	if name := object.GetLabels()[clusterNameLabel]; name != "" {
		return name
	}
	for _, owner := range object.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == clusterKind {
			return owner.Name
		}
	}
	return ""
}

// emptyCluster returns a Cluster of the version that the API server prefers.
func emptyCluster(mapper meta.RESTMapper) (*unstructured.Unstructured, error) {
	mapping, err := mapper.RESTMapping(clusterKind)
	if err != nil {
		return nil, err
	}
	cluster := &unstructured.Unstructured{}
	cluster.SetGroupVersionKind(mapping.GroupVersionKind)
	return cluster, nil
}

// clusterOf returns nil if object names no Cluster, or if that or its kind does not exist.
func clusterOf(ctx context.Context, c client.Client, object metav1.Object) (*unstructured.Unstructured, error) {
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: clusterName(object)}
	if key.Name == "" {
		return nil, nil
	}
	cluster, err := emptyCluster(c.RESTMapper())
	if err == nil {
		err = c.Get(ctx, key, cluster)
	}
	switch {
	case err == nil:
		return cluster, nil
	case meta.IsNoMatchError(err) || client.IgnoreNotFound(err) == nil:
		return nil, nil
	}
	return nil, fmt.Errorf("reading Cluster %s, to see whether it is paused: %w", key, err)
}

// setBlockMove writes owner as the annotation's value, so as to leave someone else's alone. clusterctl ignores the value.
func setBlockMove(object metav1.Object, owner string, on bool) {
	annotations := object.GetAnnotations()
	switch value, found := annotations[blockMoveAnnotation]; {
	case on && !found:
		annotations = labels.Merge(annotations, labels.Set{blockMoveAnnotation: owner})
	case !on && value == owner:
		delete(annotations, blockMoveAnnotation)
	}
	object.SetAnnotations(annotations)
}

// ClusterSource enqueues a Cluster's objects when it is paused or resumed. Give it to the builder's WatchesRawSource.
// Where the Cluster kind is not installed, the controller starts all the same, and the watch begins once it is.
func (r *Reconciler[T]) ClusterSource(informers cache.Cache) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			_ = wait.PollUntilContextCancel(ctx, clusterKindPoll, true, func(ctx context.Context) (bool, error) {
				cluster, err := emptyCluster(r.client.RESTMapper())
				if err == nil {
					objects := handler.EnqueueRequestsFromMapFunc(r.ObjectsOfCluster)
					err = source.Kind[client.Object](informers, cluster, objects, PauseChanged(clusterSwitch)).Start(ctx, queue)
				}
				if err != nil && !meta.IsNoMatchError(err) {
					log.FromContext(ctx).Error(err, "Cannot watch Clusters yet", "for", r.kind.Kind)
				}
				return err == nil, nil
			})
		}()
		return nil
	})
}

// ObjectsOfCluster is a [handler.MapFunc], for a controller that watches Clusters itself instead of by ClusterSource.
func (r *Reconciler[T]) ObjectsOfCluster(ctx context.Context, cluster client.Object) (requests []reconcile.Request) {
	list, err := r.emptyList()
	if err == nil {
		err = r.client.List(ctx, list, client.InNamespace(cluster.GetNamespace()))
	}
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok && clusterName(object) == cluster.GetName() {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			}
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find a Cluster's objects", "kind", r.kind.Kind, "cluster", client.ObjectKeyFromObject(cluster))
	}
	return requests
}
