package readycmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestATemplateFileMayHaveAByteOrderMark(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "template")
	for format, template := range map[string]string{"go-template-file": "{{.kind}}", "jsonpath-file": "{.kind}"} {
		g.Expect(os.WriteFile(path, []byte("\ufeff"+template), 0o600)).To(Succeed())
		for _, output := range []waitOutput{{format: format + "=" + path}, {format: format, template: path}} {
			printer, err := output.printer()
			g.Expect(err).NotTo(HaveOccurred())
			var printed strings.Builder
			g.Expect(printer.PrintObj(&unstructured.Unstructured{Object: map[string]any{"kind": "Pod"}}, &printed)).To(Succeed())
			g.Expect(printed.String()).To(Equal("Pod"))
		}
	}
}
