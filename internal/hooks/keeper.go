package hooks

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/verdict"
	"interlock.dev/interlock/internal/verdict/below"
	"interlock.dev/interlock/pkg/engine"
)

var namespaces = engine.Kind{Kind: namespaceKind.Kind, MetadataOnly: true}

// keeper serves the events that are stored before their run begins, for one kind: those of hold: Reconcile, Finalize
// and AfterReady. It starts runs for what it finds on objects, and lets the objects go when the runs pass.
type keeper struct {
	matcher
	kind     engine.Kind
	judge    *verdict.Judge
	below    *below.Finder
	disarmed bool
	// marks has a *rate.Limiter for each object that was written lately.
	marks *cache.Expiring

	version schema.GroupVersionKind
	cache   client.Reader
	bell    bell
	// unvisited has the objects that were there at the start, until each has been looked at once.
	unvisited sync.Map
	caughtUp  func()
}

func (k *keeper) kinds() []engine.Kind {
	if slices.ContainsFunc(k.guards, func(g *guard) bool { return !g.target.NamespaceLabels.Empty() }) {
		return []engine.Kind{k.kind, namespaces}
	}
	return []engine.Kind{k.kind}
}

func (k *keeper) watch(env *engine.Env) error {
	k.version, k.cache = env.GVK(k.kind), env.Client
	k.namespaceLabels = func(ctx context.Context, name string) (labels.Set, error) {
		namespace := &metav1.PartialObjectMetadata{}
		namespace.SetGroupVersionKind(env.GVK(namespaces))
		err := k.cache.Get(ctx, client.ObjectKey{Name: name}, namespace)
		if apierrors.IsNotFound(err) { // it may be newer than the cache, and must not count as one without labels
			err = env.APIReader.Get(ctx, client.ObjectKey{Name: name}, namespace)
		}
		return namespace.Labels, client.IgnoreNotFound(err)
	}
	err := env.Watch(k.kind, handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			_ = k.bell.attach(ctx, q)
			if e.IsInInitialList {
				k.unvisited.Store(requestOf(e.Object), nil)
			}
			q.Add(requestOf(e.Object))
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			q.Add(requestOf(e.ObjectNew))
			if was, is := e.ObjectOld, e.ObjectNew; was.GetAnnotations()[pendingKey] != is.GetAnnotations()[pendingKey] || !slices.Equal(was.GetFinalizers(), is.GetFinalizers()) {
				k.recheckRuns(ctx, was)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			q.Add(requestOf(e.Object)) // it may be unvisited
			k.recheckRuns(ctx, e.Object)
		},
	})
	if err != nil || len(k.kinds()) == 1 {
		return err
	}
	return env.Watch(namespaces, handler.EnqueueRequestsFromMapFunc(k.objectsIn), predicate.LabelChangedPredicate{})
}

// recheckRuns has the runner see at once whether the object's runs still matter.
func (k *keeper) recheckRuns(ctx context.Context, object client.Object) {
	runs, _ := k.runs.list(ctx, client.MatchingFields{byOpenObject: string(object.GetUID())}) // a synced cache does not fail
	for i := range runs {
		k.runner.ring(requestFor(runs[i].Name))
	}
}

func (k *keeper) objectsIn(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
	var list client.ObjectList = &unstructured.UnstructuredList{}
	if k.kind.MetadataOnly {
		list = &metav1.PartialObjectMetadataList{}
	}
	list.GetObjectKind().SetGroupVersionKind(k.version.GroupVersion().WithKind(k.version.Kind + "List"))
	_ = k.cache.List(ctx, list, client.InNamespace(namespace.GetName()), client.UnsafeDisableDeepCopy) // a synced cache does not fail
	_ = meta.EachListItem(list, func(object runtime.Object) error {
		requests = append(requests, requestOf(object.(client.Object)))
		return nil
	})
	return requests
}

func requestOf(object client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

// behind reports whether some object may still lack its finalizer.
func (k *keeper) behind() bool {
	for range k.unvisited.Range {
		return true
	}
	return false
}

// Reconcile never leaves an error to the engine, whose backoff would keep a held object waiting for many minutes.
func (k *keeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	again, err := k.visit(ctx, request.NamespacedName)
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // nothing was stored, and that change brings us back
	}
	if _, first := k.unvisited.LoadAndDelete(request); first && !k.behind() {
		k.caughtUp()
	}
	if client.IgnoreNotFound(err) != nil && !errors.Is(err, objects.ErrGone) && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot serve the hooks of an object")
		again = recheckNotReady
	}
	return reconcile.Result{RequeueAfter: again}, nil
}
