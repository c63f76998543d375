package subscriber

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

func jobWithPod(g Gomega, pod, nameOfObject string) (*batchv1.Job, error) {
	hook := &v1alpha1.Hook{}
	g.Expect(yaml.Unmarshal([]byte(`spec: {job: {spec: {template: {spec: `+pod+`}}}}`), hook)).To(Succeed())
	return jobFor(match.Compile(hook), v1alpha1.ObjectReference{Namespace: "shop", Name: nameOfObject}, "jobs", "job")
}

func TestAnObjectsNameStaysText(t *testing.T) {
	g := NewWithT(t)
	const name = `x", "hostPID": true, "y": "$(TOKEN) $(OBJECT_NAMESPACE)`
	job, err := jobWithPod(g, `{serviceAccountName: $(OBJECT_NAME), initContainers: [{name: first}], containers: [{name: c, args: [$(OBJECT_NAME)],
  env: [{name: A, value: $(OBJECT_NAME)}, {name: B, valueFrom: {secretKeyRef: {name: $(OBJECT_NAMESPACE)-key}}}]}]}`, name)
	g.Expect(err).NotTo(HaveOccurred())

	pod := job.Spec.Template.Spec
	g.Expect(pod.ServiceAccountName).To(Equal(name))
	g.Expect(pod.HostPID).To(BeFalse())
	g.Expect(pod.Containers[0].Args).To(Equal([]string{"$(OBJECT_NAME)"}))
	g.Expect(pod.Containers[0].Env).To(HaveExactElements(
		corev1.EnvVar{Name: "OBJECT_NAME", Value: `x", "hostPID": true, "y": "$$(TOKEN) $$(OBJECT_NAMESPACE)`},
		corev1.EnvVar{Name: "OBJECT_NAMESPACE", Value: "shop"},
		corev1.EnvVar{Name: "A", Value: "$(OBJECT_NAME)"},
		HaveField("ValueFrom.SecretKeyRef.Name", "shop-key")))
	g.Expect(pod.InitContainers[0].Env).To(HaveLen(2))
	g.Expect(pod.InitContainers[0].VolumeMounts).To(ConsistOf(HaveField("MountPath", "/var/run/interlock")))
}

func TestAnOddNameIsKeptOutOfScripts(t *testing.T) {
	for name, tc := range map[string]struct {
		container, object string
		allowed           bool
	}{
		"a plain name in a script":      {`command: [sh, -c, "echo $(OBJECT_NAME)"]`, "system:web-1.a", true},
		"an odd name in a script":       {`command: [sh, -c, "echo $(OBJECT_NAME)"]`, "a; b", false},
		"an odd name in a script's arg": {`command: [bash, -euc], args: ["echo $(OBJECT_NAME)"]`, "a; b", false},
		"an odd name as the script":     {`command: [sh, -c, $(OBJECT_NAME)]`, "a; b", false},
		"an odd name that a shell gets": {`command: [sh, -c, 'echo "$OBJECT_NAME" "$1"', sh, $(OBJECT_NAME)]`, "a; b", true},
		"an odd name as an argument":    {`command: [backup, "--name=$(OBJECT_NAME)"]`, "a; b", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			_, err := jobWithPod(g, `{containers: [{name: c, `+tc.container+`}]}`, tc.object)
			g.Expect(err == nil).To(Equal(tc.allowed), "%v", err)
		})
	}
}

func TestTailKeepsTheEndWithinBounds(t *testing.T) {
	g := NewWithT(t)
	g.Expect(tail("one\r\n\n\x1b[2Jtwo\n")).To(Equal("one\n[2Jtwo"))
	g.Expect(strings.Split(tail(strings.Repeat("line\n", 100)), "\n")).To(HaveLen(logLines))

	long := tail(strings.Repeat(fmt.Sprintln(strings.Repeat("é", 5000)), 10) + "the cause")
	g.Expect(len(long)).To(BeNumerically("<=", maxLog))
	g.Expect(long).To(HaveSuffix("...\nthe cause"))
}
