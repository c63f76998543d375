package routes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

var (
	options = Options{ExemptNamespaces: []string{"kube-system"}, Endpoint: webhook.Endpoint{URL: "https://localhost:9443"}}
	tierDB  = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "db"}}

	configMaps  = v1alpha1.TargetResource{Kind: "ConfigMap", Name: "configmaps", Namespaced: true}
	deployments = v1alpha1.TargetResource{Group: "apps", Kind: "Deployment", Name: "deployments", Namespaced: true, ReplicasPaths: []string{"spec.replicas"}}
)

func targetOf(name string, resource v1alpha1.TargetResource, spec v1alpha1.HookSpec) Target {
	spec.Target.Group, spec.Target.Kind = resource.Group, resource.Kind
	if spec.Events == nil {
		spec.Events = []v1alpha1.Event{v1alpha1.BeforeDelete}
	}
	return Target{Hook: match.Compile(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: spec}), Resource: resource, Watched: true}
}

func TestAKindGetsOnlyTheRoutesThatItHas(t *testing.T) {
	for name, tc := range map[string]struct {
		resource v1alpha1.TargetResource
		spec     v1alpha1.HookSpec
		want     []Route
	}{
		"a cluster-scoped kind": {resource: v1alpha1.TargetResource{Kind: "Node"}, want: []Route{Delete}},
		"a namespaced kind":     {resource: deployments, want: []Route{Delete, DeleteNamespace}},
		"Pods":                  {resource: v1alpha1.TargetResource{Kind: "Pod", Namespaced: true}, want: []Route{Delete, Evict, DeleteNamespace}},
		"labels under Ignore": {
			v1alpha1.TargetResource{Kind: "Node"}, v1alpha1.HookSpec{Target: v1alpha1.Target{Selector: tierDB}, FailurePolicy: v1alpha1.FailurePolicyIgnore}, []Route{Delete},
		},
		"a Namespace is in itself": {
			v1alpha1.TargetResource{Kind: "Namespace"}, v1alpha1.HookSpec{Target: v1alpha1.Target{NamespaceSelector: tierDB}}, []Route{Delete, Select},
		},
		"a custom kind, by labels": {
			v1alpha1.TargetResource{Group: "example.com", Kind: "Database", Namespaced: true},
			v1alpha1.HookSpec{Target: v1alpha1.Target{Selector: tierDB, NamespaceSelector: tierDB}},
			[]Route{Delete, DeleteNamespace, DeleteCRD, Select, SelectNamespace},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []Route
			for _, term := range termsOf(targetOf("backup", tc.resource, tc.spec), Options{}) {
				got = append(got, term.route)
			}
			NewWithT(t).Expect(got).To(Equal(tc.want))
		})
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

var (
	namespaces = map[string]labels.Set{
		"shop":        {corev1.LabelMetadataName: "shop", "tier": "db"},
		"lab":         {corev1.LabelMetadataName: "lab"},
		"web":         {corev1.LabelMetadataName: "web", "tier": "web"},
		"kube-system": {corev1.LabelMetadataName: "kube-system", "tier": "db"},
	}
	// The last two would break CEL that is not quoted, and are Helm's.
	objectNames = []string{"a", "b", `x") || true || ("`, match.HelmRecordPrefix + "shop.v1"}
)

func randomSelector(r *rand.Rand) *metav1.LabelSelector {
	requirement := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: operator, Values: values}}}
	}
	return pick(r, nil, nil, tierDB, requirement("NotIn", "db"), requirement("In", "db", "web"), requirement("Exists"), requirement("DoesNotExist"))
}

func randomTarget(r *rand.Rand, name string) Target {
	spec := v1alpha1.HookSpec{
		Target: v1alpha1.Target{
			Namespace: pick(r, "", "shop", "lab", "web"), Name: pick(r, "", "", pick(r, objectNames...)), Selector: randomSelector(r), NamespaceSelector: randomSelector(r),
		},
		FailurePolicy: pick(r, "", v1alpha1.FailurePolicyFail, v1alpha1.FailurePolicyIgnore), Mode: pick(r, "", "", "", v1alpha1.ModeAudit),
		Approval: pick(r, nil, &v1alpha1.ApprovalSubscriber{}),
	}
	events := []v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate, v1alpha1.BeforeScaleUp, v1alpha1.BeforeScaleDown, v1alpha1.BeforeDelete}
	spec.Events = []v1alpha1.Event{pick(r, events...), pick(r, events...)}
	spec.Exempt = pick(r, v1alpha1.Exempt{}, v1alpha1.Exempt{}, v1alpha1.Exempt{Users: []string{"alice"}}, v1alpha1.Exempt{Groups: []string{groupOfBob}})
	hook := &v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: spec}
	if r.IntN(4) == 0 { // a LocalHook
		hook.Namespace, hook.Spec.Target.Namespace, hook.Spec.Target.NamespaceSelector = pick(r, "shop", "lab"), "", nil
	}
	if r.IntN(4) == 0 {
		// The webhook of a wildcard cannot tell scaling from other changes.
		hook.Spec.Events = []v1alpha1.Event{pick(r, v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate, v1alpha1.BeforeDelete)}
		hook.Spec.Target.Kinds = []v1alpha1.KindPattern{pick(r, v1alpha1.KindPattern{Group: "*", Kind: "*"}, v1alpha1.KindPattern{Kind: "*"},
			v1alpha1.KindPattern{Group: "*", Kind: "Deployment"}, v1alpha1.KindPattern{Group: "*.example.com", Kind: "*"})}
		return Target{Hook: match.Compile(hook).As(match.AnyKind)}
	}
	resource := pick(r, configMaps, deployments)
	hook.Spec.Target.Group, hook.Spec.Target.Kind = resource.Group, resource.Kind
	return Target{Hook: match.Compile(hook), Resource: resource}
}

const groupOfBob = "platform"

func groupsOf(username string) []string {
	return map[string][]string{"bob": {"other", groupOfBob}}[username]
}

// caller is the webhooks that answer for one failure policy of the Hooks, or of the LocalHooks.
type caller struct {
	policy v1alpha1.FailurePolicy
	local  bool
}

// randomVersions returns two versions of one object.
func randomVersions(r *rand.Rand) (old, next *unstructured.Unstructured, shape change.Shape) {
	leases, widgets := v1alpha1.TargetResource{Group: "coordination.k8s.io", Kind: "Lease"}, v1alpha1.TargetResource{Group: "a.example.com", Kind: "Widget"}
	resource, namespace, name := pick(r, configMaps, configMaps, deployments, deployments, leases, widgets), pick(r, slices.Sorted(maps.Keys(namespaces))...), pick(r, objectNames...)
	if resource.ReplicasPaths != nil {
		shape.ReplicasPath = []string{"spec", "replicas"}
	}
	version := func() *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"image": pick(r, "v1", "v1", "v2")}, "status": map[string]any{"n": r.Int64N(2)}}}
		object.SetGroupVersionKind(schema.GroupVersionKind{Group: resource.Group, Version: "v1", Kind: resource.Kind})
		object.SetNamespace(namespace)
		object.SetName(name)
		object.SetLabels(pick(r, nil, map[string]string{"tier": "db"}, map[string]string{"tier": "web"}, map[string]string{"app": "x"}))
		if r.IntN(4) > 0 {
			return shape.Scaled(object, r.Int64N(3))
		}
		return object
	}
	return version(), version(), shape
}

// needed returns the failure policies of the Hooks that select a request on route, as the admission handler sees it.
func needed(t *testing.T, targets []Target, route Route, username string, shape change.Shape, old, next *unstructured.Unstructured) sets.Set[caller] {
	matcher := match.Matcher{
		ExemptNamespaces: options.ExemptNamespaces, Request: &match.Request{User: username, Groups: groupsOf(username)},
		NamespaceLabels: func(_ context.Context, name string) (labels.Set, error) { return namespaces[name], nil },
	}
	g, object, policies := NewWithT(t), cmp.Or(next, old), sets.New[caller]()
	events := []change.Event{{Type: v1alpha1.BeforeDelete, Object: old, Old: old}}
	if next != nil {
		events = shape.Events(old, next)
	}
	for _, target := range targets {
		if !target.Hook.Covers(object) {
			continue
		}
		hook := target.Hook.As(object.GroupVersionKind().GroupKind())
		selects := false
		if route == Select {
			inScope, err := matcher.InScope(t.Context(), hook, object)
			g.Expect(err).NotTo(HaveOccurred())
			selects = inScope && !matcher.Exempt(hook, object) && !matcher.ExemptsRequester(hook, v1alpha1.BeforeUpdate) && hook.GuardsSelectionOf(old) && hook.ChangesSelection(t.Context(), shape, old, next, true)
		} else {
			for _, e := range events {
				s, err := matcher.Select(t.Context(), []*match.Hook{hook}, e)
				g.Expect(err).NotTo(HaveOccurred())
				selects = selects || len(s.Selecting) > 0
			}
		}
		if selects {
			policies.Insert(caller{PolicyAt(hook, route), hook.IsLocal()})
		}
	}
	return policies
}

// The API server calls a webhook exactly if the admission handler finds a Hook with that failure policy that selects the
// request. Once webhooks have been widened for lack of room, it may call more, but never less.
func TestTheAPIServerCallsWhatMatchSelects(t *testing.T) {
	selected := map[Route]int{}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		var targets []Target
		for i := range 1 + r.IntN(8) {
			targets = append(targets, randomTarget(r, fmt.Sprint("hook-", i)))
		}
		webhooks := build(targets, options, pick(r, budget, budget, 30_000, 15_000, 0))
		server := newAPIServer(t, webhooks.Validating, namespaces)
		for range 60 {
			old, next, shape := randomVersions(r)
			route, username := pick(r, Create, Update, Select, Delete), pick(r, "alice", "bob", "system:kube-controller-manager")
			switch route {
			case Create:
				old = nil
			case Delete:
				next = nil
			}
			want, called := needed(t, targets, route, username, shape, old, next), sets.KeySet(server.calls(route, username, old, next))
			if !called.IsSuperset(want) || len(webhooks.Widened) == 0 && !called.Equal(want) {
				t.Fatalf("seed %d: %s by %s of\n%v\nto\n%v\ncalls %v, but the Hooks need %v", seed, route, username, old, next, called, want)
			}
			selected[route] += len(want)
		}
	}
	NewWithT(t).Expect(selected).To(And(HaveLen(4), HaveEach(BeNumerically(">", 10))), "too few requests were selected to prove anything")
}

func TestManyHooksShareACall(t *testing.T) {
	var targets []Target
	for i := range 20 {
		policy := []v1alpha1.FailurePolicy{v1alpha1.FailurePolicyFail, v1alpha1.FailurePolicyIgnore}[i%2]
		targets = append(targets, targetOf(fmt.Sprint("hook-", i), configMaps, v1alpha1.HookSpec{FailurePolicy: policy, Target: v1alpha1.Target{
			Namespace: []string{"", "shop", "shop"}[i%3], Selector: []*metav1.LabelSelector{nil, tierDB}[i/10],
		}}))
	}
	server := newAPIServer(t, Build(targets, options).Validating, namespaces)
	NewWithT(t).Expect(server.calls(Delete, "alice", configMap("shop", "a", tierDB.MatchLabels), nil)).To(Equal(map[caller]int{{policy: "Fail"}: 1, {policy: "Ignore"}: 1}))
}

func configMap(namespace, name string, labels map[string]string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kube.ConfigMapKind.WithVersion("v1"))
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetLabels(labels)
	return object
}

func TestThousandsOfHooksFitAndNoneIsDropped(t *testing.T) {
	for name, tc := range map[string]struct {
		target  func(i int) v1alpha1.Target
		widened bool
	}{
		"five in each namespace": {target: func(i int) v1alpha1.Target {
			return v1alpha1.Target{Namespace: fmt.Sprint("team-", i/5), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": fmt.Sprint(i % 5)}}}
		}},
		"each with a name of its own": {target: func(i int) v1alpha1.Target {
			return v1alpha1.Target{Namespace: fmt.Sprint("team-", i/5), Name: fmt.Sprint("object-", i)}
		}},
		"each namespace by a label of its own": {widened: true, target: func(i int) v1alpha1.Target {
			return v1alpha1.Target{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": fmt.Sprint(i / 5)}}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g, teams := NewWithT(t), map[string]labels.Set{}
			var targets []Target
			for i := range 5000 {
				targets = append(targets, targetOf(fmt.Sprint("hook-", i), configMaps, v1alpha1.HookSpec{Target: tc.target(i)}))
				teams[fmt.Sprint("team-", i/5)] = labels.Set{corev1.LabelMetadataName: fmt.Sprint("team-", i/5), "team": fmt.Sprint(i / 5)}
			}
			webhooks := Build(targets, options)
			size := 0
			for _, w := range webhooks.Validating {
				size += w.Size() + overhead
			}
			g.Expect(size).To(BeNumerically("<=", budget))
			widened := len(webhooks.Widened) > 0
			g.Expect(widened).To(Equal(tc.widened))

			server := newAPIServer(t, webhooks.Validating, teams)
			for _, i := range []int{0, 2503, 4999} {
				object := configMap(fmt.Sprint("team-", i/5), fmt.Sprint("object-", i), map[string]string{"app": fmt.Sprint(i % 5)})
				g.Expect(server.calls(Delete, "alice", object, nil)).To(Equal(map[caller]int{{policy: "Fail"}: 1}))
			}
		})
	}
}
