package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A release is a set of programs that their makers publish ready to run.
type release struct {
	// name is that of its directory in the cache.
	name string
	// conda has the packages of conda-forge that hold its programs.
	conda []string
	// download says where a program's official build for a platform is, if there is one.
	download func(program, goos, goarch string) (download, bool)
}

// The default is a Kubernetes that can be had ready to run. kubernetesModule pins the same versions.
const (
	KubernetesMinor   = "1.34"
	kubernetesVersion = "v" + KubernetesMinor + ".3"
	etcdVersion       = "v3.6.4"
	helmVersion       = "v4.3.0"
	helm3Version      = "v3.19.0"
)

var (
	kubernetesRelease = &release{
		"kubernetes-" + KubernetesMinor,
		[]string{"kubernetes-server=" + KubernetesMinor, "kubernetes-client=" + KubernetesMinor},
		kubernetesDownload,
	}
	etcdRelease  = &release{"etcd-3", []string{"etcd>=3.4.16,<3.7"}, etcdDownload}
	helmRelease  = &release{"helm-4", []string{"kubernetes-helm=4"}, helmDownload(helmVersion)}
	helm3Release = &release{"helm-3", []string{"kubernetes-helm=3"}, helmDownload(helm3Version)}
)

type program struct {
	name string
	// release is nil if only a build gives the program.
	release *release
	// module is the directory of the module that pins pkg. It is empty if the program is never built.
	module, pkg string
	// minutes is the build time on two cores, once the programs listed before it are built.
	minutes int
}

var programs = []program{
	{"etcd", etcdRelease, kubernetesModule, "go.etcd.io/etcd/server/v3", 1},
	{"kube-apiserver", kubernetesRelease, kubernetesModule, "k8s.io/kubernetes/cmd/kube-apiserver", 5},
	{"kube-controller-manager", kubernetesRelease, kubernetesModule, "k8s.io/kubernetes/cmd/kube-controller-manager", 2},
	{"kubectl", kubernetesRelease, kubernetesModule, "k8s.io/kubernetes/cmd/kubectl", 1},
	{"kube-scheduler", kubernetesRelease, kubernetesModule, "k8s.io/kubernetes/cmd/kube-scheduler", 1},
	{"kwok", nil, controlPlaneModule, "sigs.k8s.io/kwok/cmd/kwok", 2},
	{"cluster-api", nil, clusterAPIModule, clusterAPI + "/core", 3},
	{"clusterctl", nil, clusterAPIModule, clusterAPI + "/cmd/clusterctl", 1},
	{"helm", helmRelease, "tools/helm", "helm.sh/helm/v4/cmd/helm", 2},
	{"helm3", helm3Release, "", "", 0},
	{"kustomize-controller", nil, fluxModule, kustomizeController, 3},
}

// file is the program's name in its release.
func (p program) file() string { return strings.TrimSuffix(p.name, "3") }

// Build gets the named programs ahead of time, or all that a sandbox may need, and tells log of each.
func Build(ctx context.Context, log io.Writer, names ...string) error {
	for _, p := range programs {
		if len(names) > 0 && !slices.Contains(names, p.name) {
			continue
		}
		if _, err := Program(ctx, log, p.name); err != nil {
			return err
		}
	}
	return nil
}

// BuildFrom builds the named programs at the versions that another module under tools/ pins, and returns a directory
// for KUBEBUILDER_ASSETS.
func BuildFrom(ctx context.Context, log io.Writer, module string, names ...string) (string, error) {
	for _, p := range programs {
		if slices.Contains(names, p.name) {
			p.release, p.module = nil, module
			if _, err := p.get(ctx, log); err != nil {
				return "", err
			}
		}
	}
	return program{module: module}.cacheDir()
}

// Program returns the path of one of the programs, which it gets if it has to.
func Program(ctx context.Context, log io.Writer, name string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" && exists(filepath.Join(dir, name)) {
		return filepath.Abs(filepath.Join(dir, name))
	}
	return programs[slices.IndexFunc(programs, func(p program) bool { return p.name == name })].get(ctx, log)
}

// get returns the program's path in the cache. If it is not there, the first source that can puts it there.
func (p program) get(ctx context.Context, log io.Writer) (string, error) {
	dir, err := p.cacheDir()
	if err != nil {
		return "", fmt.Errorf("getting %s: %w", p.name, err)
	}
	path := filepath.Join(dir, p.name)
	if exists(path) {
		return path, nil
	}

	// One lock for the directory: side by side, its programs would each fetch or compile what they share.
	unlock, err := lock(ctx, filepath.Join(dir, "lock"), func() {
		fmt.Fprintf(log, "Waiting for another process that is putting programs in %s\n", dir)
	})
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(path) {
		return path, nil
	}

	var failures []string
	sources := p.sources()
	for i, s := range sources {
		err := s.get(ctx, log, path)
		if err == nil {
			return path, nil
		}
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		failures = append(failures, fmt.Sprintf("%s: %v", s.name, err))
		if _, skipped := errors.AsType[unavailable](err); !skipped && i < len(sources)-1 {
			fmt.Fprintf(log, "Could not get %s from %s: %v\n", p.name, s.name, err)
		}
	}
	return "", fmt.Errorf("no source has %s; mend one of these, or put the program in $KUBEBUILDER_ASSETS:\n  %s", p.name, strings.Join(failures, "\n  "))
}

type source struct {
	name string
	// get puts the whole program at path, or nothing.
	get func(ctx context.Context, log io.Writer, path string) error
}

// unavailable is why a source was not even tried.
type unavailable string

func (u unavailable) Error() string { return string(u) }

// sources are in the order of their cost.
func (p program) sources() []source {
	build := source{"a build", p.build}
	if p.release == nil {
		return []source{build}
	}
	ready := []source{{"conda-forge", p.install}, {"the official download", p.download}}
	if p.module == "" {
		return ready
	}
	return append(ready, build)
}

// cacheDir is named after the release, or else the pinned versions, so that clones share it and a new version gets a new one.
func (p program) cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("choosing where to keep the control plane: %w", err)
	}
	prefix := filepath.Join(cache, "interlock", runtime.GOOS+"-"+runtime.GOARCH+"-")
	if p.release != nil {
		return prefix + p.release.name, nil
	}
	pins, err := pinsDigest(p.module)
	return prefix + pins, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func onPath(name string) error {
	if _, err := exec.LookPath(name); err != nil {
		return unavailable(name + " is not on the PATH")
	}
	return nil
}
