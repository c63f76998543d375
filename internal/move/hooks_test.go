package move

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

func TestAMoveSelectsHooksAsTheOperatorDoes(t *testing.T) {
	invalid := &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}
	labelled := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	const helmRecord = match.HelmRecordPrefix + "web.v1"
	for name, tc := range map[string]struct {
		target v1alpha1.Target
		object string
		want   int
	}{
		"its kind":                      {v1alpha1.Target{Kind: "ConfigMap"}, "settings", 1},
		"another kind":                  {v1alpha1.Target{Kind: "Secret"}, "settings", 0},
		"other labels":                  {v1alpha1.Target{Kind: "ConfigMap", Selector: labelled}, "settings", 0},
		"the namespace's labels":        {v1alpha1.Target{Kind: "ConfigMap", NamespaceSelector: labelled}, "settings", 1},
		"an invalid selector":           {v1alpha1.Target{Kind: "ConfigMap", NamespaceSelector: invalid}, "settings", 0},
		"a record of Helm":              {v1alpha1.Target{Kind: "ConfigMap"}, helmRecord, 0},
		"a record of Helm, by its name": {v1alpha1.Target{Kind: "ConfigMap", Name: helmRecord}, helmRecord, 1},
	} {
		hook := match.Compile(&v1alpha1.Hook{Spec: v1alpha1.HookSpec{Target: tc.target, Events: []v1alpha1.Event{v1alpha1.BeforeMove}}})
		object := kube.NewObject(kube.ConfigMapKind.WithVersion("v1"), "shop", tc.object)
		NewWithT(t).Expect(mayRun([]*match.Hook{hook}, v1alpha1.BeforeMove, &Entry{ID: kube.IDOf(object), source: object})).To(HaveLen(tc.want), name)
	}
}
