package engine

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestAnObjectThatKeepsFailingIsRetriedEveryMinute(t *testing.T) {
	backoff := newBackoff()
	var delay time.Duration
	for range 100 {
		delay = backoff.When(reconcile.Request{})
	}
	if delay != time.Minute {
		t.Errorf("the delay after 100 failures is %s, want 1m", delay)
	}
}
