package wait

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/profile"
)

func profileFor(kind string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: p}, spec: {kinds: [{` + kind + `}], ready: {cel: {ready: "false"}}}}`
}

func TestMisspeltKindsOffline(t *testing.T) {
	const meantWidget = `did you mean kind Widget in group "example.com"?`
	for _, tc := range []struct{ rules, manifest, want string }{
		{rules: profileFor("group: example.com, kind: widgets"), want: meantWidget},
		{rules: profileFor("group: example.com, kind: widget"), want: meantWidget},
		{rules: profileFor("group: example.com, kind: Widgte"), want: meantWidget},
		{rules: profileFor("group: exmple.com, kind: Widget"), want: meantWidget},
		{rules: profileFor("group: '*', kind: widgets"), want: meantWidget},
		{rules: profileFor("kind: Widget"), want: meantWidget},
		{rules: profileFor("kind: Deployment"), want: `kind Deployment in group "apps"`},
		{rules: `{apiVersion: kapp.k14s.io/v1alpha1, kind: Config, waitRules: [{resourceMatchers: [{anyMatcher: {matchers: [
  {apiVersionKindMatcher: {apiVersion: example.com/v1, kind: widget}}]}}]}]}`, want: meantWidget},
		{rules: `{apiVersion: a.io/v1, kind: Kustomization, spec: {healthCheckExprs: [{apiVersion: example.com/v1, kind: Widgets, current: "true"}]}}`, want: meantWidget},
		{manifest: "{apiVersion: apps/v1, kind: DEPLOYMENT}", want: `kind Deployment in group "apps"`},
		{manifest: "{apiVersion: v1, kind: Job}", want: `kind Job in group "batch"`},

		{rules: profileFor("group: example.com, kind: Widget")},
		{rules: profileFor("group: example.com, kind: Elsewhere")},
		{rules: profileFor("group: other.org, kind: Widget")},
		{rules: profileFor("group: extensions, kind: Ingress")},
		{manifest: "{apiVersion: serving.knative.dev/v1, kind: Service}"},
	} {
		g := NewWithT(t)
		var rules []*profile.Profile
		var err error
		if tc.rules != "" {
			rules, err = profile.ReadPath("-", strings.NewReader(tc.rules))
			g.Expect(err).NotTo(HaveOccurred())
		}
		if err = CheckSpelling(t.Context(), nil, rules, read(t, widget("a", ready)+"\n---\n"+tc.manifest)); tc.want == "" {
			g.Expect(err).NotTo(HaveOccurred())
		} else {
			g.Expect(err).To(MatchError(ContainSubstring(tc.want)), tc.rules+tc.manifest)
		}
	}
}
