// Package libvirt is the program interlock-libvirt: a machine driver whose instances are the domains of one host.
//
// All state is in libvirt. A domain is defined before its volumes are made and undefined after they are removed, so
// whatever a crash leaves can be found by its key, and then finished or deleted.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"k8s.io/utils/keymutex"

	"interlock.dev/interlock/pkg/machine"
)

// config is what the administrator chose.
type config struct {
	socket, uri, pool string
	images, networks  []string // the first of each is the default
	max               size
	emulate           bool
}

type driver struct {
	config
	dial func(context.Context) (net.Conn, error)
	keys keymutex.KeyMutex
}

func newDriver(c config) *driver {
	dial := func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", c.socket) }
	return &driver{c, dial, keymutex.NewHashed(64)}
}

// host is a connection to libvirtd.
type host struct {
	*virt.Libvirt
	close func()
}

// connect makes a connection for one call. So libvirtd may restart, and ctx can end a call that hangs.
func (d *driver) connect(ctx context.Context) (host, error) {
	conn, err := d.dial(ctx)
	if err != nil {
		return host{}, fmt.Errorf("reaching libvirtd (is it running, and is --socket right?): %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	client := virt.NewWithDialer(dialers.NewAlreadyConnected(conn))
	if err := client.ConnectToURI(virt.ConnectURI(d.uri)); err != nil {
		stop()
		conn.Close()
		return host{}, fmt.Errorf("opening %s: %w", d.uri, err)
	}
	return host{client, func() {
		_ = client.Disconnect() // only keeps libvirtd's log quiet
		stop()
		conn.Close()
	}}, nil
}

func (d *driver) lock(key string) (unlock func()) {
	d.keys.LockKey(key)
	return func() { _ = d.keys.UnlockKey(key) } // it never fails
}

func (d *driver) Get(ctx context.Context, query machine.Query) (machine.Instance, error) {
	h, err := d.connect(ctx)
	if err != nil {
		return machine.Instance{}, err
	}
	defer h.close()
	found, err := h.find(query)
	if err != nil {
		return machine.Instance{}, err
	}
	return h.instance(found)
}

func (d *driver) List(ctx context.Context) ([]machine.Instance, error) {
	h, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer h.close()
	domains, err := h.domains()
	if err != nil {
		return nil, err
	}
	var instances []machine.Instance
	for _, dom := range domains {
		switch instance, err := h.instance(dom); {
		case err == nil:
			instances = append(instances, instance)
		case !errors.Is(err, machine.ErrNotFound):
			return nil, err
		}
	}
	return instances, nil
}

func (d *driver) Delete(ctx context.Context, providerID string) error {
	h, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer h.close()
	dom, err := h.find(machine.Query{ProviderID: providerID})
	if err == nil {
		defer d.lock(dom.Key)()
		err = h.remove(dom)
	}
	if errors.Is(err, machine.ErrNotFound) {
		return nil
	}
	return err
}

func (h host) remove(dom domain) error {
	if dom.ours() {
		if err := h.enter(&dom, deleting); err != nil {
			return err
		}
	}
	// The operation is invalid for a domain that is off, and a transient domain goes with it.
	if err := h.DomainDestroy(dom.Domain); err != nil && !is(err, virt.ErrOperationInvalid, virt.ErrNoDomain) {
		return dom.failed("stopping", err)
	}
	if err := h.removeVolumes(dom); err != nil {
		return err
	}
	return dom.failed("undefining", h.DomainUndefineFlags(dom.Domain,
		virt.DomainUndefineManagedSave|virt.DomainUndefineSnapshotsMetadata|virt.DomainUndefineCheckpointsMetadata|virt.DomainUndefineKeepNvram))
}

func is(err error, codes ...virt.ErrorNumber) bool {
	cause, ok := errors.AsType[virt.Error](err)
	return ok && slices.Contains(codes, virt.ErrorNumber(cause.Code))
}
