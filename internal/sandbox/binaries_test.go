package sandbox

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAssetsSupplyWhatTheyHave(t *testing.T) {
	g := NewWithT(t)
	assets := t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	cache, err := cacheDir(controlPlaneModule)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.MkdirAll(cache, 0o700)).To(Succeed())
	for _, path := range []string{assets + "/etcd", cache + "/etcd", cache + "/kwok"} {
		g.Expect(os.WriteFile(path, nil, 0o700)).To(Succeed())
	}

	g.Expect(binary(t.Context(), io.Discard, "etcd")).To(Equal(assets + "/etcd"))
	g.Expect(binary(t.Context(), io.Discard, "kwok")).To(Equal(cache + "/kwok"))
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
