package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

// compositeRequest and compositeResponse are Metacontroller's, as the author of a hook server would write them.
type compositeRequest struct {
	Controller map[string]any `json:"controller"`
	Parent     struct {
		Metadata struct{ Name string } `json:"metadata"`
		Spec     struct {
			Namespace, Text string
			Resync          float64
		} `json:"spec"`
		Status map[string]any `json:"status"`
	} `json:"parent"`
	Children   map[string]map[string]map[string]any `json:"children"`
	Related    map[string]any                       `json:"related"`
	Finalizing bool                                 `json:"finalizing"`

	At time.Time `json:"-"`
}

type compositeResponse struct {
	Status             map[string]any   `json:"status"`
	Children           []map[string]any `json:"children"`
	ResyncAfterSeconds float64          `json:"resyncAfterSeconds"`
	Finalized          bool             `json:"finalized"`
}

// compositeServer gives each parent a Widget, and sends the observed one and the status back as they came.
// A parent's text can ask for other behaviour.
type compositeServer struct {
	apiVersion string

	mu       sync.Mutex
	requests map[string][]compositeRequest
}

func (c *compositeServer) calls(parent string) []compositeRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests[parent])
}

func (c *compositeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	request, kept := compositeRequest{}, compositeRequest{At: time.Now()}
	if json.NewDecoder(r.Body).Decode(&body) != nil || json.Unmarshal(body, &request) != nil || json.Unmarshal(body, &kept) != nil ||
		r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	name, spec := request.Parent.Metadata.Name, request.Parent.Spec
	c.mu.Lock()
	c.requests[name] = append(c.requests[name], kept)
	n := len(c.requests[name])
	c.mu.Unlock()
	if spec.Text == "busy" && n == 1 {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}

	response := compositeResponse{Status: request.Parent.Status, ResyncAfterSeconds: spec.Resync}
	if response.Status == nil {
		response.Status = map[string]any{}
	}
	child, observed := request.Children["Widget."+c.apiVersion][spec.Namespace+"/"+name]
	if !observed {
		child = map[string]any{"apiVersion": c.apiVersion, "kind": "Widget", "metadata": map[string]any{"name": name, "namespace": spec.Namespace}}
	}
	child["data"], response.Status["observed"] = map[string]any{"text": spec.Text}, observed
	if spec.Text == "changing" {
		response.Status["calls"] = n
	}
	if response.Finalized = request.Finalizing && !observed; !request.Finalizing {
		response.Children = append(response.Children, child)
	}
	_ = json.NewEncoder(w).Encode(response)
}

// https://github.com/GoogleCloudPlatform/metacontroller/issues/171
func TestReconcilerServesAMetacontrollerHookAndThenRests(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Cluster")
	s.WidgetCRD("Namespaced")
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets], `+ownerVerbs+`}`, OperatorName)
	hook := &compositeServer{apiVersion: s.Expand("$NS.example.com/v1"), requests: map[string][]compositeRequest{}}
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	address := `{http: {url: "` + server.URL + `"}}`
	s.RunNotes("children: [{group: $NS.example.com, kind: Widget}, {kind: ConfigMap}]", "sync: "+address, "finalize: "+address)
	note := func(name, spec string) Object {
		return s.Apply(`{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: ` + name + `}, spec: {namespace: $NS, ` + spec + `}}`)
	}
	awaitCalls := func(parent string, n int) []compositeRequest {
		t.Helper()
		s.Eventually(func() int { return len(hook.calls(parent)) }).Should(BeNumerically(">=", n), "calls for "+parent)
		return hook.calls(parent)
	}

	busy, changing, calm := note("busy", "text: busy"), note("changing", "text: changing"), note("calm", "text: one")
	s.Expect(s.AwaitCondition(busy, "Ready", "SyncFailed")).To(ContainSubstring("429"))
	calls := awaitCalls("busy", 2)
	s.Expect(calls[1].At.Sub(calls[0].At)).To(BeNumerically(">=", 2*time.Second))
	s.AwaitCondition(busy, "Ready", "ChildrenReady")

	calls = awaitCalls("changing", 14)
	s.Expect(calls[13].At.Sub(calls[0].At)).To(BeNumerically(">", 2*time.Second), "ten calls at once, and then one a second")
	s.Patch(changing, "{spec: {text: settled}}")
	s.AwaitCondition(changing, "Ready", "ChildrenReady")

	s.AwaitCondition(calm, "Ready", "ChildrenReady")
	s.Expect(calm.Object["status"]).To(And(HaveKeyWithValue("observed", true), HaveKeyWithValue("observedGeneration", int64(1)), HaveKeyWithValue("conditions", HaveLen(2))))
	s.Expect(hook.calls("calm")[0]).To(And(HaveField("Controller", HaveKeyWithValue("kind", "Reconciler")), HaveField("Related", Equal(map[string]any{})),
		HaveField("Children", And(HaveLen(2), HaveKeyWithValue("ConfigMap.v1", Equal(map[string]map[string]any{})))), HaveField("Finalizing", false)))

	// A parent that asks for resyncs is the clock. Its calls change nothing, so they must write nothing either.
	s.AwaitCondition(note("clock", "text: one, resync: 0.2"), "Ready", "ChildrenReady")
	awaitCalls("clock", 7)
	const writes = `apiserver_request_total\{.*group="$NS.example.com".*verb="(?:APPLY|PATCH|PUT|POST|DELETE)"`
	written, asked := s.APIServerMetric(writes), len(hook.calls("calm"))
	awaitCalls("clock", len(hook.calls("clock"))+3)
	s.Expect(s.APIServerMetric(writes)).To(And(Equal(written), BeNumerically(">", 0)))
	s.Expect(hook.calls("calm")).To(HaveLen(asked))

	child := s.Live(s.Parse(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: calm, namespace: $NS}}`))
	s.Remove(calm)
	s.AwaitGone(calm)
	s.Expect(s.Fate(child)).To(Equal(Gone))
	s.Expect(hook.calls("calm")[asked:]).To(And(HaveEach(HaveField("Finalizing", true)), Not(HaveLen(1))))
}

func TestReconcilerDeletesNoChildForWhatChangedWhileSyncRan(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	// The server applies to each child the patch in its annotation "meddle", and wants the children that the text names.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request compositeRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		response := compositeResponse{Status: map[string]any{}}
		for name, fields := range request.Children["ConfigMap.v1"] {
			child := &unstructured.Unstructured{Object: fields}
			response.Status[name] = child.GetAnnotations()["meddle"]
			if patch := child.GetAnnotations()["meddle"]; strings.HasPrefix(patch, "{") && (name == "kept" || request.Parent.Spec.Text == "kept") {
				_ = s.Client.Patch(r.Context(), child, client.RawPatch(types.MergePatchType, []byte(patch)))
			}
		}
		for name := range strings.FieldsSeq(request.Parent.Spec.Text) {
			response.Children = append(response.Children, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}})
		}
		_ = json.NewEncoder(w).Encode(response)
	}))
	t.Cleanup(server.Close)
	s.RunNotes("children: [{kind: ConfigMap, update: Recreate}]", `sync: {http: {url: "`+server.URL+`"}}`)
	note := s.Note("a", "{text: kept disowned changed}")
	s.AwaitCondition(note, "Ready", "ChildrenReady")
	kept, disowned, changed := s.Live(s.ConfigMap("kept")), s.Live(s.ConfigMap("disowned")), s.Live(s.ConfigMap("changed"))

	const done = `{metadata: {annotations: {meddle: '{"metadata": {"annotations": {"meddle": "done"}}}'}}}`
	s.Patch(s.ConfigMap("kept"), done)
	s.Patch(s.ConfigMap("changed"), done)
	s.Patch(s.ConfigMap("disowned"), `{metadata: {annotations: {meddle: '{"metadata": {"ownerReferences": null}}'}}}`)
	s.Eventually(func() any { return s.Live(note).Object["status"] }).Should(And(HaveKeyWithValue("kept", "done"), HaveKeyWithValue("disowned", Not(BeEmpty()))))
	s.AwaitCondition(s.Note("a", "{text: kept}"), "Ready", "ChildrenReady")
	s.Expect([]string{s.Fate(kept), s.Fate(disowned), s.Fate(changed)}).To(HaveExactElements(Intact, Intact, Gone))
}

func TestReconcilerDoesNotTakeBackAChildThatWasDisownedWhileSyncRan(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request compositeRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		if request.Parent.Spec.Text == "two" {
			_ = s.Client.Patch(r.Context(), s.ConfigMap("child"), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"ownerReferences": null}}`)))
		}
		_ = json.NewEncoder(w).Encode(compositeResponse{Children: []map[string]any{s.Parse(textChild("child", request.Parent.Spec.Text)).Object}})
	}))
	t.Cleanup(server.Close)
	s.RunNotes("children: [{kind: ConfigMap}]", `sync: {http: {url: "`+server.URL+`"}}`)
	s.AwaitCondition(s.Note("a", "{text: one}"), "Ready", "ChildrenReady")
	s.AwaitCondition(s.Note("a", "{text: two}"), "Ready", "ChildNotOurs")
	s.AwaitText(s.ConfigMap("child"), "one")
}
