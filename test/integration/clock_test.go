package integration

import (
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"
)

// offsetClock runs at the real pace, ahead of or behind the real time. It cannot stand still, because the API server
// and the interlock command keep the real time.
//
// A step wakes no timer. The operator notices it at its next look at a run, which is within 3 s if the run is young.
// Later looks come after a quarter of the run's age, so a test with several steps first sets the clock back.
type offsetClock struct{ offset atomic.Int64 }

func (c *offsetClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *offsetClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c *offsetClock) step(d time.Duration) { c.offset.Add(int64(d)) }
func (c *offsetClock) set(now time.Time)    { c.offset.Store(int64(time.Until(now))) }
func (c *offsetClock) reset()               { c.offset.Store(0) }

// awaitNextSecond is for a timestamp that kubectl or the API server writes, which no step moves.
func (s *scenario) awaitNextSecond() {
	s.T.Helper()
	s.Eventually(time.Now).Should(BeTemporally(">", time.Now().Truncate(time.Second).Add(time.Second)))
}
