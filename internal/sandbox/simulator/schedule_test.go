package simulator

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestChooseNode(t *testing.T) {
	var nodes []*corev1.Node
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(`
- {metadata: {name: busy, labels: {disk: ssd}}}
- {metadata: {name: idle}, spec: {taints: [{key: old, effect: PreferNoSchedule}]}}
- {metadata: {name: gpu, labels: {gpu: "yes"}}, spec: {taints: [{key: gpu, effect: NoSchedule}]}}
- {metadata: {name: cordoned, labels: {zone: b}}, spec: {unschedulable: true}}
`), &nodes)).To(Succeed())
	const others = "0/4 nodes are available: 3 did not match the Pod's nodeSelector, "

	for spec, want := range map[string]string{
		`{}`:                          "idle",
		`{nodeSelector: {disk: ssd}}`: "busy",
		`{nodeSelector: {gpu: "yes"}, tolerations: [{key: gpu, operator: Exists}]}`: "gpu",
		`{nodeSelector: {gpu: "yes"}}`:                                              others + "1 had the taint gpu",
		`{nodeSelector: {zone: b}}`:                                                 others + "1 had the taint node.kubernetes.io/unschedulable",
		`{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
			{matchFields: [{key: metadata.name, operator: In, values: [busy]}]}]}}}}`: "busy",
	} {
		g, pod := NewWithT(t), &corev1.Pod{}
		g.Expect(yaml.UnmarshalStrict([]byte(spec), &pod.Spec)).To(Succeed())
		node, whyNone := chooseNode(pod, nodes, map[string]int{"busy": 2, "idle": 1})
		g.Expect(node+whyNone).To(Equal(want), spec)
	}
}
