package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkFirstRun times `interlock demo` for someone who has micromamba, but no Go, no checkout and nothing cached.
func BenchmarkFirstRun(b *testing.B) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		b.Skip("micromamba is not on the PATH")
	}
	r, home, bin := &rig{b: b}, b.TempDir(), b.TempDir()
	interlock, err := sandbox.Interlock(b.Context())
	r.must(err)
	for _, name := range []string{"micromamba", "rm", "sleep"} {
		path, err := exec.LookPath(name)
		r.must(err)
		r.must(os.Symlink(path, filepath.Join(bin, name)))
	}

	demo := func() (time.Duration, string) {
		cmd := exec.CommandContext(b.Context(), interlock, "demo")
		cmd.Dir = home
		cmd.Env = append(os.Environ(), "PATH="+bin, "HOME="+home, "KUBEBUILDER_ASSETS=", sandbox.MirrorVariable+"=off",
			"XDG_CACHE_HOME="+filepath.Join(home, "cache"), "MAMBA_ROOT_PREFIX="+filepath.Join(home, "mamba"),
			"CONDA_PKGS_DIRS="+filepath.Join(home, "mamba", "pkgs"))
		start := time.Now()
		out, err := cmd.CombinedOutput()
		if err != nil {
			b.Fatalf("interlock demo: %v\n%s", err, out)
		}
		return time.Since(start), string(out)
	}
	first, out := demo()
	if !strings.Contains(out, "from conda-forge") {
		b.Fatalf("the demo installed nothing, so this was no first run:\n%s", out)
	}
	second, _ := demo()
	atMost(b, 120, first.Seconds(), "s", "seconds from an installed interlock to the end of its demo")
	b.Logf("a second run takes %.0f s", second.Seconds())
}
