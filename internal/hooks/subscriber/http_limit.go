package subscriber

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A namespace's delete can start thousands of runs together, and one subscriber must not get all their calls at once.
// One namespace gets only half of the calls, so that it cannot keep the others waiting.
const maxCallsToURL, maxCallsForNamespace = 32, 16

// callSlots limits the calls that are under way.
type callSlots struct {
	mu sync.Mutex
	// inUse has an entry only while a call holds one of its slots, or waits for one.
	inUse map[slotKey]*slots
}

type slotKey struct {
	url, namespace string
	forAll         bool
}

type slots struct {
	*semaphore.Weighted
	calls int
}

// acquire waits until url may be called for an object in namespace. release must follow the call.
func (c *callSlots) acquire(ctx context.Context, url, namespace string) (release func(), err error) {
	releaseOwn, err := c.take(ctx, slotKey{url: url, namespace: namespace}, maxCallsForNamespace)
	if err != nil {
		return nil, err
	}
	releaseShared, err := c.take(ctx, slotKey{url: url, forAll: true}, maxCallsToURL)
	if err != nil {
		releaseOwn()
		return nil, err
	}
	return func() { releaseShared(); releaseOwn() }, nil
}

func (c *callSlots) take(ctx context.Context, key slotKey, limit int64) (release func(), err error) {
	c.mu.Lock()
	if c.inUse == nil {
		c.inUse = map[slotKey]*slots{}
	}
	if c.inUse[key] == nil {
		c.inUse[key] = &slots{Weighted: semaphore.NewWeighted(limit)}
	}
	s := c.inUse[key]
	s.calls++
	c.mu.Unlock()

	leave := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.calls--; s.calls == 0 {
			delete(c.inUse, key)
		}
	}
	if err := s.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	return func() { s.Release(1); leave() }, nil
}
