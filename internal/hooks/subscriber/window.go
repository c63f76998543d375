package subscriber

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
)

// recheckWindow is how soon an edit to the Hook is noticed.
const recheckWindow = 3 * time.Second

// windows waits for a window to open.
type windows struct{ clock clock.PassiveClock }

func (windows) intervals() (first, last time.Duration) { return 100 * time.Millisecond, recheckWindow }

func (windows) check(_ context.Context, hook *match.Hook) *condition.Problem {
	if hook.WindowErr != nil {
		return condition.Problemf("InvalidSubscriber", "the window stays closed until it is fixed: %v", hook.WindowErr)
	}
	return nil
}

func (w windows) ask(_ context.Context, hook *match.Hook, _ Step) (hookrun.Report, time.Duration) {
	now := w.clock.Now()
	state := hook.WindowAt(now)
	if state.Open {
		return hookrun.Reportf(hookrun.Done, "the window is open"), 0
	}
	return hookrun.Reportf(hookrun.Waiting, "the window is %s", state), min(state.Until.Sub(now), recheckWindow)
}
