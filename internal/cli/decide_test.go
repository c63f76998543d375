package cli

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestApproveRecordsWhoAndWhy(t *testing.T) {
	t.Parallel()
	s := newStage(t, "approve")
	s.guard("ConfigMap", "owner")
	run := s.hold("data")

	dry := s.alice.exits(exitDone, "approve cm/data -n approve --dry-run")
	s.Expect(dry).To(Equal(result{stdout: "approved hook owner for ConfigMap approve/data (run " + run + ") (dry run)\n"}))
	s.Expect(s.items("runs " + run)[0].Spec.Decisions).To(BeEmpty())

	got := s.alice.exits(exitDone, "approve cm/data -n approve --reason archived")
	s.Expect(got.stdout).To(Equal("approved hook owner for ConfigMap approve/data (run " + run + ")\n"))
	s.Expect(got.stderr).To(MatchRegexp("bob's command .* must be repeated"))
	s.Expect(s.await("cm/data", v1alpha1.PhasePassed).Spec.Decisions).To(Equal([]v1alpha1.Decision{
		{Hook: "owner", Action: v1alpha1.ActionApprove, User: "alice", Reason: "archived"},
	}))

	s.Expect(s.alice.exits(exitFailed, "approve "+run).stderr).To(ContainSubstring("it has already passed"))
	s.bob.kubectl("delete cm/data -n approve", "")
}

func TestWaysToNameARun(t *testing.T) {
	t.Parallel()
	s := newStage(t, "naming")
	s.guard("ConfigMap", "naming")
	a, b := s.hold("a"), s.hold("b")
	s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: idle, namespace: NAMESPACE}}")
	decided := func(user terminal, args string) (names []string) {
		for _, run := range user.items("approve --dry-run -n naming " + args) {
			names = append(names, run.Name)
		}
		return names
	}

	for args, want := range map[string][]string{
		a:                       {a},
		"hookrun/" + a:          {a},
		a + " " + b:             {a, b},
		"cm a b":                {a, b},
		"ConfigMap/b " + a:      {a, b},
		"configmaps.v1./a " + a: {a},
		"ns/naming":             {a, b},
	} {
		s.Expect(decided(s.alice, args)).To(ConsistOf(want), args)
	}
	s.Expect(decided(s.terminal, "cm -l app=b")).To(ConsistOf(b))
	s.Expect(decided(s.terminal, "cm -l app!=b")).To(ConsistOf(a), "a selected object need not be held")
	manifests := "{apiVersion: v1, kind: ConfigMap, metadata: {name: idle}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}"
	fromFile := s.run(s.alice.identity.Interlock(t.Context(), strings.Fields("approve --dry-run -n naming -f -")...), "---\n"+manifests)
	s.Expect(fromFile).To(Equal(result{stdout: "approved hook naming for ConfigMap naming/b (run " + b + ") (dry run)\n"}))

	for args, want := range map[string]result{
		"cm/idle":           {code: exitFailed, stderr: "no run holds ConfigMap naming/idle"},
		"cm/a -n default":   {code: exitCluster, stderr: "ask for the role edit or interlock-approver there"},
		"secret/a":          {code: exitFailed, stderr: "no run holds Secret naming/a"},
		"no-such-run":       {code: exitFailed, stderr: `no run is named "no-such-run"`},
		"cm/a --hook other": {code: exitFailed, stderr: `it has no hook "other"`},
		"cm":                {code: exitUsage, stderr: "cm is a type"},
		"gadget/a":          {code: exitUsage, stderr: `doesn't have a resource type "gadget"`},
		"-f none.yaml":      {code: exitUsage, stderr: "no such file"},
		"cm -l app=a":       {code: exitCluster, stderr: `cannot list resource "configmaps"`},
	} {
		s.Expect(s.alice.exits(want.code, "approve -n naming "+args).stderr).To(ContainSubstring(want.stderr), args)
	}

	partly := s.alice.exits(exitFailed, "approve -n naming cm/idle cm/a")
	s.Expect(partly.stdout).To(ContainSubstring(a), "one argument's failure does not stop the others")
}

func TestDenyRetrySkip(t *testing.T) {
	t.Parallel()
	s := newStage(t, "reopen")
	s.guard("ConfigMap", "reopen")
	run := s.hold("data")

	s.Expect(s.alice.exits(exitFailed, "retry "+run).stderr).To(ContainSubstring("nothing to retry"))
	s.alice.exits(exitDone, "deny "+run+" --reason needed")
	s.await(run, v1alpha1.PhaseRefused)
	s.Expect(s.alice.exits(exitFailed, "approve "+run).stderr).To(ContainSubstring("denied by alice: needed; use retry"))
	s.alice.exits(exitDone, "retry "+run)
	s.await(run, v1alpha1.PhaseRunning)
	s.alice.exits(exitDone, "skip "+run)
	s.Expect(s.await(run, v1alpha1.PhasePassed).Spec.Decisions).To(HaveLen(3))
}

func TestSeveralHooks(t *testing.T) {
	t.Parallel()
	s := newStage(t, "several")
	s.guard("ConfigMap", "dba", "finance", "legal", "security")
	run := s.hold("data")

	s.Expect(s.alice.exits(exitUsage, "skip "+run).stderr).To(ContainSubstring("(dba, finance, legal, security); name one with --hook"))
	s.Expect(s.alice.exits(exitDone, "__complete approve "+run+" --hook f").stdout).To(Equal("finance\n:4\n"))
	s.Expect(s.alice.exits(exitDone, "approve --hook dba "+run).stderr).To(ContainSubstring("still held by hook finance"))

	var racing []*exec.Cmd
	for _, hook := range []string{"finance", "legal", "security"} {
		cmd := s.alice.identity.Interlock(t.Context(), "approve", run, "--hook", hook, "-n", "several")
		s.Expect(cmd.Start()).To(Succeed())
		racing = append(racing, cmd)
	}
	for _, cmd := range racing {
		s.Expect(cmd.Wait()).To(Succeed())
	}
	s.Expect(s.await(run, v1alpha1.PhasePassed).Spec.Decisions).To(HaveLen(4), "concurrent decisions are each recorded once")
}

func TestRefusalsAreOnePlainSentence(t *testing.T) {
	t.Parallel()
	s := newStage(t, "rights")
	s.guard("ConfigMap", "rights")
	run := s.hold("data")
	refused := func(user terminal, code int, line, want string) {
		t.Helper()
		got := user.exits(code, line)
		s.Expect(got.stderr).To(ContainSubstring(want))
		s.Expect(got.stderr).NotTo(ContainSubstring("ValidatingAdmissionPolicy"))
		s.Expect(got.stdout).To(BeEmpty())
	}

	refused(s.bob, exitCluster, "deny "+run, "interlock-approver")
	refused(s.bob, exitCluster, "deny --dry-run "+run, "interlock-approver")
	refused(s.terminal, exitCluster, "deny --as nobody "+run, "interlock-approver")
	s.kubectl("create rolebinding bob-approves -n rights --clusterrole interlock-approver --user bob", "")
	s.Eventually(func() int { return s.bob.interlock("deny --dry-run " + run).code }).Should(Equal(exitDone))
	refused(s.bob, exitFailed, "approve "+run, "your own request")
	refused(s.bob, exitFailed, "skip "+run, "your own request")

	s.Expect(s.items("approve --as alice -n rights " + run)[0].Spec.Decisions).To(ConsistOf(HaveField("User", "alice")))
}

func TestDecidingOnWhatADeletionWouldTakeWithIt(t *testing.T) {
	t.Parallel()
	s := newStage(t, "doomed")
	s.guard("ConfigMap", "doomed")
	s.kubectl("create configmap a -n doomed", "")
	s.kubectl("create configmap b -n doomed", "")
	s.Expect(s.tryKubectl("delete namespace doomed", "").stderr).To(ContainSubstring("`interlock approve namespace/doomed`"))

	s.Expect(s.alice.items("approve namespace/doomed")).To(ContainElements(HaveField("Spec.Object.Name", "a"), HaveField("Spec.Object.Name", "b")))
	s.Eventually(func() int { return s.tryKubectl("delete namespace doomed --wait=false", "").code }).Should(BeZero())
	s.Expect(s.alice.exits(exitFailed, "approve namespace/doomed").stderr).To(ContainSubstring("nothing to approve"))
}
