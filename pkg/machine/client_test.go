package machine_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

var one = machine.Instance{ProviderID: "p", Key: "k", State: machine.Running}

func clientOf(t *testing.T, handler http.HandlerFunc) machine.Driver {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := machine.NewClient(server.URL+"/?token=hidden", server.Client(), "")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return client
}

func answering(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func callAll(t *testing.T, d machine.Driver) map[string]error {
	_, create := d.Create(t.Context(), machine.Request{Key: "k"})
	_, get := d.Get(t.Context(), machine.Query{ProviderID: "p"})
	_, list := d.List(t.Context())
	return map[string]error{"create": create, "get": get, "list": list, "delete": d.Delete(t.Context(), "p")}
}

func TestAStrayAnswerIsNeverSuccessGoneOrInvalid(t *testing.T) {
	const gone = `{"notFound":true,"deleted":true,"instances":[]}`
	holding := func(instance string) http.HandlerFunc {
		return answering(200, fmt.Sprintf(`{"instance":%s,"instances":[%[1]s]}`, instance))
	}
	for name, handler := range map[string]http.HandlerFunc{
		"a router's 404":       http.NotFound,
		"404 that says gone":   answering(404, gone),
		"410":                  answering(410, ""),
		"204":                  answering(204, ""),
		"a proxy's 422":        answering(422, "<html>"),
		"an empty 200":         answering(200, ""),
		"an empty object":      answering(200, "{}"),
		"nulls":                answering(200, `{"instance":null,"instances":null,"notFound":null}`),
		"a login page":         answering(200, "<html>"),
		"200 with an error":    answering(200, `{"error":"no",`+gone[1:]),
		"half an answer":       answering(200, gone[:len(gone)-1]),
		"text after an answer": answering(200, gone+"panic"),
		"no providerID":        holding(`{"key":"k","state":"Running"}`),
		"a long providerID":    holding(`{"key":"k","state":"Running","providerID":"` + strings.Repeat("p", 513) + `"}`),
		"an unknown state":     holding(`{"key":"k","state":"running","providerID":"p"}`),
		"another instance":     answering(200, `{"instance":{"key":"other","state":"Running","providerID":"other"}}`),
		"a dropped connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/" {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			}
			_, _ = io.WriteString(w, gone)
		},
	} {
		t.Run(name, func(t *testing.T) {
			for operation, err := range callAll(t, clientOf(t, handler)) {
				NewWithT(t).Expect(err).To(And(HaveOccurred(),
					Not(MatchError(machine.ErrNotFound)), Not(MatchError(machine.ErrInvalid)), Not(MatchError(ContainSubstring("hidden")))), operation)
			}
		})
	}
}

func TestTheClientsLimits(t *testing.T) {
	g := NewWithT(t)
	g.Expect(clientOf(t, answering(200, `{"instances":[]}`+strings.Repeat(" ", 32<<20))).List(t.Context())).Error().
		To(MatchError(ContainSubstring("within 32 MiB")))
	g.Expect(clientOf(t, http.NotFound).Create(t.Context(), machine.Request{Key: "k", Bootstrap: make([]byte, 3<<20)})).Error().
		To(And(MatchError(machine.ErrInvalid), MatchError(ContainSubstring("4 MiB"))))
	g.Expect(clientOf(t, answering(422, `{"error":"a\n\u001b`+strings.Repeat("b", 2000)+`"}`)).List(t.Context())).Error().
		To(MatchError("a " + strings.Repeat("b", 1019) + "..."))
	g.Expect(machine.NewClient("127.0.0.1:9480", nil, "")).Error().To(MatchError(ContainSubstring("begins with http://")))
}
