package libvirt

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/machine"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

const secret = "whsec_b25seSBmb3IgdGVzdHM="

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func TestMistakesStopTheProgramAtItsStart(t *testing.T) {
	usable := []string{"--listen=127.0.0.1:0", "--socket", filepath.Join(t.TempDir(), "none"), "--image=a", "--secret-file", fileWith(t, secret)}
	for _, tc := range []struct {
		args string
		code int
		want string
	}{
		{"--help", 0, `(default "127.0.0.1:9480")`},
		{"--imagee=a", 2, "unknown flag"},
		{"b.img", 2, `unexpected argument "b.img"`},
		{"--secret-file=", 2, "--secret-file is required"},
		{"--image=a,", 2, "--image must name"},
		{"--listen=", 2, "--listen must be"},
		{"--max-cpus=0", 2, "at least 1"},
		{"--tls-key-file=a", 2, "go together"},
		{"--tls-key-file=a --tls-cert-file=b", 1, "open b: no such file"},
		{"--secret-file=" + fileWith(t, ""), 1, "is empty"},
		{"--secret-file=" + fileWith(t, "\n"), 1, "must be whsec_"},
		{"", 1, "is --socket right?"},
	} {
		g, out := NewWithT(t), new(strings.Builder)
		g.Expect(Main(t.Context(), append(usable, strings.Fields(tc.args)...), out)).To(Equal(tc.code), tc.args)
		g.Expect(out.String()).To(ContainSubstring(tc.want))
	}
}

func TestACallToASilentLibvirtdEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ours, theirs := net.Pipe()
	defer theirs.Close()
	go func() {
		_, _ = theirs.Read(make([]byte, 4096))
		cancel()
	}()
	d := newDriver(allowed)
	d.dial = func(context.Context) (net.Conn, error) { return ours, nil }
	NewWithT(t).Expect(d.Get(ctx, machine.Query{Key: "k"})).Error().To(And(HaveOccurred(), Not(MatchError(machine.ErrNotFound))))
}

func TestTheManual(t *testing.T) {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	page := doctest.Read(t, "docs/reference/libvirt.md")
	find := func(pattern string) string { return page.Find(pattern)[0][1] }
	var o options
	flags := o.flags()
	flags.VisitAll(func(f *pflag.Flag) { g.Expect(page.Text).To(ContainSubstring("`--" + f.Name + "`")) })
	g.Expect(flags.Parse(strings.Fields(find(`(?m)^bin/interlock-libvirt (.*)`)))).To(Succeed())
	g.Expect(o.check(flags.Args())).To(Succeed())

	made, err := exec.Command("/bin/sh", "-ec", find(`(?m)^(echo .*) > secret$`)).Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(machine.NewHandler(nil, string(made))).Error().NotTo(HaveOccurred())

	var md v1alpha1.MachineDriver
	g.Expect(yaml.UnmarshalStrict([]byte(find("(?s)```yaml\n(.*?)---")), &md)).To(Succeed())
	g.Expect(md.Spec.HTTP.URL).To(Equal("http://" + o.listen))
	var m v1alpha1.InterlockMachine
	g.Expect(yaml.UnmarshalStrict([]byte(find("(?s)\n---\n(.*?)```")), &m)).To(Succeed())
	g.Expect(o.parameters(m.Spec.Parameters.Raw)).Error().NotTo(HaveOccurred())
}

func TestInterlockLinksNoneOfThis(t *testing.T) {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	packages, err := exec.Command("go", "list", "-deps", "interlock.dev/interlock/cmd/interlock").Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(packages)).To(And(ContainSubstring("internal/cli\n"), Not(MatchRegexp("libvirt|diskfs"))))
}
