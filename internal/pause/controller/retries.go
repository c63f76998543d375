package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	firstRetry   = time.Second
	slowestRetry = time.Minute
	// forgetAfter is how long a retryState is kept after its last retry was due.
	forgetAfter = 10 * time.Minute
)

// retryState is kept for an object whose claim failed, or whose switch someone turned off.
type retryState struct {
	delay   time.Duration
	retryAt time.Time
	// err is why the last try failed, if it did.
	err error
	// note says who last undid the pause.
	note string
}

// again doubles the delay, so that we do not fight at full speed with a writer that the webhook misses.
func (s retryState) again(now time.Time) retryState {
	s.delay = min(max(firstRetry, 2*s.delay), slowestRetry)
	s.retryAt = now.Add(s.delay)
	return s
}

// retryKey has the Pause's generation, so that an edit of the Pause is tried at once.
type retryKey struct {
	pause      types.UID
	generation int64
	step       stepKey
}
