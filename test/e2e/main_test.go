// Package e2e tests Interlock's real binaries: the operator as a process that is killed, restarted and replicated, the
// chart, Cluster API and the manual's examples. What needs none of that belongs in test/integration.
//
// Every test runs in parallel, in a namespace of its own. It begins with shared, or with exclusive if it
// kills the operator, needs other flags, or would disturb the tests beside it.
package e2e

import (
	"context"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
	"interlock.dev/interlock/test/level"
)

const (
	// atOnce is as many tests as two cores bear, since most have a control plane to themselves.
	atOnce            = 4
	exclusiveClusters = 2
	ownClusters       = 2
	// withClusterAPIAtOnce is low since Cluster API's controllers retry slowly once a call has timed out.
	withClusterAPIAtOnce = 3
)

var (
	slots = make(chan struct{}, atOnce)

	sharedOperator *sandbox.Operator
	sharedCluster  = sync.OnceValues(func() (*ControlPlane, error) {
		c, err := StartControlPlane(sandbox.Options{Pods: true})
		if err == nil {
			sharedOperator, err = c.StartOperator(context.Background(), "--pipeline-users", PipelineName)
		}
		return c, err
	})

	// idleClusters are started on first use, and lent to one test at a time.
	idleClusters = make(chan func() (*ControlPlane, error), exclusiveClusters)

	exclusiveSlots  = make(chan struct{}, exclusiveClusters)
	ownSlots        = make(chan struct{}, ownClusters)
	clusterAPISlots = make(chan struct{}, withClusterAPIAtOnce)
)

func TestMain(m *testing.M) {
	if !level.Selected(level.E2E) {
		return
	}
	log.SetLogger(logr.Discard())
	for range exclusiveClusters {
		idleClusters <- sync.OnceValues(func() (*ControlPlane, error) { return StartControlPlane(sandbox.Options{Controllers: true}) })
	}
	RunTests(m)
}

// shared gives the test a namespace on the cluster whose operator runs throughout.
func shared(t *testing.T) *scenario {
	t.Helper()
	WaitForSlot(t, slots)
	return onSharedCluster(t)
}

// onSharedCluster is for a test that has its slot already.
func onSharedCluster(t *testing.T) *scenario {
	t.Helper()
	c, err := sharedCluster()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return newScenario(t, c, sharedOperator)
}

// exclusive gives the test a cluster to itself, and a new operator with the given flags.
func exclusive(t *testing.T, flags ...string) *scenario {
	t.Helper()
	WaitForSlot(t, exclusiveSlots, slots)
	g, ctx := NewWithT(t), context.Background()
	start := <-idleClusters
	t.Cleanup(func() { idleClusters <- start })
	c, err := start()
	g.Expect(err).NotTo(HaveOccurred())
	operator, err := c.StartOperator(ctx, flags...)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		operator.Kill()
		g.Expect(install.RemoveWebhooks(ctx, c.Client)).To(Succeed())
		g.Expect(c.Client.DeleteAllOf(ctx, &v1alpha1.Hook{})).To(Succeed())
	})
	return newScenario(t, c, operator)
}

// ownCluster is for a test that needs other options, or a cluster on which no earlier test has left anything.
func ownCluster(t *testing.T, options sandbox.Options) *ControlPlane {
	t.Helper()
	WaitForSlot(t, ownSlots, slots)
	c, err := StartControlPlane(options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(c.Stop)
	return c
}

func onOwnCluster(t *testing.T, options sandbox.Options, flags ...string) *scenario {
	t.Helper()
	c := ownCluster(t, options)
	operator, err := c.StartOperator(t.Context(), flags...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return newScenario(t, c, operator)
}
