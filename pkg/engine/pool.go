package engine

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// informerPool shares informers between controllers, and ends each with its last user.
type informerPool struct {
	config     *rest.Config
	httpClient *http.Client
	timeout    time.Duration

	mu        sync.Mutex
	informers map[informerKey]*sharedInformer
}

func newInformerPool(config *rest.Config, httpClient *http.Client, timeout time.Duration) *informerPool {
	return &informerPool{config: config, httpClient: httpClient, timeout: timeout, informers: map[informerKey]*sharedInformer{}}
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
