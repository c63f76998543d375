package callout

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestServiceAddress(t *testing.T) {
	for want, service := range map[string]v1alpha1.ServiceReference{
		"https://backup.ops.svc":         {Namespace: "ops", Name: "backup"},
		"http://backup.ops.svc:8080/run": {Namespace: "ops", Name: "backup", Scheme: "http", Port: 8080, Path: "/run"},
	} {
		NewWithT(t).Expect(address(&v1alpha1.HTTPSubscriber{Service: &service})).To(Equal(want))
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 2, 8, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"":                              0,
		"7":                             7 * time.Second,
		"-7":                            0,
		"soon":                          0,
		"4000000000":                    maxRetryAfter,
		"Sat, 02 Jan 2027 08:01:00 GMT": time.Minute,
	} {
		NewWithT(t).Expect(retryAfter(header, now)).To(Equal(want), header)
	}
}

func TestAnEndlessAnswerIsCut(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, "more")
		}
	}))
	defer server.Close()
	endpoint, err := NewEndpoint(&v1alpha1.HTTPSubscriber{URL: server.URL}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(endpoint.Post(t.Context(), "id", nil, 8)).To(Equal(Answer{Code: http.StatusOK, Body: []byte("moremore")}))
}

func TestOnlyAskMindsABodyThatBreaksOff(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "8")
		_, _ = io.WriteString(w, "half")
	}))
	defer server.Close()
	endpoint, err := NewEndpoint(&v1alpha1.HTTPSubscriber{URL: server.URL}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(endpoint.Post(t.Context(), "id", nil, 8)).To(Equal(Answer{Code: http.StatusOK, Body: []byte("half")}))
	g.Expect(endpoint.Ask(t.Context(), "id", nil, 8)).Error().To(MatchError(io.ErrUnexpectedEOF))
}

func TestErrorsShowNoCredentials(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	spec := &v1alpha1.HTTPSubscriber{URL: server.URL + "/?token=hunter2"}
	endpoint, err := NewEndpoint(spec, nil)
	g.Expect(err).NotTo(HaveOccurred())
	_, err = endpoint.Post(t.Context(), "id", nil, 8)
	g.Expect(err).To(MatchError(Not(ContainSubstring("hunter2"))))

	spec.SecretRef = &v1alpha1.SecretKeyReference{Name: "signing", Key: "secret"}
	_, err = NewEndpoint(spec, []byte("hunter2!"))
	g.Expect(err).To(MatchError(`key "secret" of Secret signing must hold whsec_ followed by the signing key in base64`))
}
