package wait

import (
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/doctest"
)

// The examples of the guide and the reference are one story, and run in order. In their output, "..." stands for anything.
func TestExamplesInDocs(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	reader, err := shared.User("reader", "system:masters")
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(reader.Kubectl(t.Context(), "config", "set-context", "--current", "--namespace", s.namespace).Run()).To(Succeed())
	bin, err := shared.BinDir(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	for _, page := range []string{"docs/guides/wait.md", "docs/reference/wait.md"} {
		doctest.Read(t, page).Run(doctest.Shell{Env: append(reader.Env(), "PATH="+bin), MayFail: true, Varying: regexp.MustCompile(" +")})
	}
}
