package subscriber

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/internal/hooks/hookrun"
)

const (
	// maxInterval bounds the wait that a subscriber can ask for.
	maxInterval = 5 * time.Minute
	// lastCallLead is how long before the deadline a subscriber gets its last chance.
	lastCallLead = 3 * time.Second
)

// poll calls ask until the subscriber has finished or ctx ends. It also ends with a new Job, since another poll takes
// over once that Job is on record.
func poll(ctx context.Context, first, last time.Duration, heard func(hookrun.Report), ask func() (hookrun.Report, time.Duration)) {
	for interval := first; ; interval = min(2*interval, last) {
		report, asked := ask()
		if report.State == hookrun.Waiting && ctx.Err() != nil {
			return
		}
		heard(report)
		if report.State != hookrun.Waiting || report.Job.UID != "" {
			return
		}
		next := wait.Jitter(interval, 0.1)
		if asked > 0 {
			next = min(max(asked, first), maxInterval)
		}
		if deadline, ok := ctx.Deadline(); ok {
			next = min(next, max(time.Until(deadline)-lastCallLead, first))
		}
		select {
		case <-time.After(next):
		case <-ctx.Done():
			return
		}
	}
}
