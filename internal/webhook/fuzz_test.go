package webhook

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzNoOtherSpellingOfASignedPathIsAdmitted(f *testing.F) {
	s := newServer(&configured{}, certificatesWith("ours"))
	close(s.started)
	genuine := s.sign(200, "/pause")
	for _, path := range []string{genuine, genuine + "/", strings.Replace(genuine, "200", "+200", 1), strings.ToUpper(genuine), "/as//pause", "/pause"} {
		f.Add(path, uint32(200))
	}
	f.Fuzz(func(t *testing.T, path string, epoch uint32) {
		g := NewWithT(t)
		g.Expect(s.admits(t.Context(), path)).To(Equal(path == genuine))
		g.Expect(s.admits(t.Context(), s.sign(int64(epoch), "/"+path))).To(BeTrue())
	})
}
