package libvirt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/cert"

	"interlock.dev/interlock/pkg/machine"
	"interlock.dev/interlock/pkg/machine/machinetest"
)

var request = machine.Request{Key: `uid/<a b="c">&'é`, Machine: "shop/web.0", Bootstrap: []byte("#cloud-config\r\n\x00\xff")}

func TestAgainstLibvirtd(t *testing.T) {
	l := startLab(t)
	for _, tc := range []struct {
		name string
		run  func(*lab, *testing.T, Gomega)
	}{
		{"the program conforms", (*lab).conforms},
		{"a domain boots and keeps its identity", (*lab).boots},
		{"other domains keep their volumes", (*lab).adopts},
		{"a refusal makes nothing and a failed start can be deleted", (*lab).refuses},
		{"many machines share the pool at once", (*lab).sharesThePool},
		{"addresses come from leases", (*lab).hasAddresses},
		{"a crash in Create is finished or deleted", (*lab).crashesInCreate},
		{"a crash in Delete is finished", (*lab).crashesInDelete},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := NewWithT(t)
			defer l.clear(g)
			tc.run(l, t, g)
			l.expectEmpty(g)
		})
	}
}

func (l *lab) expectEmpty(g Gomega) {
	g.Expect(l.domains()).To(BeEmpty())
	g.Expect(l.files()).To(ConsistOf("base.img"))
}

func (l *lab) create(g Gomega, r machine.Request) domain {
	instance, err := newDriver(l.config).Create(context.Background(), r)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(instance).To(And(HaveField("State", machine.Running), HaveField("Key", r.Key), HaveField("Machine", r.Machine)))
	dom, err := l.find(machine.Query{ProviderID: instance.ProviderID})
	g.Expect(err).NotTo(HaveOccurred())
	return dom
}

func (l *lab) conforms(t *testing.T, g Gomega) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	args := []string{
		"--listen=127.0.0.1:0", "--socket", l.config.socket, "--uri", l.config.uri, "--pool=lab", "--image=base.img", "--emulate",
		"--secret-file", fileWith(t, secret+"\n"), "--tls-cert-file", fileWith(t, string(certificate)), "--tls-key-file", fileWith(t, string(key)),
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, exit := gbytes.NewBuffer(), make(chan int, 1)
	g.Expect(Main(ctx, append(args, "--image=typo.img"), log)).To(Equal(1))
	g.Expect(log).To(gbytes.Say("finding image typo.img in pool lab"))

	log = gbytes.NewBuffer()
	go func() { exit <- Main(ctx, args, log) }()
	g.Eventually(log, patience).Should(gbytes.Say(`serving qemu:///session on https://.*\n`))
	address := strings.Fields(string(log.Contents()))[3]
	roots, err := cert.NewPoolFromBytes(certificate)
	g.Expect(err).NotTo(HaveOccurred())
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	defer transport.CloseIdleConnections()
	stranger, err := machine.NewClient(address, &http.Client{Transport: transport}, "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(stranger.List(ctx)).Error().To(MatchError(ContainSubstring("401")))

	client, err := machine.NewClient(address, &http.Client{Transport: transport}, secret)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(machinetest.Check(ctx, client, machinetest.Options{
		Parameters: []byte(`{"cpus":1,"memoryMiB":32}`),
		Outage: func() func() {
			g.Expect(os.Rename(l.config.socket, l.config.socket+".away")).To(Succeed())
			return func() { g.Expect(os.Rename(l.config.socket+".away", l.config.socket)).To(Succeed()) }
		},
	})).To(Succeed())
	stop()
	g.Eventually(exit, patience).Should(Receive(BeZero()))
}

func (l *lab) boots(t *testing.T, g Gomega) {
	d, r := newDriver(l.config), request
	r.Parameters = []byte(`{"diskGiB":2}`)
	dom := l.create(g, r)

	console, err := d.connect(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	serial := gbytes.NewBuffer()
	go func() {
		defer console.close()
		_ = console.DomainOpenConsole(dom.Domain, nil, serial, 0) // until the domain stops
	}()
	g.Eventually(serial, patience).Should(gbytes.Say("OKOK"))

	seed := readSeed(t, l.download(g, dom.seedName()))
	g.Expect(seed["user-data"]).To(Equal(string(r.Bootstrap)))
	g.Expect(seed["meta-data"]).To(ContainSubstring(`"provider_id":"libvirt:///` + l.describe(g, dom.Domain).UUID + `"`))
	disk, err := l.pool.image(dom.diskName())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(disk.Capacity.Value).To(BeEquivalentTo(2 << 30))
	g.Expect(disk.BackingStore.Path).To(Equal(filepath.Join(l.pool.directory, "base.img")))
	g.Expect(os.Stat(filepath.Join(l.pool.directory, dom.seedName()))).To(HaveField("Mode()", os.FileMode(0o600)))

	g.Expect(l.DomainDestroy(dom.Domain)).To(Succeed())
	g.Expect(l.DomainRename(dom.Domain, virt.OptString{"renamed"}, 0)).Error().NotTo(HaveOccurred())
	stopped := machine.Instance{ProviderID: dom.providerID(), Key: r.Key, Machine: r.Machine, State: machine.Stopped, Message: "the domain is shut off"}
	r.Parameters = []byte(`{"image":"no longer allowed"}`)
	g.Expect(d.Create(t.Context(), r)).To(Equal(stopped))
	g.Expect(d.List(t.Context())).To(ConsistOf(stopped))
	d.pool = "another since"
	g.Expect(d.Delete(t.Context(), dom.providerID())).To(Succeed())
}

// adopts has the worst case: a clone that carries our record, and has our volumes attached.
func (l *lab) adopts(t *testing.T, g Gomega) {
	d, ours := newDriver(l.config), l.create(g, request)
	g.Expect(l.DomainDestroy(ours.Domain)).To(Succeed())
	clone := l.describe(g, ours.Domain)
	for _, transient := range []bool{false, true} {
		clone.Name, clone.UUID = "clone", uuid.NewString()
		if transient {
			clone.Metadata = nil
		}
		text, err := clone.Marshal()
		g.Expect(err).NotTo(HaveOccurred())
		want := machine.Instance{ProviderID: idPrefix + clone.UUID, State: machine.Running}
		if transient {
			_, err = l.DomainCreateXML(text, 0)
		} else {
			_, err = l.DomainDefineXML(text)
			want.State, want.Message = machine.Stopped, "the domain is shut off"
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(d.List(t.Context())).To(ConsistOf(want, HaveField("Key", request.Key)))
		g.Expect(d.Get(t.Context(), machine.Query{ProviderID: clone.UUID})).Error().To(MatchError(machine.ErrNotFound))

		g.Expect(d.Delete(t.Context(), want.ProviderID)).To(Succeed())
		g.Expect(d.Get(t.Context(), machine.Query{ProviderID: want.ProviderID})).Error().To(MatchError(machine.ErrNotFound))
		g.Expect(l.files()).To(ConsistOf("base.img", ours.diskName(), ours.seedName()))
	}
	g.Expect(d.Delete(t.Context(), ours.providerID())).To(Succeed())
}

func (l *lab) refuses(t *testing.T, g Gomega) {
	d, r := newDriver(l.config), request
	d.images, d.networks = []string{"base.img", "large.qcow2"}, []string{"missing"}
	large, err := l.pool.create(volumeOf("large.qcow2", "qcow2", 3<<29))
	g.Expect(err).NotTo(HaveOccurred())
	r.Parameters = []byte(`{"image":"large.qcow2","diskGiB":1}`)
	g.Expect(d.Create(t.Context(), r)).Error().To(And(MatchError(machine.ErrInvalid), MatchError(HaveSuffix("needs 2"))))
	g.Expect(l.domains()).To(BeEmpty())

	r.Parameters = []byte(`{"image":"large.qcow2"}`)
	g.Expect(d.Create(t.Context(), r)).Error().To(MatchError(MatchRegexp("starting domain web-0-.*missing")))
	instance, err := d.Get(t.Context(), machine.Query{Key: r.Key})
	g.Expect(instance, err).To(HaveField("State", machine.Pending))
	g.Expect(d.Delete(t.Context(), instance.ProviderID)).To(Succeed())
	g.Expect(l.StorageVolDelete(large, 0)).To(Succeed())
}

// libvirt rereads a pool after each upload, while other calls change it. The missing network spares us the boots.
func (l *lab) sharesThePool(t *testing.T, g Gomega) {
	d := newDriver(l.config)
	d.networks = []string{"missing"}
	var all errgroup.Group
	for i := range 16 {
		all.Go(func() error {
			key := strconv.Itoa(i)
			_, cause := d.Create(t.Context(), machine.Request{Key: key, Machine: "shop/web"})
			instance, err := d.Get(t.Context(), machine.Query{Key: key})
			if err != nil || instance.Message != "the domain is being started" {
				return fmt.Errorf("got %+v: %w", instance, errors.Join(cause, err))
			}
			return d.Delete(t.Context(), instance.ProviderID)
		})
	}
	g.Expect(all.Wait()).To(Succeed())
}

// An unprivileged libvirtd cannot start a network, but its mock hypervisor has a domain with a lease.
func (l *lab) hasAddresses(t *testing.T, g Gomega) {
	d := newDriver(l.config)
	d.uri = "test:///default"
	g.Expect(d.List(t.Context())).To(ConsistOf(HaveField("Addresses",
		ConsistOf(And(HaveField("Type", "InternalIP"), HaveField("Address", HavePrefix("192.168.")))))))
}
