package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/pkg/engine"
)

// Not parallel: an APIService that is down spoils discovery for other tests' clients.
func TestAnAggregatedKindMayComeAndGo(t *testing.T) {
	f := newFixture(t)
	server := httptest.NewTLSServer(notesAPI(f.group))
	t.Cleanup(server.Close)
	f.start()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.await("notes", engine.KindMissing)

	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	f.create(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "notes"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: address.Addr().String()},
	})
	apiService := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiregistration.k8s.io/v1",
		"kind":       "APIService",
		"metadata":   map[string]any{"name": "v1." + f.group},
		"spec": map[string]any{
			"group": f.group, "version": "v1", "groupPriorityMinimum": int64(100), "versionPriority": int64(100),
			"service":               map[string]any{"namespace": f.name, "name": "notes", "port": int64(address.Port())},
			"insecureSkipTLSVerify": true,
		},
	}}
	f.create(apiService)
	t.Cleanup(func() {
		f.Expect(client.IgnoreNotFound(admin.Delete(context.WithoutCancel(t.Context()), apiService))).To(Succeed())
	})
	f.Eventually(r.seen).Should(ContainElement("aggregated@v1"))

	f.remove(apiService)
	server.CloseClientConnections()
	f.await("notes", engine.KindMissing)
}

// notesAPI is an extension API server with one Note. Like many, it cannot stream a list.
func notesAPI(group string) http.Handler {
	answer := func(w http.ResponseWriter, format string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, format, group)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/"+group+"/v1", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, `{"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": "%s/v1",
			"resources": [{"name": "notes", "kind": "Note", "verbs": ["list", "watch"]}]}`)
	})
	mux.HandleFunc("/apis/"+group+"/v1/notes", func(w http.ResponseWriter, req *http.Request) {
		switch query := req.URL.Query(); {
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
		case query.Has("watch"):
			w.Header().Set("Content-Type", "application/json")
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		default:
			answer(w, `{"apiVersion": "%s/v1", "kind": "NoteList", "metadata": {"resourceVersion": "1"},
				"items": [{"metadata": {"name": "aggregated"}}]}`)
		}
	})
	return mux
}
