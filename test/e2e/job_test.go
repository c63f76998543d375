package e2e

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestJobGetsTheDocumentHoldsUntilCompleteAndGoesWithItsRun(t *testing.T) {
	s := shared(t)
	hook := s.hook("job", configMaps, `job: {spec: {template: {spec: {containers: [{name: work, image: none}], `+unscheduled+`}}}}`)
	cm := s.guarded("data")
	s.ask(cm)

	job, pod := s.awaitJob(cm, 1)
	s.Expect(job.Namespace).To(Equal("interlock-system"))
	s.Expect(pod.Spec.Containers[0].Env).To(ConsistOf(corev1.EnvVar{Name: "OBJECT_NAME", Value: "data"}, corev1.EnvVar{Name: "OBJECT_NAMESPACE", Value: s.ns}))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: pod.Spec.Volumes[0].Secret.SecretName}}
	s.Expect(s.refresh(secret)).To(Succeed())
	var document call
	s.Expect(json.Unmarshal(secret.Data["document.json"], &document)).To(Succeed())
	run := s.awaitRun(cm, running(), saying(job.Name))
	s.Expect(document).To(And(HaveField("Run", run.Name), HaveField("Object.GetUID()", cm.GetUID()),
		HaveField("Deadline", BeTemporally("==", run.Status.Steps[0].Deadline.Time))))
	s.Expect(s.robot.delete(cm)).To(beHeld())

	s.exit(pod, 0, "")
	s.awaitRun(cm, passed(), step(hook, "Done"))
	s.awaitDeleted(s.bob, cm)
	s.Expect(s.refresh(job)).To(Succeed())
	s.remove(run)
	s.awaitRemoved(job, pod, secret)
}

func TestFailedJobRefusesAndRetryMakesAnother(t *testing.T) {
	s := shared(t)
	s.allowJobs()
	hook := s.hook("job", configMaps, jobBeside("ttlSecondsAfterFinished: 0", unscheduled))
	cm := s.guarded("data")
	s.ask(cm)

	first, pod := s.awaitJob(cm, 1)
	s.exit(pod, 1, "the bucket is full")
	run := s.awaitRun(cm, refused(), step(hook, "Refused"), logging("the bucket is full"))
	s.Expect(s.bob.delete(cm)).To(beRefused(first.Name + " failed"))
	s.awaitRemoved(first)

	s.Expect(s.alice.interlock("retry " + run.Name)).To(succeed())
	_, pod = s.awaitJob(cm, 2)
	s.exit(pod, 0, "")
	s.awaitRun(cm, passed(), logging(""))
}

func TestJobIsStoppedWhenItsStepEnds(t *testing.T) {
	for reason, end := range map[string]func(s *stage, hook object){
		"Skipped":     func(s *stage, _ object) { s.Expect(s.alice.interlock("skip configmap/data")).To(succeed()) },
		"Denied":      func(s *stage, _ object) { s.Expect(s.alice.interlock("deny configmap/data")).To(succeed()) },
		"HookDeleted": func(s *stage, hook object) { s.remove(hook) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := shared(t)
			s.allowJobs()
			hook := s.hook("job", configMaps, jobBeside("", unscheduled))
			cm := s.guarded("data")
			s.ask(cm)
			job, pod := s.awaitJob(cm, 1)

			end(s, hook)
			s.awaitRun(cm, step(hook, reason))
			s.awaitRemoved(job, pod)
		})
	}
}

func TestJobsOwnLimitIsARefusal(t *testing.T) {
	s := shared(t)
	s.allowJobs()
	hook := s.hook("job", configMaps, jobBeside("activeDeadlineSeconds: 1", unscheduled))
	cm := s.guarded("data")
	s.ask(cm)
	s.awaitRun(cm, refused(), step(hook, "Refused"), saying("deadline"))
}

func TestReplacedJobDoesNotCount(t *testing.T) {
	s := shared(t)
	s.allowJobs()
	hook := s.hook("job", configMaps, failPolicy, jobBeside("", unscheduled))
	cm := s.guarded("data")
	s.ask(cm)
	job, _ := s.awaitJob(cm, 1)

	s.awaitJobEnd(s.replaceJob(job, func(forged *batchv1.Job) { forged.Spec.Template.Spec.SchedulerName = "" }), batchv1.JobComplete)
	s.awaitRun(cm, refused(), step(hook, "Unable"), saying("deleted or replaced"))
	s.Expect(s.jobs()).To(HaveLen(1), "the other Job is left alone, and ours is not made again")
}

// replaceJob puts an edited copy in the place of job.
func (s *stage) replaceJob(job *batchv1.Job, edit func(*batchv1.Job)) *batchv1.Job {
	s.t.Helper()
	forged := job.DeepCopy()
	forged.UID, forged.ResourceVersion, forged.Spec.Selector, forged.Spec.Template.Labels = "", "", nil, nil
	edit(forged)
	s.Expect(s.client.Delete(s.t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	s.Expect(s.client.Create(s.t.Context(), forged)).To(Succeed())
	return forged
}

func TestTerminatingNamespaceEndsAJobHookAtOnce(t *testing.T) {
	s := shared(t)
	s.allowJobs()
	// The delete of the namespace passes, and that by its controller is held.
	hook := s.hook("job", `target: {kind: ConfigMap, namespace: $NS, name: data, when: "request.userInfo.username.endsWith('namespace-controller')"}`,
		jobBeside("", ""), "failurePolicy: Ignore")
	cm, ns := s.guarded("data"), s.namespace()

	s.remove(ns)
	s.awaitRun(cm, passed(), step(hook, "FailureIgnored"), saying("namespace "+s.ns+" is terminating"))
	s.awaitGone(cm)
}

func TestJobThatCannotBeMadeKeepsItsHookFromBeingReady(t *testing.T) {
	s := shared(t)
	hook := s.applyHook("job", configMaps, failPolicy, jobBeside("", ""))
	s.Expect(s.awaitNotReady(hook, "InvalidSubscriber")).To(ContainSubstring("-n " + s.ns + " --clusterrole interlock-job-runner"))
	cm := s.guarded("data")
	s.ask(cm)
	s.awaitRun(cm, refused(), step(hook, "Unable"), saying("forbidden"))

	s.allowJobs()
	for cause, spec := range map[string][]string{
		`unknown field "template.spec.nodeSelektor"`: {configMaps, jobBeside("", "nodeSelektor: {}")},
		"spec.template.spec.restartPolicy":           {configMaps, jobBeside("", "restartPolicy: Always")},
		"spec.parallelism":                           {"target: {kind: ConfigMap, name: $NS}", jobBeside("parallelism: -1", "")},
		"cluster-scoped":                             {"target: {kind: Namespace, name: $NS}", jobBeside("", "")},
	} {
		s.Expect(s.awaitNotReady(s.applyHook("job", spec...), "InvalidSubscriber")).To(ContainSubstring(cause))
	}
	s.hook("job", configMaps, jobBeside("", ""))
}

func TestHooksOwnJobsAndPodsAreNeverHeld(t *testing.T) {
	s := shared(t)
	s.allowJobs()
	pods := s.storedHook("pods", "BeforeCreate, BeforeDelete", "target: {kind: Pod, namespace: $NS}", approval)
	s.storedHook("jobs", "BeforeCreate, BeforeUpdate, BeforeDelete", "target: {group: batch, kind: Job, namespace: $NS}", approval)
	s.hook("job", configMaps, jobBeside("", unscheduled))
	cm := s.guarded("data")
	s.ask(cm)
	job, pod := s.awaitJob(cm, 1)

	pretender := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "pretender", Labels: job.Labels, OwnerReferences: pod.OwnerReferences}, Spec: pod.Spec}
	s.Expect(s.client.Create(t.Context(), pretender)).To(MatchError(ContainSubstring("is held")))
	s.patch(pods, "{spec: {events: [BeforeDelete]}}")
	s.awaitReady(pods)
	s.Expect(s.client.Create(t.Context(), pretender)).To(Succeed())
	s.Expect(s.bob.kubectl("delete pod pretender")).To(beHeld())

	s.Expect(s.alice.interlock("skip configmap/data")).To(succeed())
	s.awaitRemoved(job, pod)
}

func TestJobRunsOnceWhereverTheOperatorIsKilled(t *testing.T) {
	s := exclusive(t)
	s.allowJobs()
	hook := s.hook("job", configMaps, failPolicy, jobBeside("", ""))
	honest, cheated := s.guarded("honest"), s.guarded("cheated")

	// Between making a Job and recording it.
	restore := s.forbidRunStatus()
	s.ask(honest)
	s.ask(cheated)
	s.Eventually(s.jobs).Should(HaveLen(2))
	s.operator.Kill()
	restore()
	made, err := s.jobs()
	s.Expect(made, err).To(HaveEach(HaveField("Spec.Suspend", HaveValue(BeTrue()))))
	if made[0].OwnerReferences[0].UID != s.runs(honest)[0].UID {
		slices.Reverse(made)
	}
	forged := s.replaceJob(&made[1], func(forged *batchv1.Job) { forged.Spec.Template.Spec.Containers[0].Image = "true" })
	s.startOperator()
	s.awaitRun(cheated, refused(), step(hook, "Unable"), saying("not what this run would make"))
	job, pod := s.awaitJob(honest, 1)
	s.Expect(job.UID).To(Equal(made[0].UID))

	// While it runs. A clean shutdown does not stop it either.
	s.Expect(s.operator.Stop(t.Context())).To(Succeed())
	s.startOperator()
	s.Expect(s.robot.delete(honest)).To(beHeld())
	s.exit(pod, 0, "")
	s.awaitRun(honest, passed(), step(hook, "Done"))
	s.Expect(s.jobs()).To(ConsistOf(HaveField("UID", job.UID), HaveField("UID", forged.UID)))
}

// forbidRunStatus takes away the operator's right to write the status of runs.
func (s *stage) forbidRunStatus() (restore func()) {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "interlock-operator"}}
	rename := func(from, to string) {
		s.Expect(s.client.Get(context.Background(), client.ObjectKeyFromObject(role), role)).To(Succeed())
		for _, rule := range role.Rules {
			if i := slices.Index(rule.Resources, from); i >= 0 {
				rule.Resources[i] = to
			}
		}
		s.Expect(s.client.Update(context.Background(), role)).To(Succeed())
	}
	right := authorizationv1.ResourceAttributes{Verb: "update", Group: v1alpha1.GroupVersion.Group, Resource: "hookruns", Subresource: "status"}
	s.t.Cleanup(func() { rename("nothing", "hookruns/status") })
	rename("hookruns/status", "nothing")
	s.Eventually(s.allowed).WithArguments(operatorName, right).Should(BeFalse())
	return func() {
		rename("nothing", "hookruns/status")
		s.Eventually(s.allowed).WithArguments(operatorName, right).Should(BeTrue())
	}
}

func TestJobsEndDuringAnOutageAndCountAfterTheirDeadline(t *testing.T) {
	s := exclusive(t)
	s.allowJobs()
	s.nodeWithLog("copying\n\x1b[31mno space left\n")
	// The timeout must last until the Job controller has seen two of the Pods end.
	hook := s.hook("job", configMaps, "timeout: 30s", jobBeside("ttlSecondsAfterFinished: 0", "nodeName: $NS, terminationGracePeriodSeconds: 0"))
	good, bad, slow := s.guarded("good"), s.guarded("bad"), s.guarded("slow")
	for _, cm := range []object{good, bad, slow} {
		s.ask(cm)
	}
	_, goodPod := s.awaitJob(good, 1)
	_, badPod := s.awaitJob(bad, 1)
	slowJob, slowPod := s.awaitJob(slow, 1)

	s.operator.Kill()
	s.exit(goodPod, 0, "")
	s.exit(badPod, 1, "not the log")
	s.awaitJobEnd(slowJob, batchv1.JobFailed)
	s.awaitRemoved(slowPod)
	s.startOperator()

	s.awaitRun(good, passed(), step(hook, "Done"))
	s.awaitRun(slow, refused(), step(hook, "TimedOut"))
	s.awaitRun(bad, refused(), step(hook, "Refused"), logging("copying\n[31mno space left"))
	s.Expect(s.bob.interlock("runs configmap/bad")).To(mention(":\n  copying\n  [31mno space left\n"))
	s.Eventually(s.jobs).Should(BeEmpty())
}
