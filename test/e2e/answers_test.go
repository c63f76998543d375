package e2e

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
)

// message returns the answer's message, having checked that a warning repeats it: Helm shows only that.
func (s *stage) message(a answer) string {
	s.t.Helper()
	var status metav1.Status
	s.Expect(json.Unmarshal([]byte(a.Body), &status)).To(Succeed(), a.Body)
	_, message, _ := strings.Cut(status.Message, "denied the request: ")
	warnings, errs := utilnet.ParseWarningHeaders(a.Warnings)
	s.Expect(errs).To(BeEmpty())
	s.Expect(warnings).To(ContainElement(HaveField("Text", message)))
	return message
}

func TestPeopleAndPipelinesAreKeptWaitingAndToldToRetry(t *testing.T) {
	t.Parallel()
	for name, who := range map[string]string{"person": "bob", "pipeline user": pipelineName} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			hook := s.hook("backup", configMaps, s.subscriber(working).spec())
			data := s.guarded("data")
			s.ask(data)
			run := s.awaitRun(data, running()) // until then, an answer only estimates the deadline

			began := time.Now()
			got := user{s, who}.deleteOnce(data, "")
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
	backup := s.subscriber(working)
	s.hook("backup", configMaps, backup.spec())
	data := s.guarded("data")

	deletion := s.bob.background("delete configmap data")
	backup.awaitCalls(11) // a second apart, so the first open call has ended
	s.Expect(deletion).NotTo(Receive())
	backup.answer(done)
	s.Eventually(deletion).Should(Receive(succeed()))
	s.Expect(s.runs(data)).To(HaveLen(1))
}

func TestControllerIsAnsweredAtOnceWithoutRetryAfter(t *testing.T) {
	s := shared(t)
	hook := s.hook("backup", configMaps, s.subscriber(done).spec())
	data := s.guarded("data")

	// Had the call stayed open, this subscriber would have let it through.
	got := s.robot.deleteOnce(data, "")
	s.Expect(got).To(And(HaveField("Code", http.StatusTooManyRequests), HaveField("RetryAfter", "")))
	s.Expect(s.message(got)).To(ContainSubstring(hook.GetName()))

	s.awaitRun(data, passed(), woken())
	s.Expect(s.fate(data)).To(Equal(intact), "only the garbage collector's deletes are finished for it")
	s.Expect(s.robot.delete(data)).To(succeed())
}

func TestPendingApprovalEndsTheCommandAndSaysWhatToRun(t *testing.T) {
	s := shared(t)
	s.hook("backup", configMaps, s.subscriber(done).spec())
	s.hook("legal", configMaps, approval, "order: 1")
	s.hook("security", configMaps, approval, "order: 1")
	data := s.guarded("data")
	s.hold(data)

	for _, next := range []OmegaMatcher{HaveField("Status.HeldBy", s.ns+"-security"), passed()} {
		got := s.bob.deleteOnce(data, "")
		s.Expect(got).To(And(HaveField("Code", http.StatusTooManyRequests), HaveField("RetryAfter", "")))
		command := regexp.MustCompile("`interlock (approve [^`]+)`").FindStringSubmatch(s.message(got))
		s.Expect(command).NotTo(BeEmpty(), got.Body)
		s.Expect(s.alice.interlock(command[1])).To(succeed())
		s.awaitRun(data, next)
	}
	s.Expect(s.bob.delete(data)).To(succeed())
}

func TestRefusalIsFinalForTheClient(t *testing.T) {
	s := shared(t)
	s.hook("backup", configMaps, s.subscriber(reply(http.StatusPreconditionFailed, `the "disk" is full`)).spec())
	data := s.guarded("data")
	s.Expect(s.bob.delete(data)).To(beRefused("is full"))

	for _, u := range []user{s.bob, s.robot} {
		got := u.deleteOnce(data, "")
		s.Expect(got).To(And(HaveField("Code", http.StatusForbidden), HaveField("RetryAfter", "")))
		s.Expect(s.message(got)).To(ContainSubstring(`the "disk" is full`))
	}
}

func TestOpenCallsAreCapped(t *testing.T) {
	const limit, beyond, keptOpen = 32, 4, 8 * time.Second
	s := exclusive(t)
	release := make(chan struct{})
	s.hook("backup", configMaps, s.subscriber(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}).spec())
	data := s.guarded("data")
	s.ask(data)
	s.awaitRun(data, running())

	type timed struct {
		answer
		Took time.Duration
	}
	answers := make(chan timed, limit+beyond)
	for range limit + beyond {
		go func() {
			began := time.Now()
			got := s.admin.deleteOnce(data, "") // the API server queues no request of the admin
			answers <- timed{got, time.Since(began)}
		}()
	}
	held, ranOut := HaveField("Code", http.StatusTooManyRequests), HaveField("Took", BeNumerically(">=", keptOpen))
	for range beyond {
		s.Expect(<-answers).To(And(held, HaveField("RetryAfter", Not(BeEmpty())), Not(ranOut)))
	}
	// The rest were kept open. On a slow machine they may run out before the pass.
	close(release)
	for range limit {
		s.Expect(<-answers).To(Or(HaveField("Code", BeElementOf(http.StatusOK, http.StatusNotFound)), And(held, ranOut)))
	}
}
