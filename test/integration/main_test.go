// Package integration tests the operator in the test's own process, on one real control plane, under its restricted
// service account. Users act through kubectl and the interlock command.
//
// Every test has a namespace of its own. It begins with shared, and runs in parallel, or with alone, and may then set
// the operator's clock. A test that kills the operator or needs a cluster of its own belongs in test/e2e.
package integration

import (
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
	"interlock.dev/interlock/test/level"
)

var (
	// slots keeps two cores busy while some tests wait, and stays well under the operator's limit on open calls.
	slots = make(chan struct{}, 8)

	theOperator = sync.OnceValues(func() (*inProcess, error) {
		c, err := StartControlPlane(sandbox.Options{SimulatedPods: true})
		if err != nil {
			return nil, err
		}
		return startOperator(c)
	})
)

func TestMain(m *testing.M) {
	if level.Selected(level.Integration) {
		RunTests(m)
	}
}

// scenario adds this package's operator and helpers.
type scenario struct {
	*Scenario
	operator *inProcess
}

// shared runs the test beside others, with the operator's clock at the real time.
func shared(t *testing.T) *scenario {
	t.Helper()
	WaitForSlot(t, slots)
	return newScenario(t)
}

// alone runs the test before the parallel ones, so that it can set the clock, which all Hooks share.
func alone(t *testing.T) (*scenario, *offsetClock) {
	t.Helper()
	s := newScenario(t)
	t.Cleanup(s.operator.clock.reset)
	return s, &s.operator.clock
}

func newScenario(t *testing.T) *scenario {
	t.Helper()
	operator, err := theOperator()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return &scenario{NewScenario(t, operator.cluster, operator.Log), operator}
}
