package libvirt

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// Our volumes are known by these names alone, never by what is attached to a domain.
func (d domain) diskName() string { return "interlock-" + d.id() + ".qcow2" }
func (d domain) seedName() string { return "interlock-" + d.id() + "-seed.iso" }

type pool struct {
	host      host
	ref       virt.StoragePool
	directory string
}

func (h host) openPool(name string) (pool, error) {
	ref, err := h.StoragePoolLookupByName(name)
	var text string
	if err == nil {
		text, err = h.StoragePoolGetXMLDesc(ref, 0)
	}
	var described libvirtxml.StoragePool
	if err == nil {
		err = described.Unmarshal(text)
	}
	if err != nil {
		return pool{}, fmt.Errorf("opening pool %s: %w", name, err)
	}
	if !slices.Contains([]string{"dir", "fs", "netfs"}, described.Type) || described.Target == nil {
		return pool{}, fmt.Errorf("pool %s is of type %s; give --pool one of type dir, fs or netfs", name, described.Type)
	}
	return pool{h, ref, described.Target.Path}, nil
}

func (p pool) image(name string) (image libvirtxml.StorageVolume, err error) {
	volume, err := p.host.StorageVolLookupByName(p.ref, name)
	// libvirt does not notice a file that is copied into a pool.
	if is(err, virt.ErrNoStorageVol) && p.host.StoragePoolRefresh(p.ref, 0) == nil {
		volume, err = p.host.StorageVolLookupByName(p.ref, name)
	}
	var text string
	if err == nil {
		text, err = p.host.StorageVolGetXMLDesc(volume, 0)
	}
	if err == nil {
		err = image.Unmarshal(text)
	}
	if err != nil {
		return image, fmt.Errorf("finding image %s in pool %s: %w", name, p.ref.Name, err)
	}
	if image.Capacity == nil || image.Target == nil || image.Target.Format == nil || !slices.Contains([]string{"qcow2", "raw"}, image.Target.Format.Type) {
		return image, fmt.Errorf("image %s in pool %s must be a qcow2 or raw disk", name, p.ref.Name)
	}
	return image, nil
}

// overlay describes a copy-on-write disk on top of the wanted image.
func (p pool) overlay(name string, want parameters) (*libvirtxml.StorageVolume, error) {
	image, err := p.image(want.Image)
	if err != nil {
		return nil, err
	}
	capacity := cmp.Or(uint64(want.DiskGiB)<<30, image.Capacity.Value)
	if capacity < image.Capacity.Value {
		return nil, invalidf("diskGiB is %d, but image %s needs %d", want.DiskGiB, want.Image, (image.Capacity.Value-1)>>30+1)
	}
	disk := volumeOf(name, "qcow2", capacity)
	disk.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: image.Target.Path, Format: image.Target.Format}
	return disk, nil
}

func volumeOf(name, format string, capacity uint64) *libvirtxml.StorageVolume {
	return &libvirtxml.StorageVolume{
		Name:     name,
		Capacity: &libvirtxml.StorageVolumeSize{Value: capacity},
		Target: &libvirtxml.StorageVolumeTarget{
			Format:      &libvirtxml.StorageVolumeTargetFormat{Type: format},
			Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"},
		},
	}
}

func (p pool) create(described *libvirtxml.StorageVolume) (volume virt.StorageVol, err error) {
	text, err := described.Marshal()
	if err == nil {
		volume, err = p.host.StorageVolCreateXML(p.ref, text, 0)
	}
	if err != nil {
		return volume, fmt.Errorf("creating volume %s in pool %s: %w", described.Name, p.ref.Name, err)
	}
	return volume, nil
}

func (p pool) upload(name string, content []byte) error {
	volume, err := p.create(volumeOf(name, "raw", uint64(len(content))))
	if err != nil {
		return err
	}
	if err := p.host.StorageVolUpload(volume, bytes.NewReader(content), 0, uint64(len(content)), 0); err != nil {
		return fmt.Errorf("uploading volume %s to pool %s: %w", name, p.ref.Name, err)
	}
	return nil
}

func (h host) removeVolumes(dom domain) error {
	if !dom.ours() {
		return nil
	}
	ref, err := h.StoragePoolLookupByName(dom.Pool)
	if err != nil {
		return fmt.Errorf("opening pool %s, which has the volumes of domain %s: %w", dom.Pool, dom.Name, err)
	}
	for _, name := range []string{dom.seedName(), dom.diskName()} {
		volume, err := h.StorageVolLookupByName(ref, name)
		if err == nil {
			err = h.StorageVolDelete(volume, 0)
		}
		if err != nil && !is(err, virt.ErrNoStorageVol) {
			return fmt.Errorf("deleting volume %s from pool %s: %w", name, dom.Pool, err)
		}
	}
	return nil
}
