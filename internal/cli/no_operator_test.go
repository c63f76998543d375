package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// This test has an API server to itself, since it starts with nothing installed and restarts it.
// With no operator to tidy up, its runs stay as they are written.
func TestWithNoOperator(t *testing.T) {
	level.Require(t, level.E2E)
	t.Parallel()
	bare, err := sandbox.Start(t.Context(), sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bare.Stop)
	admin := newTerminal(t, bare.Identity)

	for _, line := range []string{"runs", "runs --watch", "approve cm/data", "rearm"} {
		admin.Expect(admin.exits(exitFailed, line).stderr).To(ContainSubstring("install it with"))
	}
	admin.Expect(admin.exits(exitDone, "disarm --yes")).To(Equal(result{stderr: "Interlock is not installed here, and holds nothing.\n"}))

	admin.kubectl("apply -f ../../charts/interlock/definitions/interlock.dev_hooks.yaml -f ../../charts/interlock/definitions/interlock.dev_hookruns.yaml", "")
	admin.kubectl("wait --for condition=Established crd --all", "")
	admin.Eventually(func() int { return admin.interlock("runs").code }).Should(Equal(exitDone))
	rearm := admin.start("rearm") // now, so that it runs out of patience while the rest goes on

	t.Run("the run of an earlier object is left alone", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		u.kubectl("create configmap reborn", "")
		u.createRun("reborn")
		u.Expect(u.exits(exitFailed, "approve cm/reborn").stderr).To(ContainSubstring("no run holds ConfigMap default/reborn"))
	})
	t.Run("a decision shows as unseen", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		u.createRun("unseen")
		u.exits(exitDone, "approve unseen")
		u.Expect(u.exits(exitDone, "runs unseen").stdout).To(ContainSubstring("Approve (not yet seen by the operator)"))
	})
	t.Run("rearm says that no operator answers", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		u.Expect(rearm.Wait()).To(Succeed())
		u.Expect(rearm.output()).To(ContainSubstring("Warning: no operator put the webhooks back"))
	})
	t.Run("a watch outlives the API server", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		watch := u.start("runs --watch")
		u.Eventually(watch.output).Should(ContainSubstring("configmap/reborn"))
		u.createRun("before")
		u.Eventually(watch.output).Should(MatchRegexp(`configmap/before +Running +sign-off`))

		// The new server's history starts after this write, so the watch cannot resume: it has expired.
		u.kubectl("create configmap later", "")
		u.Expect(bare.RestartAPIServer(t.Context())).To(Succeed())
		u.createRun("after")
		u.kubectl(`patch hookrun before --subresource status --type merge -p {"status":{"phase":"Passed"}}`, "")
		u.kubectl("delete hookrun reborn", "")
		u.Eventually(watch.output).Should(And(
			MatchRegexp(`configmap/after +Running`),
			MatchRegexp(`configmap/before +Passed`),
			ContainSubstring("Run reborn was deleted."),
		))

		u.Expect(watch.Process.Signal(os.Interrupt)).To(Succeed())
		u.Expect(watch.Wait()).To(Succeed())
		u.Expect(strings.Count(watch.output(), "configmap/reborn")).To(Equal(1), "a run that has not changed is printed once")
	})
}

// createRun writes a run that waits for an approval, for a ConfigMap of the same name with a made-up UID.
func (u terminal) createRun(name string) {
	u.t.Helper()
	u.kubectl("create -f -", fmt.Sprintf(`---
{apiVersion: interlock.dev/v1alpha1, kind: HookRun, metadata: {name: %s}, spec: {event: BeforeDelete,
  object: {apiVersion: v1, kind: ConfigMap, namespace: default, name: %[1]s, uid: earlier},
  hooks: [{name: sign-off, uid: hook, subscriber: approval, timeout: 1h, validFor: 1h, failurePolicy: Fail}]}}`, name))
}

// background is an interlock command that is still running.
type background struct {
	*exec.Cmd
	log string
}

func (u terminal) start(line string) background {
	u.t.Helper()
	log, err := os.Create(filepath.Join(u.t.TempDir(), "output"))
	u.Expect(err).NotTo(HaveOccurred())
	defer log.Close()
	cmd := u.identity.Interlock(u.t.Context(), strings.Fields(line)...)
	cmd.Stdout, cmd.Stderr = log, log
	u.Expect(cmd.Start()).To(Succeed())
	return background{cmd, log.Name()}
}

func (b background) output() string {
	data, _ := os.ReadFile(b.log) // if it fails, so does the assertion on its content
	return string(data)
}
