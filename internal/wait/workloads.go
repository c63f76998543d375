package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

var workloads = []kube.Resource{
	{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Kind: "Deployment", Namespaced: true},
	{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("statefulsets"), Kind: "StatefulSet", Namespaced: true},
	{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("daemonsets"), Kind: "DaemonSet", Namespaced: true},
}

// followWorkloads makes a selection of Pods wait for the workloads that make its members. All Pods that exist can be
// ready while the next is yet to be made: between a StatefulSet's Pods, at the start of a rollout, or under a quota.
func (t *tracker) followWorkloads(ctx context.Context, namespace string) {
	selector, err := labels.Parse(t.selection.Labels)
	// A template does not tell which fields its Pods will have.
	if err != nil || t.statusOnly || t.selection.Fields != "" || !t.goal.wantsReady() {
		return
	}
	for _, r := range workloads {
		t.start(ctx, &stream{Query: kube.Query{Resource: r, Namespace: namespace}, related: func(change kube.Change) {
			k := key{r.GroupKind(), change.Name}
			before := t.unreadyWorkloads[k]
			delete(t.unreadyWorkloads, k)
			if change.Type == kube.Put && makesPodsFor(change.Object, selector) {
				if v := t.verdicts.Verdict(ctx, change.Object, nil); v.State == readiness.Progressing || v.State == readiness.Failed {
					t.unreadyWorkloads[k] = fmt.Sprintf("%s %s makes such Pods, and is not ready: %s", r.Kind, change.Name, v.Message)
				}
			}
			t.changed = t.changed || t.unreadyWorkloads[k] != before
		}})
	}
}

func makesPodsFor(workload *unstructured.Unstructured, selector labels.Selector) bool {
	podLabels, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "labels")
	return selector.Matches(labels.Set(podLabels))
}

// wantsReady is false for a goal that a Pod may reach though its workload never gets ready.
func (g Goal) wantsReady() bool {
	return len(g.For) == 0 || slices.ContainsFunc(g.For, func(c Condition) bool {
		return strings.EqualFold(c.text, "condition=Ready") || strings.EqualFold(c.text, "condition=Ready=True")
	})
}
