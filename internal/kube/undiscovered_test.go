package kube

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	discoveryfake "k8s.io/client-go/discovery/fake"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestAKindThatOnlyDiscoveryLacksIsNotCalledGone(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(apiextensionsv1.AddToScheme(scheme)).To(Succeed())
	crd := func(plural, kind string, served bool) runtime.Object {
		return &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".example.com"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind}, Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Served: served}},
			},
			Status: apiextensionsv1.CustomResourceDefinitionStatus{Conditions: []apiextensionsv1.CustomResourceDefinitionCondition{
				{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue},
			}},
		}
	}
	live := []runtime.Object{crd("widgets", "Widget", true), crd("relics", "Relic", false)}
	c := &Client{Kinds: NewKinds(&discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{}}), Dynamic: dynamicfake.NewSimpleDynamicClient(scheme, live...)}
	c.CheckDiscoveryAgainst(fake.NewClientBuilder().WithScheme(scheme).WithRuntimeObjects(append(live, crd("deleteds", "Deleted", true))...).Build())

	_, err := c.Resolve(t.Context(), schema.GroupKind{Group: "example.com", Kind: "Widget"})
	g.Expect(err).To(And(MatchError(ContainSubstring("discovery does not show")), Not(MatchError(ErrNoSuchKind))))
	for _, kind := range []string{"Relic", "Deleted", "Never"} {
		_, err := c.Resolve(t.Context(), schema.GroupKind{Group: "example.com", Kind: kind})
		g.Expect(err).To(MatchError(ErrNoSuchKind), kind)
	}
}
