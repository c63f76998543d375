package wait

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func (s stage) awaitGone(ref string) {
	s.t.Helper()
	s.Eventually(func() string { return s.kubectl("get --ignore-not-found " + ref) }).Should(BeEmpty())
}

// https://github.com/bitnami/charts/issues/29847
func TestAJobThatExpiresCountsAsItEnded(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	quick, doomed := job("quick", "ttlSecondsAfterFinished: 0", ""), job("doomed", "ttlSecondsAfterFinished: 0, activeDeadlineSeconds: 1", nowhere)
	s.apply(widget("slow", unready))
	fromStart := s.start("wait -f -", quick, widget("slow", "")).says("job.batch/quick: Missing")
	selected := s.start("wait jobs,widgets --all").says("/slow: Progressing")
	s.apply(quick)
	s.awaitGone("job/quick")
	s.apply(widget("slow", ready))
	fromStart.exits(0).prints("job.batch/quick +Ready +is complete\n")
	selected.exits(0).prints("job.batch/quick +Ready")

	s.apply(doomed)
	s.awaitGone("job/doomed")
	s.start("wait -f -", quick).exits(0).prints("is complete.*from its Events")
	s.start("wait job/quick --for condition=Complete --timeout 0").exits(0)
	s.start("wait job/doomed").exits(1).says("has failed: DeadlineExceeded")
	s.start("wait -f - --timeout 0", job("quick", "", "")).exits(3).prints("Missing") // a Job that would have stayed
}

func TestAJobThatIsDeletedToRunAgainIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(job("again", "", ""), widget("slow", unready))
	s.start("wait job/again").exits(0)
	p := s.start("wait -f -", job("again", "", ""), widget("slow", "")).says("/slow: Progressing")
	s.kubectl("delete job again")
	s.apply(widget("slow", ready))
	p.says("job.batch/again: Missing")
	s.apply(job("again", "", ""))
	p.exits(0)
}

func TestDeletionOfASelectionIsAboutItsFirstMembers(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(deployment("web", ""), widget("a", ready))
	s.start("wait deploy/web").exits(0)
	replaced := s.start("wait pod -l app=web --for delete").says("not being deleted")
	s.kubectl("delete pod -l app=web --wait=false")
	replaced.exits(0).prints(`^OBJECT.*\n(pod/web-.* was deleted\n){2}$`)

	relabelled := s.start("wait widgets -l app=shop --for delete").says("not being deleted")
	s.kubectl("label widget a app-")
	s.kubectl(`patch widget a --type merge -p {"metadata":{"finalizers":["example.com/keep"]}}`)
	s.kubectl("delete widget a --wait=false")
	relabelled.says("Terminating")
	s.kubectl(`patch widget a --type merge -p {"metadata":{"finalizers":null}}`)
	relabelled.exits(0)
}

func TestAnEvictedPodThatIsReplacedFailsNoSelection(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(deployment("web", ""))
	s.start("wait deploy/web").exits(0)
	pod := strings.Fields(s.kubectl("get pods -o name"))[0]
	s.kubectl("patch " + pod + ` --subresource status --type merge -p {"status":{"phase":"Failed","reason":"Evicted"}}`)
	s.start("wait pods -l app=web").exits(0).prints(pod + " +Ready +has failed, and ReplicaSet web-.* has replaced it: Evicted")
	s.start("wait " + pod).exits(1).says("Evicted")
}

func TestASelectionWaitsForPodsThatAreYetToBeMade(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {pods: "2"}}}`)
	s.start("wait quota/two").exits(0)
	s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: other, labels: {app: other}}, spec: {containers: [{name: main, image: shop}]}}`)
	s.apply(deployment("web", ""))
	s.start("wait pods -l app=web --for jsonpath={.status.phase}=Running").exits(0)
	s.start("wait pods -l app=other").exits(0)
	p := s.start("wait pods -l app=web --for condition=ready").says("Deployment .*/web makes such Pods, and is not ready: 1 of 2")
	s.kubectl("scale deploy/web --replicas 1")
	p.exits(0)
}

// https://github.com/jordigilh/kubernaut/issues/199
func TestARollbackDoesNotFailByTheDeadlineBefore(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	single := func(pod string) string {
		return strings.Replace(deployment("web", pod), "replicas: 2", "replicas: 1, progressDeadlineSeconds: 1", 1)
	}
	s.apply(single(""))
	s.kubectl("wait deploy/web --for condition=Available --timeout 1m")
	s.apply(single(nowhere))
	s.start("wait deploy/web").exits(1).says("ProgressDeadlineExceeded")

	// The controller's first status after an undo has the new generation, and the old counts and condition.
	stuck := read(t, s.kubectl("get deploy,rs -o yaml"))
	s.kubectl("rollout undo deploy/web")
	s.start("wait deploy/web").exits(0)
	stuck[0].Object["spec"] = read(t, s.kubectl("get deploy web -o yaml"))[0].Object["spec"]
	var saved []string
	for _, object := range stuck {
		content, err := object.MarshalJSON()
		s.Expect(err).NotTo(HaveOccurred())
		saved = append(saved, string(content))
	}
	s.start("status --offline -f -", saved...).exits(0).prints("deployment.apps/web +Progressing +is rolling back")
}

// https://github.com/helm/helm/issues/10733
func TestAClaimThatWaitsForItsFirstPod(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	claim := fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}`, s.namespace)
	const nightly = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 30 2 *", jobTemplate: {spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: main, image: shop}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}}}}}`
	s.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: `+s.namespace+`}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}`,
		claim, nightly)
	s.start("wait -f -", claim, nightly).exits(0).prints("will be bound when cronjob/nightly first runs a Pod")
	s.start("wait pvc/data --timeout 0").exits(3).prints("waits for a Pod to use it")
}

func TestAManifestMustBeApplied(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	old := deployment("web", "")
	changed := strings.Replace(old, "image: shop", "image: shop:2", 1)
	s.apply(deployment("web", "hostname: web"))
	s.start("wait deploy/web").exits(0)
	s.start("wait -f - --timeout 0", old).exits(3).prints("spec.template.spec.hostname is still set")
	s.start("wait -f - --names-only", changed).exits(0)
	p := s.start("wait -f -", changed).says(`not applied: spec.template.spec.containers\[0\].image is "shop", and the manifest has "shop:2"`)
	s.apply(changed)
	p.exits(0)

	// Only a dry run tells that the API server stores this port otherwise.
	const service = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80, targetPort: 0}]}}`
	s.apply(service)
	s.start("wait -f - --timeout 0", service).exits(0)
}

func TestAllOfTheInputIsUsed(t *testing.T) {
	t.Parallel()
	s, dir := newStage(t), t.TempDir()
	s.Expect(os.Mkdir(filepath.Join(dir, "below"), 0o700)).To(Succeed())
	for name, content := range map[string]string{"a.yaml": widget("a", ready), "below/b.yaml": widget("b", unready)} {
		s.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
		s.apply(content)
	}
	s.start("wait --timeout 0 -f " + dir).exits(3).prints("/b +Progressing")
	s.start("wait --recursive=false -f " + dir).exits(0)
	s.start("wait -f - -f "+dir+"/a.yaml", "").exits(2).says("has no objects")
	s.start("wait widget/a --rules -", profileFor("group: example.com, kind: widgets")).exits(2).says("profile/p in .*did you mean kind Widget")
	s.start("wait -f - --for delete", object("Widgt", "a", "")).exits(2).says("did you mean kind Widget")
	s.start("wait -f - --for delete", "{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: a}}").exits(2).says(`group "apps"`)
}

func TestAMovedStatusIsNotBelieved(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", ready))
	// The API server drops a write that changes nothing but these times.
	s.kubectl(`patch widget a --type json -p [{"op":"replace","path":"/metadata/managedFields/0/time","value":"2020-01-01T00:00:00Z"},` +
		`{"op":"add","path":"/metadata/labels/moved","value":"yes"}]`)
	s.start("wait widget/a --for condition=Ready --timeout 0").exits(3)
	s.start("wait widget/a --accept Moved").exits(0)
	p := s.start("wait widget/a").says("was moved here")
	s.kubectl(`patch widget a --type merge -p {"status":{"seen":true}}`)
	p.exits(0)
}
