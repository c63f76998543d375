package doctest

import (
	"cmp"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/gomega"
)

// Example is a command of a console block, and the output that the page shows for it.
type Example struct{ Command, Output string }

// Examples returns the commands of the page's console blocks.
func (p Page) Examples() (examples []Example) {
	p.t.Helper()
	for _, block := range p.Blocks("console") {
		examples = append(examples, examplesIn(block)...)
	}
	return examples
}

var prompt = regexp.MustCompile(`(?m)^\$ `)

func examplesIn(block string) (examples []Example) {
	for _, text := range prompt.Split(block, -1)[1:] {
		command, output, _ := strings.Cut(text, "\n")
		examples = append(examples, Example{command, output})
	}
	return examples
}

// Shell says how a page's commands run.
type Shell struct {
	// Env is the whole environment, with the PATH and the kubeconfig.
	Env []string
	// Dir defaults to the root of the checkout.
	Dir string
	// Scripts runs the sh blocks too. They show no output.
	Scripts bool
	// MayFail is for a page that shows errors. Only the output is checked then.
	MayFail bool
	// Varying matches what differs from one run to the next, and so is not compared.
	Varying *regexp.Regexp
}

// Run runs the page's examples in order, and compares their output with the page's.
func (p Page) Run(sh Shell) {
	p.t.Helper()
	g, languages := NewWithT(p.t), []string{"console"}
	if sh.Scripts {
		languages = append(languages, "sh")
	}
	run := func(script string) string {
		p.t.Helper()
		cmd := exec.CommandContext(p.t.Context(), "/bin/sh", "-ec", script)
		cmd.Dir, cmd.Env = cmp.Or(sh.Dir, root(p.t)), sh.Env
		out, err := cmd.CombinedOutput()
		if !sh.MayFail {
			g.Expect(err).NotTo(HaveOccurred(), "%s: %s\n%s", p.path, script, out)
		}
		return string(out)
	}
	for _, block := range p.Blocks(languages...) {
		examples := examplesIn(block)
		if len(examples) == 0 {
			g.Expect(sh.Scripts).To(BeTrue(), "%s has a console block with no command:\n%s", p.path, block)
			run(block)
		}
		for _, example := range examples {
			g.Expect(sh.steady(run(example.Command))).To(MatchOutput(sh.steady(example.Output)), "%s: %s", p.path, example.Command)
		}
	}
}

func (sh Shell) steady(output string) string {
	if sh.Varying == nil {
		return output
	}
	return sh.Varying.ReplaceAllString(output, " ")
}

// MatchOutput matches the whole of an output as a page shows it, where "..." stands for anything.
func MatchOutput(shown string) OmegaMatcher {
	wildcards := strings.NewReplacer(`\.\.\.`+"\n", ".*", `\.\.\.`, ".*")
	return MatchRegexp("(?s)^" + wildcards.Replace(regexp.QuoteMeta(shown)) + "$")
}
