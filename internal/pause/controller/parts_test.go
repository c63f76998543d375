package controller

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
)

func TestAShelfKeepsTheNewest(t *testing.T) {
	g := NewWithT(t)
	at := func(version string) object {
		o := newObject(exampleKind("App"), "shop", "app")
		o.SetResourceVersion(version)
		return o
	}
	s := newShelf(at("").GroupVersionKind(), true)
	s.put(at("8"), true)
	s.put(at("10"), false)
	s.put(at("9"), true)
	g.Expect(s.list("")).To(ConsistOf(at("10")), "an event from before our write")

	s.remove(at("12"))
	s.put(at("11"), false)
	g.Expect(s.list("")).To(BeEmpty(), "an answer from before the deletion")
}

func TestWhichEventsWakeAPause(t *testing.T) {
	i := &interest{
		target:     target.Matcher{Target: v1alpha1.Target{Group: "example.com", Kind: "App", Name: "app"}},
		namespaces: sets.New("shop"), members: sets.New[types.UID]("member"),
	}
	part := func(namespace, name string, owners ...object) object {
		return newObject(exampleKind("Part"), namespace, name, owners...)
	}
	app, other, namespace := newObject(exampleKind("App"), "far", "app"), newObject(exampleKind("App"), "far", "other"), newObject(namespaceKind, "", "far")
	labelled := part("shop", "stranger")
	labelled.SetLabels(map[string]string{"a": "b"})
	for name, tc := range map[string]struct {
		old, now object
		want     bool
	}{
		"a member changes":          {part("shop", "member"), part("shop", "member"), true},
		"a member goes":             {part("shop", "member"), nil, true},
		"a possible target changes": {app, app, true},
		"another of its kind":       {other, other, false},
		"a namespace changes":       {namespace, namespace, true},
		"a stranger comes":          {nil, part("shop", "stranger"), true},
		"a stranger comes far away": {nil, part("far", "stranger"), false},
		"a stranger changes":        {part("shop", "stranger"), part("shop", "stranger"), false},
		"a stranger is adopted":     {part("shop", "stranger"), part("shop", "stranger", app), true},
		"a stranger is labelled":    {part("shop", "stranger"), labelled, true},
		"a stranger goes":           {part("shop", "stranger"), nil, false},
	} {
		NewWithT(t).Expect(i.concerns(tc.old, tc.now)).To(Equal(tc.want), name)
	}
}

func TestWhatIsWatchedWhole(t *testing.T) {
	g := NewWithT(t)
	p := newWorld(g).view.plan
	pauses := []v1alpha1.Pause{
		{Spec: v1alpha1.PauseSpec{Target: v1alpha1.Target{Group: "example.com", Kind: "Link", When: "true"}}},
		{Spec: v1alpha1.PauseSpec{Target: v1alpha1.Target{Kind: "Secret"}}, Status: v1alpha1.PauseStatus{HeldKinds: []string{"Disk.example.com", "Secret"}}},
	}
	g.Expect(p.watchesFor(t.Context(), pauses, []schema.GroupKind{exampleKind("App"), exampleKind("Part"), configMapKind})).To(Equal(map[schema.GroupKind]bool{
		exampleKind("App"): true, exampleKind("Link"): true, exampleKind("Part"): false, exampleKind("Disk"): false, configMapKind: false, namespaceKind: false,
	}))
}

func TestGrants(t *testing.T) {
	apps := kube.Resource{GroupVersionResource: schema.GroupVersionResource{Group: "example.com", Resource: "apps"}}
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

func TestSetbacksDoubleUpToAMinute(t *testing.T) {
	var s setback
	now := time.Now()
	for _, seconds := range []float64{1, 2, 4, 8, 16, 32, 60, 60} {
		s = s.again(now)
		NewWithT(t).Expect(s.retryAt.Sub(now).Seconds()).To(Equal(seconds))
	}
}
