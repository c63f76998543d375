package engine

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// feedPool shares feeds between controllers, and ends each with its last user.
type feedPool struct {
	config     *rest.Config
	httpClient *http.Client
	patience   time.Duration

	mu    sync.Mutex
	feeds map[feedKey]*feed
}

func newFeedPool(config *rest.Config, httpClient *http.Client, patience time.Duration) *feedPool {
	return &feedPool{config: config, httpClient: httpClient, patience: patience, feeds: map[feedKey]*feed{}}
}

// acquire returns a feed that must be released. It sends no request;
// a feed that cannot start ends like one that fails later.
func (p *feedPool) acquire(key feedKey) *feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, ok := p.feeds[key]
	if !ok || f.ctx.Err() != nil {
		f = &feed{feedKey: key, patience: p.patience}
		// No controller's context will do: the feed outlives whichever came first.
		f.ctx, f.end = context.WithCancelCause(context.Background())
		if err := f.start(p.config, p.httpClient); err != nil {
			f.end(fmt.Errorf("creating the cache of %s: %w", key.gvk.GroupKind(), err))
		}
		p.feeds[key] = f
	}
	f.users++
	return f
}

func (p *feedPool) release(f *feed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.users--; f.users > 0 {
		return
	}
	f.end(nil)
	if p.feeds[f.feedKey] == f {
		delete(p.feeds, f.feedKey)
	}
}
