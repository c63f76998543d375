package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(console|sh)\n(.*?)```")
	// varying matches what differs from one run of an example to the next: generated names, times, and so column widths.
	varying = regexp.MustCompile(`(-[0-9a-z]{8,10}\b|\d{4}-\S+Z|\b(\d+[smh])+\b| )+`)
)

// The page's examples are one story, and run in order. A console block also gives the output.
func TestExamplesInDocs(t *testing.T) {
	s := newStage(t, "shop")
	s.guard("PersistentVolumeClaim", "sign-off")
	s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: NAMESPACE},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	s.request(s.bob, "pvc/data")

	reader, err := shared.User("alice", "system:masters")
	s.Expect(err).NotTo(HaveOccurred())
	s.runPage("cli.md", reader)
}

// runPage runs the examples of a page under docs.
func (s stage) runPage(name string, reader *sandbox.Identity) {
	bin, err := shared.BinDir(s.t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	run := func(line string) string {
		cmd := exec.CommandContext(s.t.Context(), "/bin/sh", "-ec", line)
		cmd.Dir, cmd.Env = s.dir, append(reader.Env(), "PATH="+bin)
		out, err := cmd.CombinedOutput()
		s.Expect(err).NotTo(HaveOccurred(), "%s\n%s", line, out)
		return string(out)
	}

	page, err := os.ReadFile("../../docs/" + name)
	s.Expect(err).NotTo(HaveOccurred())
	blocks := codeBlock.FindAllStringSubmatch(string(page), -1)
	s.Expect(blocks).NotTo(BeEmpty())
	for _, block := range blocks {
		if block[1] == "sh" {
			run(block[2])
			continue
		}
		for _, example := range strings.Split(block[2], "$ ")[1:] {
			line, want, _ := strings.Cut(example, "\n")
			s.Expect(varying.ReplaceAllString(run(line), " ")).To(Equal(varying.ReplaceAllString(want, " ")), line)
		}
	}
}
