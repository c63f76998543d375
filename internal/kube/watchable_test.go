package kube

import (
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestGrants(t *testing.T) {
	apps := Resource{GroupVersionResource: schema.GroupVersionResource{Group: "example.com", Resource: "apps"}}
	rule := func(group, resource, verb string, names ...string) []authorizationv1.ResourceRule {
		return []authorizationv1.ResourceRule{{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}, ResourceNames: names}}
	}
	g := NewWithT(t)
	g.Expect(grants(rule("example.com", "apps", "list"), apps, "list")).To(BeTrue())
	g.Expect(grants(rule("*", "*", "*"), apps, "list")).To(BeTrue())
	g.Expect(grants(rule("", "apps", "list"), apps, "list")).To(BeFalse())
	g.Expect(grants(rule("*", "*", "get"), apps, "list")).To(BeFalse())
	g.Expect(grants(rule("*", "*", "*", "one"), apps, "list")).To(BeFalse())
}
