package cmdutil

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/liggitt/tabwriter"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// Lines and table cells all go through text.Line, so that text from a cluster cannot send control codes to a terminal.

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
type Table struct {
	*tabwriter.Writer
	hidden int
}

func NewTable(out io.Writer) Table { return Table{Writer: printers.GetNewTabWriter(out)} }

// HideFirst leaves out the first n columns if hide is true.
func (t Table) HideFirst(n int, hide bool) Table {
	if hide {
		t.hidden = n
	}
	return t
}

func (t Table) Row(cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = cmp.Or(text.Line(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(clean[t.hidden:], "\t"))
}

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
	*f = Format(value)
	if *f != FormatJSON && *f != FormatYAML {
		return errors.New("must be json or yaml")
	}
	return nil
}

// Object is the first fields of an item of -o json.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

func ObjectOf(o *unstructured.Unstructured) Object {
	return Object{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
}

func (o Object) ID() kube.ID {
	return kube.ID{Group: schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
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

// CountStates gives "2 Confirmed, 1 Unsupported".
func CountStates[S ~string](counts map[S]int) string {
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return strings.Join(parts, ", ")
}
