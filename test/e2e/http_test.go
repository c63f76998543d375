package e2e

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
)

func TestSubscriberGetsTheDocumentedBody(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(reply(http.StatusNoContent, ""))
	hook := s.hook("backup", configMaps, backup.spec())
	data := s.guarded("data")

	s.Expect(s.bob.delete(data)).To(And(succeed(), Not(mention("Warning"))), "a quick hook looks like a slow command")

	run, got := s.awaitRun(data, passed(), step(hook, "Done")), backup.calls()[0]
	s.Expect(got).To(And(HaveField("Run", run.Name), HaveField("Hook", hook.GetName()), HaveField("Event", "BeforeDelete"),
		HaveField("User", "bob"), HaveField("Attempt", 1)))
	data.SetManagedFields(nil)
	s.Expect(got.Object.Object).To(Equal(data.Object))
	s.Expect(got.OldObject.Object).To(Equal(data.Object))
	s.Expect(got.Deadline).To(BeTemporally("==", run.Status.Steps[0].Deadline.Time))
	s.Expect(got.Deadline).To(BeTemporally("~", run.Status.Steps[0].StartedAt.Add(10*time.Minute), time.Second))
	s.Expect(got.header.Get("Content-Type")).To(Equal("application/json"))
}

func TestLowerOrderGoesFirstAndEqualOrdersTogether(t *testing.T) {
	s := shared(t)
	early, left, right, late := s.subscriber(working), s.subscriber(working), s.subscriber(working), s.subscriber(done)
	// The names sort against the order.
	last := s.hook("a", configMaps, late.spec(), "order: 10")
	s.hook("b", configMaps, left.spec(), "order: 2")
	s.hook("c", configMaps, right.spec(), "order: 2")
	s.hook("d", configMaps, early.spec(), "order: -1")
	data := s.guarded("data")

	s.Expect(s.robot.delete(data)).To(beHeld())
	early.awaitCalls(2)
	s.Expect([][]call{left.calls(), right.calls(), late.calls()}).To(HaveEach(BeEmpty()))

	early.answer(done)
	left.awaitCalls(1)
	left.answer(done)
	right.awaitCalls(len(right.calls()) + 3)
	s.awaitRun(data, running(), step(last, "Queued"))
	s.Expect(late.calls()).To(BeEmpty())

	right.answer(done)
	s.awaitRun(data, passed(), step(last, "Done"))
	s.Expect(late.calls()).NotTo(BeEmpty())
}

func TestTimeoutCountsFromTheHooksTurn(t *testing.T) {
	s := shared(t)
	first := s.subscriber(working)
	s.hook("first", configMaps, first.spec())
	second := s.hook("second", configMaps, approval, "order: 1", "timeout: 1s")
	data := s.guarded("data")

	s.Expect(s.robot.delete(data)).To(beHeld())
	first.awaitCalls(4)
	s.awaitRun(data, running(), step(second, "Queued"))
	first.answer(done)
	s.awaitRun(data, refused(), step(second, "TimedOut"))
}

func TestAcceptedShowsProgressAndHonoursRetryAfter(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "4")
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, "copied 40%")
	})
	s.hook("backup", configMaps, backup.spec())
	data := s.guarded("data")

	s.Expect(s.robot.delete(data)).To(beHeld())
	s.awaitRun(data, running(), saying("copied 40%"))
	s.Eventually(s.robot.delete).WithArguments(data).Should(And(beHeld(), mention("copied 40%"))) // the operator's cache may be behind
	backup.answer(done)
	s.awaitRun(data, passed())
	calls := backup.awaitCalls(2)
	s.Expect(calls[1].at.Sub(calls[0].at)).To(BeNumerically(">=", 4*time.Second))
}

func TestErrorsAreRetriedAndTheirBodyIsNotShown(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(nil)
	s.hook("backup", configMaps, backup.spec(), "failurePolicy: Fail")
	data := s.guarded("data")

	for _, code := range []int{http.StatusInternalServerError, http.StatusForbidden, http.StatusNotFound} {
		backup.answer(reply(code, "stack trace"))
		s.Expect(s.robot.delete(data)).To(beHeld())
		s.awaitRun(data, running(), saying(fmt.Sprint("answered ", code)), Not(saying("stack trace")))
	}
	backup.answer(done)
	s.awaitRun(data, passed())
}

func TestRefusalStandsForAMinuteEvenUnderIgnore(t *testing.T) {
	t.Parallel()
	s := onSharedCluster(t)
	backup := s.subscriber(reply(http.StatusPreconditionFailed, "the disk is full"))
	later := s.subscriber(done)
	hook := s.hook("backup", configMaps, backup.spec(), "failurePolicy: Ignore")
	s.hook("later", configMaps, later.spec(), "order: 1")
	data := s.guarded("data")

	s.Expect(s.bob.delete(data)).To(beRefused("the disk is full"))
	run := s.awaitRun(data, refused(), step(hook, "Refused"))
	s.Expect(run.Status.ValidUntil.Sub(run.Status.CompletedAt.Time)).To(BeNumerically("~", time.Minute, time.Second))

	backup.answer(done)
	s.patch(data, "{data: {key: edited}}")
	s.Expect(s.admin.delete(data)).To(beRefused("the disk is full"))
	s.awaitTime(run.Status.ValidUntil.Time)
	s.Expect(backup.calls()).To(HaveLen(1))
	s.Expect(later.calls()).To(BeEmpty())

	s.Expect(s.bob.delete(data)).To(succeed())
	s.Expect(s.runs(data)).To(HaveExactElements(refused(), passed()))
}

func TestRetryAndSkipReopenARefusedRun(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(reply(http.StatusPreconditionFailed, "the disk is full"))
	hook := s.hook("backup", configMaps, backup.spec())
	retried, skipped := s.guarded("retried"), s.guarded("skipped")
	s.Expect(s.bob.delete(skipped)).To(beRefused("the disk is full"))
	s.Expect(s.alice.interlock("skip configmap/skipped")).To(succeed())
	s.awaitRun(skipped, step(hook, "Skipped"))
	s.Expect(s.bob.delete(skipped)).To(succeed())

	s.Expect(s.bob.delete(retried)).To(beRefused("the disk is full"))
	run := s.awaitRun(retried, refused())
	backup.answer(done)
	s.Expect(s.alice.interlock("retry configmap/retried")).To(succeed())
	s.awaitRun(retried, passed())
	s.Expect(s.bob.delete(retried)).To(succeed())
	s.Expect(backup.calls()[1:]).To(HaveExactElements(
		And(HaveField("Run", run.Name), HaveField("Attempt", 1)),
		And(HaveField("Run", run.Name), HaveField("Attempt", 2))))
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	s := shared(t)
	backup, elsewhere := s.subscriber(nil), s.subscriber(done)
	s.hook("backup", configMaps, backup.spec())
	data := s.guarded("data")

	for _, code := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		backup.answer(http.RedirectHandler(elsewhere.URL, code).ServeHTTP)
		s.Expect(s.robot.delete(data)).To(beHeld())
		s.awaitRun(data, running(), saying(fmt.Sprint("answered ", code)))
	}
	s.Expect(elsewhere.calls()).To(BeEmpty())

	s.hook("backup", configMaps, elsewhere.spec())
	s.awaitRun(data, passed())
	s.Expect(s.runs(data)).To(HaveLen(1), "a corrected URL rescues the run under way")
}

func TestEndlessAnswerIsCutAndMadePrintable(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusPreconditionFailed)
		for err := error(nil); err == nil; {
			_, err = w.Write(bytes.Repeat([]byte("never \x1b[2J\xff\x00\r\n"), 1000))
		}
	})
	s.hook("backup", configMaps, backup.spec())
	data := s.guarded("data")

	got := s.bob.delete(data)
	s.Expect(got).To(And(beRefused("never"), mention("Warning"), mention("interlock retry"), Not(mention("\x1b"))))
	s.Expect(len(s.awaitRun(data, refused()).Status.Conditions[0].Message)).To(BeNumerically("<=", 1024))
}

func TestRefusalCountsEvenIfItsBodyNeverEnds(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusPreconditionFailed, "not now")(w, r)
		w.(http.Flusher).Flush()
		hang(w, r)
	})
	s.hook("backup", configMaps, backup.spec(), "failurePolicy: Ignore", "timeout: 25s")
	data := s.guarded("data")

	s.Expect(s.bob.delete(data)).To(beRefused("not now"))
	// A refusal that is noticed only at the deadline races with Ignore, which would let the object go.
	run := s.awaitRun(data, refused())
	s.Expect(run.Status.CompletedAt.Time).To(BeTemporally("<", run.Status.Steps[0].Deadline.Time))
}

func TestANamespaceGetsFewCallsAtOnceAndDelaysNoOther(t *testing.T) {
	s := shared(t)
	var hanging atomic.Int32
	backup := s.subscriber(func(w http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		defer hanging.Add(-1)
		hang(w, r)
	})
	s.hook("backup", configMaps, backup.spec())
	s.hook("elsewhere", "target: {kind: ConfigMap, namespace: default, name: $NS}", backup.spec())
	const stuck, atOnce = 40, 16 // more than the operator has workers
	data := s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default}}`)
	objects, answers := make([]object, stuck), make([]answer, stuck)
	for i := range objects {
		objects[i] = s.guarded(fmt.Sprint("stuck-", i))
	}
	// A call hangs for 30 seconds at most, so they must start close together.
	var deletes errgroup.Group
	deletes.SetLimit(10)
	for i, o := range objects {
		deletes.Go(func() error { answers[i] = s.robot.deleteOnce(o, ""); return nil })
	}
	s.Expect(answers, deletes.Wait()).To(HaveEach(HaveField("Code", http.StatusTooManyRequests)))
	s.Eventually(hanging.Load).Should(BeEquivalentTo(atOnce), "calls that hang at the same time")
	s.Eventually(s.requestRuns).Should(HaveEach(running()))
	s.Expect(hanging.Load()).To(BeNumerically("<=", atOnce))

	backup.answer(done)
	s.Expect(s.admin.delete(data)).To(succeed())
	s.Expect(hanging.Load()).To(BeNumerically(">", 0), "the delete did not wait for them to end")
}

func TestCallsCarryAStandardWebhooksSignature(t *testing.T) {
	s := shared(t)
	key := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	backup := s.subscriber(working)
	hook := s.applyHook("backup.example", configMaps, fmt.Sprintf("http: {url: %q, secretRef: {name: $NS}}", backup.URL))
	s.Expect(s.awaitNotReady(hook, "InvalidSubscriber")).To(ContainSubstring("interlock-system"))
	data := s.guarded("data")
	s.Expect(s.robot.delete(data)).To(beHeld())
	s.awaitRun(data, running(), saying("secretRef"))
	s.Expect(backup.calls()).To(BeEmpty(), "no call goes out unsigned")

	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: $NS, namespace: interlock-system}, stringData: {secret: "` + key + `"}}`)
	s.awaitReady(hook)
	verifier, err := standardwebhooks.NewWebhook(key)
	s.Expect(err).NotTo(HaveOccurred())
	calls := backup.awaitCalls(2)
	for _, c := range calls {
		s.Expect(verifier.Verify(c.body, c.header)).To(Succeed())
		s.Expect(verifier.Verify(append(c.body, ' '), c.header)).NotTo(Succeed())
		s.Expect(c.header.Get("webhook-id")).NotTo(ContainSubstring("."))
	}
	s.Expect(calls[1].header.Get("webhook-id")).NotTo(Equal(calls[0].header.Get("webhook-id")), "a receiver answers an id that it knows with 200")
}

func TestTLSSubscriberIsTrustedByCABundle(t *testing.T) {
	s := shared(t)
	backup := s.unstartedSubscriber(done)
	backup.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes are meant to fail
	backup.StartTLS()
	trusting := func(bundle []byte) string {
		return fmt.Sprintf("http: {url: %q, caBundle: %q}", backup.URL, base64.StdEncoding.EncodeToString(bundle))
	}
	s.hook("backup", configMaps, fmt.Sprintf("http: {url: %q}", backup.URL+"/?token=hunter2"))
	data := s.guarded("data")

	s.Expect(s.robot.delete(data)).To(beHeld())
	s.awaitRun(data, running(), saying("certificate"), Not(saying("hunter2")))
	s.Expect(s.awaitNotReady(s.applyHook("backup", configMaps, trusting([]byte("not PEM"))), "InvalidSubscriber")).To(ContainSubstring("caBundle"))
	s.Expect(backup.calls()).To(BeEmpty())

	s.hook("backup", configMaps, trusting(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backup.Certificate().Raw})))
	s.awaitRun(data, passed())
}
