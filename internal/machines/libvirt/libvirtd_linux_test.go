package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
	"libvirt.org/go/libvirtxml"
)

const (
	nobody   = 65534
	patience = 2 * time.Minute
)

// bootSector writes "OK" to the serial port at each tick of the timer.
func bootSector() []byte {
	disk := make([]byte, 1<<20)
	copy(disk, []byte{
		0xba, 0xf8, 0x03, // mov dx, 0x3f8
		0xb0, 'O', 0xee, // mov al, 'O'; out dx, al
		0xb0, 'K', 0xee,
		0xfb, 0xf4, // sti; hlt
		0xeb, 0xf3, // jmp to the start
	})
	copy(disk[510:], []byte{0x55, 0xaa})
	return disk
}

// lab is a libvirtd of our own, with a pool that has the image base.img.
type lab struct {
	host
	config config
	pool   pool
}

func startLab(t *testing.T) *lab {
	if os.Getenv("INTERLOCK_TEST_LIBVIRT") == "" {
		t.Skip("needs libvirtd and QEMU: run make test-libvirt")
	}
	g := NewWithT(t)
	dir, err := os.MkdirTemp("", "lv") // short, since the paths of sockets are
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(os.RemoveAll(dir)).To(Succeed()) })
	in := func(path string) string { return filepath.Join(dir, path) }
	g.Expect(os.Mkdir(in("libvirt"), 0o700)).To(Succeed())
	g.Expect(os.Mkdir(in("pool"), 0o700)).To(Succeed())
	// Or libvirtd starts a virtlogd that outlives it.
	g.Expect(os.WriteFile(in("libvirt/qemu.conf"), []byte("stdio_handler = \"file\"\n"), 0o644)).To(Succeed())

	program, _ := exec.LookPath("libvirtd")
	daemon := exec.Command(cmp.Or(program, "/usr/sbin/libvirtd"))
	daemon.Env = []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "XDG_CONFIG_HOME=" + dir, "XDG_CACHE_HOME=" + in("cache"), "XDG_RUNTIME_DIR=" + in("run"),
		"DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + in("no-bus"), "DBUS_SESSION_BUS_ADDRESS=unix:path=" + in("no-bus"),
	}
	daemon.Dir, daemon.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if os.Geteuid() == 0 {
		daemon.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		for _, path := range []string{"", "libvirt", "pool"} {
			g.Expect(os.Chown(in(path), nobody, nobody)).To(Succeed())
		}
	}
	var log bytes.Buffer
	daemon.Stderr, daemon.WaitDelay = &log, time.Second
	g.Expect(daemon.Start()).To(Succeed(), "install libvirt-daemon, libvirt-daemon-driver-qemu, qemu-system-x86 and qemu-utils")
	reaped := reapUntil(g, daemon.Process.Pid)
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		<-reaped
		_ = daemon.Wait()
		if t.Failed() {
			t.Logf("libvirtd said:\n%s", &log)
		}
	})

	l := &lab{config: config{
		socket: in("run/libvirt/libvirt-sock"), uri: "qemu:///session", pool: "lab", images: []string{"base.img"},
		max: size{CPUs: 1, MemoryMiB: 32, DiskGiB: 2}, emulate: true,
	}}
	g.Eventually(func() (err error) {
		l.host, err = newDriver(l.config).connect(context.Background())
		return err
	}, patience).Should(Succeed())
	t.Cleanup(func() {
		l.clear(g) // QEMU would outlive libvirtd
		l.close()
	})
	text, err := (&libvirtxml.StoragePool{Type: "dir", Name: "lab", Target: &libvirtxml.StoragePoolTarget{Path: in("pool")}}).Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(l.StoragePoolCreateXML(text, 0)).Error().NotTo(HaveOccurred())
	l.pool, err = l.openPool("lab")
	g.Expect(err).NotTo(HaveOccurred())
	// Behind libvirt's back, as administrators do it.
	g.Expect(os.WriteFile(in("pool/base.img"), bootSector(), 0o644)).To(Succeed())
	return l
}

// reapUntil collects orphans until pid exits. libvirtd waits until a stopped QEMU is collected, and a container's
// first process does that late or never.
func reapUntil(g Gomega, pid int) <-chan struct{} {
	g.Expect(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)).To(Succeed())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			if exited, err := unix.Wait4(-1, nil, 0, nil); exited == pid || errors.Is(err, unix.ECHILD) {
				return
			}
		}
	}()
	return done
}

func (l *lab) clear(g Gomega) {
	domains, _, err := l.ConnectListAllDomains(1, 0)
	g.Expect(err).NotTo(HaveOccurred())
	for _, dom := range domains {
		_ = l.DomainDestroy(dom)
		_ = l.DomainUndefine(dom)
	}
}

// files are what is really in the pool.
func (l *lab) files() ([]string, error) {
	paths, err := filepath.Glob(l.pool.directory + "/*")
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	return paths, err
}

func (l *lab) download(g Gomega, name string) []byte {
	volume, err := l.StorageVolLookupByName(l.pool.ref, name)
	g.Expect(err).NotTo(HaveOccurred())
	var content bytes.Buffer
	g.Expect(l.StorageVolDownload(volume, &content, 0, 0, 0)).To(Succeed())
	return content.Bytes()
}

func (l *lab) describe(g Gomega, dom virt.Domain) (described libvirtxml.Domain) {
	text, err := l.DomainGetXMLDesc(dom, virt.DomainXMLInactive)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(described.Unmarshal(text)).To(Succeed())
	return described
}
