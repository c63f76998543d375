package reconciler

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

func withMetadata(t *testing.T, metadata string) object {
	return &unstructured.Unstructured{Object: decoded(t, "metadata: {"+metadata+"}")}
}

func parseRole(t *testing.T, name, spec string) (role, error) {
	var r v1alpha1.Reconciler
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{metadata: {name: "+name+"}, spec: {"+spec+"}}"), &r)).To(Succeed())
	return roleOf(&r)
}

func TestAnnotationSelectors(t *testing.T) {
	parent := withMetadata(t, "annotations: {at: '3:00, daily', empty: ''}")
	for expression, want := range map[string]bool{
		"key: at, operator: In, values: ['3:00, daily']":    true,
		"key: at, operator: NotIn, values: ['3:00, daily']": false,
		"key: absent, operator: In, values: ['']":           false,
		"key: absent, operator: NotIn, values: [x]":         true,
		"key: empty, operator: Exists":                      true,
		"key: empty, operator: DoesNotExist":                false,
	} {
		o, err := parseRole(t, "a", "parent: {annotationSelector: {matchExpressions: [{"+expression+"}]}}")
		NewWithT(t).Expect(o.selects(parent), err).To(Equal(want), expression)
	}
}

func TestAMalformedSelectorIsRefused(t *testing.T) {
	for selector, cause := range map[string]string{
		"annotationSelector: {matchExpressions: [{key: a, operator: In}]}":    "needs In or NotIn with values",
		"annotationSelector: {matchExpressions: [{key: a, operator: Exist}]}": "needs In or NotIn with values",
		"annotationSelector: {matchAnnotations: {'a b': c}}":                  `key "a b"`,
		"labelSelector: {matchLabels: {a: 'b c'}}":                            "spec.parent.labelSelector",
	} {
		_, err := parseRole(t, "a", "parent: {"+selector+"}")
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(cause)))
	}
}

func TestWhoHoldsAParent(t *testing.T) {
	older, _ := parseRole(t, "older", "parent: {labelSelector: {matchLabels: {a: x}}}")
	newer, _ := parseRole(t, "newer", "parent: {labelSelector: {matchLabels: {b: x}}}, metacontroller: {controller: {metadata: {name: old}}}")
	for metadata, want := range map[string]string{
		"labels: {}":           "",
		"labels: {b: x}":       "newer",
		"labels: {a: x, b: x}": "older",
		"labels: {a: x}, annotations: {interlock.dev/reconciler: newer}":          "newer",
		"labels: {a: x}, annotations: {interlock.dev/reconciler: deleted}":        "older",
		"labels: {a: x}, finalizers: [metacontroller.io/compositecontroller-old]": "newer",
	} {
		NewWithT(t).Expect(holderOf(withMetadata(t, metadata), []role{older, newer})).To(Equal(want), metadata)
	}
}

func TestADecoratorChangesOnlyItsOwnPartOfAStatus(t *testing.T) {
	const ours, ready = "interlock-decorator-d", "{type: Ready, status: 'True'}"
	wrote := func(manager, field string) string {
		return "{manager: " + manager + ", fieldsV1: {'f:status': {'f:" + field + "': {}}}}"
	}
	for name, tc := range map[string]struct {
		converted                                           bool
		apiVersion, managers, recorded, stored, given, want string
		ignored                                             []string
	}{
		"adds to another's fields":        {managers: wrote("them", "a"), stored: "a: 1", given: "a: 2, b: 2", want: "a: 1, b: 2", ignored: []string{"a"}},
		"may send them back as they are":  {managers: wrote("them", "a"), stored: "a: 1", given: "a: 1", want: "a: 1"},
		"loses what it no longer gives":   {managers: wrote(ours, "a"), stored: "a: 1, b: 1", want: "b: 1"},
		"takes over from Metacontroller":  {managers: wrote("metacontroller", "a"), stored: "a: 1", given: "a: 2", want: "a: 2"},
		"and removes its fields if alone": {converted: true, managers: wrote("metacontroller", "a"), stored: "a: 1", given: "b: 2", want: "b: 2"},
		"says nothing of readiness":       {given: "observedGeneration: 1, conditions: [" + ready + "]", ignored: []string{"observedGeneration", "condition Ready"}},
		"does if converted and alone":     {converted: true, given: "conditions: [" + ready + "]", want: "conditions: [" + ready + "]"},
		"does not beside a controller":    {converted: true, managers: wrote("them", "a"), stored: "a: 1", given: "conditions: [" + ready + "]", want: "a: 1", ignored: []string{"condition Ready"}},
		"leaves a built-in kind's fields": {apiVersion: "v1", given: "phase: x, loadBalancer: {a: 1}", want: "loadBalancer: {a: 1}", ignored: []string{"phase"}},
		"keeps others' conditions in a list that it wrote last": {
			managers: wrote(ours, "conditions"), recorded: "Mine,Old", stored: "conditions: [{type: Theirs}, {type: Mine}, {type: Old}]",
			given: "conditions: [{type: Mine, status: x}, {type: Theirs, status: x}]", want: "conditions: [{type: Theirs}, {type: Mine, status: x}]", ignored: []string{"condition Theirs"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			parent := withMetadata(t, "managedFields: ["+tc.managers+"], annotations: {decorator.interlock.dev/d: '"+tc.recorded+"'}")
			parent.Object["status"] = decoded(t, "{"+tc.stored+"}")
			parent.SetAPIVersion(cmp.Or(tc.apiVersion, "example.com/v1"))
			o := role{name: "d", decorator: true}
			if tc.converted {
				o.predecessor = &predecessor{name: "d"}
			}
			got, g := o.decorate(parent, decoded(t, "{"+tc.given+"}")), NewWithT(t)
			g.Expect(got.status).To(Equal(decoded(t, "{"+tc.want+"}")))
			g.Expect(got.ignored).To(Equal(tc.ignored))
		})
	}
}
