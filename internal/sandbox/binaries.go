package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

type program struct {
	name string
	// module is the directory of the module that pins pkg.
	module, pkg string
	// minutes is the build time on two cores, once the programs listed before it are built.
	minutes int
}

var programs = []program{
	{"etcd", controlPlaneModule, "go.etcd.io/etcd/server/v3", 1},
	{"kube-apiserver", controlPlaneModule, "k8s.io/kubernetes/cmd/kube-apiserver", 5},
	{"kube-controller-manager", controlPlaneModule, "k8s.io/kubernetes/cmd/kube-controller-manager", 2},
	{"kubectl", controlPlaneModule, "k8s.io/kubernetes/cmd/kubectl", 1},
	{"kube-scheduler", controlPlaneModule, "k8s.io/kubernetes/cmd/kube-scheduler", 1},
	{"kwok", controlPlaneModule, "sigs.k8s.io/kwok/cmd/kwok", 1},
	{"cluster-api", clusterAPIModule, clusterAPI + "/core", 3},
	{"clusterctl", clusterAPIModule, clusterAPI + "/cmd/clusterctl", 1},
	{"helm", "tools/helm", "helm.sh/helm/v4/cmd/helm", 2},
}

// Build builds ahead of time every program that a sandbox may need, and tells log of each.
func Build(ctx context.Context, log io.Writer) error {
	for _, p := range programs {
		if _, err := binary(ctx, log, p.name); err != nil {
			return err
		}
	}
	return nil
}

// binary returns the path of one of the programs, which it builds if it has to.
func binary(ctx context.Context, log io.Writer, name string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" && exists(filepath.Join(dir, name)) {
		return filepath.Abs(filepath.Join(dir, name))
	}
	p := programs[slices.IndexFunc(programs, func(p program) bool { return p.name == name })]
	dir, err := cacheDir(p.module)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	if exists(path) {
		return path, nil
	}

	// One lock for all programs of a module: built side by side, they would each compile what they share.
	unlock, err := lock(ctx, filepath.Join(dir, "lock"), func() {
		fmt.Fprintf(log, "Waiting for another process that is building the control plane in %s\n", dir)
	})
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(path) {
		return path, nil
	}
	if err := p.build(ctx, log, path); err != nil {
		return "", fmt.Errorf("building %s (or put a ready one in $KUBEBUILDER_ASSETS): %w", name, err)
	}
	return path, nil
}

func (p program) build(ctx context.Context, log io.Writer, path string) error {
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
	if p.module != controlPlaneModule {
		return strings.Join(flags, " "), nil
	}
	out, err := goCommand(ctx, controlPlaneModule, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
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

// cacheDir is named after the pinned versions, so that clones share it and a new pin gets a new one.
func cacheDir(module string) (string, error) {
	if errCheckout != nil {
		return "", errCheckout
	}
	pins, err := os.ReadFile(filepath.Join(checkout, module, "go.mod"))
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("choosing where to keep the control plane: %w", err)
	}
	return filepath.Join(cache, "interlock", fmt.Sprintf("%s-%s-%.6x", runtime.GOOS, runtime.GOARCH, sha256.Sum256(pins))), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
