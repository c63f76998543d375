package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"go.yaml.in/yaml/v3"
)

// These tests need neither real programs nor Helm. `make test-dist` has both.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600))
}

// fakeRelease has programs whose content is their own path, such as linux/arm64/interlock.
func fakeRelease(t *testing.T) release {
	r := release{
		version: "v1.2.3-rc.1", repositoryURL: "https://example.com/team/interlock", imageRepository: "example.com:5000/team/interlock",
		platforms: []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "arm64"}, {"windows", "amd64"}},
		checkout:  "../../..", programs: t.TempDir(), out: t.TempDir(),
	}
	for _, program := range []string{
		"linux/amd64/interlock", "linux/amd64/interlock-libvirt", "linux/arm64/interlock", "linux/arm64/interlock-libvirt",
		"darwin/arm64/interlock", "windows/amd64/interlock.exe",
	} {
		writeFile(t, filepath.Join(r.programs, program), program)
	}
	return r
}

type file struct {
	Mode    int64
	Content string
}

func untar(r io.Reader) map[string]file {
	files := map[string]file{}
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = file{header.Mode, string(must(io.ReadAll(archive)))}
	}
}

func unpack(path string) map[string]file {
	content := bytes.NewReader(must(os.ReadFile(path)))
	switch filepath.Ext(path) {
	case ".tar":
		return untar(content)
	case ".gz":
		return untar(must(gzip.NewReader(content)))
	}
	files := map[string]file{}
	for _, f := range must(zip.NewReader(content, content.Size())).File {
		files[f.Name] = file{int64(f.Mode()), string(must(io.ReadAll(must(f.Open()))))}
	}
	return files
}

func sum(path string) string { return fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path)))) }

func TestEachArchiveHasItsProgramsAndTheLicenceAndAChecksum(t *testing.T) {
	r := fakeRelease(t)
	succeed(t, r.writeArchives(), r.writeChecksums())
	licence := file{0o644, string(must(os.ReadFile("../../../LICENSE")))}
	var checksums string
	for _, archive := range []struct {
		name  string
		files map[string]file
	}{
		{"interlock_1.2.3-rc.1_darwin_arm64.tar.gz", map[string]file{"interlock": {0o755, "darwin/arm64/interlock"}}},
		{"interlock_1.2.3-rc.1_linux_amd64.tar.gz", map[string]file{"interlock": {0o755, "linux/amd64/interlock"}, "interlock-libvirt": {0o755, "linux/amd64/interlock-libvirt"}}},
		{"interlock_1.2.3-rc.1_linux_arm64.tar.gz", map[string]file{"interlock": {0o755, "linux/arm64/interlock"}, "interlock-libvirt": {0o755, "linux/arm64/interlock-libvirt"}}},
		{"interlock_1.2.3-rc.1_windows_amd64.zip", map[string]file{"interlock.exe": {0o755, "windows/amd64/interlock.exe"}}},
	} {
		archive.files["LICENSE"] = licence
		expect(t, archive.name, unpack(r.path(archive.name)), archive.files)
		checksums += sum(r.path(archive.name)) + "  " + archive.name + "\n"
	}
	expect(t, "the checksums", string(must(os.ReadFile(r.path("interlock_1.2.3-rc.1_checksums.txt")))), checksums)
}

func TestTheSameProgramsGiveTheSameFiles(t *testing.T) {
	var checksums [2]string
	for i := range checksums {
		r := fakeRelease(t)
		if i == 1 {
			succeed(t, os.Chtimes(filepath.Join(r.programs, "linux/amd64/interlock"), modified, modified))
		}
		succeed(t, r.writeArchives(), r.writeImage(), r.writeChecksums())
		checksums[i] = string(must(os.ReadFile(r.path(r.fileName("checksums.txt")))))
	}
	expect(t, "the second checksums", checksums[1], checksums[0])
}

func TestAMissingProgramIsAnError(t *testing.T) {
	r := fakeRelease(t)
	r.platforms = append(r.platforms, platform{"linux", "riscv64"})
	for _, err := range []error{r.writeArchives(), r.writeImage()} {
		if err == nil || !strings.Contains(err.Error(), "linux/riscv64/interlock") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestKrewFindsEachPlatformsProgram(t *testing.T) {
	r := fakeRelease(t)
	succeed(t, r.writeArchives(), r.writeKrewManifest())
	var plugin struct {
		Spec struct {
			Version   string
			Platforms []struct {
				Selector struct {
					MatchLabels struct{ OS, Arch string } `yaml:"matchLabels"`
				}
				URI, SHA256, Bin string
			}
		}
	}
	succeed(t, yaml.Unmarshal(must(os.ReadFile(r.path("interlock.yaml"))), &plugin))
	expect(t, "the version", plugin.Spec.Version, "v1.2.3-rc.1")
	expect(t, "the number of platforms", len(plugin.Spec.Platforms), 4)
	for _, p := range plugin.Spec.Platforms {
		archive := r.path(strings.TrimPrefix(p.URI, "https://example.com/team/interlock/releases/download/v1.2.3-rc.1/"))
		expect(t, "the checksum of "+p.URI, p.SHA256, sum(archive))
		expect(t, "the program in "+p.URI, unpack(archive)[p.Bin].Content, p.Selector.MatchLabels.OS+"/"+p.Selector.MatchLabels.Arch+"/"+p.Bin)
	}
}

func TestTheImageHasOneTagForEveryLinuxPlatform(t *testing.T) {
	r, dir := fakeRelease(t), t.TempDir()
	succeed(t, r.writeImage())
	for name, f := range unpack(r.path("interlock_1.2.3-rc.1_image.tar")) {
		writeFile(t, filepath.Join(dir, name), f.Content)
	}
	archive := must(layout.ImageIndexFromPath(dir))
	succeed(t, validate.Index(archive))
	tags := must(archive.IndexManifest()).Manifests
	expect(t, "the number of tags", len(tags), 1)
	expect(t, "the tag", tags[0].Annotations["org.opencontainers.image.ref.name"], "v1.2.3-rc.1")

	index, programs := must(archive.ImageIndex(tags[0].Digest)), map[string]string{}
	for _, descriptor := range must(index.IndexManifest()).Manifests {
		image := must(index.Image(descriptor.Digest))
		expect(t, "the image's architecture", must(image.ConfigFile()).Architecture, descriptor.Platform.Architecture)
		expect(t, "the artifact type", descriptor.ArtifactType, "")
		programs[descriptor.Platform.String()] = untar(mutate.Extract(image))["interlock"].Content
	}
	expect(t, "the programs", programs, map[string]string{"linux/amd64": "linux/amd64/interlock", "linux/arm64": "linux/arm64/interlock"})
}

func TestOnlyTheImageRepositoryChangesInTheChartsValues(t *testing.T) {
	r, dir := fakeRelease(t), t.TempDir()
	succeed(t, r.copyChart(dir))
	var got, want map[string]any
	succeed(t,
		yaml.Unmarshal(must(os.ReadFile(filepath.Join(dir, "values.yaml"))), &got),
		yaml.Unmarshal(must(os.ReadFile("../../../charts/interlock/values.yaml")), &want))
	want["image"].(map[string]any)["repository"] = "example.com:5000/team/interlock"
	expect(t, "the values", got, want)

	r.checkout = t.TempDir()
	writeFile(t, filepath.Join(r.checkout, "charts/interlock/values.yaml"), "image: {repository: interlock}\n")
	if r.copyChart(t.TempDir()) == nil {
		t.Error("a chart whose image could not be set was accepted")
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, c := range []struct{ version, image, url, refusal string }{
		{"v1.2.3", "interlock", "", ""},
		{"v0.10.0-rc.1", "example.com:5000/team/interlock", "https://example.com/team/interlock", ""},
		{"1.2.3", "interlock", "", "VERSION"},
		{"v1.2", "interlock", "", "VERSION"},
		{"v1.02.3", "interlock", "", "VERSION"},
		{"v1.2.3+build", "interlock", "", "VERSION"},
		{"v1.2.3", "", "", "IMAGE"},
		{"v1.2.3", "/team/interlock", "", "IMAGE"},
		{"v1.2.3", "https://example.com/interlock", "", "IMAGE"},
		{"v1.2.3", "example.com/Team/interlock", "", "IMAGE"},
		{"v1.2.3", "example.com/interlock:v1", "", "IMAGE"},
		{"v1.2.3", "interlock", "example.com/team/interlock", "REPOSITORY_URL"},
	} {
		err := release{version: c.version, imageRepository: c.image, repositoryURL: c.url}.check()
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v gives the error %v", c, err)
		}
	}
}
