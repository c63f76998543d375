package wait

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// Names and queries are NAMESPACE/NAME, where an empty part stands for all.
func TestStreamsForNames(t *testing.T) {
	for name, tc := range map[string]struct{ names, first, ifForbidden string }{
		"one object is asked for by name":   {"a/x", "a/x", ""},
		"several share a list":              {"a/x a/y", "a/", "a/x a/y"},
		"a few namespaces have one each":    {"a/x a/y b/x", "a/ b/x", "a/x a/y"},
		"many namespaces share one":         {"a/x a/y b/x c/x d/x e/x", "/", "a/ b/x c/x d/x e/x"},
		"cluster-scoped ones split by name": {"/x /y", "/", "/x /y"},
	} {
		t.Run(name, func(t *testing.T) {
			names := sets.New[types.NamespacedName]()
			for field := range strings.FieldsSeq(tc.names) {
				namespace, name, _ := strings.Cut(field, "/")
				names.Insert(types.NamespacedName{Namespace: namespace, Name: name})
			}
			var first, then []string
			for _, s := range streamsFor(kube.Resource{Namespaced: tc.names[0] != '/'}, names) {
				first = append(first, s.Namespace+"/"+s.Name)
				for _, part := range s.split() {
					then = append(then, part.Namespace+"/"+part.Name)
				}
			}
			g := NewWithT(t)
			g.Expect(first).To(ConsistOf(strings.Fields(tc.first)))
			g.Expect(then).To(ConsistOf(strings.Fields(tc.ifForbidden)))
		})
	}
}
