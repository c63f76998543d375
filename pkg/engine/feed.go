package engine

import (
	"context"
	"fmt"
	"net/http"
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

// A feed is the watch and the cache of one resource. Each has a cache.Cache to itself, which
// can be waited for and cancelled without touching other kinds.
//
// An informer retries for ever, and says neither that its cache has gone stale nor that it
// has recovered. So a feed that fails is not repaired: it ends, its controllers end with it,
// and they start again on a new one.
type feed struct {
	feedKey
	ctx context.Context // its cause says why the feed ended
	end context.CancelCauseFunc

	reader   client.Reader
	informer cache.Informer
	synced   <-chan struct{}

	patience time.Duration
	refusal  atomic.Pointer[refusal] // nil while watches are accepted

	users int // guarded by feedPool.mu
}

type feedKey struct {
	resource
	metadataOnly bool
}

// refusal is an unbroken series of failed watch requests.
type refusal struct {
	since time.Time
	last  error
}

func (f *feed) start(config *rest.Config, httpClient *http.Client) error {
	c, err := cache.New(config, cache.Options{
		HTTPClient:                  httpClient,
		Mapper:                      mapperFor(f.resource),
		ReaderFailOnMissingInformer: true,
		DefaultTransform:            cache.TransformStripManagedFields(),
		DefaultWatchErrorHandler:    func(_ context.Context, _ *toolscache.Reflector, err error) { f.fail(err) },
		NewInformer: func(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(f.noticeRefusals(lw), obj, resync, indexers)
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

func (f *feed) fail(err error) {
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

// noticeRefusals fails the feed when no watch has been accepted for too long. The informer
// retries a 429 or a refused connection without ever calling its error handler.
func (f *feed) noticeRefusals(lw toolscache.ListerWatcher) toolscache.ListerWatcher {
	inner := toolscache.ToListerWatcherWithContext(lw)
	return &toolscache.ListWatch{
		ListWithContextFunc: inner.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			w, err := inner.WatchWithContext(ctx, opts)
			switch earlier := f.refusal.Load(); {
			case err == nil:
				f.refusal.Store(nil)
			case earlier == nil:
				f.refusal.Store(&refusal{since: time.Now(), last: err})
			case time.Since(earlier.since) < f.patience:
				f.refusal.Store(&refusal{since: earlier.since, last: err})
			default:
				f.fail(err)
			}
			return w, err
		},
	}
}

func (f *feed) syncTimeoutError() error {
	if r := f.refusal.Load(); r != nil {
		return fmt.Errorf("watching %s: %w", f.gvk.GroupKind(), r.last)
	}
	return fmt.Errorf("watching %s: the API server did not deliver its objects within %s: check its conversion webhook or APIService, or raise the manager's CacheSyncTimeout",
		f.gvk.GroupKind(), f.patience)
}

func ownerUIDs(obj client.Object) []string {
	var uids []string
	for _, owner := range obj.GetOwnerReferences() {
		uids = append(uids, string(owner.UID))
	}
	return uids
}
