package readycmd

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/wait"
)

// waitOutput is -o and its companions. json and yaml give verdicts, and kubectl's other formats give the objects.
type waitOutput struct {
	format, template                string
	allowMissingKeys, managedFields bool
}

var waitFormats = []string{"json", "yaml", "name", "kyaml", "jsonpath", "jsonpath-as-json", "jsonpath-file", "go-template", "go-template-file"}

func (o *waitOutput) AddFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.format, "output", "o", "", "Print the verdicts as json or yaml, or the objects as kubectl does: name, jsonpath=..., go-template=... and its other formats")
	flags.StringVar(&o.template, "template", "", "The template or its file, if it is not in --output")
	flags.BoolVar(&o.allowMissingKeys, "allow-missing-template-keys", true, "Let a template read a field that is absent")
	flags.BoolVar(&o.managedFields, "show-managed-fields", false, "Keep managedFields in kyaml")
	cmdutil.CompleteFlag(cmd, "output", cobra.FixedCompletions(waitFormats, cobra.ShellCompDirectiveNoFileComp))
}

// printer returns nil if the verdicts are to be printed.
func (o waitOutput) printer() (printers.ResourcePrinter, error) {
	if o.format == "" && o.template != "" {
		o.format = "go-template"
	}
	name, argument, _ := strings.Cut(o.format, "=")
	switch inFile, isTemplate := templateIsInFile[name]; {
	case slices.Contains([]string{"", "json", "yaml"}, o.format):
		return nil, nil
	case o.format == "name":
		return &printers.NamePrinter{}, nil
	case o.format == "kyaml":
		return (&genericclioptions.JSONYamlPrintFlags{ShowManagedFields: o.managedFields}).ToPrinter(o.format)
	case isTemplate:
		return templatePrinter(cmp.Or(argument, o.template), inFile, o.allowMissingKeys)
	case name == "jsonpath-file" && argument+o.template != "":
		source, err := cmdutil.ReadText(cmp.Or(argument, o.template))
		if err != nil {
			return nil, err
		}
		return genericclioptions.NewJSONPathPrintFlags(source, o.allowMissingKeys).ToPrinter("jsonpath")
	case strings.HasPrefix(name, "jsonpath"):
		return genericclioptions.NewJSONPathPrintFlags(o.template, o.allowMissingKeys).ToPrinter(o.format)
	}
	return nil, fmt.Errorf("%q must be one of %s", o.format, strings.Join(waitFormats, ", "))
}

// printObjects prints those that are done, as they were last seen.
func printObjects(out io.Writer, printer printers.ResourcePrinter, items []wait.Item) error {
	for _, item := range items {
		if item.Outcome != wait.Done || item.Object == nil {
			continue
		}
		// After its first line, the error of kubectl's JSONPath printer has the whole object, which may be a Secret.
		var printed bytes.Buffer
		if err := printer.PrintObj(item.Object, &printed); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return cmdutil.Usagef("--output cannot be made of %s: %s", item.Ref(), strings.TrimSuffix(cause, " Printing more information for debugging the template:"))
		}
		if _, err := printed.WriteTo(out); err != nil {
			return err
		}
	}
	return nil
}
