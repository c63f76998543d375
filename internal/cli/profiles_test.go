package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
)

func TestProfiles(t *testing.T) {
	s := newStage(t, "profiles")
	const manifest = `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lamps.profiles.example.com},
  spec: {group: profiles.example.com, scope: Namespaced, names: {kind: Lamp, plural: lamps, categories: [managed]},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lamptemplates.profiles.cluster.x-k8s.io},
  spec: {group: profiles.cluster.x-k8s.io, scope: Namespaced, names: {kind: LampTemplate, plural: lamptemplates},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: lamps}, spec: {kinds: [{group: profiles.example.com, kind: Lamp}],
  ready: {cel: {ready: "true"}}, report: Annotated, children: [{refs: "object.("}]}}`
	s.apply(manifest)
	t.Cleanup(func() { s.kubectl("delete -f -", manifest) })
	s.Eventually(func() int { return s.interlock("profiles lamps lamptemplates").code }).Should(BeZero())
	table := func(line string) string {
		return regexp.MustCompile(`  +`).ReplaceAllString(s.exits(exitDone, line).stdout, " | ")
	}

	s.Expect(table("profiles deploy,job deploy secret lamptemplates")).To(Equal(`KIND | SECTION | FROM | DETAIL
Deployment.apps | ready | built-in | -
Deployment.apps | pause | catalogue/deployments | spec.paused=true; acknowledged; on delete: Proceeds; stops rollouts only; it still scales, and replaces Pods
Deployment.apps | references | catalogue/pod-needs | -
Job.batch | ready | built-in | -
Job.batch | stop | catalogue/jobs | spec.suspend=true on some objects; acknowledged; on delete: Proceeds; deletes its running Pods
Job.batch | references | catalogue/pod-needs | -
Secret | ready | built-in | -
LampTemplate.profiles.cluster.x-k8s.io | ready | generic | -
`))
	s.Expect(table("profiles")).To(And(
		ContainSubstring("\nPod | ready | built-in"),
		ContainSubstring("Lamp.profiles.example.com | ready | profile/lamps | -\n"),
		ContainSubstring("Lamp.profiles.example.com | pause | catalogue/crossplane-resources | annotation crossplane.io/paused=\"true\""),
		ContainSubstring("Lamp.profiles.example.com | children | profile/lamps | BROKEN: spec.children[0].refs: line 1"),
		ContainSubstring("Lamp.profiles.example.com | report | profile/lamps | Annotated\n"),
		Not(ContainSubstring("\nSecret ")), Not(ContainSubstring("LampTemplate")), Not(ContainSubstring("Kustomization")),
	))
	s.Expect(table("profiles --all")).To(And(ContainSubstring("\nSecret "), ContainSubstring("LampTemplate")))

	rules := filepath.Join(t.TempDir(), "rules.yaml")
	s.Expect(os.WriteFile(rules, []byte(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: mine},
  spec: {kinds: [{group: profiles.example.com, kind: Lamp}], pause: {field: {path: spec.lit, value: false}}}}`), 0o600)).To(Succeed())
	var got struct{ Items []map[string]json.RawMessage }
	s.Expect(json.Unmarshal([]byte(s.exits(exitDone, "profiles managed -o json --rules "+rules).stdout), &got)).To(Succeed())
	s.Expect(got.Items).To(ContainElement(And(
		HaveKeyWithValue("resource", MatchJSON(`"lamps"`)),
		HaveKeyWithValue("pause", MatchJSON(`{"source": "profile/mine in `+rules+`", "switch": "spec.lit", "value": false,
			"varies": false, "acknowledged": false, "freezes": ["Create", "Update", "Scale"], "onDelete": "Unknown"}`)),
		HaveKeyWithValue("children", ContainSubstring(`"error"`)),
		Not(HaveKey("stop")),
	)))

	s.Expect(s.exits(exitUsage, "profiles lumps").stderr).To(ContainSubstring("lumps: the cluster does not serve this kind"))
}
