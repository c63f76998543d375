package libvirt

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"interlock.dev/interlock/pkg/machine"
)

// seedImage gives the disk that cloud-init's NoCloud source looks for.
func seedImage(dom domain, request machine.Request) ([]byte, error) {
	metaData, err := json.Marshal(map[string]string{ // JSON is YAML
		"instance-id": dom.id(),
		// A replacement gets another name, since the old Node's providerID cannot be changed.
		"local-hostname": nameOf(request.Machine, dom.UUID[:4]),
		"provider_id":    dom.providerID(),
	})
	if err != nil {
		return nil, err
	}
	private, err := os.MkdirTemp("", "interlock-seed-") // the ISO writer reads only from a directory
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	root := filepath.Join(private, "root")
	if err := errors.Join(
		os.Mkdir(root, 0o700),
		os.WriteFile(filepath.Join(root, "meta-data"), metaData, 0o600),
		os.WriteFile(filepath.Join(root, "user-data"), request.Bootstrap, 0o600),
	); err != nil {
		return nil, err
	}
	out, err := os.Create(filepath.Join(private, "seed.iso"))
	if err != nil {
		return nil, err
	}
	defer out.Close()
	image, err := iso9660.Create(file.New(out, false), 0, 0, 0, root)
	if err != nil {
		return nil, err
	}
	if err := image.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: "cidata"}); err != nil {
		return nil, err
	}
	return os.ReadFile(out.Name())
}
