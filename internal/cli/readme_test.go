package cli

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

// These pages have the reader start `interlock sandbox`. In their output, "..." stands for anything.
func TestTheTutorialAndTheGuidesThatUseTheSandbox(t *testing.T) {
	level.Require(t, level.E2E)
	t.Parallel()
	g := NewWithT(t)
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{SimulatedPods: true}) // as `interlock sandbox` does
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cluster.Stop)
	g.Expect(cluster.StartOperator(t.Context())).Error().NotTo(HaveOccurred())
	driver, err := cluster.StartDriver(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(driver.Stop)
	bin, err := cluster.BinDir(t.Context())
	g.Expect(err).NotTo(HaveOccurred())

	doctest.Read(t, "docs/tutorial.md").ExpectFile("yaml", "examples/hooks/confirm.yaml")
	for _, page := range []string{"docs/tutorial.md", "docs/guides/reconciler.md", "docs/guides/machines.md"} {
		doctest.Read(t, page).Run(doctest.Shell{Env: append(cluster.Env(), "PATH="+bin), MayFail: true})
	}
	for _, page := range []string{"docs/guides/reconciler.md", "docs/reference/reconciler.md", "docs/reference/machine-drivers.md", "docs/reference/decorators.md", "docs/reference/related-objects.md", "docs/reference/reconciler-servers.md"} {
		for _, block := range doctest.Read(t, page).BlocksWith("yaml", "kind: (Reconciler|MachineDriver)") {
			newTerminal(t, cluster.Identity).kubectl("apply --dry-run=server -f -", block)
		}
	}
}
