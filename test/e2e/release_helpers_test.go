package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

var (
	releaseOperator *sandbox.Operator
	releaseCluster  = sync.OnceValues(func() (*ControlPlane, error) {
		ctx := context.Background()
		c, err := StartControlPlane(sandbox.Options{SimulatedPods: true, Audit: true})
		if err == nil {
			err = c.StartFlux(ctx)
		}
		if err == nil {
			err = c.Kubectl(ctx, "apply", "-f", "../../examples/releases/flux-rights.yaml").Run()
		}
		if err == nil {
			releaseOperator, err = c.StartOperator(ctx)
		}
		return c, err
	})
)

// withReleases gives the test a namespace beside Flux, on a cluster that has an audit log.
func withReleases(t *testing.T) *scenario {
	t.Helper()
	WaitForSlot(t, slots)
	c, err := releaseCluster()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return newScenario(t, c, releaseOperator)
}

// guardReleases applies the manual's Hook and rights to the test's namespace, and lets bob write a chart's objects there.
// The administrator, who sets tests up, is exempt.
func (s *scenario) guardReleases() Object {
	s.T.Helper()
	page, here := doctest.Read(s.T, "docs/guides/helm.md"), strings.NewReplacer("prod-releases", "$NS-releases", "env: prod", "env: $NS", "shop", "$NS",
		"approval: {}", "approval: {}\n  exempt: {users: [admin]}")
	s.Patch(s.Namespace(), "{metadata: {labels: {env: $NS}}}")
	for _, line := range page.Script("kubectl create role") {
		s.Expect(s.Admin.Kubectl(strings.TrimPrefix(here.Replace(line), "kubectl"))).To(ExitZero())
	}
	s.Grant(s.NS, `{apiGroups: [batch, autoscaling, policy, networking.k8s.io, rbac.authorization.k8s.io, $NS.example.com], resources: ["*"], verbs: ["*"]}`, "bob")
	hook := s.Apply(here.Replace(page.BlocksWith("yaml", "per: Release")[0]))
	s.T.Cleanup(func() { s.Remove(hook) })
	s.AwaitReady(hook)
	return hook
}

// releaseRuns returns those of the namespace, oldest first.
func (s *scenario) releaseRuns() []v1alpha1.HookRun {
	s.T.Helper()
	runs, err := s.RequestRuns()
	s.Expect(err).NotTo(HaveOccurred())
	slices.SortFunc(runs, func(a, b v1alpha1.HookRun) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return slices.DeleteFunc(runs, func(run v1alpha1.HookRun) bool { return run.Spec.Release == nil })
}

// awaitOpenRelease waits until exactly one release is held, and matches all that is asked.
func (s *scenario) awaitOpenRelease(operation v1alpha1.Operation, matchers ...OmegaMatcher) *v1alpha1.HookRun {
	s.T.Helper()
	var open []v1alpha1.HookRun
	s.Eventually(func() []v1alpha1.HookRun {
		open = slices.DeleteFunc(s.releaseRuns(), func(run v1alpha1.HookRun) bool { return !hookrun.Running(&run) })
		for i := range open {
			open[i].ManagedFields = nil // they would drown a failure's message
		}
		return open
	}).Should(ConsistOf(And(append(matchers, Running(), HaveField("Spec.Release.Operation", operation))...)))
	return &open[0]
}

// expectRuns checks how many runs the namespace has had, of releases and of single objects.
func (s *scenario) expectRuns(releases, objects int) {
	s.T.Helper()
	runs, err := s.RequestRuns()
	var all []string
	for _, run := range runs {
		all = append(all, hookrun.DescribeEvent(&run.Spec)+": "+run.Status.Message)
	}
	s.Expect(all, err).To(HaveLen(releases + objects))
	s.Expect(s.releaseRuns()).To(HaveLen(releases), "%q", all)
}

func showing(objects ...string) OmegaMatcher {
	return WithTransform(func(run v1alpha1.HookRun) (shown []string) {
		for _, object := range run.Spec.Change.Objects {
			shown = append(shown, fmt.Sprint(object.Action, " ", object.Kind, "/", object.Name))
		}
		return shown
	}, ConsistOf(objects))
}
