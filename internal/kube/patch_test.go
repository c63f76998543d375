package kube

import (
	"math/rand/v2"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// randomFields has few keys and values, so that two results share some of them.
func randomFields(random *rand.Rand, depth int) map[string]any {
	fields := map[string]any{}
	for key := range 3 {
		values := []any{nil, "text", int64(1), []any{}, []any{"text"}, map[string]any{}, map[string]any(nil)}
		if choice := random.IntN(2 * len(values)); choice < len(values) {
			fields[strconv.Itoa(key)] = values[choice]
		} else if depth > 0 {
			fields[strconv.Itoa(key)] = randomFields(random, depth-1)
		}
	}
	return fields
}

func TestAPatchIsThatOfTheWholeObjects(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		object, next := &unstructured.Unstructured{Object: randomFields(random, 2)}, &unstructured.Unstructured{Object: randomFields(random, 2)}
		object.SetResourceVersion("7")
		next.SetResourceVersion("7")
		want, err := client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}).Data(next)
		g.Expect(err).NotTo(HaveOccurred())
		got, err := MergePatch(object, next)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(got.Data(next)).To(MatchJSON(want), "from %v to %v", object.Object, next.Object)
	}
}
