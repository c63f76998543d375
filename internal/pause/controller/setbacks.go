package controller

import (
	"sync"
	"time"
)

const (
	firstRetry   = time.Second
	slowestRetry = time.Minute
	// calmAfter is how long an object must have been no trouble for its setbacks to be forgotten.
	calmAfter = 10 * time.Minute
)

// setback is the recent trouble with one object: a hold that failed, or that someone undid.
type setback struct {
	delay   time.Duration
	retryAt time.Time
	// err is why the last try failed, if it did.
	err error
	// note says who last undid the pause.
	note string
}

// again doubles the delay, so that a writer whom the webhook misses is not fought at full speed.
func (s setback) again(now time.Time) setback {
	s.delay = min(max(firstRetry, 2*s.delay), slowestRetry)
	s.retryAt = now.Add(s.delay)
	return s
}

// setbacks are those of one generation of a Pause. Losing them costs an early retry.
type setbacks struct {
	generation int64

	mu  sync.Mutex
	all map[stepKey]setback
}

func (s *setbacks) get(key stepKey) setback {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[key]
}

func (s *setbacks) put(key stepKey, next setback) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next.delay > 0 {
		s.all[key] = next
	}
}

func (s *setbacks) prune(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, old := range s.all {
		if now.Sub(old.retryAt) > calmAfter {
			delete(s.all, key)
		}
	}
}
