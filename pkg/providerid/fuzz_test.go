package providerid

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzASpellingKeepsItsInstance(f *testing.F) {
	for _, s := range []string{
		"aws://us-east-1a/i-1", "azure:////Subscriptions/A/virtualMachines/0", "hcloud://bm-12", "ocid1.instance.a",
		"vsphere://4230A1B2-0000-1111-2222-33334444AAAA", "kind://docker/\xff", "",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		g := NewWithT(t)
		id, err := Parse(s)
		g.Expect(Same(s, s)).To(Equal(err == nil))
		if err != nil {
			return
		}
		g.Expect(id.String()).To(Equal(s))
		g.Expect(canonical(canonical(s))).To(Equal(canonical(s)))
		g.Expect(Same(s, s+"0")).To(BeFalse())
		if _, rest, found := strings.Cut(s, "://"); found && id.Provider() != "hcloud" {
			g.Expect(lowerASCII(canonical(s))).To(HaveSuffix(lowerASCII(strings.TrimLeft(rest, "/"))), "a segment was dropped")
		}
	})
}
