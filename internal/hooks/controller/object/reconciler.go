package object

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/readiness/below"
	"interlock.dev/interlock/pkg/engine"
)

const (
	// retryAfter takes the place of the engine's backoff, which would keep a held object waiting for many minutes.
	retryAfter = 5 * time.Second
	// recheckCRD is for an object that is being deleted already, and so shows nothing of the delete of its CRD.
	recheckCRD = 15 * time.Second
	// An object's finalizers and annotations get writeBurst writes at once, and then one in each writeInterval.
	// That slows down a fight with an owner that keeps removing them.
	writeBurst, writeInterval = 10, 30 * time.Second
)

var namespaces = engine.Kind{Kind: kube.NamespaceKind.Kind, MetadataOnly: true}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// reconciler is the controller of one kind.
type reconciler struct {
	config   Config
	hooks    func() (_ []*match.Hook, servable bool)
	disarmed bool
	judge    *readiness.Judge
	below    *below.Finder

	kind    engine.Kind
	version schema.GroupVersionKind
	cache   client.Reader
	// queue is nil until the first object is seen. The engine takes no other source than its watches.
	queue atomic.Pointer[queue]
	// writeLimits has a *rate.Limiter for each object that was written lately.
	writeLimits *utilcache.Expiring

	// unseen has the requests for the objects that were there at the start, or when a Hook changed, until each has been served.
	unseen   sync.Map
	caughtUp func()
}

func (r *reconciler) watch(env *engine.Env, withNamespaces bool) error {
	r.config.Matcher.NamespaceLabels = func(ctx context.Context, name string) (labels.Set, error) {
		namespace := &metav1.PartialObjectMetadata{}
		namespace.SetGroupVersionKind(env.GVK(namespaces))
		err := r.cache.Get(ctx, client.ObjectKey{Name: name}, namespace)
		if apierrors.IsNotFound(err) { // it may be newer than the cache, and must not count as one without labels
			err = env.APIReader.Get(ctx, client.ObjectKey{Name: name}, namespace)
		}
		return namespace.Labels, client.IgnoreNotFound(err)
	}
	err := env.Watch(r.kind, handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			r.queue.Store(&q)
			if e.IsInInitialList {
				r.unseen.Store(requestOf(e.Object), new(byte))
			}
			q.Add(requestOf(e.Object))
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			q.Add(requestOf(e.ObjectNew))
			if was, is := e.ObjectOld, e.ObjectNew; was.GetAnnotations()[pending.Key] != is.GetAnnotations()[pending.Key] || !slices.Equal(was.GetFinalizers(), is.GetFinalizers()) {
				r.recheckRuns(ctx, was)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			q.Add(requestOf(e.Object)) // it may be unseen
			r.recheckRuns(ctx, e.Object)
		},
	})
	if err != nil || !withNamespaces {
		return err
	}
	return env.Watch(namespaces, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, namespace client.Object) []reconcile.Request {
		return r.objectsIn(ctx, namespace.GetName())
	}), predicate.LabelChangedPredicate{})
}

func (r *reconciler) enqueue(object client.ObjectKey) {
	if q := r.queue.Load(); q != nil {
		(*q).Add(reconcile.Request{NamespacedName: object})
	}
}

// enqueueNamespace has all objects of a namespace served again, or of all if it is empty. Its request has no name.
func (r *reconciler) enqueueNamespace(namespace string) {
	r.enqueueUnseen(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace}})
}

func (r *reconciler) enqueueUnseen(request reconcile.Request) {
	if q := r.queue.Load(); q != nil {
		r.unseen.Store(request, new(byte))
		(*q).Add(request)
	}
}

func (r *reconciler) recheckRuns(ctx context.Context, object client.Object) {
	for _, run := range r.config.Runs.OpenForObject(ctx, object.GetUID()) {
		r.config.Recheck(ctx, run.Name)
	}
}

func (r *reconciler) objectsIn(ctx context.Context, namespace string) (requests []reconcile.Request) {
	var list client.ObjectList = &unstructured.UnstructuredList{}
	if r.kind.MetadataOnly {
		list = &metav1.PartialObjectMetadataList{}
	}
	list.GetObjectKind().SetGroupVersionKind(r.version.GroupVersion().WithKind(r.version.Kind + "List"))
	_ = r.cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy) // a synced cache does not fail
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
func (r *reconciler) behind() bool {
	for range r.unseen.Range {
		return true
	}
	return false
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// A Hook that changes from here on stores another token.
	token, unseen := r.unseen.Load(request)
	again, err := r.reconcile(ctx, request.NamespacedName)
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // nothing was stored, and that change brings us back
	}
	if unseen && r.unseen.CompareAndDelete(request, token) && !r.behind() {
		r.caughtUp()
	}
	if client.IgnoreNotFound(err) != nil && !errors.Is(err, kube.ErrGone) && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot serve the hooks of an object")
		again = retryAfter
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (again time.Duration, _ error) {
	hooks, servable := r.hooks()
	if !servable {
		return 0, nil
	}
	if key.Name == "" {
		for _, request := range r.objectsIn(ctx, key.Namespace) {
			r.enqueueUnseen(request)
		}
		return 0, nil
	}
	resource, err := r.config.Objects.Resolve(ctx, r.version.GroupKind())
	if err != nil {
		return 0, err
	}
	stored, err := r.read(ctx, key, resource.Resource)
	if err != nil {
		return 0, err
	}
	e := &edit{
		reconciler: r, object: stored.DeepCopy(), reference: kube.Reference(stored, resource.Resource), now: r.config.Clock.Now(),
		hooks: match.Filter(hooks, func(hook *match.Hook) bool { return hook.Target.Names(stored) }),
	}
	if slices.ContainsFunc(e.hooks, (*match.Hook).IsLocal) && stored.GetDeletionTimestamp() != nil {
		if r.crdIsDeleted(ctx, resource) { // which a LocalHook must not hold up
			e.hooks = match.Filter(e.hooks, func(hook *match.Hook) bool { return !hook.IsLocal() })
			e.withoutLocalHooks = true
		}
		e.requeue(recheckCRD)
	}
	// An error in one step must not keep another from letting go.
	err = errors.Join(e.resume(ctx), e.finalize(ctx), e.servePoints(ctx), e.announceReady(ctx))

	switch waits := pending.Paused(stored) || stored.GetDeletionTimestamp() != nil; {
	case reflect.DeepEqual(stored, e.object):
	case !waits && !r.mayWrite(stored.GetUID()):
		e.requeue(writeInterval)
	default:
		if err := (claim.Writer{Client: r.config.Client, Live: r.config.Live}).Patch(ctx, stored, e.object); err != nil {
			return 0, fmt.Errorf("updating %s: %w", kube.IDOf(stored), err)
		}
	}
	return e.again, err
}

func (r *reconciler) crdIsDeleted(ctx context.Context, resource kube.Resource) bool {
	crd := install.CRDMetadata()
	return r.config.Client.Get(ctx, client.ObjectKey{Name: resource.GroupResource().String()}, crd) == nil && crd.DeletionTimestamp != nil
}

func (r *reconciler) mayWrite(object types.UID) bool {
	limiter, known := r.writeLimits.Get(object)
	if !known {
		limiter = rate.NewLimiter(rate.Every(writeInterval), writeBurst)
	}
	r.writeLimits.Set(object, limiter, writeBurst*writeInterval)
	return limiter.(*rate.Limiter).Allow()
}

// read goes to the API server for a paused object, since resuming needs all of it, and its field managers.
func (r *reconciler) read(ctx context.Context, key client.ObjectKey, resource string) (*unstructured.Unstructured, error) {
	var cached client.Object = &unstructured.Unstructured{}
	if r.kind.MetadataOnly {
		cached = &metav1.PartialObjectMetadata{}
	}
	cached.GetObjectKind().SetGroupVersionKind(r.version)
	if err := r.cache.Get(ctx, key, cached); err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(cached)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(r.version)
	if pending.Paused(object) {
		return r.config.Objects.Get(ctx, kube.Reference(object, resource))
	}
	return object, nil
}

// isCurrent is false if hooks are about to be replaced. Their runs would be ended as fast as they were started.
func (r *reconciler) isCurrent(ctx context.Context, hooks []*match.Hook) bool {
	installation, err := install.ReadInstallation(ctx, r.config.Client)
	return err == nil && installation.Disarmed == "" &&
		!slices.ContainsFunc(hooks, func(hook *match.Hook) bool {
			now := r.config.Hooks.Get(hook.ID())
			return now == nil || now.UID != hook.UID || now.Generation != hook.Generation
		})
}
