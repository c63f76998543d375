package graph

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

func owned(namespace, name string, owners ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetUID(types.UID(name))
	var references []metav1.OwnerReference
	for _, owner := range owners {
		references = append(references, metav1.OwnerReference{UID: types.UID(owner)})
	}
	object.SetOwnerReferences(references)
	return object
}

func names(objects []*unstructured.Unstructured) (all []string) {
	for _, object := range objects {
		all = append(all, object.GetName())
	}
	return all
}

func TestDescendants(t *testing.T) {
	g, root := NewWithT(t), owned("a", "root", "shared", "cluster")
	var x Index
	for _, object := range []*unstructured.Unstructured{
		root, owned("a", "shared", "left", "right"), owned("a", "right", "root"), owned("a", "left", "root"), owned("b", "stranger", "root"),
	} {
		x.Put(object)
	}
	g.Expect(names(x.Descendants(root))).To(Equal([]string{"left", "right", "shared"}), "a cycle, a shared child and another namespace")
	g.Expect(names(x.Children(owned("", "cluster")))).To(Equal([]string{"root"}))

	x.Put(owned("a", "left"))
	g.Expect(names(x.Descendants(root))).To(Equal([]string{"right", "shared"}))
	for _, uid := range []types.UID{"root", "shared", "right", "stranger", "unknown"} {
		x.Remove(uid)
	}
	g.Expect(x.objects).To(BeEmpty())
	g.Expect(x.children).To(BeEmpty())
}
