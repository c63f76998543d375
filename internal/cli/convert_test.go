package cli

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/test/doctest"
)

// convert gives the documents on standard input, beside the CRD of Runner. The kubeconfig is one that cannot be read.
func convert(t *testing.T, documents ...string) result {
	streams, in, stdout, stderr := genericiooptions.NewTestIOStreams()
	in.WriteString(strings.Join(documents, "\n---\n"))
	code := execute(t.Context(), strings.Fields("interlock convert --kubeconfig /nonexistent -f - -f ../../examples/metacontroller/crd.yaml"), streams)
	return result{code, stdout.String(), stderr.String()}
}

func oldController(kind, spec string) string {
	return "{apiVersion: metacontroller.k8s.io/v1alpha1, kind: " + kind + ", metadata: {name: old}, spec: {" + spec + "}}"
}

const (
	ofRunners = "parentResource: {apiVersion: example.com/v1, resource: runners}, "
	syncHook  = "hooks: {sync: {webhook: {url: 'http://hook.ci/sync'}}}"
)

func TestConvertTheExampleInDocs(t *testing.T) {
	page := doctest.Read(t, "docs/guides/migrating.md")
	page.ExpectFile("yaml", "examples/metacontroller/controller.yaml")
	got := convert(t, page.BlocksWith("yaml", "kind: CompositeController")[0])
	NewWithT(t).Expect(got.stdout + got.stderr).To(doctest.MatchOutput(page.Examples()[0].Output))
}

func TestConvertMakesAReconcilerForEachDecoratedKind(t *testing.T) {
	g := NewWithT(t)
	got := convert(t, oldController("DecoratorController", `resources: [{apiVersion: apps/v1, resource: statefulsets, labelSelector: {}},
		{apiVersion: networking.k8s.io/v1, resource: ingresses, ignoreStatusChanges: true, annotationSelector: {matchAnnotations: {a: b}}}],
		attachments: [{apiVersion: v1, resource: endpoints, updateStrategy: {method: RollingInPlace}}],
		endpointConfigs: [{host: hook.ci, basicAuth: {secretRef: {name: login, namespace: ci}}}],
		hooks: {sync: {version: v2, webhook: {path: /s, timeout: 1m, service: {name: hook, namespace: ci, port: 8443, protocol: https}}},
			customize: {version: v2, webhook: {url: 'http://other.ci'}}}`))
	g.Expect(got.stderr).To(And(ContainSubstring("get Secret ci/login"), ContainSubstring("other namespaces"), ContainSubstring("no revisions")))
	converted, err := manifest.Read("the output", strings.NewReader(got.stdout))
	g.Expect(converted, err).To(HaveLen(2))
	g.Expect(converted[0].GetName()).To(Equal("old-statefulsets"))
	g.Expect(converted[0].Object["spec"]).To(HaveKeyWithValue("parent", HaveLen(3)))
	spec := converted[1].Object["spec"].(map[string]any)
	delete(spec, "metacontroller")
	g.Expect(json.Marshal(spec)).To(MatchJSON(`{"mode": "Decorator", "relatedScope": "Cluster",
		"parent": {"group": "networking.k8s.io", "version": "v1", "kind": "Ingress", "ignoreStatusChanges": true, "annotationSelector": {"matchAnnotations": {"a": "b"}}},
		"children": [{"version": "v1", "kind": "Endpoints", "update": "RollingInPlace", "statusChecks": {}}],
		"sync": {"keys": "v2", "http": {"url": "https://hook.ci:8443/s", "timeout": "1m0s", "basicAuth": {"name": "login", "namespace": "ci"}}},
		"customize": {"http": {"url": "http://other.ci", "timeout": "10s"}}}`))
}

func TestConvertRefusesWhatItCannotCarryOver(t *testing.T) {
	composite := func(spec string) string { return oldController("CompositeController", spec) }
	webhook := func(fields string) string { return composite(ofRunners + "hooks: {sync: {webhook: {" + fields + "}}}") }
	pods := func(fields string) string {
		return composite(ofRunners + syncHook + ", childResources: [{apiVersion: v1, resource: pods, " + fields + "}]")
	}
	for input, cause := range map[string]string{
		"{apiVersion: v1, kind: Service, metadata: {name: a}}":           "have no CompositeController",
		oldController("CompositeControler", ""):                          "its kind must be",
		strings.Replace(composite(""), "v1alpha1", "v1", 1):              "only metacontroller.k8s.io/v1alpha1",
		composite(ofRunners + syncHook + ", generateSelecter: true"):     `unknown field "spec.generateSelecter"`,
		composite(ofRunners + syncHook + ", resyncPeriodSeconds: often"): "spec.resyncPeriodSeconds cannot be a string",
		composite(ofRunners + syncHook + ", resyncPeriodSeconds: 90000"): "lower it to at most 86400",
		strings.Replace(composite(""), "old", "Old one", 1):              "is not valid",
		composite(ofRunners): "CompositeController old: spec.hooks.sync is missing",
		composite(ofRunners+syncHook) + "\n---\n" + composite(ofRunners+syncHook):              "also becomes Reconciler old",
		composite("parentResource: {apiVersion: example.com/v1, resource: cats}, " + syncHook): `has no "cats"; check the spelling and the version, or add its CRD to the files`,
		composite("parentResource: {apiVersion: apps/v1, resource: deployments}, " + syncHook): "make this a DecoratorController",
		pods("updateStrategy: {method: Rolling}"):                                              "spec.childResources[0].updateStrategy.method",
		webhook("path: /sync"):                                   "needs url, or else path and a service",
		webhook("url: 'http://me:hush@hook.ci'"):                 "name it in basicAuth",
		webhook("url: 'http://hook.ci', timeout: 1h"):            "from 1ms to 10m",
		webhook("url: 'https://hook.ci', caBundle: {inline: x}"): "must hold PEM",
		oldController("DecoratorController", syncHook+", resources: [{apiVersion: v1, resource: pods}, {apiVersion: v1, resource: pods}]"): "names pods twice",
	} {
		g, got := NewWithT(t), convert(t, input)
		g.Expect(got.stderr).To(And(ContainSubstring(cause), Not(ContainSubstring("hush"))))
		g.Expect([]any{got.code, got.stdout}).To(HaveExactElements(2, ""), cause)
	}
}
