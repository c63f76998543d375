package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

func TestStory(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	output, err := demo(t).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", output)

	rest := string(output)
	for _, next := range []string{
		`admin\$ interlock wait -f examples/wait/app.yaml`,
		`deployment.apps/web +Ready.*\njob.batch/migrate +Ready`,
		`error: job.batch/train in default has failed: DeadlineExceeded`,
		`developer\$ kubectl delete pvc orders`,
		`202 backing up shop/orders`,
		`200 backed up shop/orders`,
		`Error from server \(TooManyRequests\).*hook sign-off: needs approval`,
		`developer\$ interlock runs\n.*\n.*persistentvolumeclaim/orders +Running +sign-off +developer`,
		`developer\$ interlock approve pvc/orders\n.*cannot approve your own request`,
		`reviewer\$ interlock approve pvc/orders.*\napproved hook sign-off`,
		`developer\$ kubectl delete pvc orders\npersistentvolumeclaim "orders" deleted`,
		`NotFound`,
		`Held .*hook backup`,
		`Held .*hook sign-off`,
		`Passed .*approved by reviewer`,
	} {
		at := regexp.MustCompile(next).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("the story does not go on with `%s`:\n%s", next, output)
		}
		rest = rest[at[1]:]
	}

	readme, err := os.ReadFile("../../README.md")
	g.Expect(err).NotTo(HaveOccurred())
	excerpt := regexp.MustCompile("(?s)```text\n(.*?)```").FindSubmatch(readme)
	g.Expect(excerpt).To(HaveLen(2))
	g.Expect(string(output)).To(MatchRegexp("(?s)" + strings.ReplaceAll(regexp.QuoteMeta(string(excerpt[1])), `\.\.\.`, ".*")))
}

// The demo checks each of its steps itself.
func TestClusterAPIStory(t *testing.T) {
	t.Parallel()
	cmd := demo(t)
	cmd.Args = append(cmd.Args, "-cluster-api")
	output, err := cmd.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "%s", output)
	NewWithT(t).Expect(string(output)).To(MatchRegexp(`(?s)approved hook approve-machines.*PreTerminate.*SchedulingDisabled.*Confirmed`))
}

func TestCtrlCDuringTheBackup(t *testing.T) {
	g := NewWithT(t)
	cmd := demo(t)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cmd.Start()).To(Succeed())

	var interrupted bool
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if !interrupted && strings.Contains(lines.Text(), "backing up") {
			interrupted = true
			g.Expect(syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)).To(Succeed()) // the group, as a terminal does
		}
	}
	g.Expect(cmd.Wait()).To(MatchError("exit status 1"))
	g.Expect(stderr.String()).To(ContainSubstring("demo: interrupt"))
}

func TestAStepThatGoesWrongEndsTheStory(t *testing.T) {
	g := NewWithT(t)
	g.Expect(check(1, "held by backup", 1, []string{"held", "backup"})).To(Succeed())
	g.Expect(check(0, "held", 1, []string{"held"})).To(MatchError("it exited with status 0, not 1"))
	g.Expect(check(1, "held", 1, []string{"held", "backup"})).To(MatchError(`it did not print "backup"`))

	var out strings.Builder
	s, wrong := &stage{out: &out}, errors.New("wrong")
	s.step(func() error { return wrong })
	s.say("All is well.")
	g.Expect(s.err).To(MatchError(wrong))
	g.Expect(out.String()).To(BeEmpty())
}

// program is the file of `make demo`, so that an unchanged one is not even linked again.
const program = "bin/demo"

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", "../../"+program, ".").CombinedOutput()
})

// demo prepares what `make demo` runs. When the test ends, it checks that the demo has left nothing behind.
func demo(t *testing.T) *exec.Cmd {
	g := NewWithT(t)
	kubeconfig, tmp := filepath.Join(t.TempDir(), "kubeconfig"), t.TempDir()
	output, err := build()
	g.Expect(err).NotTo(HaveOccurred(), "%s", output)

	const unreadable = "any client that reads this fails: ["
	g.Expect(os.WriteFile(kubeconfig, []byte(unreadable), 0o600)).To(Succeed())
	t.Cleanup(func() {
		g.Expect(os.ReadFile(kubeconfig)).To(BeEquivalentTo(unreadable))
		g.Expect(os.ReadDir(tmp)).To(BeEmpty())
		// Each of the sandbox's programs has a path under tmp in its arguments.
		g.Eventually(func() (string, error) {
			processes, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
			return string(processes), err
		}, "10s", "100ms").ShouldNot(ContainSubstring(tmp))
	})

	cmd := exec.CommandContext(t.Context(), program)
	cmd.Dir = "../.."
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "TMPDIR="+tmp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}
