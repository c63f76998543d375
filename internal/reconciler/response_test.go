package reconciler

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

func asJSON(t *testing.T, text string) []byte {
	t.Helper()
	content, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return content
}

func decoded(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	NewWithT(t).Expect(kjson.UnmarshalCaseSensitivePreserveInts(asJSON(t, text), &fields)).To(Succeed())
	return fields
}

func requestIn(t *testing.T, namespace string) syncRequest {
	parent := &unstructured.Unstructured{Object: decoded(t, "{apiVersion: example.com/v1, kind: Note, metadata: {name: a, uid: u, generation: 2}}")}
	parent.SetNamespace(namespace)
	return syncRequest{parent: parent, kinds: []childKind{
		{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}},
		{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, clusterScoped: true},
		{GroupVersionKind: parent.GroupVersionKind()},
	}}
}

func TestAMalformedAnswerIsRefusedWithItsCause(t *testing.T) {
	child := func(metadata string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}" }
	children := func(all ...string) string { return "children: [" + strings.Join(all, ", ") + "]" }
	for _, tc := range []struct{ namespace, response, cause string }{
		{"shop", "null", "must be an object"},
		{"shop", "[]", "must be an object"},
		{"shop", "Children: []", `unknown field "Children"`},
		{"shop", "finalized: 'yes'", "finalized"},
		{"shop", "status: []", "status must be an object"},
		{"shop", "status: {conditions: [{status: 'True'}]}", "each with a type"},
		{"shop", "status: {a: " + strings.Repeat("x", maxStatus) + "}", "the limit is 256"},
		{"shop", "children: {}", "list of objects"},
		{"shop", "children: null", "list of objects"},
		{"shop", children("null"), "children[0]: it needs apiVersion"},
		{"shop", children(strings.Repeat("{},", maxChildren) + "{}"), "the limit is 1000"},
		{"shop", children(child("generateName: x")), "metadata.name"},
		{"shop", children(child("name: ../x")), "may not contain"},
		{"shop", children(child("name: x, labels: {a: 1}")), "not a string"},
		{"shop", children(child("name: x"), child("name: x, namespace: shop")), "children[1]: ConfigMap shop/x is listed twice"},
		{"shop", children(child("name: x, namespace: bank")), "must stay in its parent's"},
		{"", children(child("name: x")), "needs metadata.namespace"},
		{"shop", children(child("name: x, ownerReferences: [{uid: other, controller: true}]")), "another controller"},
		{"shop", children("{apiVersion: v1, kind: Secret, metadata: {name: x}}"), "not among"},
		{"shop", children("{apiVersion: v2, kind: ConfigMap, metadata: {name: x}}"), "set version"},
		{"shop", children("{apiVersion: v1, kind: Namespace, metadata: {name: x}}"), "cluster-scoped"},
		{"shop", children("{apiVersion: example.com/v1, kind: Note, metadata: {name: a}}"), "the parent itself"},
	} {
		_, err := requestIn(t, tc.namespace).read(asJSON(t, tc.response), true)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(tc.cause)))
	}
}

func TestAServersUnknownKeyPassesUnlessItMayBeAMisspeltListOfChildren(t *testing.T) {
	g, req := NewWithT(t), requestIn(t, "shop")
	g.Expect(req.read([]byte(`{"error": "x"}`), false)).Error().To(Succeed())
	req.observed = []object{req.parent}
	g.Expect(req.read([]byte(`{"error": "x", "children": []}`), false)).To(BeZero())
	for _, body := range []string{`{"error": "x"}`, `{"error": "x", "children": null}`} {
		g.Expect(req.read([]byte(body), false)).Error().To(MatchError(ContainSubstring("unknown field")))
	}
}

func TestOnlyAnEmptyListDeletesAllChildren(t *testing.T) {
	g, req := NewWithT(t), requestIn(t, "shop")
	req.observed = []object{req.parent}
	g.Expect(req.read([]byte(`{}`), true)).To(Equal(syncResponse{keepChildren: true}))
	g.Expect(req.read([]byte(`{"children": []}`), true)).To(BeZero())
	g.Expect(req.read([]byte(`{"children": null}`), false)).Error().To(MatchError(ContainSubstring("send []")))
	req.parent.SetDeletionTimestamp(new(metav1.Now()))
	g.Expect(req.read([]byte(`{"children": null}`), false)).To(BeZero())
}

func TestADecoratorsMalformedAnswerIsRefusedWithItsCause(t *testing.T) {
	req := requestIn(t, "shop")
	req.role = role{name: "d", decorator: true}
	for response, cause := range map[string]string{
		"children: []":            "the keys are labels, annotations, status, attachments",
		"attachments: [{}]":       "attachments[0]: it needs apiVersion",
		"labels: {a: 1}":          "labels",
		"labels: {a: 'b c'}":      `labels: Invalid value: "b c"`,
		"annotations: {'a b': c}": `annotations: Invalid value: "a b"`,
	} {
		NewWithT(t).Expect(req.read(asJSON(t, response), true)).Error().To(MatchError(ContainSubstring(cause)))
	}
}

func TestNullsAreNoPartOfAStatus(t *testing.T) {
	resp, err := requestIn(t, "shop").read(asJSON(t, "status: {url: null, seen: {a: null, b: 1}}"), true)
	NewWithT(t).Expect(resp.status, err).To(Equal(decoded(t, "seen: {b: 1}")))
}

func TestResyncIsKeptWithinBounds(t *testing.T) {
	for seconds, want := range map[string]time.Duration{"0.5": time.Second / 2, "-1": 0, "1e300": maxResync} {
		resp, err := requestIn(t, "").read([]byte(`{"resyncAfterSeconds": `+seconds+`}`), true)
		NewWithT(t).Expect(resp.resyncAfter, err).To(Equal(want))
	}
}

func TestAChildThatIsSentBackLosesWhatIsNotSyncsToSay(t *testing.T) {
	resp, err := requestIn(t, "shop").read(asJSON(t, `children: [{apiVersion: v1, kind: ConfigMap, data: {a: b}, status: {}, metadata: {name: x,
		uid: c, resourceVersion: "5", labels: {app: x}, annotations: {k: v, interlock.dev/holds: x, interlock.dev/reconciler: x, interlock.dev/decorator: x}, ownerReferences: [{uid: u, controller: true}]}}]`), true)
	NewWithT(t).Expect(resp.children, err).To(ConsistOf(HaveField("Object", decoded(t, `{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {
		name: x, namespace: shop, labels: {app: x}, annotations: {k: v},
		ownerReferences: [{apiVersion: example.com/v1, kind: Note, name: a, uid: u, controller: true, blockOwnerDeletion: true}]}}`))))
}

func TestChildrenAreKeyedAsMetacontrollerDoes(t *testing.T) {
	child := &unstructured.Unstructured{Object: decoded(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: shop}}")}
	for namespace, key := range map[string]string{"shop": "x", "": "shop/x"} {
		req := requestIn(t, namespace)
		req.observed = []object{child}
		NewWithT(t).Expect(req.grouped("v1")).To(Equal(map[string]any{
			"ConfigMap.v1": map[string]any{key: child.Object}, "Namespace.v1": map[string]any{}, "Note.example.com/v1": map[string]any{},
		}))
	}
}
