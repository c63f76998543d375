package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// scenario adds the operator's process, and this package's helpers.
type scenario struct {
	*Scenario
	// operator is nil on a cluster that has none.
	operator *sandbox.Operator
}

func newScenario(t *testing.T, c *ControlPlane, operator *sandbox.Operator) *scenario {
	t.Helper()
	if operator == nil {
		return &scenario{NewScenario(t, c, nil), nil}
	}
	return &scenario{NewScenario(t, c, operator.Log), operator}
}

func (s *scenario) startOperator() {
	s.T.Helper()
	s.Expect(s.operator.Start(s.T.Context())).To(Succeed())
}
