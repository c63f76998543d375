// Package node runs Interlock on a real kubelet, in a Debian guest that the libvirt driver boots under emulation.
// Run it with `make test-node`, as root. No kubelet or container runtime runs on the host.
package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/harness"
)

var (
	enabled = flag.Bool("node", false, "run the test, which needs root, libvirt and QEMU")
	// guestDisk is set only in the process that runs the test.
	guestDisk = flag.String("guest-disk", "", "for internal use")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *guestDisk != "" {
		harness.RunTests(m)
	} else if *enabled {
		if err := runIsolated(); err != nil {
			log.Fatal(err)
		}
	}
}

// runIsolated fetches what the test needs, and then runs this program again in namespaces of its own. There it has no
// route to anything, its mounts hide the host's libvirt, and the kernel ends all its processes when it ends.
func runIsolated() error {
	if os.Geteuid() != 0 {
		return errors.New("the test makes namespaces and a network bridge, so run it as root")
	}
	if err := sandbox.Build(context.Background(), os.Stderr, "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm"); err != nil {
		return err
	}
	disk, err := buildGuest()
	if err != nil {
		return fmt.Errorf("building the guest; CONTRIBUTING.md lists the packages that this needs: %w", err)
	}
	// The first process of a PID namespace must collect orphans, as a shell does while it waits for its command.
	test := exec.Command("unshare", append([]string{
		"--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", `"$@"; exit $?`, "sh", os.Args[0], "-guest-disk", disk,
	}, os.Args[1:]...)...)
	test.Stdout, test.Stderr, test.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return test.Run()
}

// buildGuest returns the guest's disk, which is kept in the user's cache until a file that it is built from changes.
func buildGuest() (string, error) {
	sources := sha256.New()
	example, errExample := os.ReadFile("../../examples/hooks/backup-job.yaml") // it names an image of the guest
	fmt.Fprintf(sources, "%s %q", sandbox.KubernetesMinor, example)
	err := filepath.WalkDir("guest", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		fmt.Fprintf(sources, "%q %q", path, content)
		return err
	})
	cache, errCache := os.UserCacheDir()
	if err := errors.Join(errExample, err, errCache); err != nil {
		return "", err
	}
	disk := filepath.Join(cache, "interlock", fmt.Sprintf("guest-%.6x.raw", sources.Sum(nil)))
	if _, err := os.Stat(disk); err == nil {
		return disk, nil
	}
	log.Printf("Building %s, once only", disk)
	build := exec.Command("guest/build.sh", sandbox.KubernetesMinor, disk)
	build.Stdout, build.Stderr = os.Stdout, os.Stderr
	return disk, build.Run()
}
