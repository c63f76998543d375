package change

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAStoredDiffFitsItsRoomAsJSON(t *testing.T) {
	with := func(value string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"key": value}}}
	}
	g := NewWithT(t)
	g.Expect(StoredDiff(with("old"), with("new"))).To(Equal(Diff(with("old"), with("new"))))
	for _, value := range []string{strings.Repeat("<<<<<<<<<\n", 3000), strings.Repeat("x", 1<<20)} {
		diff := StoredDiff(with("old"), with(value))
		g.Expect(diff).To(HaveSuffix("\n" + DiffIsCut))
		g.Expect(SizeOfText(strings.TrimSuffix(diff, DiffIsCut))).To(BeNumerically("<=", maxStoredDiff))
	}
}
