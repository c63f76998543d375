package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestTheImageIsValidRepeatableAndNotRoot(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	binary, out := filepath.Join(dir, "program"), filepath.Join(dir, "image.tar")
	must(os.WriteFile(binary, []byte("program"), 0o600))
	var archives [2][]byte
	for i := range archives {
		must(pack(binary, "arm64", "example.com/interlock:v1", out))
		archives[i], _ = os.ReadFile(out)
	}
	if !bytes.Equal(archives[0], archives[1]) {
		t.Error("two archives of one binary differ")
	}

	image, err := tarball.ImageFromPath(out, nil)
	must(err)
	must(validate.Image(image))
	config, err := image.ConfigFile()
	must(err)
	if config.Config.User != "65532:65532" || config.Architecture != "arm64" {
		t.Errorf("it runs as %q on %s", config.Config.User, config.Architecture)
	}
	files := map[string][]byte{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		files["/"+header.Name], _ = io.ReadAll(archive)
	}
	if got := string(files[config.Config.Entrypoint[0]]); got != "program" {
		t.Errorf("its entry point has %q", got)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("it has no root certificates")
	}
}
