package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestACertificateIsTrustedLongBeforeItIsServed(t *testing.T) {
	const lifetime = 100 * time.Hour
	g, now := NewWithT(t), time.Unix(0, 0)
	var ring keyring
	issued := 0
	for range 1000 {
		if ring.due(now, lifetime) {
			ring = append(ring[max(len(ring)-1, 0):], tls.Certificate{Leaf: &x509.Certificate{NotBefore: now, NotAfter: now.Add(lifetime)}})
			issued++
		}
		served := ring.serving(now, lifetime).Leaf
		g.Expect(served.NotAfter.Sub(now)).To(BeNumerically(">=", lifetime/4))
		if first := served.NotBefore.Unix() == 0; !first {
			g.Expect(now.Sub(served.NotBefore)).To(BeNumerically(">=", lifetime/5))
		}
		now = now.Add(time.Hour)
	}
	g.Expect(issued).To(Equal(20))
}
