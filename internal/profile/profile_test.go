package profile

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube/manifest"
)

const till = `{apiVersion: shop.example.com/v1, kind: Till, metadata: {name: a, namespace: east, annotations: {x: ""}},
  spec: {zero: 0, none: [], ports: [{port: 80}, {}]}}`

func object(t *testing.T, content string) *unstructured.Unstructured {
	objects, err := manifest.Read("object", strings.NewReader(content))
	NewWithT(t).Expect(objects, err).To(HaveLen(1))
	return objects[0]
}

func rules(t *testing.T, documents ...string) []*Profile {
	if len(documents) == 0 {
		return nil
	}
	profiles, err := ReadPath("-", strings.NewReader(strings.Join(documents, "\n---\n")))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return profiles
}

func profileOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func ready(name, kind string) string {
	return profileOf(name, "kinds: [{"+kind+"}], ready: {cel: {ready: 'true'}}")
}

func kapp(waitRules string) string {
	return "{apiVersion: kapp.k14s.io/v1alpha1, kind: Config, rebaseRules: [], waitRules: [" + waitRules + "]}"
}

func flux(entries string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps}, spec: {healthChecks: [], healthCheckExprs: [" + entries + "]}}"
}

func find(t *testing.T, set *Set) string {
	p, err := set.Find(Ready, object(t, till), func() ([]string, error) { return []string{"retail"}, nil })
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if p == nil {
		return ""
	}
	return p.Name
}

func TestLookupOrder(t *testing.T) {
	const exact, group, domain = "group: shop.example.com, kind: Till", "group: shop.example.com, kind: '*'", "group: '*.example.com', kind: Till"
	const all = "{resourceMatchers: [{allMatcher: {}}]}"
	type documents = []string
	for name, tc := range map[string]struct {
		files, cluster documents
		want           string
	}{
		"a file beats the cluster, even by wildcard": {documents{ready("z", group)}, documents{ready("a", exact)}, "z"},
		"an exact kind beats a wildcard":             {nil, documents{ready("a", group), ready("b", domain), ready("z", exact)}, "z"},
		"then names decide":                          {nil, documents{ready("z", group), ready("b", "category: retail")}, "b"},
		"each section is looked up on its own":       {documents{profileOf("a", "kinds: [{"+exact+"}], report: All")}, documents{ready("z", group)}, "z"},
		"no group is the core group":                 {nil, documents{ready("a", "kind: Till")}, ""},
		"a domain ends at a dot":                     {nil, documents{ready("a", "group: '*.ample.com', kind: Till"), ready("b", "group: '*.shop.example.com', kind: Till")}, ""},
		"a group narrows a category":                 {nil, documents{ready("a", "group: other.com, category: retail")}, ""},
		"kapp's first match wins":                    {documents{kapp(strings.Repeat("{resourceMatchers: [{notMatcher: {matcher: {allMatcher: {}}}}]}, ", 2) + strings.Repeat(all+",", 10))}, nil, "waitRules[2]"},
		"Flux's kind beats its group":                {documents{flux("{apiVersion: shop.example.com/v2, current: a}, {apiVersion: shop.example.com/v2, kind: Till, current: b}")}, nil, "healthCheckExprs[1] of apps"},
		"other objects in a file are passed over":    {documents{till, ready("a", exact), "{apiVersion: kubeflow.org/v1, kind: Profile}"}, nil, "a"},
		"kapp's Config may be in a ConfigMap": {documents{
			"{apiVersion: v1, kind: ConfigMap, metadata: {labels: {kapp.k14s.io/config: ''}}, data: {config.yml: '" + kapp(all) + "'}}",
		}, nil, "waitRules[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(find(t, NewSet(rules(t, tc.files...), rules(t, tc.cluster...)))).To(Equal(tc.want))
		})
	}
}

func TestKappMatchers(t *testing.T) {
	for matcher, want := range map[string]bool{
		"apiGroupKindMatcher: {apiGroup: shop.example.com, kind: Till}":                         true,
		"apiGroupKindMatcher: {kind: Till}":                                                     false,
		"apiVersionKindMatcher: {apiVersion: shop.example.com/v1, kind: Till}":                  true,
		"apiVersionKindMatcher: {apiVersion: shop.example.com/v2, kind: Till}":                  false,
		"kindNamespaceNameMatcher: {kind: Till, namespace: east, name: a}":                      true,
		"kindNamespaceNameMatcher: {kind: Till, name: a}":                                       false,
		"hasAnnotationMatcher: {keys: [x]}":                                                     true,
		"hasAnnotationMatcher: {keys: [x, z]}":                                                  false,
		"hasNamespaceMatcher: {}":                                                               true,
		"hasNamespaceMatcher: {names: [west]}":                                                  false,
		"emptyFieldMatcher: {path: [spec, none]}":                                               true,
		"emptyFieldMatcher: {path: [spec, zero]}":                                               false,
		"emptyFieldMatcher: {path: [spec, ports, {index: 1}]}":                                  true,
		"emptyFieldMatcher: {path: [spec, ports, {index: 7}, port]}":                            true,
		"emptyFieldMatcher: {path: [spec, ports, {allIndexes: true}, port]}":                    false,
		"customResourceMatcher: {}":                                                             true,
		"anyMatcher: {matchers: []}":                                                            false,
		"anyMatcher: {matchers: [{notMatcher: {matcher: {allMatcher: {}}}}, {allMatcher: {}}]}": true,
		"andMatcher: {matchers: [{notMatcher: {matcher: {allMatcher: {}}}}, {allMatcher: {}}]}": false,
	} {
		set := NewSet(rules(t, kapp("{resourceMatchers: [{"+matcher+"}]}")), nil)
		covered := find(t, set) != ""
		NewWithT(t).Expect(covered).To(Equal(want), matcher)
	}
}

var mistakes = map[string]string{
	till:                          "has no rules",
	ready("a", "Kind: Till"):      `Profile a: unknown field "spec.kinds[0].Kind"`,
	ready("a", "group: apps"):     "exactly one of kind and category",
	ready("a", "kind: '*Set'"):    `kind is "*Set"`,
	ready("''", "kind: Pod"):      "needs metadata.name",
	profileOf("a", "report: All"): "spec.kinds needs",

	ready("a", "group: apps/v1, kind: Deployment"):                                          "a group without a version",
	strings.Replace(ready("a", "kind: Pod"), "v1alpha1", "v1", 1):                           "a Profile has apiVersion interlock.dev/v1alpha1",
	strings.Replace(ready("a", "kind: Pod"), "Profile", "Profle", 1):                        "and kind Profile",
	profileOf("a", "kinds: {kind: Pod}"):                                                    "spec.kinds has the wrong form",
	profileOf("a", "kinds: [{kind: Pod}], report: all"):                                     "must be Annotated or All",
	profileOf("a", "kinds: [{kind: Pod}], ready: {}"):                                       "exactly one of cel, waitFor, starlark and lua",
	profileOf("a", "kinds: [{kind: Pod}], ready: {cel: {failed: x}}"):                       "cel needs ready",
	profileOf("a", "kinds: [{kind: Pod}], ready: {cel: {ready: x, fialed: x}}"):             `unknown field "spec.ready.cel.fialed"`,
	profileOf("a", "kinds: [{kind: Pod}], ready: {waitFor: [{fieldValue: True}]}"):          "fieldValue must be text, but YAML reads it as a bool; put it in quotes",
	profileOf("a", "kinds: [{kind: Pod}], ready: {starlark: x, failOn: [{fieldQuery: a}]}"): "failOn goes with waitFor",

	strings.Replace(kapp(""), "waitRules", "waitRule", 1):                    `unknown field "waitRule"`,
	kapp("{conditionMatchers: [{type: A, status: B, succeeds: true}]}"):      "succeeds",
	kapp("{conditionMatchers: [{type: A, status: B, timeout: 30s}]}"):        "waitRules[0]: a condition matcher's timeout cannot be honoured",
	kapp("{resourceMatchers: [{allMatcher: null}]}"):                         "exactly one form",
	kapp("{resourceMatchers: [{emptyFieldMatcher: {path: [{index: -1}]}}]}"): "each step",
	kapp("{ytt: {funcContractV1: {}}}"):                                      "resource.star",

	kapp("{conditionMatchers: [{type: A, status: B}]}"):                                            "no resourceMatchers",
	kapp("{ytt: {funcContractV1: {resource.star: x}}, conditionMatchers: [{type: A, status: B}]}"): "never be used",
	profileOf("a", "kinds: [{kind: Pod}], ready: null"):                                            "spec.ready is empty",
	flux("{apiVersion: a.com/v1, kind: widgets.a.com, current: a}"):                                "a kind as in a manifest",

	strings.Replace(flux(""), "Exprs", "Expr", 1):                                  "did you mean healthCheckExprs",
	flux("{apiVersion: a.com/v1, current: a, inprogress: b}"):                      "inprogress",
	flux("{apiVersion: a.com, current: a}"):                                        "needs an apiVersion such as",
	flux("{apiVersion: a.com/v1}"):                                                 "needs current",
	flux("{apiVersion: a.com/v1, current: a}, {apiVersion: a.com/v2, current: b}"): "covers the same kind",
}

func TestMistakesAreErrors(t *testing.T) {
	for content, want := range mistakes {
		_, err := ReadPath("-", strings.NewReader(content))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), content)
	}
}

func FuzzReadRules(f *testing.F) {
	for content := range mistakes {
		f.Add([]byte(content))
	}
	f.Add([]byte(kapp("{resourceMatchers: [{emptyFieldMatcher: {path: [spec, ports, {index: 1}, {allIndexes: true}]}}]}")))
	f.Fuzz(func(t *testing.T, content []byte) {
		profiles, err := ReadPath("-", bytes.NewReader(content))
		if err == nil {
			NewWithT(t).Expect(profiles).NotTo(BeEmpty())
			find(t, NewSet(profiles, nil))
		}
	})
}
