package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	noteParent = "parent: {group: $NS.example.com, kind: Note}"

	// noteSync makes a ConfigMap of the Note's name.
	noteSync = `
def sync(parent, children):
  return {"status": {"seen": parent.spec.text}, "children": [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.metadata.name}, "data": {"text": parent.spec.text}}]}
`
)

// starlark is the field of a Reconciler's spec that is named, with that script.
func starlark(field, source string) string {
	return field + ": {starlark: " + strconv.Quote(source) + "}"
}

// noteCRD adds the kind that noteParent names, and lets the operator reconcile it and own ConfigMaps.
func (s *stage) noteCRD(scope string) object {
	s.t.Helper()
	s.grant("", `{apiGroups: [$NS.example.com], resources: [notes, notes/status], verbs: [get, list, watch, patch]}`, operatorName)
	s.grant("", `{apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, patch, delete]}`, operatorName)
	crd := s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.$NS.example.com},
		spec: {group: $NS.example.com, scope: ` + scope + `, names: {kind: Note, plural: notes}, versions: [{name: v1, served: true, storage: true,
		subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.Eventually(func() error { return s.client.List(s.t.Context(), s.noteList()) }).Should(Succeed())
	return crd
}

func (s *stage) noteList() *unstructured.UnstructuredList {
	return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": s.ns + ".example.com/v1", "kind": "NoteList"}}
}

func (s *stage) note(name, spec string) object {
	s.t.Helper()
	return s.apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: %s, namespace: $NS}, spec: %s}`, name, spec))
}

// reconciler makes or changes the Reconciler $NS-name, which lasts until the test ends. spec has no outer braces.
func (s *stage) reconciler(name, spec string) object {
	s.t.Helper()
	r := s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Reconciler, metadata: {name: $NS-` + name + `}, spec: {` + spec + `}}`)
	s.t.Cleanup(func() { s.remove(r) })
	return r
}

// awaitCondition waits until a condition of o's present generation has the reason, and returns its message.
func (s *stage) awaitCondition(o object, conditionType, reason string) (message string) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		g.Expect(s.refresh(o)).To(Succeed())
		conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
		var found any
		g.Expect(conditions).To(ContainElement(And(
			HaveKeyWithValue("type", conditionType), HaveKeyWithValue("reason", reason), HaveKeyWithValue("observedGeneration", o.GetGeneration())), &found))
		message, _ = found.(map[string]any)["message"].(string)
	}).Should(Succeed(), "%s %s", o.GetKind(), o.GetName())
	return message
}

// configMap returns one that may not exist.
func (s *stage) configMap(name string) object {
	return s.parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS}}`)
}

// awaitText waits until a ConfigMap of noteSync has that text.
func (s *stage) awaitText(child object, text string) {
	s.t.Helper()
	s.Eventually(func() (any, error) {
		err := s.refresh(child)
		return child.Object["data"], err
	}).Should(HaveKeyWithValue("text", text))
}

// dictatedSync answers with the Note's spec.answer, and names the ConfigMaps that it sees in status.saw.
const dictatedSync = `
def sync(parent, children):
  answer = json.decode(json.encode(parent.spec.answer))
  answer.setdefault("status", {})["saw"] = sorted(children["ConfigMap.v1"].keys())
  return answer
`

const ownerVerbs = "verbs: [create, get, list, watch, patch, delete]"

// runNotes starts a Reconciler for noteCRD's kind. The spec lacks only the parent.
func (s *stage) runNotes(spec ...string) object {
	s.t.Helper()
	r := s.reconciler("notes", noteParent+", "+strings.Join(spec, ", "))
	s.awaitCondition(r, "Ready", "Running")
	return r
}

// dictate has dictatedSync want these children of Note a, and returns the message of Ready once it has the reason.
func (s *stage) dictate(reason string, children ...string) string {
	s.t.Helper()
	return s.awaitCondition(s.note("a", "{answer: {children: ["+strings.Join(children, ", ")+"]}}"), "Ready", reason)
}

func textChild(name, text string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {text: ` + text + `}}`
}

// editSchema gives the CRD's version other fields.
func (s *stage) editSchema(crd object, fields string) {
	s.t.Helper()
	s.patch(crd, `{spec: {versions: [{name: v1, served: true, storage: true, `+fields+`}]}}`)
}

// sumOf adds up the series of a metrics page that match pattern.
func sumOf(page, pattern string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(match[1], 64)
		sum += value
	}
	return sum
}

func (s *stage) apiServerMetric(pattern string) float64 {
	s.t.Helper()
	page := s.admin.kubectl("get --raw /metrics")
	s.Expect(page.Code).To(BeZero())
	return sumOf(page.Output, s.expand(pattern))
}
