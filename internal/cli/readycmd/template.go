package readycmd

import (
	"encoding/base64"
	"errors"
	"io"

	// This is text/template without calls of methods. With those, as in kubectl's printer, the linker would keep every
	// method of every type: a third more of the program, which each operator has in memory.
	template "github.com/DataDog/datadog-agent/pkg/template/text"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"

	"interlock.dev/interlock/internal/cli/cmdutil"
)

// templateIsInFile has kubectl's names for a Go template, and says for each whether its argument is a path.
var templateIsInFile = map[string]bool{"go-template": false, "template": false, "go-template-file": true, "templatefile": true}

// templatePrinter has the functions that kubectl gives a template.
func templatePrinter(source string, inFile, allowMissingKeys bool) (printers.ResourcePrinter, error) {
	if source == "" {
		return nil, errors.New("the template is missing; give it as in go-template={{.kind}}")
	} else if inFile {
		content, err := cmdutil.ReadText(source)
		if err != nil {
			return nil, err
		}
		source = content
	}
	parsed, err := template.New("output").Funcs(template.FuncMap{"exists": exists, "base64decode": base64Decode}).Parse(source)
	if err != nil {
		return nil, err
	}
	if !allowMissingKeys {
		parsed.Option("missingkey=error")
	}
	return printers.ResourcePrinterFunc(func(object runtime.Object, out io.Writer) error {
		return parsed.Execute(out, object.(*unstructured.Unstructured).Object)
	}), nil
}

// exists reports whether the keys and indexes lead from value to something.
func exists(value any, path ...any) bool {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if key, ok := step.(string); ok && fields[key] != nil {
			value = fields[key]
		} else if i, ok := step.(int); ok && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			return false
		}
	}
	return value != nil
}

func base64Decode(encoded string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err
}
