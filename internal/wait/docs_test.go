package wait

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// The page's examples are one story, and run in order. In their output, "..." stands for anything.
func TestExamplesInDocs(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	reader, err := shared.User("reader", "system:masters")
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(reader.Kubectl(t.Context(), "config", "set-context", "--current", "--namespace", s.namespace).Run()).To(Succeed())
	bin, err := shared.BinDir(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	page, err := os.ReadFile("../../docs/wait.md")
	s.Expect(err).NotTo(HaveOccurred())

	blocks := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	s.Expect(blocks).NotTo(BeEmpty())
	for _, block := range blocks {
		for _, example := range strings.Split(block[1], "$ ")[1:] {
			line, want, _ := strings.Cut(example, "\n")
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", line)
			cmd.Dir, cmd.Env = "../..", append(reader.Env(), "PATH="+bin)
			out, _ := cmd.CombinedOutput() // some are meant to fail, and say so
			pattern := strings.NewReplacer(`\.\.\.`+"\n", ".*", `\.\.\.`, ".*").Replace(regexp.QuoteMeta(want))
			s.Expect(string(out)).To(MatchRegexp("(?s)^"+regexp.MustCompile(" +").ReplaceAllString(pattern, " +")+"$"), line)
		}
	}
}
