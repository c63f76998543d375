package machine_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

func matches(g Gomega, path, pattern string) [][]string {
	content, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(content), "\t", ""), -1)
	g.Expect(found).NotTo(BeEmpty())
	return found
}

const manual = "../../docs/driver-protocol.md"

func TestTheManualQuotesTheExample(t *testing.T) {
	g := NewWithT(t)
	example := matches(g, "example_test.go", "(?s).+")[0][0]
	for _, quote := range matches(g, manual, "(?s)```go\n(.*?)```") {
		g.Expect(example).To(ContainSubstring(quote[1]))
	}
}

func TestTheManualsCallsGetItsAnswers(t *testing.T) {
	g := NewWithT(t)
	handler, err := machine.NewHandler(newCloud(), "")
	g.Expect(err).NotTo(HaveOccurred())
	for _, exchange := range matches(g, manual, "(?m)^> (.*)\n< (.*)$") {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(exchange[1])))
		g.Expect(answer).To(And(HaveHTTPStatus(http.StatusOK), HaveHTTPBody(MatchJSON(exchange[2]))), exchange[1])
	}
}
