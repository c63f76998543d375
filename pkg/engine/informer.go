package engine

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A sharedInformer is the watch and the cache of one resource. Each has its own cache.Cache, which
// can be waited for and cancelled without touching other kinds.
//
// client-go's informer retries for ever, and reports neither that its cache is stale nor that it
// has recovered. So a sharedInformer that fails is not repaired: it ends, its controllers end with it,
// and they start again on a new one.
type sharedInformer struct {
	informerKey
	ctx context.Context // its cause says why the informer ended
	end context.CancelCauseFunc

	reader   client.Reader
	informer cache.Informer
	synced   <-chan struct{}

	timeout       time.Duration
	watchFailures atomic.Pointer[watchFailures] // nil while watches are accepted

	users int // guarded by informerPool.mu
}

type informerKey struct {
	resource
	metadataOnly bool
}

// watchFailures is an unbroken series of failed watch requests.
type watchFailures struct {
	since time.Time
	last  error
}

func (f *sharedInformer) start(config *rest.Config, httpClient *http.Client) error {
	c, err := cache.New(config, cache.Options{
		HTTPClient:                  httpClient,
		Mapper:                      mapperFor(f.resource),
		ReaderFailOnMissingInformer: true,
		DefaultTransform:            cache.TransformStripManagedFields(),
		DefaultWatchErrorHandler:    func(_ context.Context, _ *toolscache.Reflector, err error) { f.fail(err) },
		NewInformer: func(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(f.trackWatchFailures(lw), obj, resync, indexers)
		},
	})
	if err != nil {
		return err
	}
	var obj client.Object = &unstructured.Unstructured{}
	if f.metadataOnly {
		obj = &metav1.PartialObjectMetadata{}
	}
	obj.GetObjectKind().SetGroupVersionKind(f.gvk)
	if err := c.IndexField(f.ctx, obj, OwnerIndex, ownerUIDs); err != nil {
		return err
	}
	if f.informer, err = c.GetInformer(f.ctx, obj); err != nil {
		return err
	}
	f.reader, f.synced = c, f.informer.HasSyncedChecker().Done()
	go func() { f.end(c.Start(f.ctx)) }()
	return nil
}

func (f *sharedInformer) fail(err error) {
	switch {
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		// Routine: the informer lists again.
	case apierrors.IsNotFound(err):
		f.end(kindMissing(f.gvk.GroupKind()))
	case apierrors.IsForbidden(err):
		f.end(forbidden(rulesFor(Kind{Group: f.gvk.Group}, f.plural)))
	default:
		f.end(fmt.Errorf("watching %s: %w", f.gvk.GroupKind(), err))
	}
}

// trackWatchFailures fails f when no watch has been accepted for too long. The informer
// retries a 429 or a refused connection without ever calling its error handler.
func (f *sharedInformer) trackWatchFailures(lw toolscache.ListerWatcher) toolscache.ListerWatcher {
	inner := toolscache.ToListerWatcherWithContext(lw)
	return &toolscache.ListWatch{
		ListWithContextFunc: inner.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			w, err := inner.WatchWithContext(ctx, opts)
			switch earlier := f.watchFailures.Load(); {
			case err == nil:
				f.watchFailures.Store(nil)
			case earlier == nil:
				f.watchFailures.Store(&watchFailures{since: time.Now(), last: err})
			case time.Since(earlier.since) < f.timeout:
				f.watchFailures.Store(&watchFailures{since: earlier.since, last: err})
			default:
				f.fail(err)
			}
			return w, err
		},
	}
}

func (f *sharedInformer) syncTimeoutError() error {
	if r := f.watchFailures.Load(); r != nil {
		return fmt.Errorf("watching %s: %w", f.gvk.GroupKind(), r.last)
	}
	return fmt.Errorf("watching %s: the API server did not deliver its objects within %s: check its conversion webhook or APIService, or raise the manager's CacheSyncTimeout",
		f.gvk.GroupKind(), f.timeout)
}

func ownerUIDs(obj client.Object) []string {
	var uids []string
	for _, owner := range obj.GetOwnerReferences() {
		uids = append(uids, string(owner.UID))
	}
	return uids
}

// informerPool shares informers between controllers, and ends each with its last user.
type informerPool struct {
	config     *rest.Config
	httpClient *http.Client
	timeout    time.Duration

	mu        sync.Mutex
	informers map[informerKey]*sharedInformer
}

// acquire returns an informer that must be released. It sends no request;
// an informer that cannot start ends like one that fails later.
func (p *informerPool) acquire(key informerKey) *sharedInformer {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, ok := p.informers[key]
	if !ok || f.ctx.Err() != nil {
		f = &sharedInformer{informerKey: key, timeout: p.timeout}
		// No controller's context will do: the informer outlives whichever came first.
		f.ctx, f.end = context.WithCancelCause(context.Background())
		if err := f.start(p.config, p.httpClient); err != nil {
			f.end(fmt.Errorf("creating the cache of %s: %w", key.gvk.GroupKind(), err))
		}
		p.informers[key] = f
	}
	f.users++
	return f
}

func (p *informerPool) release(f *sharedInformer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.users--; f.users > 0 {
		return
	}
	f.end(nil)
	if p.informers[f.informerKey] == f {
		delete(p.informers, f.informerKey)
	}
}
