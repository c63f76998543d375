package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic/dynamicinformer"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
)

const (
	// kindPoll is how often to check whether Cluster API has been installed.
	kindPoll = 10 * time.Second
	// nodeListTimeout is how long a pass waits for the first list of Nodes.
	nodeListTimeout = 2 * time.Second
)

// dependencies watches Nodes, Clusters and Machines while a MachineDriver exists, and caches a few fields of each.
type dependencies struct {
	core    typedcorev1.CoreV1Interface
	objects *kube.Client
	wanted  func(context.Context) bool
	// changed is called when an object is added or deleted, or one of its cached fields changes.
	changed func(client.Object)

	mu    sync.Mutex
	nodes *nodeWatch
	stop  context.CancelFunc
}

type nodeWatch struct {
	informer toolscache.SharedIndexInformer
	failure  atomic.Pointer[error]
}

// startOrStop runs the watches only while they are wanted. They end with ctx at the latest.
func (d *dependencies) startOrStop(ctx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch on := d.wanted(ctx); {
	case on && d.nodes == nil:
		ctx, d.stop = context.WithCancel(ctx)
		d.nodes = d.watchNodes(ctx)
		go d.watchOnceServed(ctx, clusterKind, clusterPaused, clusterProvisioned)
		go d.watchOnceServed(ctx, ownerKind, ownerTarget, ownerBootstrap, ownerNode)
	case !on && d.nodes != nil:
		d.stop()
		d.nodes = nil
	}
}

func (d *dependencies) watchNodes(ctx context.Context) *nodeWatch {
	all := toolscache.NewFilteredListWatchFromClient(d.core.RESTClient(), "nodes", "", func(*metav1.ListOptions) {})
	w := &nodeWatch{informer: toolscache.NewSharedIndexInformer(all, &corev1.Node{}, 0, toolscache.Indexers{
		byID: func(object any) ([]string, error) { return []string{sameInstance(object.(node).Spec.ProviderID)}, nil },
	})}
	_ = w.informer.SetWatchErrorHandler(func(_ *toolscache.Reflector, err error) { w.failure.Store(&err) }) // fails only once started
	go d.run(ctx, w.informer, func(object client.Object) client.Object {
		kept := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: object.(node).Spec.ProviderID}}
		if name := object.GetAnnotations()[machineAnnotation]; name != "" {
			kept.Annotations = map[string]string{machineAnnotation: name}
		}
		return kept
	})
	return w
}

func (d *dependencies) watchOnceServed(ctx context.Context, kind schema.GroupVersionKind, fields ...[]string) {
	_ = wait.PollUntilContextCancel(ctx, kindPoll, true, func(ctx context.Context) (bool, error) {
		resource, err := d.objects.Resolve(ctx, kind.GroupKind())
		if err != nil || !slices.Contains(resource.Versions, kind.Version) {
			return false, nil //nolint:nilerr // it is tried again
		}
		informer := dynamicinformer.NewFilteredDynamicInformer(d.objects, resource.In(kind.Version).GroupVersionResource, "", 0, nil, nil).Informer()
		d.run(ctx, informer, func(object client.Object) client.Object {
			kept := &unstructured.Unstructured{}
			kept.SetGroupVersionKind(kind)
			for _, path := range fields {
				if value, found, _ := unstructured.NestedFieldNoCopy(object.(*unstructured.Unstructured).Object, path...); found {
					_ = unstructured.SetNestedField(kept.Object, value, path...) // it was a field before
				}
			}
			return kept
		})
		return true, nil
	})
}

// run blocks until ctx ends. trim returns a new object with the fields that matter, apart from its identity.
func (d *dependencies) run(ctx context.Context, informer toolscache.SharedIndexInformer, trim func(client.Object) client.Object) {
	notify := func(object any) {
		if last, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = last.Obj
		}
		if object, ok := object.(client.Object); ok {
			d.changed(object)
		}
	}
	// Neither fails before the informer has started.
	_ = informer.SetTransform(func(object any) (any, error) {
		whole := object.(client.Object)
		kept := trim(whole)
		kept.SetNamespace(whole.GetNamespace())
		kept.SetName(whole.GetName())
		kept.SetUID(whole.GetUID())
		kept.SetResourceVersion(whole.GetResourceVersion())
		return kept, nil
	})
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(before, after any) {
		if !reflect.DeepEqual(trim(before.(client.Object)), trim(after.(client.Object))) {
			notify(before)
			notify(after)
		}
	}})
	informer.RunWithContext(ctx)
}

// nodesOf returns, by name, the Nodes that have id, and those that spell it otherwise.
func (d *dependencies) nodesOf(id string) (exact, similar []node, err error) {
	d.mu.Lock()
	w := d.nodes
	d.mu.Unlock()
	switch {
	case id == "":
		return nil, nil, nil
	case w == nil:
		return nil, nil, errNodesUnread
	}
	if err := w.awaitList(); err != nil {
		return nil, nil, err
	}
	found, err := w.informer.GetIndexer().ByIndex(byID, sameInstance(id))
	slices.SortFunc(found, func(a, b any) int { return strings.Compare(a.(node).Name, b.(node).Name) })
	for _, object := range found {
		if n := object.(node); n.Spec.ProviderID == id {
			exact = append(exact, n)
		} else {
			similar = append(similar, n)
		}
	}
	return exact, similar, err
}

var errNodesUnread = errors.New("the Nodes have not been listed yet")

func (w *nodeWatch) awaitList() error {
	if failure := w.failure.Load(); failure != nil && !w.informer.HasSynced() {
		return fmt.Errorf("listing Nodes: %w", *failure)
	}
	select {
	case <-w.informer.HasSyncedChecker().Done():
		return nil
	case <-time.After(nodeListTimeout):
		return errNodesUnread
	}
}
