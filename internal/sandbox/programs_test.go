package sandbox

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/level"
)

// machine has an empty cache, nothing on its PATH, and a server of its own for downloads.
type machine struct {
	*WithT
	t         *testing.T
	bin, home string
	published map[string]string
	downloads atomic.Int32
	log       strings.Builder
}

func newMachine(t *testing.T) *machine {
	m := &machine{WithT: NewWithT(t), t: t, bin: t.TempDir(), home: t.TempDir(), published: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.downloads.Add(1)
		content, found := m.published[strings.TrimPrefix(r.URL.Path, "/")]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(server.Close)
	t.Setenv(MirrorVariable, server.URL)
	t.Setenv("KUBEBUILDER_ASSETS", "")
	t.Setenv("HOME", m.home)
	t.Setenv("XDG_CACHE_HOME", m.home)
	t.Setenv("PATH", m.bin)
	return m
}

var systemPath = os.Getenv("PATH")

// has puts a shell script on the PATH.
func (m *machine) has(name, script string) {
	m.Expect(os.WriteFile(filepath.Join(m.bin, name), []byte("#!/bin/sh -e\nPATH='"+systemPath+"'\n"+script), 0o700)).To(Succeed())
}

const (
	fakeMicromamba = `echo "$@" >> "$HOME/micromamba.log"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
for name in kubectl kube-apiserver kubelet; do printf installed > "$2/bin/$name"; done`
	fakeGo = `[ "$1" = list ] && exec echo v1.34.3
while [ "$1" != -o ]; do shift; done
printf 'built in %s' "$(basename "$PWD")" > "$2"`
)

func (m *machine) publishKubectl() {
	d := published(m.t, kubernetesRelease, "kubectl")
	m.published[d.file], m.published[d.checksums] = "downloaded", sum("downloaded")
}

func (m *machine) get(name string) string {
	m.t.Helper()
	path, err := Program(m.t.Context(), &m.log, name)
	m.Expect(err).NotTo(HaveOccurred())
	return path
}

// cached returns the names in the cache's directories, but for their locks.
func (m *machine) cached() (names []string) {
	cache, err := os.UserCacheDir()
	m.Expect(err).NotTo(HaveOccurred())
	paths, err := filepath.Glob(filepath.Join(cache, "interlock", "*", "*"))
	m.Expect(err).NotTo(HaveOccurred())
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "lock" })
}

func TestTheFirstSourceThatHasAProgramGivesIt(t *testing.T) {
	level.Require(t, level.Integration)
	sources := []struct {
		content, says string
		offer         func(*machine)
	}{
		{"assets", "^$", func(m *machine) {
			m.t.Setenv("KUBEBUILDER_ASSETS", m.home)
			m.Expect(os.WriteFile(filepath.Join(m.home, "kubectl"), []byte("assets"), 0o700)).To(Succeed())
		}},
		{"cached", "^$", func(m *machine) {
			dir, err := program{release: kubernetesRelease}.cacheDir()
			m.Expect(err).NotTo(HaveOccurred())
			m.Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
			m.Expect(os.WriteFile(filepath.Join(dir, "kubectl"), []byte("cached"), 0o700)).To(Succeed())
		}},
		{"installed", "^Installing .* from conda-forge.*\n$", func(m *machine) { m.has("micromamba", fakeMicromamba) }},
		{"downloaded", "^Downloading .*/kubectl, .*\n$", (*machine).publishKubectl},
		{"built in kubernetes", "404 Not Found\nBuilding kubectl, once only: about 1 min", func(m *machine) { m.has("go", fakeGo) }},
	}
	for i, first := range sources {
		t.Run(first.content, func(t *testing.T) {
			m := newMachine(t)
			t.Setenv("KUBEBUILDER_ASSETS", t.TempDir()) // what it lacks comes from elsewhere
			for _, s := range sources[i:] {
				s.offer(m)
			}
			path := m.get("kubectl")
			m.Expect(os.ReadFile(path)).To(BeEquivalentTo(first.content))
			m.Expect(m.log.String()).To(MatchRegexp(first.says))

			m.log.Reset()
			m.Expect(m.get("kubectl")).To(Equal(path))
			m.Expect(m.log.String()).To(BeEmpty())
		})
	}
}

func TestOneInstallFromCondaForgeServesAllWhoAsk(t *testing.T) {
	level.Require(t, level.Integration)
	m := newMachine(t)
	m.has("micromamba", fakeMicromamba)
	names := []string{"kubectl", "kube-apiserver", "kubectl"}
	var askers sync.WaitGroup
	errs := make([]error, len(names))
	for i, name := range names {
		askers.Go(func() { _, errs[i] = Program(t.Context(), io.Discard, name) })
	}
	askers.Wait()
	m.Expect(errs).To(HaveEach(Succeed()))
	m.Expect(m.cached()).To(ConsistOf("conda-forge", "kubectl", "kube-apiserver"))
	m.Expect(os.ReadFile(filepath.Join(m.home, "micromamba.log"))).To(MatchRegexp(
		`^create .* --override-channels --channel conda-forge kubernetes-server=1.34 kubernetes-client=1.34\n$`))
}

func TestAFailedInstallLeavesNothing(t *testing.T) {
	level.Require(t, level.Integration)
	m := newMachine(t)
	m.has("micromamba", fakeMicromamba+"\necho the disk is full; exit 1")
	m.publishKubectl()
	m.Expect(os.ReadFile(m.get("kubectl"))).To(BeEquivalentTo("downloaded"))
	m.Expect(m.log.String()).To(ContainSubstring("the disk is full"))
	m.Expect(m.cached()).To(ConsistOf("kubectl"))
}

func TestWhatOnlyABuildGivesIsNotFetched(t *testing.T) {
	level.Require(t, level.Integration)
	m := newMachine(t)
	m.has("micromamba", fakeMicromamba)
	m.has("go", fakeGo)
	for _, name := range []string{"kwok", "cluster-api", "clusterctl"} {
		m.Expect(os.ReadFile(m.get(name))).To(HavePrefix("built"))
	}
	names := []string{"etcd", "kube-apiserver", "kubectl"}
	newest, err := BuildFrom(t.Context(), &m.log, controlPlaneModule, names...)
	m.Expect(err).NotTo(HaveOccurred())
	for _, name := range names {
		m.Expect(os.ReadFile(filepath.Join(newest, name))).To(BeEquivalentTo("built in controlplane"))
	}
	m.Expect(m.downloads.Load()).To(BeZero())
	m.Expect(filepath.Join(m.home, "micromamba.log")).NotTo(BeAnExistingFile())
}

func TestWithNoSourceTheErrorSaysWhatEachLacks(t *testing.T) {
	m := newMachine(t)
	m.Expect(Program(t.Context(), &m.log, "kubectl")).Error().To(MatchError(MatchRegexp(
		`KUBEBUILDER_ASSETS:\n.*micromamba is not on the PATH\n.*404 Not Found\n.*go is not on the PATH$`)))
}

func TestLockAdmitsOneAtATime(t *testing.T) {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), "lock")
	free := func() { t.Fatal("waiting for a lock that nobody holds") }
	unlock, err := lock(t.Context(), path, free)
	g.Expect(err).NotTo(HaveOccurred())

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	_, err = lock(ctx, path, giveUp)
	g.Expect(err).To(MatchError(context.Canceled))

	unlock()
	unlock, err = lock(t.Context(), path, free)
	g.Expect(err).NotTo(HaveOccurred())
	unlock()
}
