package hookcmd

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// excerpt is text of several lines from the cluster, under a heading.
type excerpt struct{ heading, text string }

// excerpts are what an approver is asked to approve, and the logs of the Jobs that failed.
func excerpts(run *v1alpha1.HookRun) (all []excerpt) {
	c, diff := hookrun.ChangeOf(&run.Spec), hookrun.DiffOf(&run.Spec)
	switch {
	case diff == "":
	case run.Spec.Event == v1alpha1.BeforeCreate:
		all = append(all, excerpt{"Requested object:", diff})
	default:
		all = append(all, excerpt{"Requested change:", diff})
	}
	switch {
	case c.Trimmed:
		all = append(all, excerpt{heading: "The run is only kept as a record, with no more than the start of each diff."})
	case c.Patch != nil && (diff == "" || strings.HasSuffix(diff, change.DiffIsCut)):
		all = append(all, excerpt{"Requested change, as a merge patch:", asYAML(c.Patch)})
	case c.Revert != nil:
		all = append(all, excerpt{"The change is stored already. This merge patch would undo it:", asYAML(c.Revert)})
	}
	all = append(all, releaseExcerpts(run)...)
	for _, step := range run.Status.Steps {
		if step.Log != "" {
			all = append(all, excerpt{fmt.Sprintf("End of the log of hook %s:", step.Hook), step.Log})
		}
	}
	return all
}

func asYAML(patch *runtime.RawExtension) string {
	spelled, err := yaml.JSONToYAML(patch.Raw)
	if err != nil {
		return string(patch.Raw)
	}
	return string(spelled)
}

// print indents the text, so that none of it can be mistaken for our own output.
func (e excerpt) print(out io.Writer) {
	fmt.Fprintf(out, "\n%s\n", visible(e.heading))
	coloured := strings.HasPrefix(e.text, "@@ ") && printers.AllowsColorOutput(out)
	for line := range strings.Lines(e.text) {
		shown := visible(strings.TrimRight(line, "\r\n"))
		if colour := diffColours[line[0]]; coloured && colour != "" {
			shown = "\x1b[" + colour + "m" + shown + "\x1b[0m"
		}
		fmt.Fprintf(out, "  %s\n", shown)
	}
}

// diffColours are a terminal's green, red and cyan, by the first character of a line.
var diffColours = map[byte]string{'+': "32", '-': "31", '@': "36"}

// visible escapes control characters. Unlike text.Line it drops nothing, and keeps indentation.
func visible(line string) string {
	var b strings.Builder
	for _, r := range line {
		if r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
