package libvirt

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

func FuzzParametersStayWithinWhatTheDriverAllows(f *testing.F) {
	for _, raw := range []string{`{"image": "b", "network": "lab", "cpus": 4, "memoryMiB": 512, "diskGiB": 10}`, `{"image": "../a"}`, `{"cpus": -1}`, "null", ""} {
		f.Add([]byte(raw))
	}
	c := config{images: []string{"a", "b"}, networks: []string{"lab"}, max: size{CPUs: 4, MemoryMiB: 1024, DiskGiB: 10}}
	f.Fuzz(func(t *testing.T, raw []byte) {
		g := NewWithT(t)
		p, err := c.parameters(raw)
		if err != nil {
			g.Expect(err).To(MatchError(machine.ErrInvalid), "or the operator would try again for ever")
			return
		}
		g.Expect(p.Image).To(BeElementOf("a", "b"))
		g.Expect(p.Network).To(BeElementOf("", "lab"))
		g.Expect(p.CPUs).To(And(BeNumerically(">=", 1), BeNumerically("<=", 4)))
		g.Expect(p.MemoryMiB).To(And(BeNumerically(">=", minMemoryMiB), BeNumerically("<=", 1024)))
		g.Expect(p.DiskGiB).To(BeNumerically("<=", 10))
	})
}
