package readiness_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/pkg/readiness"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

func TestTheRulesInTheDocsAllSayTheSame(t *testing.T) {
	level.Require(t, level.Integration) // Lua runs in a child process
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "rules.yaml")
	for rule := range strings.SplitSeq(strings.Join(doctest.Read(t, "docs/reference/readiness.md").Blocks("yaml"), "---\n"), "---\n") {
		g.Expect(os.WriteFile(file, []byte(rule), 0o600)).To(Succeed())
		judge := newJudge(t, readiness.Options{RuleFiles: []string{file}})
		for phase, want := range map[string]readiness.State{"Online": readiness.Ready, "Error": readiness.Failed, "Ready": readiness.Progressing} {
			database := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Database", "status": map[string]any{"phase": phase}}}
			g.Expect(judge.Verdict(t.Context(), database)).To(And(HaveField("State", want), HaveField("Rule", HaveSuffix(file))), rule)
		}
	}
}
