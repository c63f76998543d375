package e2e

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
	stage *stage

	mu       sync.Mutex
	handler  http.HandlerFunc
	received []call
}

// call is the documented body of a call, and how it arrived.
type call struct {
	Run, Hook, Event, User string
	Object, OldObject      *unstructured.Unstructured
	Deadline               time.Time
	Attempt                int

	at     time.Time
	header http.Header
	body   []byte
}

func reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

var (
	done    = reply(http.StatusOK, "")
	working = reply(http.StatusAccepted, "")
	broken  = reply(http.StatusInternalServerError, "")
)

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (s *stage) subscriber(handler http.HandlerFunc) *subscriber {
	sub := s.unstartedSubscriber(handler)
	sub.Start()
	return sub
}

func (s *stage) unstartedSubscriber(handler http.HandlerFunc) *subscriber {
	sub := &subscriber{stage: s, handler: handler}
	sub.Server = httptest.NewUnstartedServer(sub)
	s.t.Cleanup(func() {
		sub.Listener.Close()
		sub.CloseClientConnections() // or Close would wait for a call that hangs
		sub.Close()
	})
	return sub
}

func (sub *subscriber) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := call{at: time.Now(), header: r.Header}
	var err error
	if c.body, err = io.ReadAll(r.Body); err != nil {
		return // the operator was killed halfway
	}
	if err := json.Unmarshal(c.body, &c); err != nil || r.Method != http.MethodPost {
		sub.stage.t.Errorf("a subscriber got %s %q: %v", r.Method, c.body, err)
	}
	sub.mu.Lock()
	sub.received = append(sub.received, c)
	handler := sub.handler
	sub.mu.Unlock()
	handler(w, r)
}

// spec is the part of a Hook's spec that calls the subscriber.
func (sub *subscriber) spec() string { return fmt.Sprintf("http: {url: %q}", sub.URL) }

func (sub *subscriber) answer(handler http.HandlerFunc) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.handler = handler
}

func (sub *subscriber) calls() []call {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return slices.Clone(sub.received)
}

// awaitCalls waits for at least n calls.
func (sub *subscriber) awaitCalls(n int) []call {
	sub.stage.t.Helper()
	sub.stage.Eventually(func() int { return len(sub.calls()) }).Should(BeNumerically(">=", n), "calls to the subscriber")
	return sub.calls()
}
