package integration

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

func TestInvalidHookIsRefusedOnWrite(t *testing.T) {
	s := shared(t)
	valid := HookManifest("$NS", ConfigMaps, Approval)
	with := func(spec ...string) string { return HookManifest("$NS", append(spec, ConfigMaps)...) }
	create := func(manifest string) error {
		return s.Client.Create(t.Context(), s.Parse(manifest), client.DryRunAll, client.FieldValidation("Strict")) // as kubectl does
	}
	s.Expect(create(valid)).To(Succeed())

	for _, tc := range []struct{ manifest, message string }{
		{with(), "exactly one subscriber"},
		{with(Approval, "http: {url: 'https://localhost'}"), "exactly one subscriber"},
		{with(Approval, "until: 'true'"), "exactly one subscriber"},
		{with("job: {namespace: $(OBJECT_NAME), spec: {}}"), "spec.job.namespace"},
		{with(Approval, "mode: audit"), `supported values: "Enforce", "Audit"`},
		{with("http: {}"), "exactly one of url and service"},
		{with("http: {url: 'file:///etc/passwd'}"), "must be an http:// or https:// URL"},
		{with("http: {url: 'https://user:password@localhost'}"), "no user, password or fragment"},
		{with(Approval, "failurPolicy: Fail"), `unknown field "spec.failurPolicy"`},
		{with(Approval, "failurePolicy: fail"), `supported values: "Ignore", "Fail"`},
		{with(Approval, "hold: Sometimes"), "spec.hold: Unsupported value"},
		{with(Approval, "timeout: 2d"), "must be a duration"},
		{with(Approval, "timeout: 0s"), "must be a duration"},
		{with(Approval, "timeout: 9999999h"), "spec.timeout"},
		{with(Approval, "validFor: 25h"), "must be a duration from 1s to 24h"},
		{strings.Replace(valid, "[BeforeDelete]", "[]", 1), "spec.events"},
		{strings.Replace(valid, "BeforeDelete", "BeforeLunch", 1), "Unsupported value"},
		{strings.Replace(valid, "selector", "selecter", 1), `unknown field "spec.target.selecter"`},
		{HookManifest("$NS", Approval, "target: {namespace: $NS}"), "set either kind, with its group, or kinds"},
		{HookManifest("$NS", Approval, "target: {group: apps/v1, kind: Deployment}"), "without a version"},
		{HookManifest(strings.Repeat("a", 64), ConfigMaps, Approval), "at most 63 characters"},
	} {
		s.Expect(create(tc.manifest)).To(MatchError(ContainSubstring(tc.message)), tc.manifest)
	}
}

func TestKubectlGetShowsHooksAndRuns(t *testing.T) {
	s := shared(t)
	s.Hook("backup", ConfigMaps, s.Subscriber(Done).Spec(), "order: 1")
	s.Hook("sign-off", ConfigMaps, Approval)
	run := s.Hold(s.Guarded("data"))
	rows := func(patterns ...string) OmegaMatcher {
		return HaveField("Output", MatchRegexp(strings.ReplaceAll(s.Expand(strings.Join(patterns, ` .*\n`)), " ", " +")))
	}

	// One slow probe makes every Hook not Ready until the next.
	s.Eventually(s.Bob.Kubectl).WithArguments("get hooks $NS-backup $NS-sign-off").Should(rows(
		"NAME TARGET EVENTS ORDER SUBSCRIBER TIMEOUT POLICY MODE READY REASON",
		"$NS-backup ConfigMap BeforeDelete 1 http 10m Fail Enforce True",
		"$NS-sign-off ConfigMap BeforeDelete 0 approval 24h Fail Enforce True"))
	s.Expect(s.Admin.Kubectl("get hookruns -o wide --field-selector spec.object.namespace=$NS,status.phase=Running")).To(rows(
		"NAME EVENT KIND NAMESPACE OBJECT PHASE HELD BY AGE REQUESTER",
		run.Name+` BeforeDelete ConfigMap $NS data Running $NS-sign-off \w+ bob hook $NS-sign-off: needs approval`))
}
