package machines

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

func TestABrokenServerIsGivenUp(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout time.Duration
		handler http.HandlerFunc
		want    string
	}{
		"it never answers": {50 * time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "(?i)timeout|deadline"},
		"its list never ends": {time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"metadata": {"continue": "more"}, "items": [%s{}]}`, strings.Repeat("{},", pageSize))
		}, "more than 100000"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(tc.handler)
			t.Cleanup(server.Close)
			got := Reader{Config: &rest.Config{Timeout: tc.timeout}}.readServer(t.Context(), &rest.Config{Host: server.URL})
			NewWithT(t).Expect(got.err).To(MatchError(MatchRegexp(tc.want)))
		})
	}
}
