package e2e

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestOpenCallsAreCapped(t *testing.T) {
	const limit, beyond, keptOpen = 16, 4, 8 * time.Second
	s := exclusive(t)
	release := make(chan struct{})
	s.Hook("backup", ConfigMaps, s.Subscriber(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}).Spec())
	data := s.Guarded("data")
	s.Ask(data)
	s.AwaitRun(data, Running())

	type timed struct {
		Answer
		Took time.Duration
	}
	answers := make(chan timed, limit+beyond)
	for range limit + beyond {
		go func() {
			began := time.Now()
			got := s.Admin.DeleteOnce(data, "") // the API server queues no request of the admin
			answers <- timed{got, time.Since(began)}
		}()
	}
	held, ranOut := HaveField("Code", http.StatusTooManyRequests), HaveField("Took", BeNumerically(">=", keptOpen))
	for range beyond {
		s.Expect(<-answers).To(And(held, HaveField("RetryAfter", Not(BeEmpty())), Not(ranOut)))
	}
	// The rest were kept open. On a slow machine they may run out before the pass.
	close(release)
	for range limit {
		s.Expect(<-answers).To(Or(HaveField("Code", BeElementOf(http.StatusOK, http.StatusNotFound)), And(held, ranOut)))
	}
}
