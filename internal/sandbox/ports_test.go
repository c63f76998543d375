package sandbox

import (
	"net"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAReservedAddressIsFreeButNotGivenTwice(t *testing.T) {
	g, seen := NewWithT(t), map[string]bool{}
	for range 500 { // enough that some would repeat by chance
		c := &Cluster{}
		address, err := c.ReserveAddress()
		g.Expect(err).NotTo(HaveOccurred())
		defer c.reservations[0].Close()
		g.Expect(seen[address]).To(BeFalse())
		seen[address] = true
		l, err := net.Listen("tcp", address)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(l.Close()).To(Succeed())
	}
}
