package e2e

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestHelmsRecordsAreNotHeld(t *testing.T) {
	s := shared(t)
	s.RequestHook("", "Secret", "events: [BeforeCreate, BeforeUpdate, BeforeDelete], "+Approval)
	chart := t.TempDir()
	s.Expect(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: empty, version: 1.0.0}"), 0o600)).To(Succeed())

	for _, command := range [][]string{{"install", "app", chart}, {"upgrade", "app", chart}, {"uninstall", "app"}} {
		s.Expect(s.Admin.Run(s.Helm, "", append(command, "--namespace", "$NS"))).To(ExitZero())
	}
	s.Expect(s.RequestRuns()).To(BeEmpty())
	s.Expect(s.Bob.Kubectl("create secret generic sh.helm.release.v1.fake.v1")).To(FailWith("is held"), "only Helm's type of Secret is left out")
}
