package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/liggitt/tabwriter"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/text"
)

// Lines and table cells all go through text.Line here, and excerpts through visible,
// so that no text from a cluster can steer a terminal.

// resultf prints one line of the command's result.
func (a *app) resultf(format string, args ...any) {
	fmt.Fprintln(a.Out, text.Line(fmt.Sprintf(format, args...)))
}

// notef prints one line of progress or advice.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.ErrOut, text.Line(fmt.Sprintf(format, args...)))
}

func (a *app) warnf(format string, args ...any) {
	a.notef("Warning: "+format, args...)
}

// table aligns columns as kubectl does. They keep their widths from one Flush to the next.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer) table { return table{printers.GetNewTabWriter(out)} }

func (t table) row(cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = cmp.Or(text.Line(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(clean, "\t"))
}

// relative says how far t is from now: "in 9m", "3s ago", or nothing if t is zero.
func relative(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// format is the value of -o.
type format string

const (
	formatText format = ""
	formatJSON format = "json"
	formatYAML format = "yaml"
)

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print json or yaml")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{string(formatJSON), string(formatYAML)}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *format) Type() string   { return "format" }
func (f *format) String() string { return string(*f) }

func (f *format) Set(value string) error {
	if *f = format(value); *f != formatJSON && *f != formatYAML {
		return errors.New("must be json or yaml")
	}
	return nil
}

// printItems prints {"items": [...]}, the form of every result that is a list.
func printItems[T any](out io.Writer, f format, items []T) error {
	return printDocument(out, f, map[string][]T{"items": append([]T{}, items...)}) // never null
}

func printDocument[T any](out io.Writer, f format, document T) error {
	if f == formatYAML {
		data, err := yaml.Marshal(document)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "---\n%s", data)
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// count gives "1 run" or "2 runs".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
