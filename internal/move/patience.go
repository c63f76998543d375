package move

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/internal/text"
)

// timeout is a wait that has lasted too long.
type timeout struct{ error }

func (timeout) Is(other error) bool { return other == context.DeadlineExceeded }

// patiently calls look until it no longer says what it waits for. It reports a wait that is long enough to notice.
func (m *Mover) patiently(ctx context.Context, look func() (awaited string, err error)) error {
	began := time.Now()
	said, quietUntil := "", began.Add(2*time.Second)
	for pause := (wait.Backoff{Duration: 30 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: time.Second}); ; {
		awaited, err := look()
		if awaited == "" || err != nil {
			return err
		}
		if time.Since(began) > m.Timeout {
			return timeout{fmt.Errorf("timed out after %s waiting for %s", text.Duration(m.Timeout), awaited)}
		}
		if awaited != said && time.Now().After(quietUntil) {
			said, quietUntil = awaited, time.Now().Add(5*time.Second)
			m.Progress("Waiting for " + awaited)
		}
		select {
		case <-time.After(pause.Step()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// throughHooks repeats a write for as long as it is held.
func (m *Mover) throughHooks(ctx context.Context, write func() error) error {
	return m.patiently(ctx, func() (string, error) {
		err := write()
		if apierrors.IsTooManyRequests(err) {
			return "a request that is held: " + err.Error(), nil
		}
		return "", err
	})
}
