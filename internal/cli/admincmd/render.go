package admincmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"reflect"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/charts"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/internal/reconciler"
)

func Render(a *cmdutil.App) *cobra.Command {
	var s cmdutil.Selection
	var output cmdutil.Format
	cmd := &cobra.Command{
		Use:   "render -f RECONCILER -f PARENT",
		Short: "Print what a Reconciler's script would make, with no cluster",
		Long: `Print the children and the status that a Reconciler's Starlark gives each parent, with no cluster.

The files hold one Reconciler and its parents, in any order. Objects of its child kinds are the children that
exist already, and customize chooses among all of them. A CRD gives its kind's scope, defaults and validation.
Other objects are ignored.`,
		Example: a.Examples("render -f reconciler.yaml -f parent.yaml", "render -f examples/reconciler/ -o json"),
		RunE:    cmdutil.Action(func(ctx context.Context, args []string) error { return runRender(ctx, a, s, output, args) }),
	}
	s.AddFileFlags(cmd)
	output.AddFlag(cmd)
	return cmd
}

func runRender(ctx context.Context, a *cmdutil.App, s cmdutil.Selection, output cmdutil.Format, args []string) error {
	if len(s.Files) == 0 || len(args) > 0 {
		return cmdutil.Usagef("give a Reconciler and a parent, each file with --filename")
	}
	objects, err := readWithReconcilerCRD(ctx, a, s)
	if err != nil {
		return err
	}
	renderings, err := reconciler.Render(ctx, objects, cmp.Or(*a.Connection.Namespace, "default"))
	if _, mistake := errors.AsType[reconciler.InputError](err); mistake {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	} else if err != nil {
		return err
	}

	document := map[string][]*unstructured.Unstructured{"items": {}}
	for _, r := range renderings {
		document["items"], document["parents"] = append(document["items"], r.Children...), append(document["parents"], r.Parent)
		if len(r.Dropped) > 0 {
			a.Warnf("%s would lose %s; add that to the schema in its CRD", kube.IDOf(r.Parent), strings.Join(r.Dropped, ", "))
		}
		if len(r.Ignored) > 0 {
			a.Warnf("a decorator may not change %s in the status of %s; use a label, an annotation or a condition of your own", strings.Join(r.Ignored, ", "), kube.IDOf(r.Parent))
		}
	}
	if output != cmdutil.FormatText {
		return cmdutil.PrintDocument(a.Out, output, document)
	}
	for _, r := range renderings {
		if err := printRendering(a, r); err != nil {
			return err
		}
	}
	return nil
}

// readWithReconcilerCRD returns the objects of the files, and the CRD by which Reconcilers are validated.
func readWithReconcilerCRD(ctx context.Context, a *cmdutil.App, s cmdutil.Selection) ([]*unstructured.Unstructured, error) {
	objects, err := a.ReadFiles(ctx, s)
	if err != nil {
		return nil, err
	}
	crd, err := manifest.Read("the CRD of Reconciler", bytes.NewReader(charts.ReconcilerCRD))
	return append(objects, crd...), err
}

// printRendering prints the status as comments, so that the output can be piped to kubectl apply.
func printRendering(a *cmdutil.App, r reconciler.Rendering) error {
	shown := map[string]any{"status": r.Parent.Object["status"]}
	if r.Decorated {
		shown["labels"], shown["annotations"] = r.Parent.GetLabels(), r.Parent.GetAnnotations()
		maps.DeleteFunc(shown, func(_ string, value any) bool { return value == nil || reflect.ValueOf(value).IsZero() })
	}
	status, err := yaml.Marshal(shown)
	if err != nil {
		return err
	}
	a.Resultf("# %s", kube.IDOf(r.Parent))
	// YAML also ends a comment at these separators, and escapes all other control characters.
	for line := range strings.FieldsFuncSeq(string(status), func(c rune) bool { return strings.ContainsRune("\n\u0085\u2028\u2029", c) }) {
		if _, err := io.WriteString(a.Out, "# "+line+"\n"); err != nil {
			return err
		}
	}
	for _, child := range r.Children {
		if err := cmdutil.PrintDocument(a.Out, cmdutil.FormatYAML, child); err != nil {
			return err
		}
	}
	return nil
}
