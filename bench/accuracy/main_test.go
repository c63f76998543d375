package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/profile"
)

func line(id, expected, group, kind, fields string) string {
	return fmt.Sprintf(`{"id": %q, "expected": %q, "object": {"apiVersion": "%s/v1", "kind": %q, %s}}`+"\n", id, expected, group, kind, fields)
}

// scored returns the output with single spaces between columns.
func scored(t *testing.T, corpus string, flags ...string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "corpus.jsonl")
	NewWithT(t).Expect(os.WriteFile(path, []byte(corpus), 0o600)).To(Succeed())
	var out strings.Builder
	err := run(t.Context(), append(flags, path), &out)
	return strings.Join(strings.Fields(out.String()), " "), err
}

var tiny = line("open", "Ready", "a.example.com", "Till", `"status": {"phase": "Ready"}`) +
	line("liar", "Failed", "b.example.com", "Till", `"status": {"phase": "Ready"}`) +
	line("leaving", "Progressing", "example.com", "Till", `"metadata": {"deletionTimestamp": "x"}`) +
	line("stuck", "Ready", "a.example.org", "Till",
		`"metadata": {"generation": 1}, "status": {"observedGeneration": 1, "conditions": [{"type": "Stalled", "status": "True"}]}`) +
	line("built-in", "Ready", "rbac.authorization.k8s.io", "Role", `"rules": []`)

func TestFigures(t *testing.T) {
	g := NewWithT(t)
	out, err := scored(t, tiny, "-misses")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(out).To(And(
		ContainSubstring("all all (3) 60.0% (3/5) 50.0% (1/2) 66.7% (2/3) 25.0% (1/4)"),
		ContainSubstring("generic all (2) 50.0% (2/4) 50.0% (1/2) 50.0% (1/2) 33.3% (1/3)"),
		ContainSubstring("liar: labelled Failed, judged Ready by generic"),
		ContainSubstring("stuck: "),
		Not(ContainSubstring("leaving: ")),
	))
}

// The numbers are those of docs/reference/accuracy.md.
func TestTheModelLabelledSetIsJudgedNoWorseThanTheManualSays(t *testing.T) {
	g := NewWithT(t)
	file, err := os.Open("testdata/model-labelled.jsonl")
	g.Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	corpus, err := readCorpus(file)
	g.Expect(err).NotTo(HaveOccurred())

	got := scoreOf(judge(t.Context(), &profile.Set{}, corpus), everyResult)
	g.Expect(got.exact.hits).To(BeNumerically(">=", 432))
	g.Expect(got.falseReady.hits).To(BeNumerically("<=", 11))
	g.Expect(got.recognised.hits).To(BeNumerically(">=", 123))
	g.Expect(got.falseStop.hits).To(BeZero())
}

func TestABadCorpusIsRefused(t *testing.T) {
	for corpus, want := range map[string]string{
		"":                                    "no cases",
		tiny + "{":                            "line 6",
		`{"expected": "Ready"}`:               `line 1: it needs "object"`,
		`{"expected": "Happy", "object": {}}`: `"expected" with one of`,
	} {
		_, err := scored(t, corpus)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
