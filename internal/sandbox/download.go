package sandbox

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"
	"time"
)

// MirrorVariable names the variable that has a URL to put in the place of "https://" in the official downloads, or "off".
const MirrorVariable = "INTERLOCK_DOWNLOAD_MIRROR"

const (
	// fetchTimeout bounds one download, or one run of micromamba.
	fetchTimeout = 10 * time.Minute
	maxProgram   = 512 << 20
	maxChecksums = 1 << 20
)

// download is where a program is published. Its addresses start with the host.
type download struct {
	file, checksums string
	// member is the program's path in file, if that is a .tar.gz.
	member string
}

// Kubernetes publishes its servers only for Linux.
func kubernetesDownload(program, goos, goarch string) (download, bool) {
	file := fmt.Sprintf("dl.k8s.io/release/%s/bin/%s/%s/%s", kubernetesVersion, goos, goarch, program)
	return download{file: file, checksums: file + ".sha256"}, goos == "linux" || program == "kubectl"
}

// etcd publishes a .tar.gz only for Linux.
func etcdDownload(program, goos, goarch string) (download, bool) {
	dir, name := "github.com/etcd-io/etcd/releases/download/"+etcdVersion+"/", fmt.Sprintf("etcd-%s-%s-%s", etcdVersion, goos, goarch)
	return download{file: dir + name + ".tar.gz", checksums: dir + "SHA256SUMS", member: name + "/" + program}, goos == "linux"
}

func helmDownload(version string) func(program, goos, goarch string) (download, bool) {
	return func(program, goos, goarch string) (download, bool) {
		file := fmt.Sprintf("get.helm.sh/helm-%s-%s-%s.tar.gz", version, goos, goarch)
		return download{file: file, checksums: file + ".sha256sum", member: goos + "-" + goarch + "/" + program}, true
	}
}

// download fetches the program's official build, and keeps it only if it has the published checksum.
func (p program) download(ctx context.Context, log io.Writer, to string) error {
	base := "https://"
	switch mirror := os.Getenv(MirrorVariable); {
	case mirror == "off":
		return unavailable("$" + MirrorVariable + " is off")
	case mirror != "":
		base = strings.TrimSuffix(mirror, "/") + "/"
	}
	d, published := p.release.download(p.file(), runtime.GOOS, runtime.GOARCH)
	if !published {
		return unavailable("there is none for " + runtime.GOOS)
	}
	fmt.Fprintf(log, "Downloading %s, once only, into %s\n", base+d.file, path.Dir(to))
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	var checksums strings.Builder
	if err := fetch(ctx, base+d.checksums, &checksums, maxChecksums); err != nil {
		return err
	}
	want, found := checksumOf(path.Base(d.file), checksums.String())
	if !found {
		return fmt.Errorf("%s has no SHA-256 for %s", base+d.checksums, path.Base(d.file))
	}

	fetched, digest := to+".download", sha256.New()
	defer os.Remove(fetched)
	err := writeProgram(fetched, func(w io.Writer) error { return fetch(ctx, base+d.file, io.MultiWriter(w, digest), maxProgram) })
	if err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != want {
		return fmt.Errorf("%s has the SHA-256 %s, not the published %s", base+d.file, got, want)
	}
	if d.member == "" {
		return os.Rename(fetched, to)
	}
	unpacked := to + ".tmp"
	defer os.Remove(unpacked)
	if err := writeProgram(unpacked, func(w io.Writer) error { return unpack(fetched, d.member, w) }); err != nil {
		return fmt.Errorf("unpacking %s: %w", base+d.file, err)
	}
	return os.Rename(unpacked, to)
}

// checksumOf reads the output of sha256sum, or a bare checksum.
func checksumOf(name, checksums string) (string, bool) {
	for line := range strings.Lines(checksums) {
		fields := strings.Fields(line)
		named := len(fields) == 1 || len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name
		if named && len(fields[0]) == hex.EncodedLen(sha256.Size) {
			return strings.ToLower(fields[0]), true
		}
	}
	return "", false
}

func fetch(ctx context.Context, url string, w io.Writer, limit int64) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, resp.Status)
	}
	if err := copyAtMost(w, resp.Body, limit); err != nil {
		return fmt.Errorf("reading %s: %w", url, err)
	}
	return nil
}

func unpack(archive, member string, w io.Writer) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	plain, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	for files := tar.NewReader(plain); ; {
		switch header, err := files.Next(); {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it has no file %s", member)
		case err != nil:
			return err
		case header.Typeflag == tar.TypeReg && path.Clean(header.Name) == member:
			return copyAtMost(w, files, maxProgram)
		}
	}
}

func copyAtMost(w io.Writer, r io.Reader, limit int64) error {
	n, err := io.Copy(w, io.LimitReader(r, limit+1))
	if n > limit {
		return fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return err
}

func writeProgram(name string, write func(io.Writer) error) error {
	f, err := os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	return cmp.Or(write(f), f.Close())
}
