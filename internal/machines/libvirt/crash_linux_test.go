package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

// fuse is a connection that breaks after some messages. To libvirtd, the driver has died.
type fuse struct {
	net.Conn
	left atomic.Int32
}

func (f *fuse) Write(message []byte) (int, error) {
	if f.left.Add(-1) < 0 {
		f.Close()
	}
	return f.Conn.Write(message)
}

func (l *lab) dyingAfter(messages int32) *driver {
	d := newDriver(l.config)
	dial := d.dial
	d.dial = func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		f := &fuse{Conn: conn}
		f.left.Store(messages)
		return f, err
	}
	return d
}

// stage sums up what there is of the one instance.
func (l *lab) stage(g Gomega) (domain, string) {
	dom, err := l.find(machine.Query{Key: request.Key})
	if errors.Is(err, machine.ErrNotFound) {
		l.expectEmpty(g)
		return dom, "nothing"
	}
	instance, err := l.instance(dom)
	g.Expect(err).NotTo(HaveOccurred())
	active, err := l.DomainIsActive(dom.Domain)
	g.Expect(err).NotTo(HaveOccurred())
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(l.pool.directory, name))
		return err == nil
	}
	return dom, fmt.Sprintf("%s active=%d disk=%t seed=%t", instance.State, active, has(dom.diskName()), has(dom.seedName()))
}

func (l *lab) crashesInCreate(t *testing.T, g Gomega) {
	d, retried := newDriver(l.config), map[string]bool{}
	for messages := int32(0); ; messages++ {
		crash := func() (domain, string) {
			_, err := l.dyingAfter(messages).Create(t.Context(), request)
			g.Expect(err).To(Or(Succeed(), Not(MatchError(machine.ErrInvalid))))
			return l.stage(g)
		}
		dom, stage := crash()
		if stage == "nothing" {
			continue
		}
		g.Expect(d.Delete(t.Context(), dom.providerID())).To(Succeed(), stage)
		l.expectEmpty(g)
		if retried[stage] {
			continue
		}
		retried[stage] = true
		dom, _ = crash()
		g.Expect(l.create(g, request)).To(And(HaveField("UUID", dom.UUID), HaveField("Phase", finished)), stage)
		g.Expect(l.files()).To(HaveLen(3))
		g.Expect(readSeed(t, l.download(g, dom.seedName()))).To(HaveKeyWithValue("user-data", string(request.Bootstrap)), stage)
		g.Expect(d.Delete(t.Context(), dom.providerID())).To(Succeed())
		if stage == "Running active=1 disk=true seed=true" {
			break
		}
	}
	g.Expect(retried).To(HaveLen(5), "a domain, then its disk, its seed, started, and known to have")
}

// crashesInDelete lets each attempt get one message further.
func (l *lab) crashesInDelete(t *testing.T, g Gomega) {
	id, stages := l.create(g, request).providerID(), map[string]bool{}
	for messages := int32(0); !stages["nothing"]; messages++ {
		g.Expect(messages).To(BeNumerically("<", 100))
		_, err := l.dyingAfter(messages).Get(t.Context(), machine.Query{ProviderID: id})
		g.Expect(errors.Is(err, machine.ErrNotFound)).To(BeFalse())
		if listed, err := l.dyingAfter(messages).List(t.Context()); err == nil {
			g.Expect(listed).To(HaveLen(1))
		}
		err = l.dyingAfter(messages).Delete(t.Context(), id)
		_, stage := l.stage(g)
		g.Expect(err == nil).To(Equal(stage == "nothing"), "%s: %v", stage, err)
		stages[stage] = true
	}
	g.Expect(stages).To(And(HaveKey("Deleting active=1 disk=true seed=true"), HaveKey("Deleting active=0 disk=true seed=false")))
}
