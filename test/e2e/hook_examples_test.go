package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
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
