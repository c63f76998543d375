package profile

import (
	"bytes"
	"embed"
	"io/fs"
	"sync"

	"interlock.dev/interlock/internal/kube/manifest"
)

//go:embed catalog/*.yaml
var catalogFiles embed.FS

// Catalogue returns the built-in Profiles.
var Catalogue = sync.OnceValue(readCatalogue)

func readCatalogue() []*Profile {
	var all []*Profile
	err := fs.WalkDir(catalogFiles, "catalog", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, _ := catalogFiles.ReadFile(path) // it has just been listed
		objects, err := manifest.Read(path, bytes.NewReader(data))
		if err != nil {
			return err
		}
		profiles, err := FromFile(manifest.File{Name: path, Objects: objects})
		all = append(all, profiles...)
		return err
	})
	if err != nil {
		panic(err) // the files are part of the program, and every test reads them
	}
	for _, p := range all {
		p.Origin = OriginCatalogue
	}
	return all
}
