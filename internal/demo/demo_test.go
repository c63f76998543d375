package demo

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

func TestStory(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	output, err := installed(t, "demo").CombinedOutput()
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
		`developer\$ helm upgrade web`,
		`UPGRADE FAILED.*the upgrade of Release shop/web is held`,
		`example.com/web:1.0`,
		`reviewer\$ interlock runs release/web`,
		`(?s)Update ConfigMap shop/web.*Update Deployment shop/web`,
		`approved hook prod-releases`,
		`developer\$ helm upgrade web`,
		`REVISION: 2`,
		`example.com/web:2.0`,
	} {
		at := regexp.MustCompile(next).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("the story does not go on with `%s`:\n%s", next, output)
		}
		rest = rest[at[1]:]
	}

	g.Expect(string(output)).To(doctest.MatchOutput("..." + doctest.Read(t, "README.md").Blocks("text")[0] + "..."))
}

// The demo checks each of its steps itself.
func TestClusterAPIStory(t *testing.T) {
	t.Parallel()
	cmd := inCheckout(t, "demo", "--cluster-api")
	output, err := cmd.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "%s", output)
	NewWithT(t).Expect(string(output)).To(MatchRegexp(`(?s)approved hook approve-machines.*PreTerminate.*SchedulingDisabled.*Confirmed`))
}

func TestCtrlCDuringTheBackup(t *testing.T) {
	g := NewWithT(t)
	cmd := installed(t, "demo")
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
	g.Expect(stderr.String()).To(ContainSubstring("error: interrupted"))
}

func TestAStepThatGoesWrongEndsTheStory(t *testing.T) {
	g := NewWithT(t)
	g.Expect(check(1, "held by backup", 1, []string{"held", "backup"})).To(Succeed())
	g.Expect(check(0, "held", 1, []string{"held"})).To(MatchError("it exited with status 0, not 1"))
	g.Expect(check(1, "held", 1, []string{"held", "backup"})).To(MatchError(`it did not print "backup"`))

	var out strings.Builder
	s, wrong := &script{out: &out}, errors.New("wrong")
	s.step(func() error { return wrong })
	s.say("All is well.")
	g.Expect(s.err).To(MatchError(wrong))
	g.Expect(out.String()).To(BeEmpty())
}

func TestClusterAPINeedsACheckout(t *testing.T) {
	output, err := installed(t, "demo", "--cluster-api").CombinedOutput()
	NewWithT(t).Expect(err).To(MatchError("exit status 1"))
	NewWithT(t).Expect(string(output)).To(ContainSubstring("needs Go and a clone of Interlock"))
}

func TestSandboxIsReachedByWhatItPrints(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	cmd := installed(t, "sandbox", "--", "-v", "2")
	output, err := cmd.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	cmd.Stderr = cmd.Stdout
	g.Expect(cmd.Start()).To(Succeed())

	var printed string
	for lines := bufio.NewScanner(output); !strings.Contains(printed, "Ctrl-C") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	script := regexp.MustCompile(`(?m)\b(export|cd) .*$`).FindAllString(printed, -1)
	g.Expect(script).To(HaveLen(3), printed)
	terminal := exec.CommandContext(t.Context(), "/bin/sh", "-ec", strings.Join(script, "\n")+`
		kubectl apply -f examples/wait/app.yaml -f examples/machines/machine.yaml
		kubectl interlock wait deploy/web interlockmachine/worker --timeout 1m`)
	terminal.Dir, terminal.Env = cmd.Dir, cmd.Env
	result, err := terminal.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", result)

	g.Expect(syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)).To(Succeed())
	g.Expect(cmd.Wait()).To(Succeed())
}

// installed prepares interlock for a user who has no checkout and no Go, and only the programs that the demo needs.
func installed(t *testing.T, args ...string) *exec.Cmd {
	g := NewWithT(t)
	cmd, home := inCheckout(t, args...), t.TempDir()
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm"} {
		path, err := sandbox.Program(t.Context(), os.Stderr, name)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.Symlink(path, filepath.Join(home, name))).To(Succeed())
	}
	for _, name := range []string{"rm", "sleep"} {
		path, err := exec.LookPath(name)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.Symlink(path, filepath.Join(home, name))).To(Succeed())
	}
	cmd.Dir = home
	cmd.Env = append(cmd.Env, "PATH="+home, "HOME="+home, "XDG_CACHE_HOME="+home, "KUBEBUILDER_ASSETS="+home, sandbox.MirrorVariable+"=off")
	return cmd
}

// inCheckout prepares interlock as make runs it. When the test ends, it checks that nothing is left behind.
func inCheckout(t *testing.T, args ...string) *exec.Cmd {
	level.Require(t, level.E2E)
	g := NewWithT(t)
	kubeconfig, tmp := filepath.Join(t.TempDir(), "kubeconfig"), t.TempDir()
	program, err := sandbox.Interlock(t.Context())
	g.Expect(err).NotTo(HaveOccurred())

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

	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = "../.."
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "HELM_KUBECONTEXT=the-users-own", "TMPDIR="+tmp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}
