package match

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

// explainLines has a line for each explanation. The Hooks are named a, b, c and so on, and are Ready unless they say otherwise.
func explainLines(t *testing.T, manifest string, hooks ...string) string {
	g := NewWithT(t)
	x := Explainer{ExemptNamespaces: []string{"kube-system"}, NamespaceLabels: func(_ context.Context, name string) (labels.Set, error) {
		return labels.Set{"env": name}, nil
	}}
	for i, fields := range hooks {
		if !strings.Contains(fields, "status:") {
			fields += ", status: {conditions: [{type: Ready, status: 'True'}]}"
		}
		var hook v1alpha1.Hook
		g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {name: %c}, %s}", 'a'+i, fields), &hook)).To(Succeed())
		x.Hooks = append(x.Hooks, hook)
	}
	object := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte("{apiVersion: v1, "+manifest+"}"), object)).To(Succeed())
	all, err := x.Explain(t.Context(), object)
	g.Expect(err).NotTo(HaveOccurred())
	var lines []string
	for _, e := range all {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(e.Event, " ", e.Hook, " ", e.State, " ", e.Message)))
	}
	return strings.Join(lines, "\n")
}

func TestExplainGivesTheOrderOfARun(t *testing.T) {
	const spec = "spec: {target: {kind: Pod}, events: [Finalize, BeforeUpdate], "
	got := explainLines(t, "kind: Pod", spec+"hold: Reconcile, order: -1}", spec+"order: 1}", spec+"order: 0}", spec+"order: 0}")
	NewWithT(t).Expect(strings.Split(strings.ReplaceAll(got, " Applies", ""), "\n")).To(Equal([]string{
		"BeforeUpdate c", "BeforeUpdate d", "BeforeUpdate b", "BeforeUpdate a",
		"Finalize a", "Finalize c", "Finalize d", "Finalize b",
	}))
}

func TestExplainPromisesOnlyWhatHolds(t *testing.T) {
	const pod = "kind: Pod, metadata: {name: db, namespace: prod}, size: 3"
	onDelete := func(target string) string { return "spec: {events: [BeforeDelete], target: {" + target + "}}" }
	for name, tc := range map[string]struct{ object, hook, want string }{
		"another kind":           {pod, onDelete("kind: Service"), "^$"},
		"other labels":           {pod, onDelete("kind: Pod, selector: {matchLabels: {a: b}}"), "^$"},
		"its namespace's labels": {pod, onDelete("kind: Pod, namespaceSelector: {matchLabels: {env: prod}}"), "Applies$"},
		"another namespace's":    {pod, onDelete("kind: Pod, namespaceSelector: {matchLabels: {env: test}}"), "^$"},

		"when is true":       {pod, onDelete("kind: Pod, when: object.size == 3"), "Applies$"},
		"when is false":      {pod, onDelete("kind: Pod, when: object.size == 4"), "^$"},
		"when fails":         {pod, onDelete("kind: Pod, when: object.absent"), "Applies .* counts as a match: no such key"},
		"on a Secret":        {"kind: Secret, data: {key: x}", onDelete("kind: Secret, when: 'int(object.data.key) > 0'"), "counts as a match$"},
		"when reads request": {pod, onDelete("kind: Pod, when: request.dryRun"), "Depends depends on the request: request.dryRun$"},
		"when sees a change": {pod, "spec: {events: [BeforeUpdate], target: {kind: Pod, when: object.size == 4}}", "Depends"},

		"an audit":  {pod, "spec: {events: [BeforeDelete], mode: Audit, target: {kind: Pod}}", "Applies only records$"},
		"not Ready": {pod, onDelete("kind: Pod") + ", status: {conditions: [{type: Ready, status: 'False', reason: Why, message: so}]}", "NotReady Why: so$"},
		"not seen":  {pod, onDelete("kind: Pod") + ", status: {conditions: [{type: Ready, status: 'True', observedGeneration: 7}]}", "NotReady the operator"},

		"in an exempt namespace": {"kind: Pod, metadata: {namespace: kube-system}", onDelete("kind: Pod"), "Exempt"},
		"that namespace itself":  {"kind: Namespace, metadata: {name: kube-system}", onDelete("kind: Namespace"), "Exempt"},
		"being deleted": {
			"kind: Pod, metadata: {deletionTimestamp: '2027-01-02T08:00:00Z'}", "spec: {events: [BeforeDelete, Finalize], target: {kind: Pod}}",
			"^BeforeDelete a Exempt .*\nFinalize a Applies$",
		},
	} {
		NewWithT(t).Expect(explainLines(t, tc.object, tc.hook)).To(MatchRegexp(tc.want), name)
	}
}
