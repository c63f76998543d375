package main

import (
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"interlock.dev/interlock/tools/image/operator"
)

// writeImage writes an OCI archive with one tag, which stands for an image of each Linux platform.
func (r release) writeImage() error {
	index, err := r.imageIndex()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "interlock-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	tags := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: index, Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": r.version}},
	})
	if _, err := layout.Write(dir, tags); err != nil {
		return err
	}
	var entries []entry
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			entries = append(entries, entry{name, filepath.Join(dir, name), 0o644})
		}
		return err
	})
	if err != nil {
		return err
	}
	return writeArchive(r.path(r.fileName("image.tar")), writeTar, entries)
}

func (r release) imageIndex() (v1.ImageIndex, error) {
	annotations := map[string]string{"org.opencontainers.image.version": r.version, "org.opencontainers.image.licenses": "Apache-2.0"}
	if r.repositoryURL != "" {
		annotations["org.opencontainers.image.source"] = r.repositoryURL
	}
	index := mutate.Annotations(empty.Index, annotations).(v1.ImageIndex)
	for _, p := range r.platforms {
		if p.os != "linux" {
			continue
		}
		image, err := operator.Image(filepath.Join(r.programDir(p), p.program()), p.arch)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: plainImage{image}, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}},
		})
	}
	return index, nil
}

// plainImage keeps the field artifactType out of the index. Older versions of skopeo drop it, and so cannot push the index unchanged.
type plainImage struct{ v1.Image }

func (plainImage) ArtifactType() (string, error) { return "", nil }
