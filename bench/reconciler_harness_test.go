package bench

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	noteCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Note, plural: notes}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}}`

	noteSync = `
def sync(parent, children):
  return {"status": {"seen": parent.spec.text}, "children": [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.metadata.name + "-" + str(i)}, "data": {"text": parent.spec.text}}
    for i in range(%d)]}
`
	noteText = "hello"
)

// noteGroup has a kind Note of its own, so that each i is another kind.
func noteGroup(i int) string { return fmt.Sprintf("g%d.example.com", i) }

func note(kind, i int) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": noteGroup(kind) + "/v1", "kind": "Note",
		"metadata": map[string]any{"namespace": namespace, "name": fmt.Sprintf("note-%d-%d", kind, i)},
		"spec":     map[string]any{"text": noteText},
	}}
}

func notes(kind int) *unstructured.UnstructuredList {
	return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": noteGroup(kind) + "/v1", "kind": "NoteList"}}
}

// noteReconciler gives each Note of a kind that many ConfigMaps.
func noteReconciler(kind, children int) *v1alpha1.Reconciler {
	return &v1alpha1.Reconciler{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("notes-", kind)}, Spec: v1alpha1.ReconcilerSpec{
		Parent:   v1alpha1.ParentKind{KindReference: v1alpha1.KindReference{Group: noteGroup(kind), Kind: "Note"}},
		Children: []v1alpha1.ChildKind{{KindReference: v1alpha1.KindReference{Kind: "ConfigMap"}}},
		Sync:     v1alpha1.Function{Starlark: fmt.Sprintf(noteSync, children)},
	}}
}

// installNotes makes kinds with that many Notes each, and gives the operator the rights to reconcile them.
func (r *rig) installNotes(kinds, each int) {
	groups := make([]string, kinds)
	for kind := range groups {
		groups[kind] = noteGroup(kind)
	}
	name := metav1.ObjectMeta{Name: "bench"}
	r.must(r.client.Create(r.ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: groups, Resources: []string{"notes", "notes/status"}, Verbs: []string{"get", "list", "watch", "patch"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create", "get", "list", "watch", "patch", "delete"}},
	}}))
	r.must(r.client.Create(r.ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: r.operatorUser()}},
	}))
	for _, group := range groups {
		crd := &unstructured.Unstructured{}
		r.must(yaml.Unmarshal(fmt.Appendf(nil, noteCRD, group), crd))
		r.must(r.client.Create(r.ctx, crd))
	}
	for kind, group := range groups {
		r.await("the kind Note of "+group, func() bool { return r.client.List(r.ctx, notes(kind)) == nil })
	}
	r.each(kinds*each, func(i int) error { return r.client.Create(r.ctx, note(i/each, i%each)) })
}

// each makes n requests, 16 at a time.
func (r *rig) each(n int, request func(i int) error) {
	r.b.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return request(i) })
	}
	r.must(group.Wait())
}

// handled reports whether a Note has the whole status that a controller is to give it.
func handled(note *unstructured.Unstructured) bool {
	status, _ := note.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, c := range conditions {
		if c := c.(map[string]any); c["type"] == "Ready" {
			return c["status"] == "True" && status["seen"] == noteText && status["observedGeneration"] == note.GetGeneration()
		}
	}
	return false
}

// firstParent times a new Reconciler, from its creation until the one Note of its kind is Ready.
func (r *rig) firstParent(kind int) time.Duration {
	awaitNote := r.watch(notes(kind))
	began := time.Now()
	r.must(r.client.Create(r.ctx, noteReconciler(kind, 1)))
	awaitNote("a Ready Note of "+noteGroup(kind), func(e watch.Event) bool { return handled(e.Object.(*unstructured.Unstructured)) })
	return time.Since(began)
}

// operatorMetrics returns each series, by its name with its labels.
func (r *rig) operatorMetrics() map[string]float64 {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+r.operator.MetricsAddress+"/metrics", nil)
	r.must(err)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	series := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if i := strings.LastIndexByte(line, ' '); i > 0 && line[0] != '#' {
			series[line[:i]], err = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
			r.must(err)
		}
	}
	return series
}
