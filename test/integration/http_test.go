package integration

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/sync/errgroup"

	. "interlock.dev/interlock/test/harness"
)

func TestSubscriberGetsTheDocumentedBody(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Reply(http.StatusNoContent, ""))
	hook := s.Hook("backup", ConfigMaps, backup.Spec())
	data := s.Guarded("data")

	s.Expect(s.Bob.Delete(data)).To(And(ExitZero(), Not(Mention("Warning"))), "a quick hook looks like a slow command")

	run, got := s.AwaitRun(data, Passed(), Step(hook, "Done")), backup.Calls()[0]
	s.Expect(got).To(And(HaveField("Run", run.Name), HaveField("Hook", hook.GetName()), HaveField("Event", "BeforeDelete"),
		HaveField("User", "bob"), HaveField("Attempt", 1)))
	data.SetManagedFields(nil)
	s.Expect(got.Object.Object).To(Equal(data.Object))
	s.Expect(got.OldObject.Object).To(Equal(data.Object))
	s.Expect(got.Deadline).To(BeTemporally("==", run.Status.Steps[0].Deadline.Time))
	s.Expect(got.Deadline).To(BeTemporally("~", run.Status.Steps[0].StartedAt.Add(10*time.Minute), time.Second))
	s.Expect(got.Header.Get("Content-Type")).To(Equal("application/json"))
}

func TestLowerOrderGoesFirstAndEqualOrdersTogether(t *testing.T) {
	s := shared(t)
	early, left, right, late := s.Subscriber(Working), s.Subscriber(Working), s.Subscriber(Working), s.Subscriber(Done)
	// The names sort against the order.
	last := s.Hook("a", ConfigMaps, late.Spec(), "order: 10")
	s.Hook("b", ConfigMaps, left.Spec(), "order: 2")
	s.Hook("c", ConfigMaps, right.Spec(), "order: 2")
	s.Hook("d", ConfigMaps, early.Spec(), "order: -1")
	data := s.Guarded("data")

	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	early.AwaitCalls(2)
	s.Expect([][]Call{left.Calls(), right.Calls(), late.Calls()}).To(HaveEach(BeEmpty()))

	early.Answer(Done)
	left.AwaitCalls(1)
	left.Answer(Done)
	right.AwaitCalls(len(right.Calls()) + 3)
	s.AwaitRun(data, Running(), Step(last, "Queued"))
	s.Expect(late.Calls()).To(BeEmpty())

	right.Answer(Done)
	s.AwaitRun(data, Passed(), Step(last, "Done"))
	s.Expect(late.Calls()).NotTo(BeEmpty())
}

func TestTimeoutCountsFromTheHooksTurn(t *testing.T) {
	s, clock := alone(t)
	first := s.Subscriber(Working)
	s.Hook("first", ConfigMaps, first.Spec())
	second := s.Hook("second", ConfigMaps, Approval, "order: 1", "timeout: 1m")
	data := s.Guarded("data")

	clock.step(-4 * time.Minute)
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Running())
	clock.step(2 * time.Minute)
	first.Answer(Reply(http.StatusAccepted, "two minutes on"))
	s.AwaitRun(data, Running(), Saying("two minutes on"), Step(second, "Queued"))
	first.Answer(Done)
	s.AwaitRun(data, Running(), Step(second, "Waiting"))
	clock.step(2 * time.Minute)
	s.AwaitRun(data, Refused(), Step(second, "TimedOut"))
}

func TestAcceptedShowsProgressAndHonoursRetryAfter(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "4")
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, "copied 40%")
	})
	s.Hook("backup", ConfigMaps, backup.Spec())
	data := s.Guarded("data")

	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Running(), Saying("copied 40%"))
	s.Eventually(s.Robot.Delete).WithArguments(data).Should(And(BeHeld(), Mention("copied 40%"))) // the operator's cache may be behind
	backup.Answer(Done)
	s.AwaitRun(data, Passed())
	calls := backup.AwaitCalls(2)
	s.Expect(calls[1].At.Sub(calls[0].At)).To(BeNumerically(">=", 4*time.Second))
}

func TestErrorsAreRetriedAndTheirBodyIsNotShown(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(nil)
	s.Hook("backup", ConfigMaps, backup.Spec(), "failurePolicy: Fail")
	data := s.Guarded("data")

	for _, code := range []int{http.StatusInternalServerError, http.StatusForbidden, http.StatusNotFound} {
		backup.Answer(Reply(code, "stack trace"))
		s.Expect(s.Robot.Delete(data)).To(BeHeld())
		s.AwaitRun(data, Running(), Saying(fmt.Sprint("answered ", code)), Not(Saying("stack trace")))
	}
	backup.Answer(Done)
	s.AwaitRun(data, Passed())
}

func TestRefusalStandsForAMinuteEvenUnderIgnore(t *testing.T) {
	s, clock := alone(t)
	backup := s.Subscriber(Reply(http.StatusPreconditionFailed, "the disk is full"))
	later := s.Subscriber(Done)
	hook := s.Hook("backup", ConfigMaps, backup.Spec(), "failurePolicy: Ignore")
	s.Hook("later", ConfigMaps, later.Spec(), "order: 1")
	data := s.Guarded("data")

	s.Expect(s.Bob.Delete(data)).To(BeRefused("the disk is full"))
	run := s.AwaitRun(data, Refused(), Step(hook, "Refused"))
	s.Expect(run.Status.ValidUntil.Sub(run.Status.CompletedAt.Time)).To(BeNumerically("~", time.Minute, time.Second))

	backup.Answer(Done)
	s.Patch(data, "{data: {key: edited}}")
	clock.step(30 * time.Second)
	s.Expect(s.Admin.Delete(data)).To(BeRefused("the disk is full"))
	clock.set(run.Status.ValidUntil.Time)
	s.Expect(backup.Calls()).To(HaveLen(1))
	s.Expect(later.Calls()).To(BeEmpty())

	s.Expect(s.Bob.Delete(data)).To(ExitZero())
	s.Expect(s.Runs(data)).To(HaveExactElements(Refused(), Passed()))
}

func TestRetryAndSkipReopenARefusedRun(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Reply(http.StatusPreconditionFailed, "the disk is full"))
	hook := s.Hook("backup", ConfigMaps, backup.Spec())
	retried, skipped := s.Guarded("retried"), s.Guarded("skipped")
	s.Expect(s.Bob.Delete(skipped)).To(BeRefused("the disk is full"))
	s.Expect(s.Alice.Interlock("skip configmap/skipped")).To(ExitZero())
	s.AwaitRun(skipped, Step(hook, "Skipped"))
	s.Expect(s.Bob.Delete(skipped)).To(ExitZero())

	s.Expect(s.Bob.Delete(retried)).To(BeRefused("the disk is full"))
	run := s.AwaitRun(retried, Refused())
	backup.Answer(Done)
	s.Expect(s.Alice.Interlock("retry configmap/retried")).To(ExitZero())
	s.AwaitRun(retried, Passed())
	s.Expect(s.Bob.Delete(retried)).To(ExitZero())
	s.Expect(backup.Calls()[1:]).To(HaveExactElements(
		And(HaveField("Run", run.Name), HaveField("Attempt", 1)),
		And(HaveField("Run", run.Name), HaveField("Attempt", 2))))
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	s := shared(t)
	backup, elsewhere := s.Subscriber(nil), s.Subscriber(Done)
	s.Hook("backup", ConfigMaps, backup.Spec())
	data := s.Guarded("data")

	for _, code := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		backup.Answer(http.RedirectHandler(elsewhere.URL, code).ServeHTTP)
		s.Expect(s.Robot.Delete(data)).To(BeHeld())
		s.AwaitRun(data, Running(), Saying(fmt.Sprint("answered ", code)))
	}
	s.Expect(elsewhere.Calls()).To(BeEmpty())

	s.Hook("backup", ConfigMaps, elsewhere.Spec())
	s.AwaitRun(data, Passed())
	s.Expect(s.Runs(data)).To(HaveLen(1), "a corrected URL rescues the run under way")
}

func TestEndlessAnswerIsCutAndMadePrintable(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusPreconditionFailed)
		for err := error(nil); err == nil; {
			_, err = w.Write(bytes.Repeat([]byte("never \x1b[2J\xff\x00\r\n"), 1000))
		}
	})
	s.Hook("backup", ConfigMaps, backup.Spec())
	data := s.Guarded("data")

	got := s.Bob.Delete(data)
	s.Expect(got).To(And(BeRefused("never"), Mention("interlock retry"), Not(Mention("\x1b"))))
	s.Expect(len(s.AwaitRun(data, Refused()).Status.Conditions[0].Message)).To(BeNumerically("<=", 1024))
}

func TestRefusalCountsEvenIfItsBodyNeverEnds(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(func(w http.ResponseWriter, r *http.Request) {
		Reply(http.StatusPreconditionFailed, "not now")(w, r)
		w.(http.Flusher).Flush()
		Hang(w, r)
	})
	s.Hook("backup", ConfigMaps, backup.Spec(), "failurePolicy: Ignore", "timeout: 25s")
	data := s.Guarded("data")

	s.Expect(s.Bob.Delete(data)).To(BeRefused("not now"))
	// A refusal that is noticed only at the deadline races with Ignore, which would let the object go.
	run := s.AwaitRun(data, Refused())
	s.Expect(run.Status.CompletedAt.Time).To(BeTemporally("<", run.Status.Steps[0].Deadline.Time))
}

func TestANamespaceGetsFewCallsAtOnceAndDelaysNoOther(t *testing.T) {
	s := shared(t)
	var hanging atomic.Int32
	backup := s.Subscriber(func(w http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		defer hanging.Add(-1)
		Hang(w, r)
	})
	s.Hook("backup", ConfigMaps, backup.Spec())
	s.Hook("elsewhere", "target: {kind: ConfigMap, namespace: default, name: $NS}", backup.Spec())
	const stuck, atOnce = 40, 16 // more than the operator has workers
	data := s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default}}`)
	objects, answers := make([]Object, stuck), make([]Answer, stuck)
	for i := range objects {
		objects[i] = s.Guarded(fmt.Sprint("stuck-", i))
	}
	// A call hangs for 30 seconds at most, so they must start close together.
	var deletes errgroup.Group
	deletes.SetLimit(10)
	for i, o := range objects {
		deletes.Go(func() error { answers[i] = s.Robot.DeleteOnce(o, ""); return nil })
	}
	s.Expect(answers, deletes.Wait()).To(HaveEach(HaveField("Code", http.StatusTooManyRequests)))
	s.Eventually(hanging.Load).Should(BeEquivalentTo(atOnce), "calls that hang at the same time")
	s.Eventually(s.RequestRuns).Should(HaveEach(Running()))
	s.Expect(hanging.Load()).To(BeNumerically("<=", atOnce))

	backup.Answer(Done)
	s.Expect(s.Admin.Delete(data)).To(ExitZero())
	s.Expect(hanging.Load()).To(BeNumerically(">", 0), "the delete did not wait for them to end")
}

func TestCallsCarryAStandardWebhooksSignature(t *testing.T) {
	s := shared(t)
	key := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	backup := s.Subscriber(Working)
	hook := s.ApplyHook("backup.example", ConfigMaps, fmt.Sprintf("http: {url: %q, secretRef: {name: $NS}}", backup.URL))
	s.Expect(s.AwaitNotReady(hook, "InvalidSubscriber")).To(ContainSubstring("interlock-system"))
	data := s.Guarded("data")
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Running(), Saying("secretRef"))
	s.Expect(backup.Calls()).To(BeEmpty(), "no call goes out unsigned")

	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: $NS, namespace: interlock-system}, stringData: {secret: "` + key + `"}}`)
	s.AwaitReady(hook)
	verifier, err := standardwebhooks.NewWebhook(key)
	s.Expect(err).NotTo(HaveOccurred())
	calls := backup.AwaitCalls(2)
	for _, c := range calls {
		s.Expect(verifier.Verify(c.Body, c.Header)).To(Succeed())
		s.Expect(verifier.Verify(append(c.Body, ' '), c.Header)).NotTo(Succeed())
		s.Expect(c.Header.Get("webhook-id")).NotTo(ContainSubstring("."))
	}
	s.Expect(calls[1].Header.Get("webhook-id")).NotTo(Equal(calls[0].Header.Get("webhook-id")), "a receiver answers an id that it knows with 200")
}

func TestTLSSubscriberIsTrustedByCABundle(t *testing.T) {
	s := shared(t)
	backup := s.UnstartedSubscriber(Done)
	backup.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes are meant to fail
	backup.StartTLS()
	trusting := func(bundle []byte) string {
		return fmt.Sprintf("http: {url: %q, caBundle: %q}", backup.URL, base64.StdEncoding.EncodeToString(bundle))
	}
	s.Hook("backup", ConfigMaps, fmt.Sprintf("http: {url: %q}", backup.URL+"/?token=hunter2"))
	data := s.Guarded("data")

	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Running(), Saying("certificate"), Not(Saying("hunter2")))
	s.Expect(s.AwaitNotReady(s.ApplyHook("backup", ConfigMaps, trusting([]byte("not PEM"))), "InvalidSubscriber")).To(ContainSubstring("caBundle"))
	s.Expect(backup.Calls()).To(BeEmpty())

	s.Hook("backup", ConfigMaps, trusting(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backup.Certificate().Raw})))
	s.AwaitRun(data, Passed())
}
