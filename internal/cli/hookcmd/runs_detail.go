package hookcmd

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/text"
)

// diffColours are a terminal's green, red and cyan, by the first character of a line.
var diffColours = map[byte]string{'+': "32", '-': "31", '@': "36"}

// printDetails prints what an approver is asked to approve, and the logs of the Jobs that failed.
func printDetails(out io.Writer, run *v1alpha1.HookRun) {
	for _, part := range describe.Change(run) {
		printIndented(out, part.Heading+":", part.Text)
		if part.Truncated {
			printIndented(out, describe.Truncated, "")
		}
	}
	for _, note := range describe.NotShown(run) {
		printIndented(out, note, "")
	}
	for _, step := range run.Status.Steps {
		if step.Log != "" {
			printIndented(out, fmt.Sprintf("End of the log of hook %s:", step.Hook), step.Log)
		}
	}
}

// printIndented indents the lines, so that none of them can be mistaken for our own output.
func printIndented(out io.Writer, heading, lines string) {
	fmt.Fprintf(out, "\n%s\n", text.Visible(heading))
	coloured := strings.HasPrefix(lines, "@@ ") && printers.AllowsColorOutput(out)
	for line := range strings.Lines(lines) {
		shown := text.Visible(strings.TrimRight(line, "\r\n"))
		if colour := diffColours[line[0]]; coloured && colour != "" {
			shown = "\x1b[" + colour + "m" + shown + "\x1b[0m"
		}
		fmt.Fprintf(out, "  %s\n", shown)
	}
}
