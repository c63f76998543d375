package cli

import (
	"fmt"
	"io"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sys/unix"

	"interlock.dev/interlock/api/v1alpha1"
)

// onTerminal runs a command of alice's on a pseudo-terminal, into which input has been typed.
func (s stage) onTerminal(input string, args ...string) (screen *gbytes.Buffer, _ error) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	s.Expect(err).NotTo(HaveOccurred())
	s.t.Cleanup(func() { keyboard.Close() })
	s.Expect(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)).To(Succeed())
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	s.Expect(err).NotTo(HaveOccurred())
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.Expect(err).NotTo(HaveOccurred())
	defer tty.Close()
	s.Expect(io.WriteString(keyboard, input)).To(Equal(len(input)))

	cmd := s.alice.identity.Interlock(s.t.Context(), append(args, "-n", s.namespace)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.Env = append(cmd.Env, "TERM=xterm")
	return gbytes.BufferReader(keyboard), cmd.Run()
}

func TestOnATerminalApproveShowsTheDiffAndAsks(t *testing.T) {
	t.Parallel()
	s := newStage(t, "terminal")
	s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: terminal},
  spec: {target: {kind: ConfigMap, namespace: NAMESPACE}, events: [BeforeUpdate], approval: {}}}`)
	t.Cleanup(func() { s.kubectl("delete hook terminal", "") })
	s.awaitReady("terminal")
	for _, name := range []string{"asked", "unasked"} {
		s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: NAMESPACE}, data: {key: old}}")
		s.Expect(s.tryKubectl(`patch -n terminal cm/`+name+` -p {"data":{"key":"new"}}`, "").stderr).To(ContainSubstring("is held"))
	}

	screen, err := s.onTerminal("n\n", "approve", "cm/asked")
	s.Expect(err).To(HaveOccurred())
	s.Eventually(screen).Should(gbytes.Say(`(?s)\x1b\[31m-  key: old\x1b\[0m.*\x1b\[32m\+  key: new.*Approve changing ConfigMap terminal/asked\? .*not confirmed`))
	s.Expect(s.await("cm/asked", v1alpha1.PhaseRunning).Spec.Decisions).To(BeEmpty())
	s.Expect(s.onTerminal("y\n", "approve", "cm/asked")).Error().NotTo(HaveOccurred())
	s.await("cm/asked", v1alpha1.PhasePassed)
	s.Expect(s.onTerminal("n\n", "approve", "cm/unasked", "--yes")).Error().NotTo(HaveOccurred())
	s.await("cm/unasked", v1alpha1.PhasePassed)
}
