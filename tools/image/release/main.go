// Command release packs programs that are already built, and the chart, into the files of a release. See `make dist`.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

type release struct {
	// version is the git tag, such as v1.2.3.
	version string
	// repositoryURL is the project's page on GitHub, below which the release will be published. It may be empty.
	repositoryURL   string
	imageRepository string
	platforms       []platform

	checkout string
	// programs has a directory OS/ARCH for each platform.
	programs string
	helm     string
	out      string
}

type platform struct{ os, arch string }

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the release's tag, such as v1.2.3")
	flag.StringVar(&r.repositoryURL, "repository-url", "", "the repository on GitHub, for the download addresses in the krew manifest")
	flag.StringVar(&r.imageRepository, "image", "", "the repository to which the image will be pushed")
	flag.StringVar(&r.checkout, "checkout", "", "the directory with LICENSE and charts/")
	flag.StringVar(&r.programs, "programs", "", "the directory that has each platform's programs in OS/ARCH")
	flag.StringVar(&r.helm, "helm", "helm", "the Helm program")
	flag.StringVar(&r.out, "out", "", "the directory to create")
	check := flag.Bool("check", false, "only check the version, the URL and the image repository")
	flag.Parse()
	for _, arg := range flag.Args() {
		goos, arch, _ := strings.Cut(arg, "/")
		r.platforms = append(r.platforms, platform{goos, arch})
	}
	err := r.check()
	if err == nil && !*check {
		err = r.write()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "making the release:", err)
		os.Exit(1)
	}
}

// versionPattern is what Helm, krew and Go all accept, less the +BUILD suffix, which an image's tag cannot have.
var versionPattern = regexp.MustCompile(`^v(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

func (r release) check() error {
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("the version is %q; use a tag or a VERSION such as v1.2.3 or v1.2.3-rc.1", r.version)
	}
	if _, err := name.NewRepository(r.imageRepository); err != nil || strings.HasPrefix(r.imageRepository, "/") || strings.Contains(r.imageRepository, "//") {
		return fmt.Errorf("IMAGE is %q; set it to HOST/PATH, in lower case and with no tag", r.imageRepository)
	}
	if u, err := url.Parse(r.repositoryURL); r.repositoryURL != "" && (err != nil || u.Scheme == "" || u.Host == "") {
		return fmt.Errorf("REPOSITORY_URL is %q; set it to https://HOST/OWNER/NAME", r.repositoryURL)
	}
	return nil
}

func (r release) write() error {
	// A file that an earlier release had left in the directory would be published with this one.
	if err := os.Mkdir(r.out, 0o755); err != nil {
		return err
	}
	for _, step := range []func() error{r.writeChart, r.writeInstallManifest, r.writeArchives, r.writeKrewManifest, r.writeImage, r.writeChecksums} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// number is the version as file names and charts have it: without the v.
func (r release) number() string { return strings.TrimPrefix(r.version, "v") }

func (r release) fileName(suffix string) string { return "interlock_" + r.number() + "_" + suffix }

func (r release) path(file string) string { return filepath.Join(r.out, file) }

func (r release) programDir(p platform) string { return filepath.Join(r.programs, p.os, p.arch) }

// writeChecksums lists every other file, in the format of sha256sum.
func (r release) writeChecksums() error {
	files, err := os.ReadDir(r.out)
	if err != nil {
		return err
	}
	var list []byte
	for _, file := range files {
		sum, err := checksum(r.path(file.Name()))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%s  %s\n", sum, file.Name())
	}
	return os.WriteFile(r.path(r.fileName("checksums.txt")), list, 0o644)
}

func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
