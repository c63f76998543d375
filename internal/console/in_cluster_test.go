package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/internal/console/signin"
)

func TestTheConsolesURLMustKeepCookiesSafe(t *testing.T) {
	g := NewWithT(t)
	for _, url := range []string{"", "console.example.com", "http://console.example.com", "https://example.com/console", "https://a@example.com", "https://example.com?a"} {
		g.Expect(InCluster(&rest.Config{}, signin.Config{URL: url})).Error().To(MatchError(ContainSubstring("https://HOST")), url)
	}
	for url, host := range map[string]string{"https://Console.example.com:443/": "console.example.com", "http://localhost:8080": "localhost:8080"} {
		handler, err := InCluster(&rest.Config{}, signin.Config{URL: url})
		g.Expect(err).NotTo(HaveOccurred())
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+host+"/hooks?name=a", nil))
		g.Expect(answer.Header().Get("Refresh")).To(Equal("0; url=/sign-in?next=%2Fhooks%3Fname%3Da"))
	}
}
