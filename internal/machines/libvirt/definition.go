package libvirt

import (
	"encoding/xml"
	"path"

	"libvirt.org/go/libvirtxml"
)

func definition(dom domain, want parameters, directory string, emulate bool) *libvirtxml.Domain {
	// Disks are named by path, since libvirt's AppArmor helper does not resolve a pool and a volume.
	disk := func(volume, format, target string) libvirtxml.DomainDisk {
		return libvirtxml.DomainDisk{
			Device: "disk",
			Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: format},
			Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: path.Join(directory, volume)}},
			Target: &libvirtxml.DomainDiskTarget{Dev: target, Bus: "virtio"},
		}
	}
	seed := disk(dom.seedName(), "raw", "vdb")
	seed.ReadOnly = &libvirtxml.DomainDiskReadOnly{}
	namespace := xml.Attr{Name: xml.Name{Local: "xmlns:" + recordPrefix}, Value: recordNamespace}

	d := &libvirtxml.Domain{
		Type:     "kvm",
		Name:     dom.Name,
		UUID:     dom.id(),
		Metadata: &libvirtxml.DomainMetadata{XML: dom.element(recordPrefix+":instance", namespace)},
		VCPU:     &libvirtxml.DomainVCPU{Value: want.CPUs},
		CPU:      &libvirtxml.DomainCPU{Mode: "host-passthrough"},
		Memory:   &libvirtxml.DomainMemory{Value: want.MemoryMiB, Unit: "MiB"},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: "x86_64"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}, APIC: &libvirtxml.DomainFeatureAPIC{}},
		Devices: &libvirtxml.DomainDeviceList{
			Disks:   []libvirtxml.DomainDisk{disk(dom.diskName(), "qcow2", "vda"), seed},
			Serials: []libvirtxml.DomainSerial{{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}},
		},
	}
	if emulate {
		d.Type, d.CPU = "qemu", &libvirtxml.DomainCPU{Mode: "maximum"}
	}
	if want.Network != "" {
		d.Devices.Interfaces = []libvirtxml.DomainInterface{{
			Source: &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: want.Network}},
			Model:  &libvirtxml.DomainInterfaceModel{Type: "virtio"},
		}}
	}
	return d
}
