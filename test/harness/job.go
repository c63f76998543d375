package harness

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	FailPolicy = "failurePolicy: Fail"
	// Unscheduled keeps a Pod from kwok, so that the test decides when and how it ends.
	Unscheduled = "schedulerName: nobody"
)

// JobBeside is a subscriber that runs in the object's namespace. Its arguments are fields of the Job's and the Pod's spec.
func JobBeside(job, pod string) string {
	return fmt.Sprintf(`job: {namespace: $(OBJECT_NAMESPACE), spec: {template: {spec: {containers: [{name: work, image: none}], %s}}, backoffLimit: 0, %s}}`, pod, job)
}

func (s *Scenario) AllowJobs() {
	s.T.Helper()
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: jobs, namespace: $NS},
		roleRef: {kind: ClusterRole, name: interlock-job-runner}, subjects: [{kind: User, name: "` + OperatorName + `"}]}`)
	s.Eventually(s.Allowed).WithArguments(OperatorName, authorizationv1.ResourceAttributes{Namespace: s.NS, Verb: "create", Resource: "secrets"}).Should(BeTrue())
}

// Ask starts the run of o's delete. A controller asks, since it is not kept waiting.
func (s *Scenario) Ask(o Object) {
	s.T.Helper()
	config := rest.CopyConfig(s.Identities[RobotName].Config)
	config.WarningHandler = rest.NoWarnings{}
	robot, err := client.New(config, client.Options{Mapper: s.Client.RESTMapper()})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(robot.Delete(s.T.Context(), o.DeepCopy())).NotTo(Succeed())
}

func (s *Scenario) Jobs() ([]batchv1.Job, error) {
	var list batchv1.JobList
	err := s.Client.List(s.T.Context(), &list, client.InNamespace(s.NS))
	return list.Items, err
}

// AwaitJob waits until the Job of the run's first step has a Pod.
func (s *Scenario) AwaitJob(o Object, attempt int32) (*batchv1.Job, *corev1.Pod) {
	s.T.Helper()
	ref := s.AwaitRun(o, HaveField("Status.Steps", ContainElement(And(HaveField("Attempt", attempt), HaveField("Job.UID", Not(BeEmpty())))))).Status.Steps[0].Job
	var pods corev1.PodList
	s.Eventually(func() ([]corev1.Pod, error) {
		err := s.Client.List(s.T.Context(), &pods, client.InNamespace(ref.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(ref.UID)})
		return pods.Items, err
	}).Should(HaveLen(1))
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	s.Expect(s.Refresh(job)).To(Succeed())
	return job, &pods.Items[0]
}

// NodeWithLog adds the Node $NS, whose kubelet serves nothing but one log. Its cluster must be without kwok.
func (s *Scenario) NodeWithLog(log string) {
	s.T.Helper()
	mux := http.NewServeMux()
	mux.Handle("GET /containerLogs/"+s.NS+"/{pod}/work", Reply(http.StatusOK, log))
	kubelet := httptest.NewTLSServer(mux)
	s.T.Cleanup(kubelet.Close)
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.NS}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}}
	s.Expect(s.Client.Create(s.T.Context(), node)).To(Succeed())
	s.T.Cleanup(func() { s.Remove(node) })
}

// Exit does what a kubelet does when the Pod's container ends.
func (s *Scenario) Exit(pod *corev1.Pod, code int32, message string) {
	s.T.Helper()
	patch := client.MergeFrom(pod.DeepCopy())
	if pod.Status.Phase = corev1.PodSucceeded; code != 0 {
		pod.Status.Phase = corev1.PodFailed
	}
	ended := &corev1.ContainerStateTerminated{ExitCode: code, Message: message, FinishedAt: metav1.Now()}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "work", State: corev1.ContainerState{Terminated: ended}}}
	s.Expect(s.Client.Status().Patch(s.T.Context(), pod, patch)).To(Succeed())
}

func (s *Scenario) AwaitJobEnd(job *batchv1.Job, end batchv1.JobConditionType) {
	s.T.Helper()
	s.Eventually(func() ([]batchv1.JobCondition, error) {
		err := s.Refresh(job)
		return job.Status.Conditions, err
	}).Should(ContainElement(HaveField("Type", end)))
}

func (s *Scenario) AwaitRemoved(objects ...client.Object) {
	s.T.Helper()
	for _, o := range objects {
		s.Eventually(s.Refresh).WithArguments(o).Should(MatchError(ContainSubstring("not found")), o.GetName())
	}
}

func Logging(log string) OmegaMatcher {
	return HaveField("Status.Steps", ContainElement(WithTransform(func(s v1alpha1.Step) string { return s.Log }, Equal(log))))
}

// ReplaceJob puts an edited copy in the place of job.
func (s *Scenario) ReplaceJob(job *batchv1.Job, edit func(*batchv1.Job)) *batchv1.Job {
	s.T.Helper()
	forged := job.DeepCopy()
	forged.UID, forged.ResourceVersion, forged.Spec.Selector, forged.Spec.Template.Labels = "", "", nil, nil
	edit(forged)
	s.Expect(s.Client.Delete(s.T.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	s.Expect(s.Client.Create(s.T.Context(), forged)).To(Succeed())
	return forged
}
