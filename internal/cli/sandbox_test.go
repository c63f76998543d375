package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// The tests that need an operator share one, with its control plane. Those that disarm it are not parallel.
var (
	shared         *sandbox.Cluster
	sharedOperator *sandbox.Operator
	startShared    = sync.OnceValue(func() (err error) {
		if shared, err = sandbox.Start(context.Background(), sandbox.Options{Controllers: true}); err == nil {
			sharedOperator, err = shared.StartOperator(context.Background())
		}
		return err
	})
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard()) // a client complains if there is none
	m.Run()
	if shared != nil {
		shared.Stop()
	}
}

// terminal runs the real binaries for one user.
type terminal struct {
	*WithT
	t        *testing.T
	identity *sandbox.Identity
	// home, if set, is the namespace of the interlock commands that name none.
	home string
}

func newTerminal(t *testing.T, identity *sandbox.Identity) terminal {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(level.Timeout)
	g.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	return terminal{WithT: g, t: t, identity: identity}
}

func (u terminal) run(cmd *exec.Cmd, stdin string) result {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		u.Expect(err).NotTo(HaveOccurred())
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (u terminal) interlock(line string) result {
	u.t.Helper()
	if u.home != "" && !strings.Contains(line, " -n ") && !strings.HasPrefix(line, "__complete") {
		line += " -n " + u.home
	}
	return u.run(u.identity.Interlock(u.t.Context(), strings.Fields(line)...), "")
}

// exits runs interlock, and checks its exit code.
func (u terminal) exits(code int, line string) result {
	u.t.Helper()
	got := u.interlock(line)
	u.Expect(got.code).To(Equal(code), "interlock %s\n%s%s", line, got.stdout, got.stderr)
	return got
}

// items runs interlock with -o json.
func (u terminal) items(line string) []v1alpha1.HookRun {
	u.t.Helper()
	var list v1alpha1.HookRunList
	u.Expect(json.Unmarshal([]byte(u.exits(exitDone, line+" -o json").stdout), &list)).To(Succeed())
	return list.Items
}

func (u terminal) tryKubectl(line, stdin string) result {
	u.t.Helper()
	// Not the test's context, which has ended by the time of its cleanup.
	return u.run(u.identity.Kubectl(context.Background(), strings.Fields(line)...), stdin)
}

func (u terminal) kubectl(line, stdin string) {
	u.t.Helper()
	got := u.tryKubectl(line, stdin)
	u.Expect(got.code).To(BeZero(), "kubectl %s\n%s", line, got.stderr)
}

// stage is a namespace on the shared cluster, seen by its administrator.
// In it alice may only decide, and bob may do anything to objects but not decide.
type stage struct {
	terminal
	namespace  string
	alice, bob terminal
	// dir, if set, is where the examples of a page run.
	dir string
}

func newStage(t *testing.T, namespace string) stage {
	t.Helper()
	level.Require(t, level.E2E)
	if err := startShared(); err != nil {
		t.Fatal(err)
	}
	user := func(name string) terminal {
		identity, err := shared.User(name)
		if err != nil {
			t.Fatal(err)
		}
		return terminal{newTerminal(t, identity).WithT, t, identity, namespace}
	}
	s := stage{newTerminal(t, shared.Identity), namespace, user("alice"), user("bob"), ""}
	s.apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: users},
  roleRef: {kind: ClusterRole, name: interlock-user}, subjects: [{kind: User, name: alice}, {kind: User, name: bob}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: alice, namespace: NAMESPACE},
  roleRef: {kind: ClusterRole, name: interlock-approver}, subjects: [{kind: User, name: alice}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: bob, namespace: NAMESPACE},
  roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: User, name: bob}]}`)
	return s
}

func (s stage) apply(manifest string) {
	s.t.Helper()
	s.kubectl("apply --server-side -f -", strings.ReplaceAll(manifest, "NAMESPACE", s.namespace))
}

// guard makes the deletion of the namespace's objects of a kind wait for approvals.
func (s stage) guard(kind string, hooks ...string) {
	s.t.Helper()
	for _, name := range hooks {
		s.apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: %s},
  spec: {target: {kind: %s, namespace: NAMESPACE}, events: [BeforeDelete], approval: {}}}`, name, kind))
	}
	s.t.Cleanup(func() { s.kubectl("delete hooks "+strings.Join(hooks, " "), "") })
	s.awaitReady(hooks...)
}

func (s stage) awaitReady(hooks ...string) {
	s.t.Helper()
	s.kubectl("wait --for condition=Ready --timeout 1m hooks "+strings.Join(hooks, " "), "")
}

// hold makes a ConfigMap, has bob try to delete it, and returns the run that holds it.
func (s stage) hold(name string) string {
	s.t.Helper()
	s.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NAMESPACE, labels: {app: %[1]s}}}", name))
	return s.request(s.bob, "configmap/"+name)
}

func (s stage) request(user terminal, object string) string {
	s.t.Helper()
	got := user.tryKubectl("delete -n "+s.namespace+" "+object, "")
	s.Expect(got.stderr).To(ContainSubstring("TooManyRequests"))
	return s.await(object, v1alpha1.PhaseRunning).Name
}

// await returns the latest run of object, once it has a phase.
func (s stage) await(object string, phase v1alpha1.Phase) (run v1alpha1.HookRun) {
	s.t.Helper()
	s.Eventually(func() v1alpha1.Phase {
		if runs := s.items("runs -n " + s.namespace + " " + object); len(runs) > 0 {
			run = runs[len(runs)-1]
		}
		return run.Status.Phase
	}).Should(Equal(phase))
	return run
}
