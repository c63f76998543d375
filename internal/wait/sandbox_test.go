package wait

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// The tests of the real binary share a cluster that has nothing of Interlock's. Those that disturb it are not parallel.
var (
	shared      *sandbox.Cluster
	startShared = sync.OnceValue(func() (err error) {
		shared, err = sandbox.Start(context.Background(), sandbox.Options{Pods: true})
		return err
	})
	defineWidget sync.Once
	stages       atomic.Int32
)

func TestMain(m *testing.M) {
	m.Run()
	if shared != nil {
		shared.Stop()
	}
}

// stage is a namespace of a test's own. Its kubectl is the administrator's, and its interlock the user's.
type stage struct {
	*WithT
	t         *testing.T
	namespace string
	user      *sandbox.Identity
}

func newStage(t *testing.T) stage {
	t.Helper()
	level.Require(t, level.E2E)
	if err := startShared(); err != nil {
		t.Fatal(err)
	}
	s := stage{NewWithT(t), t, fmt.Sprint("test-", stages.Add(1)), shared.Identity}
	s.SetDefaultEventuallyTimeout(level.Timeout)
	s.kubectl("create namespace " + s.namespace)
	defineWidget.Do(func() { s.define("Widget", true) })
	return s
}

func (s stage) kubectl(line string, stdin ...string) string {
	s.t.Helper()
	cmd := shared.Kubectl(context.Background(), append(strings.Fields(line), "-n", s.namespace)...) // also in cleanups
	cmd.Stdin = strings.NewReader(strings.Join(stdin, "\n---\n"))
	out, err := cmd.CombinedOutput()
	s.Expect(err).NotTo(HaveOccurred(), "kubectl %s\n%s", line, out)
	return string(out)
}

func (s stage) apply(manifests ...string) {
	s.t.Helper()
	s.kubectl("apply --server-side -f -", manifests...)
}

// define adds a kind of group example.com. It has no status subresource, so one write sets all of an object.
func (s stage) define(kind string, hasStatus bool) {
	s.t.Helper()
	const anything = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	plural, properties := strings.ToLower(kind)+"s", "spec: "+anything
	if hasStatus {
		properties += ", status: " + anything
	}
	s.apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: %s, plural: %[1]s},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%[3]s}}}}]}}`, plural, kind, properties))
	s.Eventually(func() error { return shared.Kubectl(s.t.Context(), "get", plural).Run() }).Should(Succeed())
}

const (
	ready   = `status: {conditions: [{type: Ready, status: "True"}]}`
	unready = `status: {conditions: [{type: Ready, status: "False", reason: Starting}]}`
)

func object(kind, name, fields string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: %s, metadata: {name: %s, labels: {app: shop}}, %s}", kind, name, fields)
}

func widget(name, fields string) string { return object("Widget", name, fields) }

// as returns the stage of a user whose only rights are rules, in its namespace.
func (s stage) as(name, rules string) stage {
	s.t.Helper()
	name = s.namespace + "-" + name
	s.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: [%s]}`, name, rules),
		fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
  roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, name))
	s.Eventually(func() string { return s.kubectl("auth can-i --list --as " + name) }).Should(ContainSubstring("example.com"))
	var err error
	s.user, err = shared.User(name)
	s.Expect(err).NotTo(HaveOccurred())
	return s
}

// process is interlock, running.
type process struct {
	stage
	cmd            *exec.Cmd
	stdout, stderr *gbytes.Buffer
}

func (s stage) start(line string, stdin ...string) process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute) // well before a wait would time out by itself
	s.t.Cleanup(cancel)
	p := process{s, s.user.Interlock(ctx, append(strings.Fields(line), "-n", s.namespace)...), gbytes.NewBuffer(), gbytes.NewBuffer()}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(strings.Join(stdin, "\n---\n")), p.stdout, p.stderr
	s.Expect(p.cmd.Start()).To(Succeed())
	return p
}

// says waits for the next match on standard error.
func (p process) says(pattern string) process {
	p.t.Helper()
	p.Eventually(p.stderr).Should(gbytes.Say(pattern))
	return p
}

func (p process) exits(code int) process {
	p.t.Helper()
	_ = p.cmd.Wait() // the code tells
	p.Expect(p.cmd.ProcessState.ExitCode()).To(Equal(code), "%s\n%s%s", p.cmd, p.stdout.Contents(), p.stderr.Contents())
	p.Expect(p.stderr.Close()).To(Succeed()) // so that says need not wait
	return p
}

func (p process) prints(pattern string) process {
	p.t.Helper()
	p.Expect(string(p.stdout.Contents())).To(MatchRegexp(pattern))
	return p
}

// states reads -o json as "NAME STATE".
func (p process) states() (states []string) {
	p.t.Helper()
	var list struct{ Items []Item }
	p.Expect(json.Unmarshal(p.stdout.Contents(), &list)).To(Succeed())
	for _, item := range list.Items {
		states = append(states, item.Name+" "+string(item.State))
	}
	return states
}
