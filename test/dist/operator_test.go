package dist

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// The cluster has no kubelet, so these tests end where the operator's Pods exist. test/node runs them.

func TestInstallTheOperatorWithKubectl(t *testing.T) {
	u := newAdministrator(t)
	u.follow("kubectl apply --server-side")
	u.expectOperator()
	u.Expect(u.run("kubectl get jobs --all-namespaces --output name")).To(BeEmpty(), "the Job that uninstalls must not be in the manifest")

	// An upgrade applies it again, and many people leave out --server-side, which limits an object's size.
	u.follow("kubectl apply --server-side")
	u.run("kubectl apply -f install.yaml")
}

func TestInstallTheOperatorWithHelm(t *testing.T) {
	u := newAdministrator(t)
	u.follow("helm upgrade")
	u.expectOperator()
	u.Expect(u.run("helm get metadata interlock --namespace interlock-system")).
		To(ContainSubstring("\nVERSION: %s\nAPP_VERSION: %s\n", strings.TrimPrefix(*version, "v"), *version))
}

func newAdministrator(t *testing.T) *user {
	u := newUser(t)
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{Controllers: true})
	u.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cluster.Stop)
	u.env = append(u.env, "KUBECONFIG="+cluster.Kubeconfig)
	u.SetDefaultEventuallyTimeout(level.Timeout)
	u.Expect(os.Symlink(filepath.Join(u.checkout, "examples"), filepath.Join(u.dir, "examples"))).To(Succeed())
	return u
}

func (u *user) expectOperator() {
	u.t.Helper()
	output := func(script string) func() []string {
		return func() []string { return strings.Fields(u.run(script)) }
	}
	crds, err := os.ReadDir(filepath.Join(u.checkout, "charts", "interlock", "definitions"))
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(output("kubectl get crds --output name")()).To(HaveLen(len(crds)))
	u.Eventually(output(`kubectl get pods --namespace interlock-system --output 'jsonpath={.items[*].spec.containers[*].image}'`)).
		Should(ConsistOf(*image+":"+*version, *image+":"+*version))

	mayDelete := output("kubectl auth can-i delete configmaps --as system:serviceaccount:interlock-system:interlock || true")
	u.Expect(mayDelete()).To(ConsistOf("no"))
	u.follow("kubectl apply -f examples")
	u.Eventually(mayDelete).Should(ConsistOf("yes"))
}
