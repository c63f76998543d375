package integration

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	. "interlock.dev/interlock/test/harness"
)

// message returns the answer's message, having checked that no warning repeats it.
func (s *scenario) message(a Answer) string {
	s.T.Helper()
	var status metav1.Status
	s.Expect(json.Unmarshal([]byte(a.Body), &status)).To(Succeed(), a.Body)
	_, message, _ := strings.Cut(status.Message, "denied the request: ")
	warnings, errs := utilnet.ParseWarningHeaders(a.Warnings)
	s.Expect(errs).To(BeEmpty())
	s.Expect(warnings).NotTo(ContainElement(HaveField("Text", message)))
	return message
}

func TestPeopleAndPipelinesAreKeptWaitingAndToldToRetry(t *testing.T) {
	t.Parallel()
	for name, who := range map[string]string{"person": "bob", "pipeline user": PipelineName} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			hook := s.Hook("backup", ConfigMaps, s.Subscriber(Working).Spec())
			data := s.Guarded("data")
			s.Ask(data)
			run := s.AwaitRun(data, Running()) // until then, an answer only estimates the deadline

			began := time.Now()
			got := s.As(who).DeleteOnce(data, "")
			s.Expect(time.Since(began)).To(BeNumerically(">", 7*time.Second))
			s.Expect(got.Code).To(Equal(http.StatusTooManyRequests))
			s.Expect(strconv.Atoi(got.RetryAfter)).To(BeNumerically(">=", 1))
			s.Expect(s.message(got)).To(And(
				ContainSubstring(hook.GetName()),
				ContainSubstring(run.Status.Steps[0].Deadline.UTC().Format(time.RFC3339)),
				ContainSubstring("interlock runs "+run.Name),
				ContainSubstring("interlock skip "+run.Name)))
		})
	}
}

func TestPlainKubectlOutlastsAHookThatNeedsSeveralTries(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Working)
	s.Hook("backup", ConfigMaps, backup.Spec())
	data := s.Guarded("data")

	deletion := s.Bob.Background("delete configmap data")
	backup.AwaitCalls(11) // a second apart, so the first open call has ended
	s.Expect(deletion).NotTo(Receive())
	backup.Answer(Done)
	s.Eventually(deletion).Should(Receive(ExitZero()))
	s.Expect(s.Runs(data)).To(HaveLen(1))
}

func TestControllerIsAnsweredAtOnceWithoutRetryAfter(t *testing.T) {
	s := shared(t)
	hook := s.Hook("backup", ConfigMaps, s.Subscriber(Done).Spec())
	data := s.Guarded("data")

	// Had the call stayed open, this subscriber would have let it through.
	got := s.Robot.DeleteOnce(data, "")
	s.Expect(got).To(And(HaveField("Code", http.StatusTooManyRequests), HaveField("RetryAfter", "")))
	s.Expect(s.message(got)).To(ContainSubstring(hook.GetName()))

	s.AwaitRun(data, Passed(), Woken())
	s.Expect(s.Fate(data)).To(Equal(Intact), "only the garbage collector's deletes are finished for it")
	s.Expect(s.Robot.Delete(data)).To(ExitZero())
}

func TestPendingApprovalEndsTheCommandAndSaysWhatToRun(t *testing.T) {
	s := shared(t)
	s.Hook("backup", ConfigMaps, s.Subscriber(Done).Spec())
	s.Hook("legal", ConfigMaps, Approval, "order: 1")
	s.Hook("security", ConfigMaps, Approval, "order: 1")
	data := s.Guarded("data")
	s.Hold(data)

	got := s.Bob.DeleteOnce(data, "")
	s.Expect(got).To(And(HaveField("Code", http.StatusTooManyRequests), HaveField("RetryAfter", "")))
	command := regexp.MustCompile("`interlock (approve [^`]+)`").FindStringSubmatch(s.message(got))
	s.Expect(command).NotTo(BeEmpty(), got.Body)
	s.Expect(s.Alice.Interlock(command[1])).To(ExitZero())
	s.AwaitRun(data, Passed())
	s.Expect(s.Bob.Delete(data)).To(ExitZero())
}

func TestRefusalIsFinalForTheClient(t *testing.T) {
	s := shared(t)
	s.Hook("backup", ConfigMaps, s.Subscriber(Reply(http.StatusPreconditionFailed, `the "disk" is full`)).Spec())
	data := s.Guarded("data")
	s.Expect(s.Bob.Delete(data)).To(BeRefused("is full"))

	for _, u := range []User{s.Bob, s.Robot} {
		got := u.DeleteOnce(data, "")
		s.Expect(got).To(And(HaveField("Code", http.StatusForbidden), HaveField("RetryAfter", "")))
		s.Expect(s.message(got)).To(ContainSubstring(`the "disk" is full`))
	}
}

func TestTheHeldDeleteOfHelmsObjectAlsoHasAShortWarning(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Patch(data, `{metadata: {annotations: {meta.helm.sh/release-name: web}}}`)
	got := s.Bob.DeleteOnce(data, "")
	s.Expect(s.message(got)).To(ContainSubstring("needs approval"))
	s.Expect(got.Warnings).To(ConsistOf(ContainSubstring("ConfigMap %s/data is not deleted, since hook %[1]s-sign-off has not passed", s.NS)))
}
