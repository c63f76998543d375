package readiness_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/pkg/readiness"
)

func blocksInDocs(t *testing.T, language string) (blocks []string) {
	page, err := os.ReadFile("../../docs/readiness.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, strings.Split(match[1], "---\n")...)
	}
	NewWithT(t).Expect(blocks).NotTo(BeEmpty())
	return blocks
}

func TestTheRulesInTheDocsAllSayTheSame(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "rules.yaml")
	for _, rule := range blocksInDocs(t, "yaml") {
		g.Expect(os.WriteFile(file, []byte(rule), 0o600)).To(Succeed())
		judge := newJudge(t, readiness.Options{RuleFiles: []string{file}})
		for phase, want := range map[string]readiness.State{"Online": readiness.Ready, "Error": readiness.Failed, "Ready": readiness.Progressing} {
			database := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Database", "status": map[string]any{"phase": phase}}}
			g.Expect(judge.Verdict(t.Context(), database)).To(And(HaveField("State", want), HaveField("Rule", HaveSuffix(file))), rule)
		}
	}
}

func TestTheCodeInTheDocsIsFromTheExample(t *testing.T) {
	example, err := os.ReadFile("example_test.go")
	for _, code := range blocksInDocs(t, "go") {
		NewWithT(t).Expect(string(example), err).To(ContainSubstring(code))
	}
}
