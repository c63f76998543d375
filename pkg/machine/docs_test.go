package machine_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
	"interlock.dev/interlock/test/doctest"
)

func TestTheManualsCallsGetItsAnswers(t *testing.T) {
	g := NewWithT(t)
	handler, err := machine.NewHandler(newCloud(), "")
	g.Expect(err).NotTo(HaveOccurred())
	for _, exchange := range doctest.Read(t, "docs/reference/driver-protocol.md").Find("(?m)^> (.*)\n< (.*)$") {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(exchange[1])))
		g.Expect(answer).To(And(HaveHTTPStatus(http.StatusOK), HaveHTTPBody(MatchJSON(exchange[2]))), exchange[1])
	}
}
