package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/level"
)

const (
	// endingVariable turns the test binary into the owner of a cluster: see runUntil.
	endingVariable = "SANDBOX_TEST_ENDING"
	// witnessFD is a pipe that every descendant of the owner inherits, so it ends when the last has exited.
	witnessFD = 9
)

// runUntil starts a cluster, prints its directory and waits to be ended.
func runUntil(ending string) {
	c, err := Start(context.Background(), Options{Controllers: true})
	if err != nil {
		panic(err)
	}
	// Spelled out because a test run in the background inherits an ignored SIGINT.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(interrupted, func() { os.Exit(130) })

	_ = syscall.Close(witnessFD)
	fmt.Println(c.Dir)
	if ending == "Stop" {
		c.Stop()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestNothingIsLeftBehind(t *testing.T) {
	level.Require(t, level.E2E)
	for ending, sig := range map[string]syscall.Signal{"Stop": 0, "Ctrl-C": syscall.SIGINT, "kill -9": syscall.SIGKILL} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			witness, inherited, err := os.Pipe()
			g.Expect(err).NotTo(HaveOccurred())
			defer witness.Close()

			owner := exec.CommandContext(t.Context(), os.Args[0])
			owner.Env = append(os.Environ(), endingVariable+"="+ending)
			owner.Stderr = os.Stderr
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			owner.ExtraFiles = append(make([]*os.File, witnessFD-3), inherited)
			_, err = owner.StdinPipe()
			g.Expect(err).NotTo(HaveOccurred())
			stdout, err := owner.StdoutPipe()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(owner.Start()).To(Succeed())
			t.Cleanup(func() { _ = owner.Wait() })
			inherited.Close()

			dir, err := bufio.NewReader(stdout).ReadString('\n')
			g.Expect(err).NotTo(HaveOccurred())
			dir = strings.TrimSpace(dir)
			if sig != 0 {
				g.Expect(dir).To(BeADirectory())
				g.Expect(syscall.Kill(-owner.Process.Pid, sig)).To(Succeed()) // the group, as a terminal does
			}

			g.Expect(witness.SetReadDeadline(time.Now().Add(30 * time.Second))).To(Succeed())
			_, err = witness.Read(make([]byte, 1))
			g.Expect(err).To(MatchError(io.EOF), "a process of the sandbox is still running")
			g.Expect(dir).NotTo(BeAnExistingFile())
		})
	}
}
