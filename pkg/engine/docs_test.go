package engine_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheManualQuotesTheExamples(t *testing.T) {
	g := NewWithT(t)
	read := func(path string) string {
		content, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		return strings.ReplaceAll(string(content), "\t", "")
	}
	examples := read("example_test.go")
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../../docs/engine.md"), -1)
	g.Expect(quotes).NotTo(BeEmpty())
	for _, quote := range quotes {
		for part := range strings.SplitSeq(quote[1], "// ...\n") {
			g.Expect(examples).To(ContainSubstring(part))
		}
	}
}
