package report

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

// The Judge has kinder ways than kapp to say Progressing: for stale status, and for a script that reads an absent
// field, which kapp counts as a failure. So the objects have no status, and each message must be the script's own.
func TestTheKappRuleOfThePage(t *testing.T) {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	blocks := doctest.Read(t, "docs/reference/report.md").Blocks("yaml")
	g.Expect(blocks).To(HaveLen(2), "the Profile, and the rule")
	rules, err := readiness.ReadRules([]string{"-"}, strings.NewReader(blocks[1]))
	g.Expect(err).NotTo(HaveOccurred())
	judge := &readiness.Judge{Profiles: profile.NewSet(rules, nil), Kinds: readiness.Definitions{}, Scripts: script.Isolated}

	for name, tc := range map[string]struct {
		generation int64
		report     report
		state      readiness.State
		message    string
	}{
		"ok":                        {3, report{"ok", "done", "3"}, readiness.Ready, "done"},
		"fail":                      {3, report{"fail", "broken", "3"}, readiness.Failed, "broken"},
		"ongoing":                   {3, report{"ongoing", "busy", "3"}, readiness.Progressing, "busy"},
		"no message":                {3, report{"ok", "", "3"}, readiness.Ready, "ok"},
		"ok of an older generation": {4, report{"ok", "done", "3"}, readiness.Progressing, "no report on generation 4 yet"},
		"an older failure":          {4, report{"fail", "broken", "3"}, readiness.Progressing, "no report on generation 4 yet"},
		"just marked":               {1, pending, readiness.Progressing, "no report on generation 1 yet"},
		"no annotations":            {1, report{}, readiness.Progressing, "no report on generation 1 yet"},
		"no generation":             {0, report{"ok", "exists", "0"}, readiness.Ready, "exists"},
		"no generation, marked":     {0, pending, readiness.Progressing, "no report on generation 0 yet"},
	} {
		object := parse(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")
		object.SetGeneration(tc.generation)
		if tc.report != (report{}) {
			object.SetAnnotations(tc.report.onto(nil))
		}
		g.Expect(judge.Verdict(t.Context(), object, nil)).To(And(
			HaveField("Rule", HavePrefix("kapp waitRules[0]")), HaveField("State", tc.state), HaveField("Message", tc.message)), name)
	}
}
