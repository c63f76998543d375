package e2e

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
	failPolicy = "failurePolicy: Fail"
	// unscheduled keeps a Pod from kwok, so that the test decides when and how it ends.
	unscheduled = "schedulerName: nobody"
)

// jobBeside is a subscriber that runs in the object's namespace. Its arguments are fields of the Job's and the Pod's spec.
func jobBeside(job, pod string) string {
	return fmt.Sprintf(`job: {namespace: $(OBJECT_NAMESPACE), spec: {template: {spec: {containers: [{name: work, image: none}], %s}}, backoffLimit: 0, %s}}`, pod, job)
}

func (s *stage) allowJobs() {
	s.t.Helper()
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: jobs, namespace: $NS},
		roleRef: {kind: ClusterRole, name: interlock-job-runner}, subjects: [{kind: User, name: "` + operatorName + `"}]}`)
	s.Eventually(s.allowed).WithArguments(operatorName, authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "create", Resource: "secrets"}).Should(BeTrue())
}

// ask starts the run of o's delete. A controller asks, since it is not kept waiting.
func (s *stage) ask(o object) {
	s.t.Helper()
	config := rest.CopyConfig(s.identities[robotName].Config)
	config.WarningHandler = rest.NoWarnings{}
	robot, err := client.New(config, client.Options{Mapper: s.client.RESTMapper()})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(robot.Delete(s.t.Context(), o.DeepCopy())).NotTo(Succeed())
}

func (s *stage) jobs() ([]batchv1.Job, error) {
	var list batchv1.JobList
	err := s.client.List(s.t.Context(), &list, client.InNamespace(s.ns))
	return list.Items, err
}

// awaitJob waits until the Job of the run's first step has a Pod.
func (s *stage) awaitJob(o object, attempt int32) (*batchv1.Job, *corev1.Pod) {
	s.t.Helper()
	ref := s.awaitRun(o, HaveField("Status.Steps", ContainElement(And(HaveField("Attempt", attempt), HaveField("Job.UID", Not(BeEmpty())))))).Status.Steps[0].Job
	var pods corev1.PodList
	s.Eventually(func() ([]corev1.Pod, error) {
		err := s.client.List(s.t.Context(), &pods, client.InNamespace(ref.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(ref.UID)})
		return pods.Items, err
	}).Should(HaveLen(1))
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	s.Expect(s.refresh(job)).To(Succeed())
	return job, &pods.Items[0]
}

// exit does what a kubelet does when the Pod's container ends.
func (s *stage) exit(pod *corev1.Pod, code int32, message string) {
	s.t.Helper()
	patch := client.MergeFrom(pod.DeepCopy())
	if pod.Status.Phase = corev1.PodSucceeded; code != 0 {
		pod.Status.Phase = corev1.PodFailed
	}
	ended := &corev1.ContainerStateTerminated{ExitCode: code, Message: message, FinishedAt: metav1.Now()}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "work", State: corev1.ContainerState{Terminated: ended}}}
	s.Expect(s.client.Status().Patch(s.t.Context(), pod, patch)).To(Succeed())
}

func (s *stage) awaitJobEnd(job *batchv1.Job, end batchv1.JobConditionType) {
	s.t.Helper()
	s.Eventually(func() ([]batchv1.JobCondition, error) {
		err := s.refresh(job)
		return job.Status.Conditions, err
	}).Should(ContainElement(HaveField("Type", end)))
}

func (s *stage) awaitRemoved(objects ...client.Object) {
	s.t.Helper()
	for _, o := range objects {
		s.Eventually(s.refresh).WithArguments(o).Should(MatchError(ContainSubstring("not found")), o.GetName())
	}
}

// nodeWithLog adds the Node $NS, whose kubelet serves nothing but one log. Its cluster must be without kwok.
func (s *stage) nodeWithLog(log string) {
	s.t.Helper()
	mux := http.NewServeMux()
	mux.Handle("GET /containerLogs/"+s.ns+"/{pod}/work", reply(http.StatusOK, log))
	kubelet := httptest.NewTLSServer(mux)
	s.t.Cleanup(kubelet.Close)
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.ns}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}}
	s.Expect(s.client.Create(s.t.Context(), node)).To(Succeed())
	s.t.Cleanup(func() { s.remove(node) })
}

func logging(log string) OmegaMatcher {
	return HaveField("Status.Steps", ContainElement(WithTransform(func(s v1alpha1.Step) string { return s.Log }, Equal(log))))
}
