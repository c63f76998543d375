package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// subscriber is a server on loopback that records its calls.
type subscriber struct {
	*httptest.Server
	scenario *Scenario

	mu       sync.Mutex
	handler  http.HandlerFunc
	received []Call
}

// Call is the documented body of a call, and how it arrived.
type Call struct {
	Run, Hook, Event, User string
	Object, OldObject      *unstructured.Unstructured
	Deadline               time.Time
	Attempt                int

	At     time.Time
	Header http.Header
	Body   []byte
}

func Reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

var (
	Done    = Reply(http.StatusOK, "")
	Working = Reply(http.StatusAccepted, "")
	Broken  = Reply(http.StatusInternalServerError, "")
)

func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (s *Scenario) Subscriber(handler http.HandlerFunc) *subscriber {
	sub := s.UnstartedSubscriber(handler)
	sub.Start()
	return sub
}

func (s *Scenario) UnstartedSubscriber(handler http.HandlerFunc) *subscriber {
	sub := &subscriber{scenario: s, handler: handler}
	sub.Server = httptest.NewUnstartedServer(sub)
	s.T.Cleanup(func() {
		sub.Listener.Close()
		sub.CloseClientConnections() // or Close would wait for a call that hangs
		sub.Close()
	})
	return sub
}

func (sub *subscriber) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := Call{At: time.Now(), Header: r.Header}
	var err error
	if c.Body, err = io.ReadAll(r.Body); err != nil {
		return // the operator was killed halfway
	}
	if err := json.Unmarshal(c.Body, &c); err != nil || r.Method != http.MethodPost {
		sub.scenario.T.Errorf("a subscriber got %s %q: %v", r.Method, c.Body, err)
	}
	sub.mu.Lock()
	sub.received = append(sub.received, c)
	handler := sub.handler
	sub.mu.Unlock()
	handler(w, r)
}

// Spec is the part of a Hook's spec that calls the subscriber.
func (sub *subscriber) Spec() string { return fmt.Sprintf("http: {url: %q}", sub.URL) }

func (sub *subscriber) Answer(handler http.HandlerFunc) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.handler = handler
}

func (sub *subscriber) Calls() []Call {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return slices.Clone(sub.received)
}

// AwaitCalls waits for at least n calls.
func (sub *subscriber) AwaitCalls(n int) []Call {
	sub.scenario.T.Helper()
	sub.scenario.Eventually(func() int { return len(sub.Calls()) }).Should(BeNumerically(">=", n), "calls to the subscriber")
	return sub.Calls()
}
