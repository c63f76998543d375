package cmdutil

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestATextFileIsReadAsWindowsSavesIt(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "secret")
	for _, content := range []string{"é1\n", "\xef\xbb\xbfé1\n", "\xff\xfe\xe9\x001\x00\n\x00"} {
		g.Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		g.Expect(ReadText(path)).To(Equal("é1\n"))
	}
	for _, content := range []string{"", "\xef\xbb\xbf\r\n"} {
		g.Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		_, err := ReadText(path)
		g.Expect(err).To(MatchError(ContainSubstring("secret is empty")))
	}
}

func TestACrashOfKustomizeIsAUsageError(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for name, content := range map[string]string{
		"kustomization.yaml": "{resources: [a.yaml], namespace: bank, namePrefix: prod-}",
		"a.yaml":             "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: 'shop,lab'}",
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	}
	_, err := Kustomize(t.Context(), dir)
	g.Expect(err).To(MatchError(ContainSubstring("names and namespaces are valid")))
	g.Expect(Classify(err).Code).To(Equal(ExitUsage))
}
