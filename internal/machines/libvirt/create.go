package libvirt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"interlock.dev/interlock/pkg/machine"
)

func (d *driver) Create(ctx context.Context, request machine.Request) (machine.Instance, error) {
	if err := checkRequest(request); err != nil {
		return machine.Instance{}, err
	}
	defer d.lock(request.Key)()
	h, err := d.connect(ctx)
	if err != nil {
		return machine.Instance{}, err
	}
	defer h.close()

	dom, err := h.find(machine.Query{Key: request.Key})
	if errors.Is(err, machine.ErrNotFound) {
		// The name follows from the key, so libvirt refuses a second domain even to another process.
		digest := sha256.Sum256([]byte(request.Key))
		dom.Name, dom.UUID = nameOf(request.Machine, digest[:6]), virt.UUID(uuid.New())
		dom.Phase, err = preparing, nil
	}
	if err == nil && dom.Phase == preparing {
		err = d.prepare(h, &dom, request)
	}
	if err == nil && dom.Phase == starting {
		err = h.start(&dom)
	}
	if err != nil {
		return machine.Instance{}, err
	}
	return h.instance(dom)
}

// prepare starts over each time: a volume that is there may be half written.
func (d *driver) prepare(h host, dom *domain, request machine.Request) error {
	want, err := d.parameters(request.Parameters)
	if err != nil {
		return err
	}
	pool, err := h.openPool(d.pool)
	if err != nil {
		return err
	}
	disk, err := pool.overlay(dom.diskName(), want)
	if err != nil {
		return err
	}
	seed, err := seedImage(*dom, request)
	if err != nil {
		return fmt.Errorf("making the cloud-init seed: %w", err)
	}
	if err := h.removeVolumes(*dom); err != nil {
		return err
	}
	dom.record = record{Owner: dom.id(), Key: request.Key, Machine: request.Machine, Pool: d.pool, Phase: preparing}
	text, err := definition(*dom, want, pool.directory, d.emulate).Marshal()
	if err == nil {
		_, err = h.DomainDefineXML(text)
	}
	if err != nil {
		return dom.failed("defining", err)
	}
	if _, err := pool.create(disk); err != nil {
		return err
	}
	if err := pool.upload(dom.seedName(), seed); err != nil {
		return err
	}
	return h.enter(dom, starting)
}

func (h host) start(dom *domain) error {
	if err := h.DomainSetAutostart(dom.Domain, 1); err != nil {
		return dom.failed("setting autostart on", err)
	}
	active, err := h.DomainIsActive(dom.Domain)
	if err == nil && active == 0 {
		err = h.DomainCreate(dom.Domain)
	}
	if err != nil {
		return dom.failed("starting", err)
	}
	return h.enter(dom, finished)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf gives a DNS label that people can tie to the machine.
func nameOf(machineName string, suffix []byte) string {
	name := notInLabel.ReplaceAllString(machineName[strings.LastIndex(machineName, "/")+1:], "-")
	return strings.TrimLeft(fmt.Sprintf("%s-%x", name[:min(len(name), 50)], suffix), "-")
}
