package hookcmd

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
)

func TestRunsShowWhatIsAskedAndWhatWentWrong(t *testing.T) {
	const running = "phase: Running, heldBy: check"
	for name, tc := range map[string]struct{ spec, status, row, description string }{
		"a scale": {
			"event: BeforeScaleDown, change: {replicas: {from: 3, to: 2}, patch: {spec: {replicas: 2, old: null}}}", running,
			`BeforeScaleDown \(3 → 2\) +pod/web `, "Requested change, as a merge patch:\n  spec:\n    old: null\n    replicas: 2\n$",
		},
		"a generated name": {
			"event: BeforeCreate, change: {generated: true, patch: {kind: Pod}}", running,
			`pod/web\* `, `(?s)Pod web\*\n.*Requested object:\n  @@ .* @@\n  \+kind: Pod\n`,
		},
		"a refused change that is stored": {
			"event: BeforeUpdate, hold: Reconcile, change: {revert: {spec: {image: old}}}", "phase: Refused, heldBy: check",
			`Refused +check \(paused\) .* decided\n`, "(?s)Until: +a skip, .*Hold: +Reconcile.*would undo it:\n  spec:\n    image: old\n$",
		},
		"a refused Finalize": {"event: Finalize", "phase: Refused, heldBy: check", ` decided\n`, "Until: +a skip"},
		"a cancelled one":    {"event: Finalize", "phase: Refused, cancelled: Disarmed", `Cancelled .* -\n`, "Phase: +Cancelled"},
		"an audit":           {"event: BeforeDelete, mode: Audit", "phase: Passed", `Audited +- .* -\n`, "Mode: +Audit"},
		"a failed Job": {
			"event: BeforeDelete", `phase: Refused, steps: [{hook: check, job: {namespace: ops, name: check-1}, log: "one\r\n\ttwo \e[2J\u202e\rx"}]`,
			"Refused", `(?s)Job: +ops/check-1 \(hook check\)\n.*log of hook check:\n  one\n  \ttwo \\x1b\[2J\\u202e\\rx\n$`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, runs := NewWithT(t), make([]v1alpha1.HookRun, 1)
			manifest := "{spec: {object: {kind: Pod, name: web}, hooks: [{name: check}], " + tc.spec + "}, status: {" + tc.status + "}}"
			g.Expect(yaml.UnmarshalStrict([]byte(manifest), &runs[0])).To(Succeed())
			var table, description strings.Builder
			g.Expect(newRunPrinter(&table, cmdutil.FormatText, false).print(runs, time.Now())).To(Succeed())
			g.Expect(table.String()).To(MatchRegexp(tc.row))
			g.Expect(describeRuns(&description, runs, time.Now())).To(Succeed())
			g.Expect(description.String()).To(MatchRegexp(tc.description))
		})
	}
}
