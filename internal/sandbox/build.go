package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// build compiles the program from the versions that its module pins.
func (p program) build(ctx context.Context, log io.Writer, path string) error {
	if errCheckout != nil {
		return errCheckout
	}
	if err := onPath("go"); err != nil {
		return err
	}
	fmt.Fprintf(log, "Building %s, once only: about %d min on two cores, into %s\n", p.name, p.minutes, filepath.Dir(path))
	start := time.Now()
	ldflags, err := p.linkerFlags(ctx)
	if err != nil {
		return err
	}
	// No compiler flags, so that Go's build cache is shared with Interlock itself.
	// The rename keeps an interrupted build from passing for a finished one.
	if _, err := goCommand(ctx, p.module, "build", "-buildvcs=false", "-ldflags", ldflags, "-o", path+".tmp", p.pkg); err != nil {
		return err
	}
	fmt.Fprintf(log, "Built %s in %s\n", p.name, time.Since(start).Round(time.Second))
	return os.Rename(path+".tmp", path)
}

// linkerFlags stamps the Kubernetes version. The default, v0.0.0-master, is one that kubectl cannot parse.
func (p program) linkerFlags(ctx context.Context) (string, error) {
	flags := []string{"-s", "-w"}
	if !strings.HasPrefix(p.pkg, "k8s.io/kubernetes/") {
		return strings.Join(flags, " "), nil
	}
	out, err := goCommand(ctx, p.module, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return "", err
	}
	v, err := version.ParseSemantic(strings.TrimSpace(string(out)))
	if err != nil {
		return "", fmt.Errorf("reading the version of k8s.io/kubernetes: %w", err)
	}
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags = append(flags, fmt.Sprintf("-X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d -X %[1]s.gitCommit=",
			pkg, v, v.Major(), v.Minor()))
	}
	return strings.Join(flags, " "), nil
}

// pinsDigest changes whenever the versions that a module pins do.
func pinsDigest(module string) (string, error) {
	if errCheckout != nil {
		return "", errCheckout
	}
	pins, err := os.ReadFile(filepath.Join(checkout, module, "go.mod"))
	return fmt.Sprintf("%.6x", sha256.Sum256(pins)), err
}
