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

// poll calls look until it returns nothing to wait for. It reports progress on a wait that is long enough to notice.
func (m *Mover) poll(ctx context.Context, look func() (awaited string, err error)) error {
	began := time.Now()
	said, quietUntil := "", began.Add(2*time.Second)
	backoff := wait.Backoff{Duration: 30 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: time.Second}
	return backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		switch awaited, err := look(); {
		case awaited == "" || err != nil:
			return true, err
		case time.Since(began) > m.Timeout:
			return true, timeout{fmt.Errorf("timed out after %s waiting for %s", text.Duration(m.Timeout), awaited)}
		case awaited != said && time.Now().After(quietUntil):
			said, quietUntil = awaited, time.Now().Add(5*time.Second)
			m.Progress("Waiting for " + awaited)
		}
		return false, nil
	})
}

// throughHooks repeats a write for as long as it is held.
func (m *Mover) throughHooks(ctx context.Context, write func() error) error {
	return m.poll(ctx, func() (string, error) {
		err := write()
		if apierrors.IsTooManyRequests(err) {
			return "a request that is held: " + err.Error(), nil
		}
		return "", err
	})
}
