package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestInvalidHookIsRefusedOnWrite(t *testing.T) {
	s := shared(t)
	valid := hookManifest("$NS", configMaps, approval)
	with := func(spec ...string) string { return hookManifest("$NS", append(spec, configMaps)...) }
	create := func(manifest string) error {
		return s.client.Create(t.Context(), s.parse(manifest), client.DryRunAll, client.FieldValidation("Strict")) // as kubectl does
	}
	s.Expect(create(valid)).To(Succeed())

	for _, tc := range []struct{ manifest, message string }{
		{with(), "exactly one subscriber"},
		{with(approval, "http: {url: 'https://localhost'}"), "exactly one subscriber"},
		{with(approval, "until: 'true'"), "exactly one subscriber"},
		{with("job: {namespace: $(OBJECT_NAME), spec: {}}"), "spec.job.namespace"},
		{with(approval, "mode: audit"), `supported values: "Enforce", "Audit"`},
		{with("http: {}"), "exactly one of url and service"},
		{with("http: {url: 'file:///etc/passwd'}"), "must be an http:// or https:// URL"},
		{with("http: {url: 'https://user:password@localhost'}"), "no user, password or fragment"},
		{with(approval, "failurPolicy: Fail"), `unknown field "spec.failurPolicy"`},
		{with(approval, "failurePolicy: fail"), `supported values: "Ignore", "Fail"`},
		{with(approval, "hold: Sometimes"), "spec.hold: Unsupported value"},
		{with(approval, "timeout: 2d"), "must be a duration"},
		{with(approval, "timeout: 0s"), "must be a duration"},
		{with(approval, "timeout: 9999999h"), "spec.timeout"},
		{with(approval, "validFor: 25h"), "must be a duration from 1s to 24h"},
		{strings.Replace(valid, "[BeforeDelete]", "[]", 1), "spec.events"},
		{strings.Replace(valid, "BeforeDelete", "BeforeLunch", 1), "Unsupported value"},
		{strings.Replace(valid, "selector", "selecter", 1), `unknown field "spec.target.selecter"`},
		{hookManifest("$NS", approval, "target: {namespace: $NS}"), "spec.target.kind: Required"},
		{hookManifest("$NS", approval, "target: {group: apps/v1, kind: Deployment}"), "without a version"},
		{hookManifest(strings.Repeat("a", 64), configMaps, approval), "at most 63 characters"},
	} {
		s.Expect(create(tc.manifest)).To(MatchError(ContainSubstring(tc.message)), tc.manifest)
	}
}

func TestKubectlGetShowsHooksAndRuns(t *testing.T) {
	s := shared(t)
	s.hook("backup", configMaps, s.subscriber(done).spec(), "order: 1")
	s.hook("sign-off", configMaps, approval)
	run := s.hold(s.guarded("data"))
	rows := func(patterns ...string) OmegaMatcher {
		return HaveField("Output", MatchRegexp(strings.ReplaceAll(s.expand(strings.Join(patterns, ` .*\n`)), " ", " +")))
	}

	// One slow probe makes every Hook not Ready until the next.
	s.Eventually(s.bob.kubectl).WithArguments("get hooks $NS-backup $NS-sign-off").Should(rows(
		"NAME TARGET EVENTS ORDER SUBSCRIBER TIMEOUT POLICY MODE READY REASON",
		"$NS-backup ConfigMap BeforeDelete 1 http 10m Fail Enforce True",
		"$NS-sign-off ConfigMap BeforeDelete 0 approval 24h Fail Enforce True"))
	s.Expect(s.bob.kubectl("get hookruns -o wide --field-selector spec.object.namespace=$NS,status.phase=Running")).To(rows(
		"NAME EVENT KIND NAMESPACE OBJECT PHASE HELD BY AGE REQUESTER",
		run.Name+` BeforeDelete ConfigMap $NS data Running $NS-sign-off \w+ bob hook $NS-sign-off: needs approval`))
}

// The examples name servers that are not ours, so they go on a cluster where nothing that they select is deleted.
func TestEveryHookInTheDocumentationBecomesReady(t *testing.T) {
	s := exclusive(t)
	var page []byte
	for _, name := range []string{"hooks", "events"} {
		content, err := os.ReadFile("../../docs/" + name + ".md")
		s.Expect(err).NotTo(HaveOccurred())
		page = append(page, content...)
	}

	hooks := 0
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if n := len(regexp.MustCompile(`(?m)^kind: Hook$`).FindAllString(block[1], -1)); n > 0 {
			s.Expect(s.admin.kubectlWithInput(block[1], "apply -f -")).To(succeed())
			s.Expect(s.admin.kubectl("wait --for=condition=Ready hooks --all --timeout", patience.String())).To(succeed())
			hooks += n
		}
	}
	s.Expect(hooks).To(BeNumerically(">", 0))
}
