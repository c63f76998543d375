package integration

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "interlock.dev/interlock/test/harness"
)

func TestJobGetsTheDocumentHoldsUntilCompleteAndGoesWithItsRun(t *testing.T) {
	s := shared(t)
	hook := s.Hook("job", ConfigMaps, `job: {spec: {template: {spec: {containers: [{name: work, image: none}], `+Unscheduled+`}}}}`)
	cm := s.Guarded("data")
	s.Ask(cm)

	job, pod := s.AwaitJob(cm, 1)
	s.Expect(job.Namespace).To(Equal("interlock-system"))
	s.Expect(pod.Spec.Containers[0].Env).To(ConsistOf(corev1.EnvVar{Name: "OBJECT_NAME", Value: "data"}, corev1.EnvVar{Name: "OBJECT_NAMESPACE", Value: s.NS}))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: pod.Spec.Volumes[0].Secret.SecretName}}
	s.Expect(s.Refresh(secret)).To(Succeed())
	var document Call
	s.Expect(json.Unmarshal(secret.Data["document.json"], &document)).To(Succeed())
	run := s.AwaitRun(cm, Running(), Saying(job.Name))
	s.Expect(document).To(And(HaveField("Run", run.Name), HaveField("Object.GetUID()", cm.GetUID()),
		HaveField("Deadline", BeTemporally("==", run.Status.Steps[0].Deadline.Time))))
	s.Expect(s.Robot.Delete(cm)).To(BeHeld())

	s.Exit(pod, 0, "")
	s.AwaitRun(cm, Passed(), Step(hook, "Done"))
	s.AwaitDeleted(s.Bob, cm)
	s.Expect(s.Refresh(job)).To(Succeed())
	s.Remove(run)
	s.AwaitRemoved(job, pod, secret)
}

func TestFailedJobRefusesAndRetryMakesAnother(t *testing.T) {
	s := shared(t)
	s.AllowJobs()
	hook := s.Hook("job", ConfigMaps, JobBeside("ttlSecondsAfterFinished: 0", Unscheduled))
	cm := s.Guarded("data")
	s.Ask(cm)

	first, pod := s.AwaitJob(cm, 1)
	s.Exit(pod, 1, "the bucket is full")
	run := s.AwaitRun(cm, Refused(), Step(hook, "Refused"), Logging("the bucket is full"))
	s.Expect(s.Bob.Delete(cm)).To(BeRefused(first.Name + " failed"))
	s.AwaitRemoved(first)

	s.Expect(s.Alice.Interlock("retry " + run.Name)).To(ExitZero())
	_, pod = s.AwaitJob(cm, 2)
	s.Exit(pod, 0, "")
	s.AwaitRun(cm, Passed(), Logging(""))
}

func TestJobIsStoppedWhenItsStepEnds(t *testing.T) {
	for reason, end := range map[string]func(s *scenario, hook Object){
		"Skipped":     func(s *scenario, _ Object) { s.Expect(s.Alice.Interlock("skip configmap/data")).To(ExitZero()) },
		"Denied":      func(s *scenario, _ Object) { s.Expect(s.Alice.Interlock("deny configmap/data")).To(ExitZero()) },
		"HookDeleted": func(s *scenario, hook Object) { s.Remove(hook) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := shared(t)
			s.AllowJobs()
			hook := s.Hook("job", ConfigMaps, JobBeside("", Unscheduled))
			cm := s.Guarded("data")
			s.Ask(cm)
			job, pod := s.AwaitJob(cm, 1)

			end(s, hook)
			s.AwaitRun(cm, Step(hook, reason))
			s.AwaitRemoved(job, pod)
		})
	}
}

func TestJobsOwnLimitIsARefusal(t *testing.T) {
	s := shared(t)
	s.AllowJobs()
	hook := s.Hook("job", ConfigMaps, JobBeside("activeDeadlineSeconds: 1", Unscheduled))
	cm := s.Guarded("data")
	s.Ask(cm)
	s.AwaitRun(cm, Refused(), Step(hook, "Refused"), Saying("deadline"))
}

func TestReplacedJobDoesNotCount(t *testing.T) {
	s := shared(t)
	s.AllowJobs()
	hook := s.Hook("job", ConfigMaps, FailPolicy, JobBeside("", Unscheduled))
	cm := s.Guarded("data")
	s.Ask(cm)
	job, _ := s.AwaitJob(cm, 1)

	s.AwaitJobEnd(s.ReplaceJob(job, func(forged *batchv1.Job) { forged.Spec.Template.Spec.SchedulerName = "" }), batchv1.JobComplete)
	s.AwaitRun(cm, Refused(), Step(hook, "Unable"), Saying("deleted or replaced"))
	s.Expect(s.Jobs()).To(HaveLen(1), "the other Job is left alone, and ours is not made again")
}

func TestJobThatCannotBeMadeKeepsItsHookFromBeingReady(t *testing.T) {
	s := shared(t)
	hook := s.ApplyHook("job", ConfigMaps, FailPolicy, JobBeside("", ""))
	s.Expect(s.AwaitNotReady(hook, "InvalidSubscriber")).To(ContainSubstring("-n " + s.NS + " --clusterrole interlock-job-runner"))
	cm := s.Guarded("data")
	s.Ask(cm)
	s.AwaitRun(cm, Refused(), Step(hook, "Unable"), Saying("forbidden"))

	s.AllowJobs()
	for cause, spec := range map[string][]string{
		`unknown field "template.spec.nodeSelektor"`: {ConfigMaps, JobBeside("", "nodeSelektor: {}")},
		"spec.template.spec.restartPolicy":           {ConfigMaps, JobBeside("", "restartPolicy: Always")},
		"spec.parallelism":                           {"target: {kind: ConfigMap, name: $NS}", JobBeside("parallelism: -1", "")},
		"cluster-scoped":                             {"target: {kind: Namespace, name: $NS}", JobBeside("", "")},
	} {
		s.Expect(s.AwaitNotReady(s.ApplyHook("job", spec...), "InvalidSubscriber")).To(ContainSubstring(cause))
	}
	s.Hook("job", ConfigMaps, JobBeside("", ""))
}

func TestHooksOwnJobsAndPodsAreNeverHeld(t *testing.T) {
	s := shared(t)
	s.AllowJobs()
	pods := s.StoredHook("pods", "BeforeCreate, BeforeDelete", "target: {kind: Pod, namespace: $NS}", Approval)
	s.StoredHook("jobs", "BeforeCreate, BeforeUpdate, BeforeDelete", "target: {group: batch, kind: Job, namespace: $NS}", Approval)
	s.Hook("job", ConfigMaps, JobBeside("", Unscheduled))
	cm := s.Guarded("data")
	s.Ask(cm)
	job, pod := s.AwaitJob(cm, 1)

	pretender := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.NS, Name: "pretender", Labels: job.Labels, OwnerReferences: pod.OwnerReferences}, Spec: pod.Spec}
	s.Expect(s.Client.Create(t.Context(), pretender)).To(MatchError(ContainSubstring("is held")))
	s.Patch(pods, "{spec: {events: [BeforeDelete]}}")
	s.AwaitReady(pods)
	s.Expect(s.Client.Create(t.Context(), pretender)).To(Succeed())
	s.Expect(s.Bob.Kubectl("delete pod pretender")).To(BeHeld())

	s.Expect(s.Alice.Interlock("skip configmap/data")).To(ExitZero())
	s.AwaitRemoved(job, pod)
}
