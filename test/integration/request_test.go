package integration

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// requestProcess is an `interlock request` that runs beside the test.
type requestProcess struct {
	*scenario
	cmd            *exec.Cmd
	stdout, stderr *gbytes.Buffer
	exited         chan struct{}
}

// startRequest takes further arguments whole. interlock itself is not told the namespace.
func (s *scenario) startRequest(u User, input, line string, more ...string) requestProcess {
	s.T.Helper()
	args := slices.Concat([]string{"request"}, strings.Fields(s.Expand(line)), more)
	for i, arg := range args {
		if arg == "kubectl" || arg == "helm" {
			path, err := sandbox.Program(s.T.Context(), os.Stderr, arg)
			s.Expect(err).NotTo(HaveOccurred())
			args[i] = path
		}
	}
	p := requestProcess{s, s.Identities[u.Name].Interlock(s.T.Context(), args...), gbytes.NewBuffer(), gbytes.NewBuffer(), make(chan struct{})}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(s.Expand(input)), p.stdout, p.stderr
	s.Expect(p.cmd.Start()).To(Succeed())
	go func() { _ = p.cmd.Wait(); close(p.exited) }()
	return p
}

func (p requestProcess) says(pattern string) {
	p.T.Helper()
	p.Eventually(p.stderr).Should(gbytes.Say(p.Expand(pattern)))
}

func (p requestProcess) exits(code int) {
	p.T.Helper()
	output := func() string { return string(p.stderr.Contents()) }
	p.Eventually(p.exited).Should(BeClosed(), output)
	p.Expect(p.cmd.ProcessState.ExitCode()).To(Equal(code), output)
}

func TestRequestGivesItsReasonWaitsAndRepeats(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	first, second := s.Guarded("first"), s.Guarded("second")

	// bob reads only LocalRuns. The second delete is not tried until the first has gone through.
	p := s.startRequest(s.Bob, "", "--reason ticket-4711 -- sh -ec", `for name in first second; do "$0" delete cm $name -n "$1" --ignore-not-found; done`, "kubectl", s.NS)
	for _, o := range []Object{first, second} {
		p.says(`(?s)is held.*Object: +ConfigMap $NS/` + o.GetName() + `.*Reason: +ticket-4711.*Waiting for run`)
		s.AwaitRun(o, Running(), WithTransform(hookrun.Explanation, Equal("ticket-4711")))
		s.Expect(s.Fate(o)).To(Equal(Intact))
		s.Approve(o)
	}
	p.exits(0)
	s.Expect(s.Fate(second)).To(Equal(Gone))
	s.Expect(string(p.stdout.Contents())).To(MatchRegexp(`^configmap "first" deleted.*\nconfigmap "second" deleted.*\n$`))
}

func TestRequestRepeatsWithTheSameInput(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	p := s.startRequest(s.Admin, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "data", "namespace": "$NS"}}`, "-- kubectl delete -f -")
	p.says("Waiting for run")
	s.Approve(data)
	p.exits(0)
	s.Expect(s.Fate(data)).To(Equal(Gone))
}

func TestRequestEndsOnATimeoutASignalAndARefusal(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	const command = " -- kubectl delete cm data -n $NS"

	for _, timeout := range []string{"0", "2s"} {
		p := s.startRequest(s.Bob, "", "--reason cleanup --timeout "+timeout+command)
		p.exits(3)
		p.says(`(?s)Reason: +cleanup.*error: timed out`)
	}

	p := s.startRequest(s.Bob, "", command)
	p.says("Waiting for run")
	s.Expect(p.cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
	p.exits(1)
	p.says("error: interrupted")

	p = s.startRequest(s.Alice, "", "--reason mine"+command)
	p.says("Waiting for run")
	s.Expect(s.Carol.Interlock("deny cm/data --reason in-use")).To(ExitZero())
	p.exits(1)
	p.says("error: ConfigMap $NS/data is refused by .*in-use")

	p = s.startRequest(s.Bob, "", "-- sh -c", `"$0" delete cm data -n "$1" || exit 9`, "kubectl", s.NS)
	p.exits(1)
	s.Expect(s.Runs(data)).To(HaveExactElements(WithTransform(func(run v1alpha1.HookRun) string { return hookrun.Explanation(&run) }, Equal("cleanup"))))
	s.Expect(s.Fate(data)).To(Equal(Intact))
}

func TestRequestGivesWayToANewerOne(t *testing.T) {
	s := shared(t)
	data := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+Approval)
	p := s.startRequest(s.Bob, "", `-- kubectl patch cm data -n $NS -p {"data":{"key":"older"}}`)
	p.says("Waiting for run")
	s.Expect(s.Alice.Kubectl(`patch cm data -p {"data":{"key":"newer"}}`)).To(BeHeld())
	p.exits(1)
	p.says("error: run .* took over")
	s.AwaitRun(data, Running(), HaveField("Spec.Requester", "alice"))
}

func TestRequestWaitsForAllThatANamespaceTakesWithIt(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	s.Guarded("first")
	s.Guarded("second")
	p := s.startRequest(s.Bob, "", "-- kubectl delete namespace $NS --wait=false")
	p.says("Waiting for run .* and 1 more")
	s.Expect(s.Alice.Interlock("approve namespace/$NS")).To(ExitZero())
	p.exits(0)
}

func TestRequestFindsTheRunOfAnUninstall(t *testing.T) {
	s := shared(t)
	chart := t.TempDir()
	s.Expect(os.CopyFS(chart, os.DirFS("../../examples/demo/chart"))).To(Succeed())
	s.startRequest(s.Bob, "", "-- helm install web -n $NS --set replicas=0", chart).exits(0)
	s.RequestHook("", "ConfigMap", "events: [BeforeDelete], per: Release, "+Approval)

	p := s.startRequest(s.Bob, "", "--reason retired -- helm uninstall web -n $NS")
	p.says(`(?s)Object: +Release $NS/web.*Reason: +retired.*Waiting for run`)
	s.Expect(s.Bob.Kubectl("get cm/web deploy/web")).To(ExitZero())
	s.Expect(s.Alice.Interlock("approve release/web")).To(ExitZero())
	p.exits(0)
	s.Expect(s.Bob.Kubectl("get cm/web")).To(FailWith("NotFound"))
}

func TestRequestOtherwiseEndsAsItsCommandDoes(t *testing.T) {
	s := shared(t)
	p := s.startRequest(s.Bob, "in", "-- sh -c", "cat; echo err >&2; exit 7")
	p.exits(7)
	s.Expect(string(p.stdout.Contents())).To(Equal("in"))
	p.says("^err\n")

	p = s.startRequest(s.Bob, "", "-- sh -c", "trap 'exit 9' TERM; echo ready >&2; while sleep 0.1; do :; done")
	p.says("ready")
	s.Expect(p.cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
	p.exits(9)

	s.startRequest(s.Bob, "", "-- sh -c", "kill -KILL $$").exits(137)
	for _, bad := range []string{"", "true", "--timeout -1s -- true", "--reason " + strings.Repeat("x", 1025) + " -- true", "-- ./no-such-program"} {
		s.startRequest(s.Bob, "", bad).exits(2)
	}

	const naming = "echo 'try `interlock approve '$0'`'; exit 5"
	p = s.startRequest(s.Admin, "", "-- sh -c", naming, "configmap-data-0123456789")
	p.exits(5)
	p.says("Warning: .*configmap-data-0123456789.*--context")

	// A command that keeps naming a run which has passed is not repeated for ever.
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Hold(data)
	p = s.startRequest(s.Admin, "", "-- sh -c", naming, s.Approve(data).Name)
	p.exits(5)
	s.Expect(strings.Count(string(p.stdout.Contents()), "try")).To(Equal(4))
}
