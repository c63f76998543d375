package cli

import (
	"cmp"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
)

// varying matches what differs from one run of an example to the next: generated names, times, and so column widths.
var varying = regexp.MustCompile(`(-[0-9a-z]{8,10}\b|\d{4}-\S+Z|\b(\d+[smh])+\b| )+`)

// The page's examples are one story, and run in order. A console block also gives the output.
func TestExamplesInDocs(t *testing.T) {
	s := newStage(t, "shop")
	s.guard("PersistentVolumeClaim", "sign-off")
	s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: NAMESPACE},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	s.request(s.bob, "pvc/data")

	reader, err := shared.User("alice", "system:masters")
	s.Expect(err).NotTo(HaveOccurred())
	s.runPage("reference/command-line.md", reader)
}

// runPage runs the examples of a page under docs.
func (s stage) runPage(name string, reader *sandbox.Identity) {
	bin, err := shared.BinDir(s.t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	doctest.Read(s.t, "docs/"+name).Run(doctest.Shell{Env: append(reader.Env(), "PATH="+bin), Dir: cmp.Or(s.dir, s.t.TempDir()), Scripts: true, Varying: varying})
}
