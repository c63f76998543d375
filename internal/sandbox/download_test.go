package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func tarGz(g Gomega, files map[string]string) string {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	for name, content := range files {
		g.Expect(w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})).To(Succeed())
		g.Expect(io.WriteString(w, content)).To(Equal(len(content)))
	}
	g.Expect(w.Close()).To(Succeed())
	g.Expect(compressed.Close()).To(Succeed())
	return archive.String()
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// published says where the program is on this platform, or skips the test.
func published(t *testing.T, r *release, name string) download {
	d, ok := r.download(name, runtime.GOOS, runtime.GOARCH)
	if !ok {
		t.Skipf("%s is not published for %s", name, runtime.GOOS)
	}
	return d
}

func TestAddressesOfDownloads(t *testing.T) {
	g := NewWithT(t)
	at := func(d download, ok bool) []any { return []any{d.file, d.checksums, d.member, ok} }
	const kubernetes, etcd = "dl.k8s.io/release/v1.34.3/bin/", "github.com/etcd-io/etcd/releases/download/v3.6.4/"
	g.Expect(at(kubernetesDownload("kube-apiserver", "linux", "arm64"))).To(HaveExactElements(
		kubernetes+"linux/arm64/kube-apiserver", kubernetes+"linux/arm64/kube-apiserver.sha256", "", true))
	g.Expect(at(etcdDownload("etcd", "linux", "amd64"))).To(HaveExactElements(
		etcd+"etcd-v3.6.4-linux-amd64.tar.gz", etcd+"SHA256SUMS", "etcd-v3.6.4-linux-amd64/etcd", true))
	g.Expect(at(helmDownload(helmVersion)("helm", "darwin", "arm64"))).To(HaveExactElements(
		"get.helm.sh/helm-v4.3.0-darwin-arm64.tar.gz", "get.helm.sh/helm-v4.3.0-darwin-arm64.tar.gz.sha256sum", "darwin-arm64/helm", true))
	g.Expect(at(kubernetesDownload("kubectl", "darwin", "arm64"))).To(ContainElement(true))
	g.Expect(at(kubernetesDownload("kube-apiserver", "darwin", "arm64"))).To(ContainElement(false))
}

func TestADownloadIsTakenOutOfItsArchive(t *testing.T) {
	m, d := newMachine(t), published(t, etcdRelease, "etcd")
	archive := tarGz(m, map[string]string{d.member + "ctl": "another", "../outside": "another", d.member: "downloaded"})
	m.published[d.file] = archive
	m.published[d.checksums] = sum("another") + "  etcd-other.zip\n" + sum(archive) + "  " + path.Base(d.file) + "\n"

	program := m.get("etcd")
	m.Expect(os.ReadFile(program)).To(BeEquivalentTo("downloaded"))
	m.Expect(m.cached()).To(ConsistOf("etcd"))
	info, err := os.Stat(program)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(info.Mode() & 0o100).NotTo(BeZero())
}

func TestABadDownloadIsNotKept(t *testing.T) {
	d := published(t, helmRelease, "helm")
	good, empty := tarGz(NewWithT(t), map[string]string{d.member: "helm"}), tarGz(NewWithT(t), nil)
	for want, files := range map[string]map[string]string{
		"not the published " + sum(good): {d.file: good[:len(good)/2], d.checksums: sum(good)},
		".sha256sum answers 404":         {d.file: good},
		".tar.gz answers 404":            {d.checksums: sum(good)},
		"has no SHA-256 for helm-":       {d.file: good, d.checksums: sum(good) + "  other.tar.gz\n<html>"},
		"it is larger than 1 MiB":        {d.file: good, d.checksums: sum(good) + strings.Repeat("\n", maxChecksums)},
		"it has no file " + runtime.GOOS: {d.file: empty, d.checksums: sum(empty)},
		"tar.gz: gzip: invalid header":   {d.file: "not an archive", d.checksums: sum("not an archive")},
	} {
		t.Run(strings.Trim(want[:12], ". "), func(t *testing.T) {
			m := newMachine(t)
			m.published = files
			m.Expect(Program(t.Context(), &m.log, "helm")).Error().To(MatchError(ContainSubstring(want)))
			m.Expect(m.cached()).To(BeEmpty())
		})
	}
}

func TestDownloadsCanBeTurnedOff(t *testing.T) {
	m := newMachine(t)
	t.Setenv(MirrorVariable, "off")
	m.Expect(Program(t.Context(), &m.log, "kubectl")).Error().To(MatchError(ContainSubstring("$INTERLOCK_DOWNLOAD_MIRROR is off")))
	m.Expect(m.log.String()).To(BeEmpty())
}

func TestThePinnedVersionsAgree(t *testing.T) {
	const oldest = "1.32"
	for file, want := range map[string][]string{
		"charts/interlock/Chart.yaml": {`kubeVersion: ">=` + oldest + `.0-0"`},
		"tools/oldest/go.mod":         {"k8s.io/kubernetes v" + oldest + "."},
		kubernetesModule + "/go.mod":  {"k8s.io/kubernetes " + kubernetesVersion, "go.etcd.io/etcd/server/v3 " + etcdVersion},
		"tools/helm/go.mod":           {"helm.sh/helm/v4 " + helmVersion},
	} {
		for _, text := range want {
			NewWithT(t).Expect(os.ReadFile(filepath.Join(checkout, file))).To(ContainSubstring(text), file)
		}
	}
}
