package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

const (
	blockMove = "clusterctl.cluster.x-k8s.io/block-move"
	allVerbs  = "get, list, watch, patch"
	// apps is the target of most Pauses.
	apps = "target: {group: $NS.example.com, kind: App}"
)

// installKind adds a namespaced kind with no schema, whose status is written with the rest.
func (s *stage) installKind(group, kind string) {
	s.t.Helper()
	s.apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, strings.ToLower(kind)))
	s.Eventually(func() error {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(s.expand(group) + "/v1")
		list.SetKind(kind + "List")
		return s.client.List(s.t.Context(), list)
	}).Should(Succeed())
}

// pausableKinds adds App, whose switch is a field with an acknowledgement and which names its Parts,
// Part, whose switch is an annotation, and Link, which has none. The operator gets no rights to them.
func (s *stage) pausableKinds() {
	s.t.Helper()
	for _, kind := range []string{"App", "Part", "Link"} {
		s.installKind("$NS.example.com", kind)
	}
	for kind, spec := range map[string]string{
		"App":  `pause: {field: {path: spec.paused, value: true}, confirmed: object.status.paused}, children: [{refs: object.spec.parts}]`,
		"Part": `pause: {annotation: {key: example.com/paused, value: "true"}}`,
	} {
		profile := s.apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: $NS-%s},
			spec: {kinds: [{group: $NS.example.com, kind: %s}], %s}}`, strings.ToLower(kind), kind, spec))
		s.t.Cleanup(func() { s.remove(profile) })
		s.Eventually(func() (int64, error) {
			var live v1alpha1.Profile
			err := s.client.Get(s.t.Context(), client.ObjectKeyFromObject(profile), &live)
			return live.Status.ObservedGeneration, err
		}).Should(BeNumerically(">", 0))
	}
}

// allow sets all that the operator may do to a kind of pausableKinds.
func (s *stage) allow(verbs string, resources ...string) {
	s.t.Helper()
	for _, resource := range resources {
		head := "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: $NS-" + resource + "}"
		s.apply(fmt.Sprintf(`{%s, kind: ClusterRole, rules: [{apiGroups: [$NS.example.com], resources: [%s], verbs: [%s]}]}`, head, resource, verbs),
			fmt.Sprintf(`{%s, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: $NS-%s}, subjects: [{kind: User, name: %q}]}`, head, resource, operatorName))
		for verb := range strings.SplitSeq(allVerbs, ", ") {
			s.Eventually(s.allowed).WithArguments(operatorName, right(s.expand("$NS.example.com"), resource, verb)).Should(Equal(strings.Contains(verbs, verb)))
		}
	}
}

func (s *stage) pausable() {
	s.t.Helper()
	s.pausableKinds()
	s.allow(allVerbs, "apps", "parts", "links")
}

// app makes one that acknowledges a pause at once.
func (s *stage) app(name string) object {
	s.t.Helper()
	return s.apply(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: ` + name + `, namespace: $NS}, spec: {size: 1}, status: {paused: true}}`)
}

func (s *stage) child(kind, name string, owners ...object) object {
	s.t.Helper()
	return s.apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: %s, metadata: {name: %s, namespace: $NS, ownerReferences: %s}}`, kind, name, references(owners...)))
}

func pauseManifest(name string, spec ...string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: ` + name + `}, spec: {` + strings.Join(spec, ", ") + `}}`
}

// pause makes or changes the Pause $NS-name, which lasts until the test ends.
func (s *stage) pause(name string, spec ...string) object {
	s.t.Helper()
	p := s.apply(pauseManifest("$NS-"+name, spec...))
	s.t.Cleanup(func() {
		s.remove(p)
		_ = s.client.Patch(context.Background(), p, noFinalizers) // the operator may be dead, or have been quicker
	})
	return p
}

// awaitPause waits until the status is current, has the reason, and matches all that is asked. It returns Ready's message.
func (s *stage) awaitPause(p object, reason string, matchers ...OmegaMatcher) (message string) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		var live v1alpha1.Pause
		g.Expect(s.client.Get(s.t.Context(), client.ObjectKeyFromObject(p), &live)).To(Succeed())
		ready := meta.FindStatusCondition(live.Status.Conditions, "Ready")
		g.Expect(ready).To(And(Not(BeNil()), HaveField("ObservedGeneration", live.Generation)))
		g.Expect(ready.Reason).To(Equal(reason), ready.Message)
		g.Expect(meta.IsStatusConditionTrue(live.Status.Conditions, "Ready")).To(Equal(slices.Contains([]string{"Paused", "NoTargets", "NothingToHold"}, reason)))
		g.Expect(live.Status).To(And(matchers...))
		message = ready.Message
	}).Should(Succeed())
	return message
}

// tally matches a status whose field names exactly these objects.
func (s *stage) tally(field string, objects ...object) OmegaMatcher {
	items := []OmegaMatcher{}
	for _, o := range objects {
		items = append(items, HaveField("Name", kube.IDOf(o).String()))
	}
	return And(HaveField(field+".Count", BeEquivalentTo(len(objects))), HaveField(field+".Items", ConsistOf(items)))
}

func (s *stage) live(o object) object {
	s.t.Helper()
	live := o.DeepCopy()
	s.Expect(s.refresh(live)).To(Succeed())
	return live
}

// switchOf is nil if it is absent.
func (s *stage) switchOf(o object) any {
	s.t.Helper()
	path := []string{"metadata", "annotations", "example.com/paused"}
	if o.GetKind() == "App" || o.GetKind() == "Deployment" {
		path = []string{"spec", "paused"}
	}
	value, _, _ := unstructured.NestedFieldNoCopy(s.live(o).Object, path...)
	return value
}

func (s *stage) held(o object) bool {
	s.t.Helper()
	return claim.Labelled(s.live(o))
}

func (s *stage) awaitHeld(objects ...object) {
	s.t.Helper()
	for _, o := range objects {
		s.Eventually(s.switchOf).WithArguments(o).Should(BeElementOf(true, "true"), o.GetName())
		s.Expect(s.held(o)).To(BeTrue(), o.GetName())
	}
}

// awaitFree is for objects that had no switch before.
func (s *stage) awaitFree(objects ...object) {
	s.t.Helper()
	for _, o := range objects {
		s.Eventually(s.held).WithArguments(o).Should(BeFalse(), o.GetName())
		s.Expect(s.switchOf(o)).To(BeNil(), o.GetName())
		s.Expect(s.annotationsOf(o)).NotTo(HaveKey(claim.Annotation))
	}
}

func (s *stage) annotationsOf(o object) map[string]string {
	s.t.Helper()
	return s.live(o).GetAnnotations()
}

// expectWrittenInOrder relies on all objects being in one etcd.
func (s *stage) expectWrittenInOrder(objects ...object) {
	s.t.Helper()
	for i := range objects[1:] {
		s.Expect(resourceversion.CompareResourceVersion(s.live(objects[i]).GetResourceVersion(), s.live(objects[i+1]).GetResourceVersion())).
			To(Equal(-1), "%s before %s", objects[i].GetName(), objects[i+1].GetName())
	}
}

var noFinalizers = client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))

func right(group, resource, verb string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{Group: group, Resource: resource, Verb: verb}
}
