package libvirt

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"libvirt.org/go/libvirtxml"

	"interlock.dev/interlock/pkg/machine"
)

var allowed = config{images: []string{"debian.qcow2", "other.img"}, networks: []string{"default", "lan"}, max: size{8, 16384, 200}}

func TestParameters(t *testing.T) {
	g := NewWithT(t)
	defaults := parameters{"debian.qcow2", "default", size{2, 2048, 0}}
	for raw, want := range map[string]parameters{
		``:               defaults,
		`null`:           defaults,
		`{}`:             defaults,
		`{"network":""}`: {"debian.qcow2", "", defaults.size},
		`{"image":"other.img","network":"lan","cpus":8,"memoryMiB":16384,"diskGiB":200}`: {"other.img", "lan", allowed.max},
	} {
		g.Expect(allowed.parameters([]byte(raw))).To(Equal(want), raw)
	}
	for raw, want := range map[string]string{
		`{"cpu":1}`:                      `unknown field "cpu"`,
		`{"CPUs":1}`:                     `unknown field "CPUs"`,
		`{"cpus":1,"cpus":2}`:            `duplicate field "cpus"`,
		`{"memoryMiB":"2Gi"}`:            "memoryMiB of type uint",
		`{"cpus":1.5}`:                   "cpus of type uint",
		`{"cpus":-1}`:                    "cpus of type uint",
		`[]`:                             "cannot unmarshal array",
		`{"cpus":0}`:                     "from 1 to 8",
		`{"cpus":9}`:                     "from 1 to 8",
		`{"memoryMiB":2}`:                "from 16 to 16384",
		`{"memoryMiB":16385}`:            "from 16 to 16384",
		`{"diskGiB":201}`:                "at most 200",
		`{"image":"/srv/debian.qcow2"}`:  "the driver has: debian.qcow2, other.img",
		`{"image":"../debian.qcow2"}`:    "not allowed",
		`{"image":""}`:                   "not allowed",
		`{"network":"default'/><disk>"}`: "the driver has: default, lan",
		strings.Repeat(" ", 4097):        "the limit is 4096",
	} {
		g.Expect(allowed.parameters([]byte(raw))).Error().To(And(MatchError(machine.ErrInvalid), MatchError(ContainSubstring(want))), raw)
	}
}

func TestRequestsThatCannotBeKeptAreRefusedAtOnce(t *testing.T) {
	for _, r := range []machine.Request{
		{Key: "k"},
		{Key: "k\x00", Machine: "a/b"},
		{Key: "k\xff", Machine: "a/b"},
		{Key: strings.Repeat("k", 513), Machine: "a/b"},
		{Key: "k", Machine: "a/b", Bootstrap: make([]byte, 1<<20+1)},
	} {
		NewWithT(t).Expect(newDriver(allowed).Create(t.Context(), r)).Error().To(MatchError(machine.ErrInvalid))
	}
}

func TestNamesAreDNSLabels(t *testing.T) {
	for name, want := range map[string]string{
		"shop/web-0":                       "web-0-ab",
		"shop/a.b<c>":                      "a-b-c--ab",
		"shop/":                            "ab",
		"shop/" + strings.Repeat("x", 253): strings.Repeat("x", 50) + "-ab",
	} {
		NewWithT(t).Expect(nameOf(name, []byte{0xab})).To(Equal(want))
	}
}

func TestTheDefinitionHasWhatWasAskedFor(t *testing.T) {
	g := NewWithT(t)
	dom := domain{record: record{Key: `"/></metadata><devices><disk/></devices>`}}
	text, err := definition(dom, parameters{Network: "lan", size: size{3, 512, 0}}, "/pool", false).Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	var got libvirtxml.Domain
	g.Expect(got.Unmarshal(text)).To(Succeed())
	g.Expect(got).To(And(HaveField("Type", "kvm"), HaveField("VCPU.Value", uint(3)), HaveField("Memory.Value", uint(512))))
	g.Expect(got.Devices.Disks).To(HaveExactElements(HaveField("ReadOnly", BeNil()), HaveField("ReadOnly", Not(BeNil()))))
	g.Expect(got.Devices.Interfaces).To(ConsistOf(HaveField("Source.Network.Network", "lan")))
}

func TestDescribe(t *testing.T) {
	g := NewWithT(t)
	d := newDriver(allowed)
	g.Expect(d.Describe(t.Context(), nil)).To(Equal(machine.Description{Capacity: map[string]string{"cpu": "2", "memory": "2048Mi"}, Architecture: "amd64"}))
	g.Expect(d.Describe(t.Context(), []byte(`{"cpus":4,"memoryMiB":512}`))).To(HaveField("Capacity", map[string]string{"cpu": "4", "memory": "512Mi"}))
	g.Expect(d.Describe(t.Context(), []byte(`{"cpus":9}`))).Error().To(MatchError(machine.ErrInvalid))
}
