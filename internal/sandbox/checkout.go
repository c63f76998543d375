package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

const (
	// kubernetesModule pins the default Kubernetes and its etcd.
	kubernetesModule = "tools/kubernetes"
	// controlPlaneModule pins the newest Kubernetes, its etcd, and kwok. It also marks the root of the checkout.
	controlPlaneModule = "tools/controlplane"
)

// The checkout is found at start-up, before any test can change directory.
var checkout, errCheckout = findCheckout()

func findCheckout() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, controlPlaneModule, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("this needs Go and a clone of Interlock, and %s is not in one", start)
}

// goCommand runs go in a directory of the checkout and returns its standard output.
func goCommand(ctx context.Context, dir string, args ...string) ([]byte, error) {
	if errCheckout != nil {
		return nil, errCheckout
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = filepath.Join(checkout, dir)
	cmd.Env = append(cmd.Environ(), "GOWORK=off") // a workspace would override the pinned versions
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s, in %s: %w\n%s", cmd, cmd.Dir, err, &stderr)
	}
	return out, nil
}

// moduleDir returns where Go keeps the files of a dependency of one of the checkout's modules.
func moduleDir(ctx context.Context, module, dependency string) (string, error) {
	out, err := goCommand(ctx, module, "mod", "download", "-json", dependency)
	if err != nil {
		return "", err
	}
	var download struct{ Dir string }
	if err := json.Unmarshal(out, &download); err != nil {
		return "", fmt.Errorf("locating %s: %w", dependency, err)
	}
	return download.Dir, nil
}

var interlock = struct {
	sync.Mutex
	built map[string]bool
}{built: map[string]bool{}}

// Interlock builds ./cmd/interlock, once in each process, and returns the binary's path.
func Interlock(ctx context.Context) (string, error) {
	// The same file as `make build`, so that an unchanged program is not even linked again.
	return buildInterlock(ctx, "interlock")
}

func (c *Cluster) operatorBinary(ctx context.Context) (string, error) {
	if c.opts.Race {
		return buildInterlock(ctx, "interlock-race", "-race")
	}
	if c.opts.Operator != "" {
		return c.opts.Operator, nil
	}
	return c.interlockBinary(ctx)
}

func (c *Cluster) interlockBinary(ctx context.Context) (string, error) {
	if c.opts.Interlock != "" {
		return c.opts.Interlock, nil
	}
	return Interlock(ctx)
}

// noPlugins makes the program what the image has. With Go plugins, which kustomize could load, the linker must keep all code.
const noPlugins = "kustomize_disable_go_plugin_support"

func buildInterlock(ctx context.Context, name string, flags ...string) (string, error) {
	interlock.Lock()
	defer interlock.Unlock()
	if errCheckout != nil {
		return "", errCheckout
	}
	path := filepath.Join(checkout, "bin", name)
	if interlock.built[name] {
		return path, nil
	}
	unlock, err := lock(ctx, path+".lock", func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := goCommand(ctx, ".", slices.Concat([]string{"build", "-tags", noPlugins}, flags, []string{"-o", path, "./cmd/interlock"})...); err != nil {
		return "", err
	}
	interlock.built[name] = true
	return path, nil
}
