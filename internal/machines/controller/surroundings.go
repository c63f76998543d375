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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// kindPoll is how often to look whether Cluster API has been installed.
	kindPoll = 10 * time.Second
	// nodePatience is how long a pass waits for the first list of Nodes.
	nodePatience = 2 * time.Second
)

// surroundings watches Nodes, Clusters and Machines while there is a MachineDriver, and keeps a few fields of each.
type surroundings struct {
	core    typedcorev1.CoreV1Interface
	dynamic dynamic.Interface
	mapper  meta.RESTMapper
	wanted  func(context.Context) bool
	// changed hears of an object that has come or gone, or differs in what is kept of it.
	changed func(client.Object)

	mu    sync.Mutex
	nodes *nodeWatch
	stop  context.CancelFunc
}

type nodeWatch struct {
	toolscache.SharedIndexInformer
	failure atomic.Pointer[error]
}

// follow starts or stops the watches, as they are wanted. Those that it starts end with ctx at the latest.
func (s *surroundings) follow(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch on := s.wanted(ctx); {
	case on && s.nodes == nil:
		ctx, s.stop = context.WithCancel(ctx)
		s.nodes = s.watchNodes(ctx)
		go s.watchOnceServed(ctx, clusterKind, clusterPaused, clusterProvisioned)
		go s.watchOnceServed(ctx, ownerKind, ownerTarget, ownerBootstrap, ownerNode)
	case !on && s.nodes != nil:
		s.stop()
		s.nodes = nil
	}
}

func (s *surroundings) watchNodes(ctx context.Context) *nodeWatch {
	all := toolscache.NewFilteredListWatchFromClient(s.core.RESTClient(), "nodes", "", func(*metav1.ListOptions) {})
	w := &nodeWatch{SharedIndexInformer: toolscache.NewSharedIndexInformer(all, &corev1.Node{}, 0, toolscache.Indexers{
		byID: func(object any) ([]string, error) { return []string{sameInstance(object.(node).Spec.ProviderID)}, nil },
	})}
	_ = w.SetWatchErrorHandler(func(_ *toolscache.Reflector, err error) { w.failure.Store(&err) }) // fails only once started
	go s.run(ctx, w, func(object client.Object) client.Object {
		kept := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: object.(node).Spec.ProviderID}}
		if name := object.GetAnnotations()[machineAnnotation]; name != "" {
			kept.Annotations = map[string]string{machineAnnotation: name}
		}
		return kept
	})
	return w
}

func (s *surroundings) watchOnceServed(ctx context.Context, kind schema.GroupVersionKind, fields ...[]string) {
	_ = wait.PollUntilContextCancel(ctx, kindPoll, true, func(ctx context.Context) (bool, error) {
		mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return false, nil //nolint:nilerr // it is tried again
		}
		informer := dynamicinformer.NewFilteredDynamicInformer(s.dynamic, mapping.Resource, "", 0, nil, nil).Informer()
		s.run(ctx, informer, func(object client.Object) client.Object {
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
func (s *surroundings) run(ctx context.Context, informer toolscache.SharedIndexInformer, trim func(client.Object) client.Object) {
	tell := func(object any) {
		if last, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = last.Obj
		}
		if object, ok := object.(client.Object); ok {
			s.changed(object)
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
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: tell, DeleteFunc: tell, UpdateFunc: func(before, after any) {
		if !reflect.DeepEqual(trim(before.(client.Object)), trim(after.(client.Object))) {
			tell(before)
			tell(after)
		}
	}})
	informer.RunWithContext(ctx)
}

// nodesOf returns, by name, the Nodes that have id, and those that spell it otherwise.
func (s *surroundings) nodesOf(id string) (exact, similar []node, err error) {
	s.mu.Lock()
	w := s.nodes
	s.mu.Unlock()
	switch {
	case id == "":
		return nil, nil, nil
	case w == nil:
		return nil, nil, errNodesUnread
	}
	if err := w.awaitList(); err != nil {
		return nil, nil, err
	}
	found, err := w.GetIndexer().ByIndex(byID, sameInstance(id))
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
	if failure := w.failure.Load(); failure != nil && !w.HasSynced() {
		return fmt.Errorf("listing Nodes: %w", *failure)
	}
	select {
	case <-w.HasSyncedChecker().Done():
		return nil
	case <-time.After(nodePatience):
		return errNodesUnread
	}
}
