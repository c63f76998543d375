package main

import (
	"fmt"
	"os"
	"strings"
)

const krewPlugin = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: interlock
spec:
  version: %s
  homepage: %q
  shortDescription: Wait for, pause, approve and move any object
  description: |
    Waits until objects of any kind are ready, pauses an object with all that
    it owns, and moves live objects to another cluster. With Interlock's
    operator, it also shows and approves the changes that Hooks hold.
  platforms:
`

const krewPlatform = `    - selector:
        matchLabels: {os: %[1]s, arch: %[2]s}
      uri: %[3]q
      sha256: %[4]q
      bin: %[5]s
      files:
        - {from: %[5]s, to: .}
        - {from: LICENSE, to: .}
`

// writeKrewManifest writes interlock.yaml: krew's index wants the file to have the plugin's name.
func (r release) writeKrewManifest() error {
	manifest := fmt.Appendf(nil, krewPlugin, r.version, r.repositoryURL)
	for _, p := range r.platforms {
		archive := r.archiveName(p)
		sum, err := checksum(r.path(archive))
		if err != nil {
			return err
		}
		manifest = fmt.Appendf(manifest, krewPlatform, p.os, p.arch, r.downloadURL(archive), sum, p.program())
	}
	return os.WriteFile(r.path("interlock.yaml"), manifest, 0o644)
}

// downloadURL is the bare file name if the repository is unknown. That serves for `kubectl krew install --archive`.
func (r release) downloadURL(file string) string {
	if r.repositoryURL == "" {
		return file
	}
	return strings.TrimSuffix(r.repositoryURL, "/") + "/releases/download/" + r.version + "/" + file
}
