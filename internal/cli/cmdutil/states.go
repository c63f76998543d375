package cmdutil

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/wait"
)

// stateTable prints items, each with its children below it.
type stateTable struct {
	Table
	explain bool
}

// PrintStates adds a column of namespaces if it is asked to, or the items are in several.
func PrintStates(out io.Writer, items []wait.Item, namespaces, explain bool) error {
	if len(items) == 0 {
		return nil
	}
	t := stateTable{NewTable(out).HideFirst(1, !namespaces && !SpansNamespaces(items)), explain}
	t.line("NAMESPACE", "", "OBJECT", "STATE", "MESSAGE")
	for _, item := range items {
		t.add(item, "", "")
	}
	return t.Flush()
}

func SpansNamespaces(items []wait.Item) bool {
	var first string
	var differs func(wait.Item) bool
	differs = func(item wait.Item) bool {
		first = cmp.Or(first, item.Namespace)
		return item.Namespace != "" && item.Namespace != first || slices.ContainsFunc(item.Children, differs)
	}
	return slices.ContainsFunc(items, differs)
}

// add draws branch before the item's name, and trunk before all that is below it.
func (t stateTable) add(item wait.Item, branch, trunk string) {
	t.line(cmp.Or(item.Namespace, "-"), branch, item.Ref(), StateOf(item), cmp.Or(item.Message, "-"))
	margin := trunk
	if len(item.Children) > 0 {
		margin += "│"
	}
	note := func(label, value string) { t.line("", margin, "", "", label+": "+value) }
	if t.explain && item.Rule != "" {
		note("rule", item.Rule)
	}
	for _, field := range item.Fields {
		note(field.Field, cmp.Or(field.Value, "(absent)"))
	}
	if item.Event != "" {
		note("event", item.Event)
	}
	for i, child := range item.Children {
		if i < len(item.Children)-1 {
			t.add(child, trunk+"├─", trunk+"│ ")
		} else {
			t.add(child, trunk+"└─", trunk+"  ")
		}
	}
}

// line is like Row, but keeps the spaces of the tree's lines, and leaves empty cells empty.
func (t stateTable) line(namespace, drawing, object, state, message string) {
	cells := []string{text.Line(namespace), drawing + text.Line(object), state, text.Line(message)}
	fmt.Fprintln(t, strings.Join(cells[t.hidden:], "\t"))
}

// StateOf adds "?" to a failure that may still recover, and so does not end a wait.
func StateOf(item wait.Item) string {
	if item.Tentative {
		return string(item.State) + "?"
	}
	return string(item.State)
}
