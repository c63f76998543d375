package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// replicas is a stage whose operator leads, behind a Service, and has a follower.
type replicas struct {
	*scenario
	service  *sandbox.Service
	follower *sandbox.Operator
	// first is the operator's name in the lease.
	first string
}

func replicated(t *testing.T) *replicas {
	t.Helper()
	s := &replicas{scenario: exclusive(t)}
	s.Remove(lease()) // an earlier test's leader may have died with it
	s.operator.Args = []string{"--leader-elect"}
	var err error
	s.service, err = s.operator.StartService(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Eventually(s.leader).ShouldNot(BeEmpty())
	s.first, _ = s.leader()
	s.follower = s.addReplica()
	return s
}

func (s *replicas) addReplica() *sandbox.Operator {
	s.T.Helper()
	replica, err := s.operator.StartReplica(s.T.Context(), "--leader-elect")
	s.Expect(err).NotTo(HaveOccurred())
	s.T.Cleanup(replica.Kill)
	s.service.Add(replica)
	return replica
}

func lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "interlock-system", Name: "interlock"}}
}

func (s *replicas) leader() (string, error) {
	l := lease()
	err := s.Refresh(l)
	return ptr.Deref(l.Spec.HolderIdentity, ""), err
}

func TestFollowerAnswersAdmissionAndFinishesTheRunsOfAKilledLeader(t *testing.T) {
	s := replicated(t)
	s.AllowJobs()
	backup := s.Subscriber(Hang)
	s.Hook("archive", ConfigMaps, JobBeside("", Unscheduled), FailPolicy)
	s.Hook("backup", ConfigMaps, backup.Spec(), FailPolicy)
	data, late := s.Guarded("data", s.Unguarded("owner")), s.Guarded("late")
	s.Remove(s.Unguarded("owner"))
	job, pod := s.AwaitJob(data, 1)
	s.Ask(data)
	before := s.AwaitRun(data, Running())
	s.Expect(backup.AwaitCalls(1)).To(HaveEach(HaveField("Run", before.Name)))
	s.Expect(s.follower.Log()).NotTo(ContainSubstring("Starting workers"), "only the leader runs controllers")
	held := lease()
	s.Expect(s.Refresh(held)).To(Succeed())
	s.Expect(held.Spec.LeaseDurationSeconds).To(HaveValue(BeNumerically("<=", 12)))

	s.operator.Kill()
	backup.Answer(Done)
	called := len(backup.Calls())
	s.Exit(pod, 0, "")
	s.Expect([]Result{s.Robot.Delete(data), s.Robot.Delete(late)}).To(HaveEach(BeHeld()))

	s.AwaitGone(data)
	s.Expect(s.leader()).NotTo(BeElementOf("", s.first))
	s.Expect(s.Runs(data)).To(ConsistOf(And(HaveField("UID", before.UID), Passed())))
	lateJob, latePod := s.AwaitJob(late, 1)
	s.Exit(latePod, 0, "")
	lateRun := s.AwaitRun(late, Passed())
	s.Expect(s.Bob.Delete(late)).To(ExitZero())
	s.Expect(s.Runs(late)).To(HaveLen(1))
	s.Expect(s.Jobs()).To(ConsistOf(HaveField("UID", job.UID), HaveField("UID", lateJob.UID)))
	s.Expect(backup.Calls()[called:]).To(And(HaveEach(HaveField("Attempt", 1)), ConsistOf(HaveField("Run", before.Name), HaveField("Run", lateRun.Name))))
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	s := replicated(t)
	backup := s.Subscriber(Done)
	s.Hook("backup", ConfigMaps, backup.Spec(), FailPolicy)
	// The operator is asked about each of these, and holds none.
	s.StoredHook("never", "BeforeCreate", "target: {kind: ConfigMap, namespace: $NS, when: 'false'}", Approval)

	var requests atomic.Int32
	var deletes [2]atomic.Int32
	streaming, stop := context.WithCancel(t.Context())
	defer stop()
	streams, streaming := errgroup.WithContext(streaming)
	config := rest.CopyConfig(s.Identities["bob"].Config)
	config.WarningHandler = rest.NoWarnings{}
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(s.NS)
	for i := range 4 {
		streams.Go(func() error {
			for streaming.Err() == nil {
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("data-", requests.Add(1))}}
				if i%2 == 0 {
					object.Labels = map[string]string{"guarded": "true"}
				}
				if err := createAndDelete(t.Context(), configMaps, object); err != nil {
					return fmt.Errorf("%s: %w", object.Name, err)
				}
				deletes[i%2].Add(1)
				time.Sleep(50 * time.Millisecond) // the stream's pace
			}
			return nil
		})
	}
	awaitTraffic := func() {
		t.Helper()
		held, unheld := deletes[0].Load(), deletes[1].Load()
		s.Eventually(func() bool {
			return streaming.Err() != nil || deletes[0].Load() > held+2 && deletes[1].Load() > unheld+2
		}).Should(BeTrue())
	}

	for _, old := range []*sandbox.Operator{s.follower, s.operator} {
		s.addReplica()
		awaitTraffic()
		s.service.Remove(old)
		awaitTraffic()
		s.Expect(old.Stop(t.Context())).To(Succeed())
	}
	s.Expect(s.leader()).NotTo(Equal(s.first), "a leader that is stopped gives up its lease")
	awaitTraffic()
	stop()
	s.Expect(streams.Wait()).To(Succeed())

	runs := map[string]string{}
	for _, c := range backup.Calls() {
		s.Expect(runs).NotTo(HaveKeyWithValue(c.Object.GetName(), Not(Equal(c.Run))))
		runs[c.Object.GetName()] = c.Run
	}
	s.Expect(runs).To(HaveLen(int(deletes[0].Load())), "each held delete has had its run")
}

// createAndDelete retries only as kubectl does, when it is told to come back. Should the machine be so slow that those
// tries run out, the delete is still held and has not failed.
func createAndDelete(ctx context.Context, configMaps typedcorev1.ConfigMapInterface, object *corev1.ConfigMap) error {
	if _, err := configMaps.Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return err
	}
	for {
		err := configMaps.Delete(ctx, object.Name, metav1.DeleteOptions{})
		if !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "is held") {
			return err
		}
	}
}
