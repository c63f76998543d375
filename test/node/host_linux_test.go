package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/level"
)

// The addresses of the test's network. The guest's files have some of them too.
const (
	hostAddress       = "192.168.77.1"
	guestAddress      = "192.168.77.2"
	subscriberAddress = "10.96.0.80"
)

// libvirt's DNS server stands in for the cluster's, and knows the one Service that the operator calls.
const network = `<network><name>lab</name><forward mode="open"/><bridge name="lab0" stp="off"/>
	<dns><host ip="` + subscriberAddress + `"><hostname>inventory.shop.svc.cluster.local</hostname></host></dns>
	<ip address="` + hostAddress + `" prefix="24"><dhcp><range start="` + guestAddress + `" end="` + guestAddress + `"/></dhcp></ip>
</network>`

// qemuConf keeps libvirtd from making cgroups, and from needing any other daemon.
const qemuConf = `
cgroup_controllers = []
namespaces = []
security_driver = "none"
stdio_handler = "file"
user = "root"
group = "root"
`

// host runs programs in the test's namespaces.
type host struct {
	*WithT
	t *testing.T
	// dir has the storage pool, and the log of each program.
	dir string
}

// startHost runs a libvirtd with the network lab, and with a pool that has the guest's disk.
func startHost(t *testing.T) host {
	h := host{NewWithT(t), t, t.TempDir()}
	h.run("ip link set lo up")
	// A new sysfs shows this namespace's interfaces, and hides the host's cgroups from libvirtd.
	h.run("mount -t sysfs sysfs /sys")
	for _, dir := range []string{"/run", "/etc/libvirt", "/var/lib", "/var/log", "/var/cache"} {
		h.run("mount -t tmpfs tmpfs " + dir)
	}
	// Debian's libvirtd does not start without this user, whom only its package for systemd adds.
	h.run("mount --bind " + h.write("passwd", "root:x:0:0::/root:/bin/sh\nlibvirt-qemu:x:65534:65534::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n") + " /etc/passwd")
	h.run("mount --bind " + h.write("group", "root:x:0:\nlibvirt-qemu:x:65534:\n") + " /etc/group")
	h.Expect(os.WriteFile("/etc/libvirt/qemu.conf", []byte(qemuConf), 0o600)).To(Succeed())
	h.start("libvirtd")
	h.Eventually(func() error { return exec.Command("virsh", "version").Run() }, 4*level.Timeout).Should(Succeed()) // it first asks QEMU what it can do

	h.run("virsh net-create " + h.write("network.xml", network))
	for _, cluster := range []string{"10.96.0.0/16", "10.244.0.0/24"} { // Services and Pods
		h.run("ip route add " + cluster + " via " + guestAddress)
	}
	h.Expect(os.Mkdir(h.path("pool"), 0o700)).To(Succeed())
	h.run("mount -t tmpfs tmpfs " + h.path("pool")) // or the guest waits for the host's disk at each sync
	t.Cleanup(func() { h.run("umount --lazy " + h.path("pool")) })
	h.run("cp --sparse=always " + *guestDisk + " " + h.path("pool/debian.raw"))
	h.run("virsh pool-create-as default dir --target " + h.path("pool"))
	return h
}

func (h host) path(name string) string { return filepath.Join(h.dir, name) }

// write returns the path of a new file.
func (h host) write(name, content string) string {
	h.t.Helper()
	h.Expect(os.WriteFile(h.path(name), []byte(content), 0o600)).To(Succeed())
	return h.path(name)
}

// run splits line at spaces, and returns the command's output.
func (h host) run(line string) string {
	h.t.Helper()
	words := strings.Fields(line)
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return strings.TrimSpace(string(output))
}

// start runs a server until the test ends, and shows its output if the test fails.
func (h host) start(line string) {
	h.t.Helper()
	words := strings.Fields(line)
	log, err := os.Create(h.path(filepath.Base(words[0]) + ".log"))
	h.Expect(err).NotTo(HaveOccurred())
	server := exec.CommandContext(h.t.Context(), words[0], words[1:]...)
	server.Stdout, server.Stderr = log, log
	h.Expect(server.Start()).To(Succeed())
	h.t.Cleanup(func() {
		_ = server.Wait() // it was killed
		_ = log.Close()
		if output, _ := os.ReadFile(log.Name()); h.t.Failed() {
			h.t.Logf("%s said:\n%s", words[0], output)
		}
	})
}
