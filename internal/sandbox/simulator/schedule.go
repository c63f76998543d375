package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// chooseNode returns the Node that fits the Pod and has the fewest Pods, or else says why none fits.
// It ignores resources, volumes, and all affinity but that by which a DaemonSet names a Node.
func chooseNode(pod *corev1.Pod, nodes []*corev1.Node, load map[string]int) (name, whyNone string) {
	var fitting []string
	refusals := map[string]int{}
	for _, node := range nodes {
		if why := refusal(pod, node); why != "" {
			refusals[why]++
		} else {
			fitting = append(fitting, node.Name)
		}
	}
	if len(fitting) > 0 {
		return slices.MinFunc(fitting, func(a, b string) int { return cmp.Or(load[a]-load[b], cmp.Compare(a, b)) }), ""
	}
	if len(nodes) == 0 {
		return "", "there are no nodes"
	}
	var reasons []string
	for _, why := range slices.Sorted(maps.Keys(refusals)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", refusals[why], why))
	}
	return "", fmt.Sprintf("0/%d nodes are available: %s", len(nodes), strings.Join(reasons, ", "))
}

// refusal is empty if the Pod fits. A Node that is cordoned or not Ready has a taint that says so.
func refusal(pod *corev1.Pod, node *corev1.Node) string {
	if !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
		return "did not match the Pod's nodeSelector"
	}
	if names := requiredNodes(pod); len(names) > 0 && !slices.Contains(names, node.Name) {
		return "did not match the Pod's node affinity"
	}
	taints := node.Spec.Taints
	if node.Spec.Unschedulable { // a controller adds this taint only a moment later
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, taint := range taints {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) }
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(pod.Spec.Tolerations, tolerates) {
			return "had the taint " + taint.Key
		}
	}
	return ""
}

func requiredNodes(pod *corev1.Pod) (names []string) {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn {
				names = append(names, field.Values...)
			}
		}
	}
	return names
}
