package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"interlock.dev/interlock/internal/hooks/notify"
)

// InboxToken is the part of an Inbox's URL that must show nowhere.
const InboxToken = "T0KEN"

// Inbox is a target of notifications on loopback.
type Inbox struct {
	URL string

	mu       sync.Mutex
	handler  http.HandlerFunc
	accepted []string
	attempts int
}

// NewInbox accepts all until it is told to answer otherwise. stop ends it.
func NewInbox() (_ *Inbox, stop func()) {
	in := &Inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		in.mu.Lock()
		handler := in.handler
		in.attempts++
		if handler == nil && err == nil {
			in.accepted = append(in.accepted, string(body))
		}
		in.mu.Unlock()
		if handler != nil {
			handler(w, r)
		}
	}))
	in.URL = server.URL + "/" + InboxToken
	return in, func() {
		server.Listener.Close()
		server.CloseClientConnections() // or Close would wait for a call that hangs
		server.Close()
	}
}

// Inbox makes one, and the Secret $NS-name in namespace that has its URL.
func (s *Scenario) Inbox(namespace, name string) *Inbox {
	s.T.Helper()
	in, stop := NewInbox()
	s.T.Cleanup(stop)
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: $NS-%s, namespace: %s}, stringData: {url: %q}}`, name, namespace, in.URL))
	return in
}

// Fail has handler answer, and keeps nothing. With nil, the Inbox accepts again.
func (in *Inbox) Fail(handler http.HandlerFunc) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handler = handler
}

// Attempts counts all calls, accepted or not.
func (in *Inbox) Attempts() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.attempts
}

// Messages returns the bodies that were accepted.
func (in *Inbox) Messages() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.accepted)
}

// Text returns all of them as one.
func (in *Inbox) Text() string { return strings.Join(in.Messages(), "\n") }

// Transitions returns the CloudEvents of a run as "Decided alice", each once, in the order of their first arrival.
func (in *Inbox) Transitions(run string) (transitions []string, _ error) {
	seen := map[string]bool{}
	for _, body := range in.Messages() {
		var e struct {
			ID   string
			Data notify.Event
		}
		if err := json.Unmarshal([]byte(body), &e); err != nil {
			return nil, err
		}
		if e.Data.Run == run && !seen[e.ID] {
			seen[e.ID], transitions = true, append(transitions, strings.TrimSpace(string(e.Data.Type)+" "+e.Data.User))
		}
	}
	return transitions, nil
}
