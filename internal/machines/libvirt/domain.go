package libvirt

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"interlock.dev/interlock/pkg/machine"
)

const (
	idPrefix        = "libvirt:///"
	recordPrefix    = "interlock"
	recordNamespace = "https://interlock.dev/libvirt/v1"
)

// record is our element in a domain's metadata.
type record struct {
	// Owner is the domain's UUID. A clone has the same record, and must not pass for the original.
	Owner   string `xml:"uuid,attr"`
	Key     string `xml:"key,attr"`
	Machine string `xml:"machine,attr"`
	Pool    string `xml:"pool,attr"`
	Phase   phase  `xml:"phase,attr"`
}

type phase string

const (
	preparing phase = "preparing" // it has never run, so its volumes may be made anew
	starting  phase = "starting"
	finished  phase = "finished"
	deleting  phase = "deleting"
)

func (r record) element(name string, attributes ...xml.Attr) string {
	var out strings.Builder
	_ = xml.NewEncoder(&out).EncodeElement(r, xml.StartElement{Name: xml.Name{Local: name}, Attr: attributes}) // strings always encode
	return out.String()
}

// domain has an empty record if it was made in another way.
type domain struct {
	virt.Domain
	record
}

func (d domain) ours() bool         { return d.Key != "" }
func (d domain) id() string         { return uuid.UUID(d.UUID).String() }
func (d domain) providerID() string { return idPrefix + d.id() }

// failed is the one place where an error of libvirt becomes ErrNotFound.
func (d domain) failed(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case is(err, virt.ErrNoDomain):
		err = machine.ErrNotFound
	}
	return fmt.Errorf("%s domain %s: %w", doing, d.Name, err)
}

func (h host) find(query machine.Query) (domain, error) {
	if query.Key == "" {
		id, err := uuid.Parse(strings.TrimPrefix(query.ProviderID, idPrefix))
		if err != nil || idPrefix+id.String() != query.ProviderID {
			return domain{}, machine.ErrNotFound
		}
		found, err := h.DomainLookupByUUID(virt.UUID(id))
		if err != nil {
			return domain{}, domain{Domain: virt.Domain{Name: id.String()}}.failed("finding", err)
		}
		return h.read(found)
	}
	domains, err := h.domains()
	if err != nil {
		return domain{}, err
	}
	for _, dom := range domains {
		if dom.Key == query.Key {
			return dom, nil
		}
	}
	return domain{}, machine.ErrNotFound
}

func (h host) domains() ([]domain, error) {
	listed, _, err := h.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, fmt.Errorf("listing domains: %w", err)
	}
	var domains []domain
	for _, each := range listed {
		switch dom, err := h.read(each); {
		case err == nil:
			domains = append(domains, dom)
		case !errors.Is(err, machine.ErrNotFound):
			return nil, err
		}
	}
	return domains, nil
}

func (h host) read(found virt.Domain) (domain, error) {
	dom := domain{Domain: found}
	element, err := h.DomainGetMetadata(found, int32(virt.DomainMetadataElement), virt.OptString{recordNamespace}, virt.DomainAffectCurrent)
	if is(err, virt.ErrNoDomainMetadata) {
		return dom, nil
	}
	if err == nil {
		err = xml.Unmarshal([]byte(element), &dom.record)
	}
	if dom.Owner != dom.id() {
		dom.record = record{}
	}
	return dom, dom.failed("reading the metadata of", err)
}

// enter records a phase in the stored definition, which a transient domain lacks, and in the running one.
func (h host) enter(dom *domain, next phase) error {
	dom.Phase = next
	for _, where := range []virt.DomainModificationImpact{virt.DomainAffectConfig, virt.DomainAffectCurrent} {
		err := h.DomainSetMetadata(dom.Domain, int32(virt.DomainMetadataElement),
			virt.OptString{dom.element("instance")}, virt.OptString{recordPrefix}, virt.OptString{recordNamespace}, where)
		if err != nil && (where != virt.DomainAffectConfig || !is(err, virt.ErrOperationInvalid)) {
			return dom.failed("writing the metadata of", err)
		}
	}
	return nil
}

func (h host) instance(dom domain) (machine.Instance, error) {
	state, _, err := h.DomainGetState(dom.Domain, 0)
	if err != nil {
		return machine.Instance{}, dom.failed("reading the state of", err)
	}
	instance := machine.Instance{ProviderID: dom.providerID(), Key: dom.Key, Machine: dom.Machine}
	instance.State, instance.Message = stateOf(dom.Phase, virt.DomainState(state))
	if instance.State != machine.Running {
		return instance, nil
	}
	interfaces, err := h.DomainInterfaceAddresses(dom.Domain, uint32(virt.DomainInterfaceAddressesSrcLease), 0)
	if err != nil { // one domain's broken network must not fail the list
		instance.Message = fmt.Sprintf("its addresses are unknown: %v", err)
	}
	for _, each := range interfaces {
		for _, address := range each.Addrs {
			instance.Addresses = append(instance.Addresses, machine.Address{Type: "InternalIP", Address: address.Addr})
		}
	}
	return instance, nil
}

func stateOf(p phase, state virt.DomainState) (machine.State, string) {
	switch {
	case p == deleting:
		return machine.Deleting, ""
	case p == preparing:
		return machine.Pending, "its volumes are not made yet"
	case p == starting: // even if it runs, or nobody would repeat the call that records that it has started
		return machine.Pending, "the domain is being started"
	case state == virt.DomainRunning || state == virt.DomainBlocked:
		return machine.Running, ""
	case state == virt.DomainPaused || state == virt.DomainPmsuspended:
		return machine.Stopped, "the domain is paused"
	case state == virt.DomainCrashed:
		return machine.Stopped, "the domain has crashed"
	}
	return machine.Stopped, "the domain is shut off"
}
