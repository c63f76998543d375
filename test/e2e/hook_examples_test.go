package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "interlock.dev/interlock/test/harness"
)

// hookExample applies a file of examples/hooks with the given replacements, and waits until its Hook, which comes first, is Ready.
func (s *scenario) hookExample(file string, replacements ...string) Object {
	s.T.Helper()
	content, err := os.ReadFile("../../examples/hooks/" + file)
	s.Expect(err).NotTo(HaveOccurred())
	manifests := strings.Split(strings.NewReplacer(replacements...).Replace(string(content)), "\n---\n")
	s.Apply(manifests[1:]...)
	hook := s.Apply(manifests[0])
	s.T.Cleanup(func() { s.Remove(hook) })
	s.AwaitReady(hook)
	return hook
}

func TestBackupJobExample(t *testing.T) {
	s := shared(t)
	hook := s.hookExample("backup-job.yaml", "namespace: shop", "namespace: $NS")
	claim := s.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders, namespace: $NS, labels: {backup: restic},
		finalizers: [kubernetes.io/pvc-protection]},
		spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}}`)

	// The Pod cannot be scheduled before the claim has a volume.
	s.Ask(claim)
	_, pod := s.AwaitJob(claim, 1)
	s.Expect(pod.Spec.Volumes[0].PersistentVolumeClaim).To(Equal(&corev1.PersistentVolumeClaimVolumeSource{ClaimName: "orders", ReadOnly: true}))
	s.Expect(s.Robot.Delete(claim)).To(BeHeld())

	s.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], storageClassName: $NS,
		capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: orders}, claimRef: {namespace: $NS, name: orders}}}`)
	s.AwaitRun(claim, Passed(), Step(hook, "Done"))
	s.AwaitDeleted(s.Bob, claim) // which it would not be, if the Job's Pod were still there
}

func TestApproveScaleDownExample(t *testing.T) {
	s := shared(t)
	s.Patch(s.Namespace(), `{metadata: {labels: {env: $NS}}}`)
	s.hookExample("approve-scale-down.yaml", "env: prod", "env: $NS")
	web := s.Workload("Deployment", "web", 3)
	s.Expect(s.Bob.Kubectl("scale deployment/web --replicas=2")).To(ExitZero())
	s.Expect(s.Bob.Kubectl("scale deployment/web --replicas=0")).To(BeHeld())
	s.AwaitPods(2)
	s.Approve(web)
	s.Eventually(func() Result { return s.Bob.Kubectl("scale deployment/web --replicas=0") }).Should(ExitZero())
	s.AwaitPods(0)
}

func TestDrainExample(t *testing.T) {
	s := shared(t)
	hook := s.hookExample("drain.yaml", `drain: "true"`, "drain: $NS")
	db := s.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: $NS, labels: {drain: $NS}}, spec: {replicas: 2, serviceName: db,
		selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: none}]}}}}`)
	s.AwaitPods(2)

	s.Eventually(func() Result { return s.Bob.Kubectl("scale statefulset/db --replicas=1") }).Should(ExitZero())
	job := s.AwaitRun(db, Passed(), Step(hook, "Done")).Status.Steps[0].Job
	document := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}
	s.Expect(s.Refresh(document)).To(Succeed())
	s.Expect(string(document.Data["document.json"])).To(And(ContainSubstring(`"replicas":{"from":2,"to":1}`), ContainSubstring(`"serviceName":"db"`)))
	s.AwaitPods(1)
}

func TestMaintenanceWindowExample(t *testing.T) {
	s := shared(t)
	const window = "now.getDayOfWeek() in [1, 2, 3, 4] && now.getHours() >= 2 && now.getHours() < 5"
	hook := s.hookExample("maintenance-window.yaml", "nightly", "$NS", window, window+" && false")
	web := s.Workload("Deployment", "web", 1)
	s.AwaitPods(1)
	s.Patch(web, "{metadata: {labels: {maintenance-window: $NS}}, spec: {replicas: 2}}")
	s.AwaitPods(2)

	s.Expect(s.Bob.Kubectl("set image deployment/web c=next-image")).To(And(ExitZero(), Mention("is paused until")))
	s.AwaitRun(web, Running(), Saying("false"))
	s.AwaitSeenPaused(web)
	s.Expect(s.Bob.Kubectl("get replicasets -o wide")).NotTo(Mention("next-image"))

	s.Patch(hook, `{spec: {until: "`+window+` || true"}}`)
	s.Eventually(s.all).WithArguments("apps/v1", "ReplicaSet").Should(HaveLen(2))
	s.Expect(s.Bob.Kubectl("get replicasets -o wide")).To(Mention("next-image"))
}
