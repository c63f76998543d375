// Package simulator does the work of the scheduler and of every Node's kubelet, so that a sandbox needs neither.
//
// No container runs. Nodes and Pods turn Ready at once, and the Pods of a Job succeed at once.
package simulator

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// retryPeriod is how soon a write that failed is tried again, if nothing changes before.
const retryPeriod = time.Second

type simulator struct {
	client kubernetes.Interface
	log    io.Writer
	// renewed is when each Node's Lease was last renewed.
	renewed map[types.UID]time.Time
	// started counts the Pods that have been given an address.
	started uint16
}

// Run simulates until ctx ends. It tells log of the writes that fail.
func Run(ctx context.Context, client kubernetes.Interface, log io.Writer) {
	var informers sync.WaitGroup
	defer informers.Wait()
	changed := make(chan struct{}, 1)
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	watch := func(resource string, example runtime.Object) (cache.Store, cache.Controller) {
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
			ObjectType:    example,
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc:    func(any) { notify() },
				UpdateFunc: func(_, _ any) { notify() },
			},
		})
		informers.Go(func() { informer.RunWithContext(ctx) })
		return store, informer
	}
	nodes, nodeInformer := watch("nodes", &corev1.Node{})
	pods, podInformer := watch("pods", &corev1.Pod{})
	if !cache.WaitForCacheSync(ctx.Done(), nodeInformer.HasSynced, podInformer.HasSynced) {
		return
	}

	s := &simulator{client: client, log: log, renewed: map[types.UID]time.Time{}}
	for ctx.Err() == nil {
		s.sync(ctx, list[*corev1.Node](nodes), list[*corev1.Pod](pods))
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(retryPeriod):
		}
	}
}

func (s *simulator) sync(ctx context.Context, nodes []*corev1.Node, pods []*corev1.Pod) {
	for _, node := range nodes {
		s.report("Node "+node.Name, s.syncNode(ctx, node))
	}
	load := map[string]int{}
	for _, pod := range pods {
		load[pod.Spec.NodeName]++
	}
	for _, pod := range pods {
		s.report("Pod "+pod.Namespace+"/"+pod.Name, s.syncPod(ctx, pod, nodes, load))
	}
}

// report leaves out the errors of a cache that lags, since the change that it has yet to see starts another pass.
func (s *simulator) report(object string, err error) {
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		fmt.Fprintf(s.log, "%s %s: %v\n", time.Now().Format(time.RFC3339), object, err)
	}
}

func list[T runtime.Object](store cache.Store) []T {
	var objects []T
	for _, object := range store.List() {
		objects = append(objects, object.(T))
	}
	return objects
}
