package libvirt

import (
	"os"
	"strings"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

func readSeed(t *testing.T, image []byte) map[string]string {
	g := NewWithT(t)
	opened, err := os.Open(fileWith(t, string(image)))
	g.Expect(err).NotTo(HaveOccurred())
	defer opened.Close()
	disk, err := iso9660.Read(file.New(opened, true), 0, 0, 0)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.TrimRight(disk.Label(), " \x00")).To(Equal("cidata"))
	files := map[string]string{}
	for _, name := range []string{"meta-data", "user-data"} {
		content, err := disk.ReadFile(name)
		g.Expect(err).NotTo(HaveOccurred())
		files[name] = string(content)
	}
	return files
}

func TestTheSeedHasTheBootstrapDataAndLeavesNoCopy(t *testing.T) {
	g, scratch := NewWithT(t), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var dom domain
	dom.UUID[0] = 0xab
	for _, bootstrap := range []string{"", "#cloud-config\n", strings.Repeat("\xff", maxBootstrap)} {
		image, err := seedImage(dom, machine.Request{Machine: "shop/web", Bootstrap: []byte(bootstrap)})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.ReadDir(scratch)).To(BeEmpty())
		g.Expect(len(image)%2048).To(BeZero(), "a disk has whole blocks")
		files := readSeed(t, image)
		g.Expect(files["user-data"]).To(Equal(bootstrap))
		g.Expect(files["meta-data"]).To(MatchJSON(`{"instance-id":"ab000000-0000-0000-0000-000000000000",
			"local-hostname":"web-ab000000", "provider_id":"libvirt:///ab000000-0000-0000-0000-000000000000"}`))
	}
}
