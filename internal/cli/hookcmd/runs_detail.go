package hookcmd

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

// excerpt is text of several lines from the cluster, under a heading.
type excerpt struct{ heading, text string }

// excerpts are what an approver is asked to approve, and the logs of the Jobs that failed.
func excerpts(run *v1alpha1.HookRun) (all []excerpt) {
	if change := run.Spec.Change; change != nil {
		switch {
		case change.Patch != nil && run.Spec.Event == v1alpha1.BeforeCreate:
			all = append(all, excerpt{"Requested object:", asYAML(change.Patch)})
		case change.Patch != nil:
			all = append(all, excerpt{"Requested change, as a merge patch:", asYAML(change.Patch)})
		case change.Revert != nil:
			all = append(all, excerpt{"The change is stored already. This merge patch would undo it:", asYAML(change.Revert)})
		}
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
	for line := range strings.Lines(e.text) {
		fmt.Fprintf(out, "  %s\n", visible(strings.TrimRight(line, "\r\n")))
	}
}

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
