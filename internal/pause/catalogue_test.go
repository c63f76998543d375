package pause

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// catalogueStage is an API server that serves a kind for every pattern of the catalogue's switches.
type catalogueStage struct {
	client.Client
	board Client
}

// kindFor makes up a kind where the pattern names none.
func kindFor(pattern v1alpha1.KindPattern) schema.GroupVersionKind {
	if pattern.Category != "" {
		return schema.GroupVersionKind{Group: pattern.Category + ".example.com", Version: "v1", Kind: "Thing"}
	}
	return schema.GroupVersionKind{Group: strings.Replace(pattern.Group, "*", "some", 1), Version: "v1", Kind: strings.Replace(pattern.Kind, "*", "Thing", 1)}
}

// servedSpecs are valid specs of the kinds that the API server has itself.
var servedSpecs = map[string]string{
	"Deployment": "{selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}",
	"Job":        "{template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}",
	"CronJob":    "{schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}}",
}

func fromYAML(g *WithT, format string, args ...any) *unstructured.Unstructured {
	found, err := manifest.Read("test", strings.NewReader(fmt.Sprintf(format, args...)))
	g.Expect(err).NotTo(HaveOccurred())
	return found[0]
}

func newCatalogueStage(t *testing.T) catalogueStage {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	log.SetLogger(logr.Discard())
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cluster.Stop)
	httpClient, err := rest.HTTPClientFor(cluster.Config)
	g.Expect(err).NotTo(HaveOccurred())
	kinds, err := kube.NewClient(cluster.Config, httpClient)
	g.Expect(err).NotTo(HaveOccurred())
	c, err := client.New(cluster.Config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())

	var defined []schema.GroupKind
	for _, p := range profile.Catalogue() {
		for _, pattern := range p.Spec.Kinds {
			kind := kindFor(pattern)
			if !profile.Pause(p) && !profile.Stop(p) || servedSpecs[kind.Kind] != "" {
				continue
			}
			g.Expect(client.IgnoreAlreadyExists(c.Create(t.Context(), fromYAML(g, `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s, categories: [%[4]s]},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
				strings.ToLower(kind.Kind)+"s", kind.Group, kind.Kind, pattern.Category)))).To(Succeed())
			defined = append(defined, kind.GroupKind())
		}
	}
	for _, kind := range defined {
		g.Eventually(func() error { _, err := kinds.Resolve(t.Context(), kind); return err }, level.Timeout, 50*time.Millisecond).Should(Succeed())
	}
	return catalogueStage{c, Client{Writer: claim.Writer{Client: c, Live: c}, Profiles: profile.NewSet(nil, nil), Objects: kinds}}
}

// create makes an object with value in the setting's place, or nothing there if value is nil.
func (s catalogueStage) create(ctx context.Context, g *WithT, kind schema.GroupVersionKind, setting profile.Setting, value any) *unstructured.Unstructured {
	object := fromYAML(g, "{apiVersion: %s, kind: %s, metadata: {namespace: default, generateName: it-}, spec: %s}",
		kind.GroupVersion(), kind.Kind, cmp.Or(servedSpecs[kind.Kind], "{size: 1}"))
	if value != nil {
		g.Expect(unstructured.SetNestedField(object.Object, value, setting.Path...)).To(Succeed())
	}
	g.Expect(s.Create(ctx, object)).To(Succeed())
	return object
}

// expectRestored compares what is stored with before.
func (s catalogueStage) expectRestored(ctx context.Context, g *WithT, before *unstructured.Unstructured) {
	after := &unstructured.Unstructured{}
	after.SetGroupVersionKind(before.GroupVersionKind())
	g.Expect(s.Get(ctx, client.ObjectKeyFromObject(before), after)).To(Succeed())
	g.Expect(after.Object["spec"]).To(Equal(before.Object["spec"]))
	g.Expect(after.GetLabels()).To(Equal(before.GetLabels()))
	g.Expect(after.GetAnnotations()).To(Equal(before.GetAnnotations()))
}

func (s catalogueStage) roundTrip(t *testing.T, kind schema.GroupVersionKind, sw *profile.Switch, stop bool, start any) {
	g, ctx, board, c := NewWithT(t), t.Context(), s.board, claim.Claim{Holder: "test"}
	board.StopWorkloads = stop
	before := s.create(ctx, g, kind, sw.Setting, start)
	item := &Item{Object: before, Root: kube.IDOf(before)}

	board.Take(ctx, item, c)
	g.Expect(item.Paused()).To(BeTrue(), item.Message)
	g.Expect(item.Switch).To(BeIdenticalTo(sw), "another Profile shadows this one")
	g.Expect(sw.On(item.Object.Object)).To(BeTrue())
	if !stop {
		judge := readiness.Judge{Profiles: board.Profiles, Kinds: board.Objects}
		g.Expect(judge.Verdict(ctx, item.Object, nil)).To(And(HaveField("State", readiness.Suspended), HaveField("Rule", sw.Profile.String())))
	}

	board.Release(ctx, item, func(claim.Claim) bool { return true })
	g.Expect(item.State).To(Equal(map[bool]State{false: Resumed, true: StillPaused}[sw.Accepts(start)]), item.Message)
	s.expectRestored(ctx, g, before)
}

func TestEverySwitchOfTheCatalogueIsPutBackExactly(t *testing.T) {
	s := newCatalogueStage(t)
	for _, p := range profile.Catalogue() {
		NewWithT(t).Expect(p.Compile()).To(Succeed())
		pause, _ := p.PauseSwitch()
		stop, _ := p.StopSwitch()
		for section, sw := range map[string]*profile.Switch{"pause": pause, "stop": stop} {
			if sw == nil {
				continue
			}
			starts := []any{nil, sw.Value, "false", "", "something-else"}
			if on, isBool := sw.Value.(bool); isBool {
				starts = []any{nil, on, !on}
			}
			for _, pattern := range p.Spec.Kinds {
				kind := kindFor(pattern)
				for _, start := range starts {
					t.Run(fmt.Sprintf("%s %s from %#v", section, kind.GroupKind(), start), func(t *testing.T) { s.roundTrip(t, kind, sw, sw == stop, start) })
				}
			}
		}
	}

	t.Run("a resume that is not enough says so", func(t *testing.T) {
		machine := schema.GroupVersionKind{Group: "kubevirt.io", Version: "v1", Kind: "VirtualMachine"}
		queue := schema.GroupVersionKind{Group: "some.services.k8s.aws", Version: "v1", Kind: "Thing"}
		for _, tc := range []struct {
			kind     schema.GroupVersionKind
			strategy any
			want     OmegaMatcher
		}{
			{machine, "Manual", ContainSubstring("virtctl start")},
			{machine, "Always", BeEmpty()},
			{queue, nil, ContainSubstring("10 hours")},
		} {
			g, ctx, board := NewWithT(t), t.Context(), s.board
			board.StopWorkloads = true
			object := s.create(ctx, g, tc.kind, profile.Setting{Path: []string{"spec", "runStrategy"}}, tc.strategy)
			paused := &Item{Object: object, Root: kube.IDOf(object)}
			board.Take(ctx, paused, claim.Claim{Holder: "test"})
			g.Expect(paused.ResumeWarning).To(tc.want)
			g.Expect(paused.Message).To(ContainSubstring(paused.ResumeWarning))

			resumed := &Item{Object: paused.Object}
			board.Release(ctx, resumed, claim.Any)
			g.Expect(resumed).To(And(HaveField("State", Resumed), HaveField("ResumeWarning", tc.want), HaveField("Message", tc.want)))
		}
	})

	t.Run("a switch that the owner's controller sets is left to it", func(t *testing.T) {
		const policy = "serviceoperator.azure.com/reconcile-policy"
		for _, tc := range []struct {
			owner, policy string
			depth         int
			want          State
			claimed       bool
		}{
			{"AzureCluster", "manage", 2, Unsupported, false},
			{"AzureCluster", "skip", 2, Set, false},
			{"AzureCluster", "manage", 0, Set, true},
			{"OtherCluster", "manage", 2, Set, true},
		} {
			g, ctx := NewWithT(t), t.Context()
			object := fromYAML(g, `{apiVersion: some.azure.com/v1, kind: Thing, spec: {size: 1}, metadata: {namespace: default, generateName: it-, annotations: {%s: %s},
  ownerReferences: [{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: %s, name: prod, uid: u1}]}}`, policy, tc.policy, tc.owner)
			g.Expect(s.Create(ctx, object)).To(Succeed())
			item := &Item{Object: object, Root: kube.ID{Kind: "Cluster", Name: "prod"}, Depth: tc.depth}
			s.board.Take(ctx, item, claim.Claim{Holder: "test"})
			g.Expect(item.State).To(Equal(tc.want), "%+v: %s", tc, item.Message)
			g.Expect(claim.Labelled(item.Object)).To(Equal(tc.claimed), "%+v", tc)
			if !tc.claimed {
				s.expectRestored(ctx, g, object)
			}
		}
	})

	t.Run("a stop follows a pause in the same field", func(t *testing.T) {
		g, ctx, board := NewWithT(t), t.Context(), s.board
		policy := profile.Setting{Path: []string{"spec", "stopPolicy"}}
		before := s.create(ctx, g, schema.GroupVersionKind{Group: "kueue.x-k8s.io", Version: "v1", Kind: "LocalQueue"}, policy, "None")
		item := &Item{Object: before, Root: kube.IDOf(before)}
		for _, want := range []string{"Hold", "HoldAndDrain"} {
			board.Take(ctx, item, claim.Claim{Holder: "test"})
			g.Expect(policy.Read(item.Object.Object)).To(Equal(want), item.Message)
			board.StopWorkloads = true
		}
		board.Release(ctx, item, func(claim.Claim) bool { return true })
		s.expectRestored(ctx, g, before)
	})
}
