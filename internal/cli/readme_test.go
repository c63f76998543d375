package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// In the README's output, "..." stands for anything.
func TestExamplesInReadme(t *testing.T) {
	g := NewWithT(t)
	g.Expect(startShared()).To(Succeed())
	bin, err := shared.BinDir(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	page, err := os.ReadFile("../../README.md")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { newTerminal(t, shared.Identity).kubectl("delete --ignore-not-found hook confirm", "") })

	ran := 0
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		for _, example := range strings.Split(block[2], "$ ")[1:] {
			line, want, _ := strings.Cut(example, "\n")
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", line)
			cmd.Dir, cmd.Env = "../..", append(shared.Env(), "PATH="+bin)
			out, _ := cmd.CombinedOutput() // some are meant to fail, and say so
			g.Expect(string(out)).To(MatchRegexp("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*")+"$"), line)
			ran++
		}
	}
	g.Expect(ran).To(BeNumerically(">", 0))
}
