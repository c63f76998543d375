package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
)

// In the README's output, "..." stands for anything.
func TestExamplesInReadme(t *testing.T) {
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
	page, err := os.ReadFile("../../README.md")
	g.Expect(err).NotTo(HaveOccurred())
	// Those pages' quick starts need such a cluster too.
	reconcilers, err := os.ReadFile("../../docs/reconciler.md")
	g.Expect(err).NotTo(HaveOccurred())
	drivers, err := os.ReadFile("../../docs/machine-drivers.md")
	g.Expect(err).NotTo(HaveOccurred())

	ran := 0
	for _, block := range codeBlock.FindAllStringSubmatch(string(page)+string(reconcilers)+string(drivers), -1) {
		for _, example := range strings.Split(block[2], "$ ")[1:] {
			line, want, _ := strings.Cut(example, "\n")
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", line)
			cmd.Dir, cmd.Env = "../..", append(cluster.Env(), "PATH="+bin)
			out, _ := cmd.CombinedOutput() // some are meant to fail, and say so
			g.Expect(string(out)).To(MatchRegexp("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*")+"$"), line)
			ran++
		}
	}
	g.Expect(ran).To(BeNumerically(">", 0))

	migrating, err := os.ReadFile("../../docs/migrating.md")
	g.Expect(err).NotTo(HaveOccurred())
	for _, block := range yamlBlock.FindAllStringSubmatch(string(reconcilers)+string(drivers)+string(migrating), -1) {
		if strings.Contains(block[1], "kind: Reconciler") || strings.Contains(block[1], "kind: MachineDriver") {
			newTerminal(t, cluster.Identity).kubectl("apply --dry-run=server -f -", block[1])
		}
	}
}
