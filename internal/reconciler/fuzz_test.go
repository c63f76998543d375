package reconciler

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/charts"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/kube/manifest"
)

func FuzzSyncGivesOnlyChildrenThatTheParentMayOwn(f *testing.F) {
	const child = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "uid": "old", "labels": {"a": "b"}, "ownerReferences": [{"uid": "other"}]}}`
	f.Add([]byte(`{"status": {"conditions": [{"type": "Ready"}], "a": null}, "children": [`+child+`], "resyncAfterSeconds": 1e30}`), true, false)
	f.Add([]byte(`{"attachments": [`+child+`], "labels": {"a": null}, "annotations": {"b": "c"}, "finalized": true, "more": 1}`), false, true)
	f.Fuzz(func(t *testing.T, body []byte, strict, decorator bool) {
		g, req := NewWithT(t), requestIn(t, "shop")
		req.role.decorator = decorator
		resp, err := req.read(body, strict)
		if err != nil {
			return
		}
		g.Expect(resp.resyncAfter).To(And(BeNumerically(">=", 0), BeNumerically("<=", maxResync)))
		seen := map[kube.ID]bool{kube.IDOf(req.parent): true}
		for _, child := range resp.children {
			g.Expect(seen).NotTo(HaveKey(kube.IDOf(child)))
			seen[kube.IDOf(child)] = true
			g.Expect(child.GetKind()).To(BeElementOf("ConfigMap", "Note"))
			g.Expect(child.GetNamespace()).To(Equal("shop"))
			g.Expect(child.GetName()).To(MatchRegexp(`^[^/%]+$`))
			g.Expect(child.GetUID()).To(BeEmpty())
			g.Expect(metav1.IsControlledBy(child, req.parent)).To(BeTrue())
		}
	})
}

func FuzzCustomizeStaysInTheParentsNamespace(f *testing.F) {
	f.Add([]byte(`{"relatedResources": [{"apiVersion": "v1", "resource": "secrets", "namespace": "shop", "names": ["a"]}]}`), true)
	f.Add([]byte(`{"relatedResources": [{"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {"matchLabels": {"a": "b"}}, "namespaceSelector": {}}], "more": 1}`), false)
	f.Add([]byte(`{"relatedResources": [{"apiVersion": "v1", "kind": "Node"}]}`), false)
	kinds := definitions{}.catalog(nil)
	f.Fuzz(func(t *testing.T, body []byte, strict bool) {
		g := NewWithT(t)
		rules, _ := requestIn(t, "shop").readRules(body, strict, kinds)
		for _, r := range rules {
			g.Expect(r.namespace).To(Equal("shop"))
			g.Expect(kinds.find(r.kind.GroupVersion().String(), "", r.kind.Kind)).To(HaveField("Namespaced", true))
		}
	})
}

func FuzzConvertGivesReconcilersOrAnError(f *testing.F) {
	g := NewWithT(f)
	crds, err := manifest.Read("CRDs", bytes.NewReader(charts.ReconcilerCRD))
	g.Expect(err).NotTo(HaveOccurred())
	for _, seed := range []string{
		`{apiVersion: metacontroller.k8s.io/v1alpha1, kind: DecoratorController, metadata: {name: a}, spec: {resyncPeriodSeconds: 5,
		  resources: [{apiVersion: apps/v1, resource: deployments, annotationSelector: {matchExpressions: [{key: a, operator: Exists}]}}, {apiVersion: v1, resource: pods}],
		  attachments: [{apiVersion: v1, resource: services, updateStrategy: {method: InPlace}}], hooks: {sync: {webhook: {url: "http://a.b/sync", timeout: 5s}}}}}`,
		`{apiVersion: metacontroller.k8s.io/v1alpha1, kind: CompositeController, metadata: {name: a}, spec: {generateSelector: true,
		  parentResource: {apiVersion: example.com/v1, resource: notes}, childResources: [{apiVersion: v1, resource: pods, updateStrategy: {method: RollingRecreate}}],
		  hooks: {sync: {webhook: {path: /sync, service: {name: a, namespace: b, port: 80}}}}}}`,
	} {
		f.Add([]byte("---\n" + strings.ReplaceAll(seed, "\t", "")))
	}
	discover := func(context.Context) ([]kube.Resource, error) {
		notes := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "notes"}
		return []kube.Resource{{GroupVersionResource: notes, Kind: "Note", Namespaced: true, Versions: []string{"v1"}}}, nil
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		objects, err := manifest.Read("fuzz", bytes.NewReader(content))
		if err != nil {
			return
		}
		conversion, err := Convert(t.Context(), slices.Concat(objects, crds), discover)
		if err != nil {
			return
		}
		g, names := NewWithT(t), map[string]bool{}
		g.Expect(conversion.Reconcilers).NotTo(BeEmpty())
		for _, converted := range conversion.Reconcilers {
			var r v1alpha1.Reconciler
			content, _ := json.Marshal(converted)
			g.Expect(kjson.UnmarshalStrict(content, &r)).To(BeEmpty())
			g.Expect(validation.IsDNS1123Subdomain(r.Name)).To(BeEmpty())
			g.Expect(r.Spec.Parent.Kind).NotTo(BeEmpty())
			g.Expect(names).NotTo(HaveKey(r.Name))
			names[r.Name] = true
		}
	})
}
