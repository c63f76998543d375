package doctest

import "testing"

// The tests of the quoted files show that they work.

func TestPagesShowWholeExamples(t *testing.T) {
	Read(t, "docs/reference/pause-object.md").ExpectFile("yaml", "examples/pauses/follow-cluster.yaml")
	Read(t, "docs/guides/custom-kinds.md").ExpectFile("yaml", "examples/custom-kind/profile.yaml")
	Read(t, "docs/guides/machines.md").ExpectFile("yaml", "examples/machines/machine.yaml")
	Read(t, "docs/reference/report.md").ExpectFile("yaml", "examples/profiles/deployments.yaml")
}

func TestPagesQuoteTheExamples(t *testing.T) {
	Read(t, "docs/reference/engine.md").ExpectQuotes("go", "pkg/engine/example_test.go")
	Read(t, "docs/reference/readiness.md").ExpectQuotes("go", "pkg/readiness/example_test.go")
	Read(t, "docs/reference/driver-protocol.md").ExpectQuotes("go", "pkg/machine/example_test.go")
	Read(t, "docs/reference/lifecycle.md").ExpectQuotes("go", "examples/controller/site.go", "examples/controller/page.go")
	Read(t, "docs/reference/lifecycle.md").ExpectQuotes("yaml", "examples/controller/profile.yaml")
}
