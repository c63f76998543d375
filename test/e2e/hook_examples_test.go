package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// hookExample applies a file of examples/hooks with the given replacements, and waits until its Hook, which comes first, is Ready.
func (s *stage) hookExample(file string, replacements ...string) object {
	s.t.Helper()
	content, err := os.ReadFile("../../examples/hooks/" + file)
	s.Expect(err).NotTo(HaveOccurred())
	manifests := strings.Split(strings.NewReplacer(replacements...).Replace(string(content)), "\n---\n")
	s.apply(manifests[1:]...)
	hook := s.apply(manifests[0])
	s.t.Cleanup(func() { s.remove(hook) })
	s.awaitReady(hook)
	return hook
}

func TestBackupJobExample(t *testing.T) {
	s := shared(t)
	hook := s.hookExample("backup-job.yaml", "namespace: shop", "namespace: $NS")
	claim := s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders, namespace: $NS, labels: {backup: restic},
		finalizers: [kubernetes.io/pvc-protection]},
		spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}}`)

	// The Pod cannot be scheduled before the claim has a volume.
	s.ask(claim)
	_, pod := s.awaitJob(claim, 1)
	s.Expect(pod.Spec.Volumes[0].PersistentVolumeClaim).To(Equal(&corev1.PersistentVolumeClaimVolumeSource{ClaimName: "orders", ReadOnly: true}))
	s.Expect(s.robot.delete(claim)).To(beHeld())

	s.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], storageClassName: $NS,
		capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: orders}, claimRef: {namespace: $NS, name: orders}}}`)
	s.awaitRun(claim, passed(), step(hook, "Done"))
	s.awaitDeleted(s.bob, claim) // which it would not be, if the Job's Pod were still there
}

func TestApproveScaleDownExample(t *testing.T) {
	s := shared(t)
	s.patch(s.namespace(), `{metadata: {labels: {env: $NS}}}`)
	s.hookExample("approve-scale-down.yaml", "env: prod", "env: $NS")
	web := s.workload("Deployment", "web", 3)
	s.Expect(s.bob.kubectl("scale deployment/web --replicas=2")).To(succeed())
	s.Expect(s.bob.kubectl("scale deployment/web --replicas=0")).To(beHeld())
	s.awaitPods(2)
	s.approve(web)
	s.Eventually(func() result { return s.bob.kubectl("scale deployment/web --replicas=0") }).Should(succeed())
	s.awaitPods(0)
}

func TestDrainExample(t *testing.T) {
	s := shared(t)
	hook := s.hookExample("drain.yaml", `drain: "true"`, "drain: $NS")
	db := s.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: $NS, labels: {drain: $NS}}, spec: {replicas: 2, serviceName: db,
		selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: none}]}}}}`)
	s.awaitPods(2)

	s.Eventually(func() result { return s.bob.kubectl("scale statefulset/db --replicas=1") }).Should(succeed())
	job := s.awaitRun(db, passed(), step(hook, "Done")).Status.Steps[0].Job
	document := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}
	s.Expect(s.refresh(document)).To(Succeed())
	s.Expect(string(document.Data["document.json"])).To(And(ContainSubstring(`"replicas":{"from":2,"to":1}`), ContainSubstring(`"serviceName":"db"`)))
	s.awaitPods(1)
}

func TestMaintenanceWindowExample(t *testing.T) {
	s := shared(t)
	const window = "now.getDayOfWeek() in [1, 2, 3, 4] && now.getHours() >= 2 && now.getHours() < 5"
	hook := s.hookExample("maintenance-window.yaml", "nightly", "$NS", window, window+" && false")
	web := s.workload("Deployment", "web", 1)
	s.awaitPods(1)
	s.patch(web, "{metadata: {labels: {maintenance-window: $NS}}, spec: {replicas: 2}}")
	s.awaitPods(2)

	s.Expect(s.bob.kubectl("set image deployment/web c=next-image")).To(And(succeed(), mention("is paused until")))
	s.awaitRun(web, running(), saying("false"))
	s.awaitSeenPaused(web)
	s.Expect(s.bob.kubectl("get replicasets -o wide")).NotTo(mention("next-image"))

	s.patch(hook, `{spec: {until: "`+window+` || true"}}`)
	s.Eventually(s.all).WithArguments("apps/v1", "ReplicaSet").Should(HaveLen(2))
	s.Expect(s.bob.kubectl("get replicasets -o wide")).To(mention("next-image"))
}
