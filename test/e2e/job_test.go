package e2e

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

func TestJobRunsOnceWhereverTheOperatorIsKilled(t *testing.T) {
	s := exclusive(t)
	s.AllowJobs()
	hook := s.Hook("job", ConfigMaps, FailPolicy, JobBeside("", ""))
	honest, cheated := s.Guarded("honest"), s.Guarded("cheated")

	// Between making a Job and recording it.
	restore := s.forbidRunStatus()
	s.Ask(honest)
	s.Ask(cheated)
	s.Eventually(s.Jobs).Should(HaveLen(2))
	s.operator.Kill()
	restore()
	made, err := s.Jobs()
	s.Expect(made, err).To(HaveEach(HaveField("Spec.Suspend", HaveValue(BeTrue()))))
	if made[0].OwnerReferences[0].UID != s.Runs(honest)[0].UID {
		slices.Reverse(made)
	}
	forged := s.ReplaceJob(&made[1], func(forged *batchv1.Job) { forged.Spec.Template.Spec.Containers[0].Image = "true" })
	s.startOperator()
	s.AwaitRun(cheated, Refused(), Step(hook, "Unable"), Saying("not what this run would make"))
	job, pod := s.AwaitJob(honest, 1)
	s.Expect(job.UID).To(Equal(made[0].UID))

	// While it runs. A clean shutdown does not stop it either.
	s.Expect(s.operator.Stop(t.Context())).To(Succeed())
	s.startOperator()
	s.Expect(s.Robot.Delete(honest)).To(BeHeld())
	s.Exit(pod, 0, "")
	s.AwaitRun(honest, Passed(), Step(hook, "Done"))
	s.Expect(s.Jobs()).To(ConsistOf(HaveField("UID", job.UID), HaveField("UID", forged.UID)))
}

// forbidRunStatus takes away the operator's right to write the status of runs.
func (s *scenario) forbidRunStatus() (restore func()) {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "interlock-operator"}}
	rename := func(from, to string) {
		s.Expect(s.Client.Get(context.Background(), client.ObjectKeyFromObject(role), role)).To(Succeed())
		for _, rule := range role.Rules {
			if i := slices.Index(rule.Resources, from); i >= 0 {
				rule.Resources[i] = to
			}
		}
		s.Expect(s.Client.Update(context.Background(), role)).To(Succeed())
	}
	right := authorizationv1.ResourceAttributes{Verb: "update", Group: v1alpha1.GroupVersion.Group, Resource: "hookruns", Subresource: "status"}
	s.T.Cleanup(func() { rename("nothing", "hookruns/status") })
	rename("hookruns/status", "nothing")
	s.Eventually(s.Allowed).WithArguments(OperatorName, right).Should(BeFalse())
	return func() {
		rename("nothing", "hookruns/status")
		s.Eventually(s.Allowed).WithArguments(OperatorName, right).Should(BeTrue())
	}
}

func TestJobsEndDuringAnOutageAndCountAfterTheirDeadline(t *testing.T) {
	s := exclusive(t)
	s.AllowJobs()
	s.NodeWithLog("copying\n\x1b[31mno space left\n")
	// The timeout must last until the Job controller has seen two of the Pods end.
	const timeout = 30 * time.Second
	hook := s.Hook("job", ConfigMaps, "timeout: "+timeout.String(), JobBeside("ttlSecondsAfterFinished: 0", "nodeName: $NS, terminationGracePeriodSeconds: 0"))
	good, bad, slow := s.Guarded("good"), s.Guarded("bad"), s.Guarded("slow")
	for _, cm := range []Object{good, bad, slow} {
		s.Ask(cm)
	}
	_, goodPod := s.AwaitJob(good, 1)
	_, badPod := s.AwaitJob(bad, 1)
	slowJob, slowPod := s.AwaitJob(slow, 1)

	s.operator.Kill()
	s.Exit(goodPod, 0, "")
	s.Exit(badPod, 1, "not the log")
	s.AfterDelay(timeout, func() { s.AwaitJobEnd(slowJob, batchv1.JobFailed) })
	s.AwaitRemoved(slowPod)
	s.startOperator()

	s.AwaitRun(good, Passed(), Step(hook, "Done"))
	s.AwaitRun(slow, Refused(), Step(hook, "TimedOut"))
	s.AwaitRun(bad, Refused(), Step(hook, "Refused"), Logging("copying\n[31mno space left"))
	s.Expect(s.Bob.Interlock("runs configmap/bad")).To(Mention(":\n  copying\n  [31mno space left\n"))
	s.Eventually(s.Jobs).Should(BeEmpty())
}
