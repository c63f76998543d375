package admit

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/hooks/release"
)

// batchFor is about how long a GitOps controller takes for the dry runs of a few dozen objects.
const batchFor = 250 * time.Millisecond

// batches turns many calls into few writes. What is lost with the process comes again with the controller's next try.
type batches[Key comparable, Value any] struct {
	mu      sync.Mutex
	pending map[Key][]Value
}

// add has write called soon, with all the values that key gets until then.
func (b *batches[Key, Value]) add(ctx context.Context, key Key, value Value, write func(context.Context, Key, []Value) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == nil {
		b.pending = map[Key][]Value{}
	}
	if len(b.pending[key]) < release.MaxObjects {
		b.pending[key] = append(b.pending[key], value)
	}
	if len(b.pending[key]) > 1 {
		return
	}
	time.AfterFunc(batchFor, func() {
		b.mu.Lock()
		values := b.pending[key]
		delete(b.pending, key)
		b.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWithin)
		defer cancel()
		if err := write(ctx, key, values); err != nil {
			log.FromContext(ctx).Error(err, "Cannot record what a GitOps controller applies")
		}
	})
}
