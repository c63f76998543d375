package controller

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheCacheKeepsTheNewest(t *testing.T) {
	g := NewWithT(t)
	at := func(version string) object {
		o := newObject(exampleKind("App"), "shop", "app")
		o.SetResourceVersion(version)
		return o
	}
	s := newKindCache(at("").GroupVersionKind(), true)
	s.put(at("8"), true)
	s.put(at("10"), false)
	s.put(at("9"), true)
	g.Expect(s.list("")).To(ConsistOf(at("10")), "an event from before our write")

	s.remove(at("12"))
	s.put(at("11"), false)
	g.Expect(s.list("")).To(BeEmpty(), "an answer from before the deletion")
}
