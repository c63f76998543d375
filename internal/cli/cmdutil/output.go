package cmdutil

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

// Resultf prints one line of the command's result.
func (a *App) Resultf(format string, args ...any) {
	fmt.Fprintln(a.Out, text.Line(fmt.Sprintf(format, args...)))
}

// Notef prints one line of progress or advice.
func (a *App) Notef(format string, args ...any) {
	fmt.Fprintln(a.ErrOut, text.Line(fmt.Sprintf(format, args...)))
}

func (a *App) Warnf(format string, args ...any) {
	a.Notef("Warning: "+format, args...)
}

// Table aligns columns as kubectl does. They keep their widths from one Flush to the next.
type Table struct{ *tabwriter.Writer }

func NewTable(out io.Writer) Table { return Table{printers.GetNewTabWriter(out)} }

func (t Table) Row(cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = cmp.Or(text.Line(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(clean, "\t"))
}

// Relative says how far t is from now: "in 9m", "3s ago", or nothing if t is zero.
func Relative(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Format is the value of -o.
type Format string

const (
	FormatText Format = ""
	FormatJSON Format = "json"
	FormatYAML Format = "yaml"
)

func (f *Format) AddFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print json or yaml")
	CompleteFlag(cmd, "output", cobra.FixedCompletions([]string{string(FormatJSON), string(FormatYAML)}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *Format) Type() string   { return "format" }
func (f *Format) String() string { return string(*f) }

func (f *Format) Set(value string) error {
	if *f = Format(value); *f != FormatJSON && *f != FormatYAML {
		return errors.New("must be json or yaml")
	}
	return nil
}

// PrintItems prints {"items": [...]}, the form of every result that is a list.
func PrintItems[T any](out io.Writer, f Format, items []T) error {
	return PrintDocument(out, f, map[string][]T{"items": append([]T{}, items...)}) // never null
}

func PrintDocument[T any](out io.Writer, f Format, document T) error {
	if f == FormatYAML {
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

// Count gives "1 run" or "2 runs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
