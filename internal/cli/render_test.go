package cli

import (
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

const (
	webApps   = "../../examples/reconciler/"
	webAppCRD = "-f " + webApps + "crd.yaml -f " + webApps + "reconciler.yaml"
)

// render gives the documents on standard input. The kubeconfig is one that cannot be read.
func render(t *testing.T, flags string, documents ...string) result {
	streams, in, stdout, stderr := genericiooptions.NewTestIOStreams()
	in.WriteString(strings.Join(documents, "\n---\n"))
	code := execute(t.Context(), strings.Fields("interlock render --kubeconfig /nonexistent -f - "+flags), streams)
	return result{code, stdout.String(), stderr.String()}
}

// notes is a Reconciler whose sync has that body.
func notes(children, body string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Reconciler, metadata: {name: notes}, spec: {parent: {group: example.com, kind: Note},
  children: [` + children + `], sync: {starlark: ` + strconv.Quote("def sync(parent, children):\n  "+body) + `}}}`
}

func note(metadata string) string {
	return `{apiVersion: example.com/v1, kind: Note, metadata: {` + metadata + `}, spec: {text: hello}}`
}

func noteDefinition(scope, status string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.example.com}, spec: {group: example.com,
  scope: ` + scope + `, names: {kind: Note}, versions: [{name: v1, served: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object,
  properties: {spec: {x-kubernetes-preserve-unknown-fields: true}, status: ` + status + `}}}}]}}`
}

func TestRenderPrintsChildrenWithTheDefaultsOfTheCRD(t *testing.T) {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	got := render(t, "-n prod -f "+webApps, `{apiVersion: example.com/v1, kind: WebApp, metadata: {name: solo, namespace: dev}, spec: {image: a, replicas: 1}}`)
	g.Expect(got.stderr).To(BeEmpty())
	g.Expect(got.stdout).To(And(ContainSubstring("# WebApp prod/shop\n# status:\n"), ContainSubstring("containerPort: 8080"), Not(ContainSubstring("ownerReferences"))))
	children, err := manifest.Read("the output", strings.NewReader(got.stdout))
	g.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, child := range children {
		names = append(names, child.GetKind()+" "+child.GetNamespace())
	}
	g.Expect(names).To(Equal([]string{"Deployment dev", "Service dev", "Deployment prod", "Service prod", "PodDisruptionBudget prod"}))
}

func TestRenderTheExampleInDocs(t *testing.T) {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	example := doctest.Read(t, "docs/guides/reconciler.md").Blocks("yaml")[0]
	g.Expect(render(t, "-o json", note("name: a, uid: u"), example).stdout).To(MatchJSON(`{
		"items": [{"apiVersion": "v1", "kind": "ConfigMap", "data": {"text": "hello"}, "metadata": {"name": "a", "namespace": "default", "ownerReferences": [
			{"apiVersion": "example.com/v1", "kind": "Note", "name": "a", "uid": "u", "controller": true, "blockOwnerDeletion": true}]}}],
		"parents": [{"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": "a", "namespace": "default", "uid": "u"},
			"spec": {"text": "hello"}, "status": {"published": false, "observedGeneration": 1}}]}`))
}

func TestRenderTheDecoratorAndTheRelatedObjectsInDocs(t *testing.T) {
	level.Require(t, level.Integration)
	for _, name := range []string{"docs/reference/decorators.md", "docs/reference/related-objects.md"} {
		page := doctest.Read(t, name)
		got := render(t, "", page.Blocks("yaml")...)
		NewWithT(t).Expect(got.stdout + got.stderr).To(doctest.MatchOutput(page.Examples()[0].Output))
	}
}

func TestRenderOutcomes(t *testing.T) {
	level.Require(t, level.Integration)
	a, b, idle := note("name: a"), note("name: b"), notes("", "return {}")
	lists := notes("{kind: ConfigMap}", `return {"status": {"of": parent.metadata.name + ":" + ",".join(children["ConfigMap.v1"].keys())}}`)
	configMap := func(metadata string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, ` + metadata + `}}`
	}
	const anything = "{x-kubernetes-preserve-unknown-fields: true}"
	for name, c := range map[string]struct {
		flags string
		files []string
		code  int
		says  string
	}{
		"observed child":    {"", []string{configMap(""), lists, a}, 0, "of: a:c\n"},
		"child elsewhere":   {"", []string{configMap("namespace: far"), lists, a}, 0, "of: 'a:'"},
		"child by owner":    {"", []string{configMap("ownerReferences: [{apiVersion: example.com/v1, kind: Note, name: b, controller: true}]"), lists, a, b}, 0, "of: b:c\n"},
		"child of either":   {"", []string{configMap(""), lists, a, b}, 2, "could be a child of a or of b"},
		"cluster parent":    {"-n x", []string{noteDefinition("Cluster", anything), configMap(""), lists, a}, 0, "of: a:x/c\n"},
		"built-in version":  {"", []string{notes("{group: autoscaling, kind: HorizontalPodAutoscaler}", `return {"status": dict(children)}`), a}, 0, "autoscaling/v2:"},
		"script's version":  {"", []string{notes("{group: x.io, kind: X}", `return {"children": [{"apiVersion": "x.io/v2beta1", "kind": "X", "metadata": {"name": "x"}}]}`), a}, 0, "x.io/v2beta1"},
		"cluster child":     {"", []string{notes("{kind: Namespace}", `return {"children": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}}]}`), a}, 1, "is cluster-scoped"},
		"dropped status":    {"", []string{noteDefinition("Namespaced", "{type: object, properties: {observedGeneration: {type: integer}, conditions: "+anything+"}}"), lists, a}, 0, "would lose status.of"},
		"unsuitable CRD":    {"", []string{noteDefinition("Namespaced", "{type: object}"), idle, a}, 2, "would drop status.observedGeneration"},
		"finalize":          {"", []string{strings.Replace(idle, "sync: {", `finalize: {starlark: "def finalize():\n  return {'status': {'by': 'finalize'}}"}, sync: {`, 1), note("name: a, deletionTimestamp: '2026-01-01T00:00:00Z'")}, 0, "by: finalize"},
		"no Reconciler":     {"", []string{a}, 2, "no Reconciler"},
		"two Reconcilers":   {"", []string{idle, lists, a}, 2, "give only one"},
		"no parent":         {"", []string{idle}, 2, "no Note.example.com"},
		"miscased parent":   {"", []string{idle, a, strings.Replace(b, "Note", "note", 1)}, 2, "spell them alike"},
		"parent twice":      {"", []string{idle, a, a}, 2, "twice"},
		"nameless parent":   {"", []string{idle, note("")}, 2, "needs metadata.name"},
		"other version":     {"", []string{strings.Replace(idle, "kind: Note", "kind: Note, version: v2", 1), a}, 2, "sync would get it in example.com/v2"},
		"misspelt field":    {"", []string{strings.Replace(idle, "children:", "childs:", 1), a}, 2, "unknown field spec.childs"},
		"version in group":  {"", []string{notes("{group: apps/v1, kind: Deployment}", "return {}"), a}, 2, "without a version"},
		"http":              {"", []string{idle[:strings.Index(idle, "starlark")] + "http: {url: 'https://example.com'}}}}", a}, 2, "only Starlark"},
		"invalid parent":    {webAppCRD, []string{`{apiVersion: example.com/v1, kind: WebApp, metadata: {name: a}, spec: {image: a, replicas: "2"}}`}, 2, "spec.replicas"},
		"syntax error":      {"", []string{notes("", "return {)"), a}, 1, "line 2, column"},
		"failing script":    {"", []string{notes("", "return parent.spec.txet"), a}, 1, "Note default/a: sync failed: line 2"},
		"malformed answer":  {"", []string{notes("", `return {"childs": []}`), a}, 1, "malformed"},
		"status of 2 lines": {"", []string{notes("", `return {"status": {"text": "a\nb\u2028c"}}`), a}, 0, "c\n"},
	} {
		t.Run(name, func(t *testing.T) {
			g, got := NewWithT(t), render(t, c.flags, c.files...)
			g.Expect(got.stdout + got.stderr).To(ContainSubstring(c.says))
			g.Expect(got.code).To(Equal(c.code))
			g.Expect(manifest.Read("the output", strings.NewReader(got.stdout))).Error().NotTo(HaveOccurred())
		})
	}
}
