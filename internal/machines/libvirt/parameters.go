package libvirt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	strictjson "sigs.k8s.io/json"

	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/machine"
)

const (
	maxName       = 512
	maxParameters = 4 << 10
	maxBootstrap  = 1 << 20
	minMemoryMiB  = 16
)

// parameters are written by a tenant.
type parameters struct {
	Image   string `json:"image"`
	Network string `json:"network"`
	size
}

type size struct {
	CPUs      uint `json:"cpus"`
	MemoryMiB uint `json:"memoryMiB"`
	DiskGiB   uint `json:"diskGiB"` // zero is the size of the image
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", machine.ErrInvalid, fmt.Sprintf(format, args...))
}

func checkRequest(request machine.Request) error {
	for _, name := range []string{request.Key, request.Machine} {
		// XML would not give other text back as it was, and then the key would never be found.
		if name == "" || len(name) > maxName || !utf8.ValidString(name) || text.Line(name) != name {
			return invalidf("the key and the machine must each be 1 to %d bytes of printable text", maxName)
		}
	}
	if len(request.Bootstrap) > maxBootstrap {
		return invalidf("the bootstrap data has %d bytes, and the limit is %d", len(request.Bootstrap), maxBootstrap)
	}
	return nil
}

// Describe leaves out the disk, since how much of it the kubelet gets is up to the image.
func (d *driver) Describe(_ context.Context, raw json.RawMessage) (machine.Description, error) {
	p, err := d.parameters(raw)
	if err != nil {
		return machine.Description{}, err
	}
	return machine.Description{
		Capacity:     map[string]string{"cpu": fmt.Sprint(p.CPUs), "memory": fmt.Sprint(p.MemoryMiB, "Mi")},
		Architecture: "amd64",
	}, nil
}

func (c config) parameters(raw []byte) (parameters, error) {
	p := parameters{Image: c.images[0], size: size{CPUs: min(2, c.max.CPUs), MemoryMiB: min(2048, c.max.MemoryMiB)}}
	if len(c.networks) > 0 {
		p.Network = c.networks[0]
	}
	if len(raw) > maxParameters {
		return parameters{}, invalidf("the parameters have %d bytes, and the limit is %d", len(raw), maxParameters)
	}
	if len(raw) > 0 {
		strict, err := strictjson.UnmarshalStrict(raw, &p)
		if err := cmp.Or(err, errors.Join(strict...)); err != nil {
			return parameters{}, invalidf("parameters: %v; they are the names image and network, and the whole numbers cpus, memoryMiB and diskGiB", err)
		}
	}
	switch {
	case !slices.Contains(c.images, p.Image):
		return parameters{}, invalidf("image %q is not allowed; the driver has: %s", p.Image, strings.Join(c.images, ", "))
	case p.Network != "" && !slices.Contains(c.networks, p.Network):
		return parameters{}, invalidf("network %q is not allowed; the driver has: %s", p.Network, cmp.Or(strings.Join(c.networks, ", "), "none"))
	case p.CPUs < 1 || p.CPUs > c.max.CPUs:
		return parameters{}, invalidf("cpus is %d, and must be from 1 to %d", p.CPUs, c.max.CPUs)
	case p.MemoryMiB < minMemoryMiB || p.MemoryMiB > c.max.MemoryMiB:
		return parameters{}, invalidf("memoryMiB is %d, and must be from %d to %d", p.MemoryMiB, minMemoryMiB, c.max.MemoryMiB)
	case p.DiskGiB > c.max.DiskGiB:
		return parameters{}, invalidf("diskGiB is %d, and must be at most %d", p.DiskGiB, c.max.DiskGiB)
	}
	return p, nil
}
