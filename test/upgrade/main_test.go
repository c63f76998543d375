// Package upgrade stores every format with the last release, and finishes each with this checkout's build.
package upgrade

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

var release = flag.String("release", "", "the commit of the release to upgrade from; `make test-upgrade` gives it")

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	RunTests(m)
}

// buildRelease returns a checkout of the release, with its program as interlock.
func buildRelease(t *testing.T) string {
	if *release == "" {
		t.Skip("run `make test-upgrade`")
	}
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git -C ../.. archive "$0" | tar -x -C "$1"; go -C "$1" build -o interlock ./cmd/interlock`, *release, dir)
	output, err := build.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "building %s, which a shallow clone may lack:\n%s", *release, output)
	return dir
}

// installation is a cluster with the release's operator and roles, until upgrade is called.
type installation struct {
	*Scenario
	checkout string
	operator *sandbox.Operator
	// program is a link to the operator's program.
	program string
}

func install(t *testing.T, checkout string) *installation {
	g, i := NewWithT(t), &installation{checkout: checkout, program: filepath.Join(t.TempDir(), "interlock")}
	g.Expect(os.Symlink(filepath.Join(checkout, "interlock"), i.program)).To(Succeed())
	c, err := StartControlPlane(sandbox.Options{SimulatedPods: true, Operator: i.program})
	g.Expect(err).NotTo(HaveOccurred())
	i.Scenario = NewScenario(t, c, func() string { return i.operator.Log() })
	i.applyFiles("internal/operator/manifests/rbac.yaml", "examples/operator-rights.yaml")
	account, err := c.ServiceAccount(t.Context(), "interlock-system", "interlock")
	g.Expect(err).NotTo(HaveOccurred())
	i.operator, err = sandbox.NewOperator(account)
	g.Expect(err).NotTo(HaveOccurred())
	i.operator.WebhookURL = "https://" + i.operator.WebhookAddress
	g.Expect(i.operator.Start(t.Context())).To(Succeed())
	return i
}

// applyFiles takes paths in the release's checkout.
func (i *installation) applyFiles(paths ...string) {
	i.T.Helper()
	for _, path := range paths {
		i.Expect(i.Admin.Run(i.Kubectl, "", []string{"apply", "--server-side", "-f", filepath.Join(i.checkout, path)})).To(ExitZero())
	}
	i.Expect(i.AwaitAggregatedRoles(i.T.Context())).To(Succeed())
}

// released runs the release's command line as the administrator.
func (i *installation) released(args ...string) Result {
	return i.Admin.Run(func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(i.checkout, "interlock"), args...)
		cmd.Env = i.Env()
		return cmd
	}, "", append(args, "-n", "$NS"))
}

func (i *installation) upgrade() {
	i.T.Helper()
	ctx := i.T.Context()
	current, err := sandbox.Interlock(ctx)
	i.Expect(err).NotTo(HaveOccurred())
	i.operator.Kill()
	i.Expect(i.InstallOperatorRBAC(ctx)).Error().NotTo(HaveOccurred())
	i.Expect(os.Remove(i.program)).To(Succeed())
	i.Expect(os.Symlink(current, i.program)).To(Succeed())
	i.Expect(i.operator.Start(ctx)).To(Succeed())
}
