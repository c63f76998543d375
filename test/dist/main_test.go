// Package dist installs Interlock from the files in dist/ and from git, by the commands in the manual.
package dist

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
)

var (
	version = flag.String("version", "", "the version of the release in dist/; `make test-dist` gives it")
	image   = flag.String("image", "", "the release's image repository")
)

// user has a shell in a directory outside the checkout, and a home directory with nothing in it.
type user struct {
	*WithT
	t                   *testing.T
	checkout, dir, home string
	env                 []string
	guide               doctest.Page
}

// newUser has downloaded the release's files. Its PATH has the sandbox's programs, and the places where the manual puts interlock.
func newUser(t *testing.T) *user {
	if *version == "" {
		t.Skip("run `make test-dist`")
	}
	u := &user{WithT: NewWithT(t), t: t, dir: t.TempDir(), home: t.TempDir(), guide: doctest.Read(t, "docs/guides/install.md")}
	var err error
	u.checkout, err = filepath.Abs("../..")
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(os.CopyFS(u.dir, os.DirFS(filepath.Join(u.checkout, "dist")))).To(Succeed())

	programs := t.TempDir()
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm"} {
		path, err := sandbox.Program(t.Context(), os.Stderr, name)
		u.Expect(err).NotTo(HaveOccurred())
		u.Expect(os.Symlink(path, filepath.Join(programs, name))).To(Succeed())
	}
	u.env = []string{
		"HOME=" + u.home, "KUBEBUILDER_ASSETS=" + programs, sandbox.MirrorVariable + "=off",
		"PATH=" + strings.Join([]string{u.home + "/.local/bin", u.home + "/go/bin", programs, os.Getenv("PATH")}, ":"),
	}
	return u
}

// run fails the test unless every line of the script succeeds, and returns its output.
func (u *user) run(script string, args ...string) string {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = u.dir, u.env
	output, err := cmd.CombinedOutput()
	u.Expect(err).NotTo(HaveOccurred(), "%s\n%s", script, output)
	return string(output)
}

// follow runs the guide's block of commands that begins so, changed for this system as the guide says.
func (u *user) follow(beginning string) string {
	u.t.Helper()
	script := strings.Join(u.guide.Script(beginning), "\n")
	if runtime.GOOS == "darwin" {
		script = strings.ReplaceAll(script, "sha256sum", "shasum -a 256")
	}
	return u.run(strings.ReplaceAll(script, "linux_amd64", runtime.GOOS+"_"+runtime.GOARCH))
}

func showTheVersion() OmegaMatcher { return ContainSubstring("interlock %s, ", *version) }

// runDemo relies on the demo, which checks each of its own steps.
func (u *user) runDemo() {
	u.t.Helper()
	u.Expect(u.follow("interlock demo")).To(ContainSubstring("approved hook sign-off"))
}
