package controller

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/pkg/engine"
)

func exampleKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: "example.com", Kind: kind}
}

func newObject(kind schema.GroupKind, namespace, name string, owners ...object) object {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind.WithVersion("v1"))
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetUID(types.UID(name))
	for _, owner := range owners {
		o.SetOwnerReferences(append(o.GetOwnerReferences(), metav1.OwnerReference{UID: owner.GetUID()}))
	}
	return o
}

// world is an App over a Link, which has no switch, over a Part and a Disk, whose deletion orphans. Pause p holds all that it can.
type world struct {
	pause                            *v1alpha1.Pause
	view                             *view
	namespace, app, link, part, disk object
}

func newWorld(g Gomega) *world {
	w := &world{pause: &v1alpha1.Pause{}, namespace: newObject(kube.NamespaceKind, "", "shop"), app: newObject(exampleKind("App"), "shop", "app")}
	w.link = newObject(exampleKind("Link"), "shop", "link", w.app)
	w.part, w.disk = newObject(exampleKind("Part"), "shop", "part", w.link), newObject(exampleKind("Disk"), "shop", "disk", w.link)
	g.Expect(yaml.UnmarshalStrict([]byte(`{metadata: {name: p}, spec: {target: {group: example.com, kind: App}, blockMove: true},
 status: {heldKinds: [App.example.com, Disk.example.com, Link.example.com, Part.example.com]}}`), w.pause)).To(Succeed())

	var profiles []*profile.Profile
	for o, rest := range map[object]string{w.app: "}, children: [{refs: object.spec.parts}, {refs: object.spec.more}]", w.part: "}", w.disk: ", onDelete: Orphans}"} {
		var p v1alpha1.Profile
		g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `spec: {kinds: [{group: example.com, kind: %s}], pause: {annotation: {key: paused}%s}`, o.GetKind(), rest), &p)).To(Succeed())
		profiles = append(profiles, profile.FromCluster(&p))
		c := claim.Claim{Holder: "pause/p", Root: kube.IDOf(w.app), Depth: 2 * len(o.GetOwnerReferences())}
		g.Expect(claim.Take(o, profile.Setting{Path: []string{"metadata", "annotations", "paused"}, Value: ""}, c)).To(BeNil())
	}
	w.view = newView(&plan{profiles: profile.NewSet(nil, profiles), kinds: servedKinds{}})
	return w
}

func (w *world) fillCaches() {
	for _, o := range []object{w.namespace, w.app, w.link, w.part, w.disk} {
		kind := kindOf(o)
		status, stalled := w.view.stalled[kind]
		if status.State != engine.KindMissing {
			w.view.kinds[kind] = kube.Resource{GroupVersionResource: schema.GroupVersionResource{Group: kind.Group, Version: "v1"}, Kind: kind.Kind, Namespaced: o != w.namespace}
		}
		if !stalled {
			w.view.caches[kind] = newKindCache(o.GroupVersionKind(), true)
			w.view.caches[kind].put(o, true)
		}
	}
}

func names(steps []step) string {
	all := sets.New[string]()
	for _, s := range steps {
		all.Insert(s.object.GetName())
	}
	return strings.Join(sets.List(all), " ")
}

func TestDecide(t *testing.T) {
	stall := func(kind schema.GroupKind, state engine.State) func(*world) {
		return func(w *world) { w.view.stalled[kind] = engine.Status{State: state} }
	}
	when := func(source string) func(*world) { return func(w *world) { w.pause.Spec.Target.When = source } }
	now := new(metav1.Now())
	const all = "app disk part"

	for name, tc := range map[string]struct {
		change                   func(*world)
		claims, releases, reason string
		blocks                   bool
	}{
		"a steady state":               {func(*world) {}, "app disk link part", "", "", false},
		"when turns false":             {when("false"), "", all, "", true},
		"when fails":                   {when("object.spec.absent"), all, "", "ExpressionFailed", false},
		"when does not compile":        {when("1 +"), all, "", "InvalidExpression", false},
		"scope narrows":                {func(w *world) { w.pause.Spec.Scope = v1alpha1.ScopeDescendants }, "disk link part", "app", "", false},
		"scope narrows to the targets": {func(w *world) { w.pause.Spec.Scope = v1alpha1.ScopeSelf }, "app", "disk part", "", false},
		"scope narrows to the targets while a kind is not watched": {func(w *world) {
			w.pause.Spec.Scope = v1alpha1.ScopeSelf
			stall(exampleKind("Link"), engine.Forbidden)(w)
		}, "app", "disk part", "MissingRights", true},
		"kinds narrow": {func(w *world) { w.pause.Spec.Kinds = []v1alpha1.KindPattern{{Group: "*.com", Kind: "Disk"}} }, "disk", "app part", "", false},
		"another kind of target, which is missing": {func(w *world) {
			w.pause.Spec.Target.Kind = "Other"
			stall(exampleKind("Other"), engine.KindMissing)(w)
		}, "", all, "NoSuchKind", false},
		"an invalid selector": {func(w *world) {
			w.pause.Spec.Target.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}
		}, all, "", "InvalidTarget", false},
		"a child leaves":                     {func(w *world) { w.part.SetOwnerReferences(nil) }, "app disk link", "part", "", false},
		"a child is deleted":                 {func(w *world) { w.part.SetDeletionTimestamp(now) }, "app disk link", "part", "", false},
		"a child that orphans is deleted":    {func(w *world) { w.disk.SetDeletionTimestamp(now) }, "app disk link part", "", "", false},
		"the target is deleted":              {func(w *world) { w.app.SetDeletionTimestamp(now) }, "", all, "", false},
		"the namespace is deleted":           {func(w *world) { w.namespace.SetDeletionTimestamp(now) }, "", all, "", false},
		"the target's kind is not watched":   {stall(exampleKind("App"), engine.Failed), "disk part", "", "Failed", false},
		"the target's kind is not served":    {stall(exampleKind("App"), engine.KindMissing), "disk part", "", "NoSuchKind", false},
		"namespaces are not watched":         {stall(kube.NamespaceKind, engine.Forbidden), all, "", "MissingRights", false},
		"a kind in between is not watched":   {stall(exampleKind("Link"), engine.Forbidden), all, "", "MissingRights", true},
		"a kind in between is not served":    {stall(exampleKind("Link"), engine.KindMissing), all, "", "NoSuchKind", true},
		"a kind at the bottom is not served": {stall(exampleKind("Part"), engine.KindMissing), "app disk link", "", "", false},
		"children cannot be read": {func(w *world) {
			w.app.Object["spec"] = map[string]any{"parts": "not a list"}
			w.part.SetOwnerReferences(nil)
		}, "app disk link part", "", "ChildrenUnknown", true},
		"some children cannot be read, and others are elsewhere": {func(w *world) {
			w.app.Object["spec"] = map[string]any{"parts": "not a list", "more": []any{map[string]any{"kind": "Part", "namespace": "other", "name": "far"}}}
			w.part.SetOwnerReferences(nil)
		}, "app disk link part", "", "ChildrenUnknown", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			w := newWorld(g)
			tc.change(w)
			w.fillCaches()
			d := decide(t.Context(), w.pause, w.view, []string{"kube-system"})
			g.Expect(names(d.claims)).To(Equal(tc.claims), "holds")
			g.Expect(names(d.releases)).To(Equal(tc.releases), "releases")
			if tc.reason == "" {
				g.Expect(d.problem).To(BeNil())
			} else {
				g.Expect(d.problem).To(HaveField("Reason", tc.reason))
			}
			if tc.blocks {
				g.Expect(d.blockChanges(nil)).To(ConsistOf(blockChange{w.app, true}))
			} else {
				g.Expect(d.blockChanges(nil)).To(BeEmpty())
			}
		})
	}
}

func TestAMoveIsBlockedUntilTheTreeIsHeld(t *testing.T) {
	g := NewWithT(t)
	w := newWorld(g)
	setBlock(w.app, "pause/p", true)
	w.fillCaches()
	d := decide(t.Context(), w.pause, w.view, nil)
	g.Expect(d.blockChanges(sets.New(kube.IDOf(w.app)))).To(BeEmpty())
	g.Expect(d.blockChanges(nil)).To(ConsistOf(blockChange{w.app, false}))
}

func TestTheRootOfATreeThatIsTooLargeStaysHeld(t *testing.T) {
	g := NewWithT(t)
	w := newWorld(g)
	w.fillCaches()
	for i := range 100_000 {
		w.view.caches[kindOf(w.link)].put(newObject(kindOf(w.link), "shop", fmt.Sprint(i), w.app), true)
	}
	d := decide(t.Context(), w.pause, w.view, nil)
	g.Expect(d.problem).To(HaveField("Reason", "ChildrenUnknown"))
	g.Expect(names(d.claims)).To(Equal("app disk part"))
}

func TestBlockersAreBounded(t *testing.T) {
	g, o := NewWithT(t), newObject(exampleKind("App"), "shop", "app")
	for i := range maxBlockers + 1 {
		setBlock(o, fmt.Sprint("pause/", i), true)
	}
	g.Expect(blockers(o)).To(HaveLen(maxBlockers))
	o.SetAnnotations(map[string]string{blockMove: o.GetAnnotations()[blockMove] + ", pause/forged"})
	g.Expect(blockers(o)).To(BeEmpty())
}

func TestACopiedBlockIsNotOurs(t *testing.T) {
	g := NewWithT(t)
	parent, child := newObject(exampleKind("App"), "shop", "parent"), newObject(exampleKind("App"), "shop", "child")
	setBlock(parent, "pause/p", true)
	child.SetAnnotations(parent.GetAnnotations())
	setBlock(child, "pause/p", false)
	g.Expect(blockers(parent)).To(ConsistOf("pause/p"))
	g.Expect(blockers(child)).To(BeEmpty())
	g.Expect(child.GetAnnotations()).To(HaveKey(blockMove))
}
