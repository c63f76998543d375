package harness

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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

const (
	BlockMove = "clusterctl.cluster.x-k8s.io/block-move"
	AllVerbs  = "get, list, watch, patch"
	// Apps is the target of most Pauses.
	Apps = "target: {group: $NS.example.com, kind: App}"
)

// InstallKind adds a namespaced kind with no schema, whose status is written with the rest.
func (s *Scenario) InstallKind(group, kind string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, strings.ToLower(kind)))
	s.Eventually(func() error {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(s.Expand(group) + "/v1")
		list.SetKind(kind + "List")
		return s.Client.List(s.T.Context(), list)
	}).Should(Succeed())
}

// PausableKinds adds App, whose switch is a field with an acknowledgement and which names its Parts,
// Part, whose switch is an annotation, and Link, which has none. The operator gets no rights to them.
func (s *Scenario) PausableKinds() {
	s.T.Helper()
	for _, kind := range []string{"App", "Part", "Link"} {
		s.InstallKind("$NS.example.com", kind)
	}
	for kind, spec := range map[string]string{
		"App":  `pause: {field: {path: spec.paused, value: true}, confirmed: object.status.paused}, children: [{refs: object.spec.parts}]`,
		"Part": `pause: {annotation: {key: example.com/paused, value: "true"}}`,
	} {
		profile := s.Apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: $NS-%s},
			spec: {kinds: [{group: $NS.example.com, kind: %s}], %s}}`, strings.ToLower(kind), kind, spec))
		s.T.Cleanup(func() { s.Remove(profile) })
		s.Eventually(func() (int64, error) {
			var live v1alpha1.Profile
			err := s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(profile), &live)
			return live.Status.ObservedGeneration, err
		}).Should(BeNumerically(">", 0))
	}
}

// Allow sets all that the operator may do to a kind of pausableKinds.
func (s *Scenario) Allow(verbs string, resources ...string) {
	s.T.Helper()
	for _, resource := range resources {
		head := "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: $NS-" + resource + "}"
		s.Apply(fmt.Sprintf(`{%s, kind: ClusterRole, rules: [{apiGroups: [$NS.example.com], resources: [%s], verbs: [%s]}]}`, head, resource, verbs),
			fmt.Sprintf(`{%s, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: $NS-%s}, subjects: [{kind: User, name: %q}]}`, head, resource, OperatorName))
		for verb := range strings.SplitSeq(AllVerbs, ", ") {
			s.Eventually(s.Allowed).WithArguments(OperatorName, right(s.Expand("$NS.example.com"), resource, verb)).Should(Equal(strings.Contains(verbs, verb)))
		}
	}
}

func (s *Scenario) Pausable() {
	s.T.Helper()
	s.PausableKinds()
	s.Allow(AllVerbs, "apps", "parts", "links")
}

// App makes one that acknowledges a pause at once.
func (s *Scenario) App(name string) Object {
	s.T.Helper()
	return s.Apply(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: ` + name + `, namespace: $NS}, spec: {size: 1}, status: {paused: true}}`)
}

func (s *Scenario) Child(kind, name string, owners ...Object) Object {
	s.T.Helper()
	return s.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: %s, metadata: {name: %s, namespace: $NS, ownerReferences: %s}}`, kind, name, References(owners...)))
}

func PauseManifest(name string, spec ...string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: ` + name + `}, spec: {` + strings.Join(spec, ", ") + `}}`
}

// Pause makes or changes the Pause $NS-name, which lasts until the test ends.
func (s *Scenario) Pause(name string, spec ...string) Object {
	s.T.Helper()
	p := s.Apply(PauseManifest("$NS-"+name, spec...))
	s.T.Cleanup(func() {
		s.Remove(p)
		_ = s.Client.Patch(context.Background(), p, noFinalizers) // the operator may be dead, or have been quicker
	})
	return p
}

// AwaitPause waits until the status is current, has the reason, and matches all that is asked. It returns Ready's message.
func (s *Scenario) AwaitPause(p Object, reason string, matchers ...OmegaMatcher) (message string) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		var live v1alpha1.Pause
		g.Expect(s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(p), &live)).To(Succeed())
		ready := meta.FindStatusCondition(live.Status.Conditions, "Ready")
		g.Expect(ready).To(And(Not(BeNil()), HaveField("ObservedGeneration", live.Generation)))
		g.Expect(ready.Reason).To(Equal(reason), ready.Message)
		g.Expect(meta.IsStatusConditionTrue(live.Status.Conditions, "Ready")).To(Equal(slices.Contains([]string{"Paused", "NoTargets", "NothingToHold"}, reason)))
		g.Expect(live.Status).To(And(matchers...))
		message = ready.Message
	}).Should(Succeed())
	return message
}

// Tally matches a status whose field names exactly these objects.
func (s *Scenario) Tally(field string, objects ...Object) OmegaMatcher {
	items := []OmegaMatcher{}
	for _, o := range objects {
		items = append(items, HaveField("Name", kube.IDOf(o).String()))
	}
	return And(HaveField(field+".Count", BeEquivalentTo(len(objects))), HaveField(field+".Items", ConsistOf(items)))
}

func (s *Scenario) Live(o Object) Object {
	s.T.Helper()
	live := o.DeepCopy()
	s.Expect(s.Refresh(live)).To(Succeed())
	return live
}

// SwitchOf is nil if it is absent.
func (s *Scenario) SwitchOf(o Object) any {
	s.T.Helper()
	path := []string{"metadata", "annotations", "example.com/paused"}
	if o.GetKind() == "App" || o.GetKind() == "Deployment" {
		path = []string{"spec", "paused"}
	}
	value, _, _ := unstructured.NestedFieldNoCopy(s.Live(o).Object, path...)
	return value
}

func (s *Scenario) Held(o Object) bool {
	s.T.Helper()
	return claim.Labelled(s.Live(o))
}

func (s *Scenario) AwaitHeld(objects ...Object) {
	s.T.Helper()
	for _, o := range objects {
		s.Eventually(s.SwitchOf).WithArguments(o).Should(BeElementOf(true, "true"), o.GetName())
		s.Expect(s.Held(o)).To(BeTrue(), o.GetName())
	}
}

// AwaitFree is for objects that had no switch before.
func (s *Scenario) AwaitFree(objects ...Object) {
	s.T.Helper()
	for _, o := range objects {
		s.Eventually(s.Held).WithArguments(o).Should(BeFalse(), o.GetName())
		s.Expect(s.SwitchOf(o)).To(BeNil(), o.GetName())
		s.Expect(s.AnnotationsOf(o)).NotTo(HaveKey(claim.Annotation))
	}
}

func (s *Scenario) AnnotationsOf(o Object) map[string]string {
	s.T.Helper()
	return s.Live(o).GetAnnotations()
}

var noFinalizers = client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))

func right(group, resource, verb string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{Group: group, Resource: resource, Verb: verb}
}
