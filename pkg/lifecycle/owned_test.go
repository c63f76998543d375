package lifecycle_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/lifecycle"
)

var widgetKind = schema.GroupKind{Group: "test.example.com", Kind: "Widget"}

func (r *rig) holdOwned(kinds ...schema.GroupKind) {
	widgets := v1alpha1.Profile{Spec: v1alpha1.ProfileSpec{
		Kinds: []v1alpha1.KindPattern{{Group: widgetKind.Group, Kind: widgetKind.Kind}},
		Pause: &v1alpha1.Switch{
			Field:     &v1alpha1.FieldSwitch{Path: "spec.hold", Value: apiextensionsv1.JSON{Raw: []byte("true")}},
			Confirmed: "!has(object.spec.slow)",
		},
		Children: []v1alpha1.Relation{{Refs: "object.spec.children"}},
	}}
	owned, err := lifecycle.Owned[object](r.cluster, lifecycle.OwnedOptions{
		Name: "owned", Kinds: kinds,
		Profiles: func(context.Context) ([]v1alpha1.Profile, error) { return []v1alpha1.Profile{widgets}, nil },
	})
	r.Expect(err).NotTo(HaveOccurred())
	r.opts.Services = []lifecycle.Service[object]{owned}
}

// asTenant leaves the rig only the rights to Widgets in its own namespace.
func (r *rig) asTenant() {
	r.create(r.ref("rbac.authorization.k8s.io/v1", "Role", "tenant"),
		"rules: [{apiGroups: [test.example.com], resources: [widgets, widgets/status], verbs: [get, list, patch]}]")
	r.create(r.ref("rbac.authorization.k8s.io/v1", "RoleBinding", "tenant"),
		"{roleRef: {kind: Role, name: tenant}, subjects: [{kind: User, name: "+r.name+"}]}")
	tenant, err := plane.User(r.name)
	r.Expect(err).NotTo(HaveOccurred())
	r.connect(tenant.Config)
	r.Eventually(r.pass).Should(succeed())
}

func (r *rig) child(name, content string, owners ...object) object {
	return r.create(r.ref("test.example.com/v1", "Widget", name), content, owners...)
}

func TestOwnedHoldsFromTheTopAndReleasesExactlyItsOwnFromTheBottom(t *testing.T) {
	r := newRig(t)
	r.asTenant()
	r.holdOwned(widgetKind, schema.GroupKind{Kind: "Node"}, schema.GroupKind{Kind: "Misspelt"})
	child := r.child("child", "spec: {slow: true}", r.widget)
	grandchild := r.child("grandchild", "spec: {hold: false}", child)
	early := r.child("early", "spec: {hold: true}", r.widget)
	r.child("stranger", "spec: {}")
	r.patch(r.widget, "spec: {children: [{kind: ConfigMap, namespace: kube-system, name: x}]}")

	r.turn("true")
	r.Expect(r.pass()).To(And(succeed(), write("child", "early", "grandchild", "status")))
	r.Expect(r.see(r.widget)).To(And(stand("False", "Pausing"), say("waiting for the controller of Widget child"),
		say("outside the namespace: children of Widget "+r.name+"/w"), say("no kind Misspelt")))
	r.patch(child, "spec: {slow: null}")
	r.Expect(r.pass()).To(write("w", "status"))
	r.Expect(r.see(r.widget)).To(bePaused())
	r.Expect(r.pass()).To(write())

	r.patch(grandchild, "metadata: {ownerReferences: null}")
	r.turn("false")
	r.Expect(r.pass()).To(And(succeed(), write("grandchild", "child", "early", "status")))
	for o, spec := range map[object]map[string]any{child: {}, grandchild: {"hold": false}, early: {"hold": true}} {
		r.Expect(r.see(o)).To(And(HaveField("Spec", spec), HaveField("Labels", BeEmpty()), HaveField("Annotations", BeEmpty())))
	}
}

func TestOwnedIsNotDoneWhileAKindCannotBeListed(t *testing.T) {
	r := newRig(t)
	r.asTenant()
	r.holdOwned(widgetKind, schema.GroupKind{Kind: "ConfigMap"})
	r.child("child", "spec: {}", r.widget)
	r.turn("true")
	r.Expect(r.pass()).To(And(fail(`cannot list resource "configmaps"`), write("child", "status")))
	r.Expect(r.see(r.widget)).To(And(stand("False", "Pausing"), blockAMove()))
}

func TestObjectsThatOwnEachOtherDoNotKeepEachOtherPaused(t *testing.T) {
	r := newRig(t)
	r.holdOwned(widgetKind)
	first := r.widget
	second := r.child("second", "spec: {children: [{group: test.example.com, kind: Widget, name: w}]}", first)
	r.turn("true")
	r.Expect(r.pass()).To(write("second", "w", "status"))

	r.widget = second
	r.Expect(r.pass()).To(succeed())
	r.Expect(r.pass()).To(write("second", "status"))
	r.Expect(r.see(second)).To(bePaused())
}
