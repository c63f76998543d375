package harness

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	OwnsConfigMaps = "children: [{kind: ConfigMap}]"
	FitForParents  = "subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
)

var FinalizeAtOnce = Starlark("finalize", "def finalize(parent, children):\n  return {'finalized': True}\n")

func SayingSync(text string) string {
	return Starlark("sync", "def sync(parent, children):\n  return {'status': {'by': '"+text+"'}}\n")
}

const (
	NoteParent = "parent: {group: $NS.example.com, kind: Note}"

	// NoteSync makes a ConfigMap of the Note's name.
	NoteSync = `
def sync(parent, children):
  return {"status": {"seen": parent.spec.text}, "children": [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.metadata.name}, "data": {"text": parent.spec.text}}]}
`
)

// Starlark is the field of a Reconciler's spec that is named, with that script.
func Starlark(field, source string) string {
	return field + ": {starlark: " + strconv.Quote(source) + "}"
}

// NoteCRD adds the kind that noteParent names, and lets the operator reconcile it and own ConfigMaps.
func (s *Scenario) NoteCRD(scope string) Object {
	s.T.Helper()
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [notes, notes/status], verbs: [get, list, watch, patch]}`, OperatorName)
	s.Grant("", `{apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, patch, delete]}`, OperatorName)
	crd := s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.$NS.example.com},
		spec: {group: $NS.example.com, scope: ` + scope + `, names: {kind: Note, plural: notes}, versions: [{name: v1, served: true, storage: true,
		subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.Eventually(func() error { return s.Client.List(s.T.Context(), s.NoteList()) }).Should(Succeed())
	return crd
}

func (s *Scenario) NoteList() *unstructured.UnstructuredList {
	return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": s.NS + ".example.com/v1", "kind": "NoteList"}}
}

func (s *Scenario) Note(name, spec string) Object {
	s.T.Helper()
	return s.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: %s, namespace: $NS}, spec: %s}`, name, spec))
}

// Reconciler makes or changes the Reconciler $NS-name, which lasts until the test ends. spec has no outer braces.
func (s *Scenario) Reconciler(name, spec string) Object {
	s.T.Helper()
	r := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Reconciler, metadata: {name: $NS-` + name + `}, spec: {` + spec + `}}`)
	s.T.Cleanup(func() { s.Remove(r) })
	return r
}

// AwaitCondition waits until a condition of o's present generation has the reason, and returns its message.
func (s *Scenario) AwaitCondition(o Object, conditionType, reason string) (message string) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		g.Expect(s.Refresh(o)).To(Succeed())
		conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
		var found any
		g.Expect(conditions).To(ContainElement(And(
			HaveKeyWithValue("type", conditionType), HaveKeyWithValue("reason", reason), HaveKeyWithValue("observedGeneration", o.GetGeneration())), &found))
		message, _ = found.(map[string]any)["message"].(string)
	}).Should(Succeed(), "%s %s", o.GetKind(), o.GetName())
	return message
}

// ConfigMap returns one that may not exist.
func (s *Scenario) ConfigMap(name string) Object {
	return s.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS}}`)
}

// AwaitText waits until a ConfigMap of noteSync has that text.
func (s *Scenario) AwaitText(child Object, text string) {
	s.T.Helper()
	s.Eventually(func() (any, error) {
		err := s.Refresh(child)
		return child.Object["data"], err
	}).Should(HaveKeyWithValue("text", text))
}

// DictatedSync answers with the Note's spec.answer, and names the ConfigMaps that it sees in status.saw.
const DictatedSync = `
def sync(parent, children):
  answer = json.decode(json.encode(parent.spec.answer))
  answer.setdefault("status", {})["saw"] = sorted(children["ConfigMap.v1"].keys())
  return answer
`

// RunNotes starts a Reconciler for noteCRD's kind. The spec lacks only the parent.
func (s *Scenario) RunNotes(spec ...string) Object {
	s.T.Helper()
	r := s.Reconciler("notes", NoteParent+", "+strings.Join(spec, ", "))
	s.AwaitCondition(r, "Ready", "Running")
	return r
}

// SumOf adds up the series of a metrics page that match pattern.
func SumOf(page, pattern string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(match[1], 64)
		sum += value
	}
	return sum
}

func (s *Scenario) APIServerMetric(pattern string) float64 {
	s.T.Helper()
	page := s.Admin.Kubectl("get --raw /metrics")
	s.Expect(page.Code).To(BeZero())
	return SumOf(page.Output, s.Expand(pattern))
}
