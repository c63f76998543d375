package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
)

func TestAMalformedRuleIsRefusedWithItsCause(t *testing.T) {
	kinds := definitions{}.catalog(nil)
	secrets := func(more string) string {
		return "relatedResources: [{apiVersion: v1, resource: secrets, " + more + "}]"
	}
	for response, cause := range map[string]string{
		"[]":                  "must be an object",
		"relatedResource: []": `unknown field "relatedResource"`,
		"relatedResources: [" + strings.Repeat("{},", maxRules) + "{}]":      "the limit is 100",
		"relatedResources: [{apiVersion: v1}]":                               "one of resource and kind",
		"relatedResources: [{apiVersion: v1, resource: secret}]":             `v1 has no "secret"`,
		"relatedResources: [{resource: secrets}]":                            "apiVersion is",
		"relatedResources: [{apiVersion: v1, kind: Node}]":                   "Node is cluster-scoped",
		secrets("namespace: bank"):                                           "only its own namespace",
		secrets("name: a"):                                                   "unknown field",
		secrets("names: [a], labelSelector: {matchLabels: {a: b}}"):          "either names or selectors",
		secrets("namespace: shop, namespaceSelector: {matchLabels: {a: b}}"): "either namespace or",
	} {
		NewWithT(t).Expect(requestIn(t, "shop").readRules(asJSON(t, response), false, kinds)).Error().To(MatchError(ContainSubstring(cause)))
	}
}

func TestWhichObjectsAreRelated(t *testing.T) {
	list := func(_ context.Context, kind schema.GroupVersionKind, _ string) ([]object, error) {
		if kind == namespaceKind {
			return []object{withMetadata(t, "name: bank, labels: {open: x}"), withMetadata(t, "name: shop")}, nil
		}
		return []object{withMetadata(t, "name: a, namespace: shop, labels: {use: x}"), withMetadata(t, "name: b, namespace: shop"), withMetadata(t, "name: a, namespace: bank")}, nil
	}
	for _, tc := range []struct{ namespace, keys, rule, want string }{
		{"shop", "v1", "", "a b"},
		{"shop", "v2", "names: [a]", "shop/a"},
		{"shop", "v1", "labelSelector: {matchLabels: {use: x}}", "a"},
		{"shop", "v1", "namespaceSelector: {matchLabels: {open: x}}", ""},
		{"shop", "v1", "namespaceSelector: {}", "a b"},
		{"", "v1", "names: [a], labelSelector: {}", "shop/a bank/a"},
		{"", "v1", "namespaceSelector: {matchLabels: {open: x}}", "bank/a"},
	} {
		g, req := NewWithT(t), requestIn(t, tc.namespace)
		rules, err := req.readRules(asJSON(t, "relatedResources: [{apiVersion: v1, kind: Secret, "+tc.rule+"}]"), true, definitions{}.catalog(nil))
		g.Expect(err).NotTo(HaveOccurred())
		related, err := collect(t.Context(), rules, list)
		g.Expect(err).NotTo(HaveOccurred())
		group := req.keyed(related, tc.keys)["Secret.v1"].(map[string]any)
		g.Expect(slices.Collect(maps.Keys(group))).To(ConsistOf(strings.Fields(tc.want)), "%+v", tc)
	}
}

func TestTooManyRelatedObjectsAreAnError(t *testing.T) {
	_, err := collect(t.Context(), []rule{{labels: labels.Everything()}}, func(_ context.Context, kind schema.GroupVersionKind, _ string) (all []object, _ error) {
		for i := range maxRelated + 1 {
			all = append(all, kube.NewObject(kind, "shop", fmt.Sprint(i)))
		}
		return all, nil
	})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("limit of 1000")))
}
