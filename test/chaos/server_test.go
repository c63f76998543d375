package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/test/chaos/check"
)

type mood int

const (
	well mood = iota
	hang
	flap
	garbage
)

// server is the subscriber of every Hook and LocalHook, and the Reconciler's sync. The machines' driver shares its moods.
type server struct {
	*httptest.Server

	mu       sync.Mutex
	mood     mood
	moodEnds <-chan struct{}
	rand     *rand.Rand
	received []check.Call
	// asked counts the calls that were answered, by run and Hook.
	asked map[string]int
	// firstRun names the first run in which each Hook was asked about each event on each object.
	firstRun map[uint64]string
	// seen has the webhook-id of every call.
	seen map[string]bool
}

func startServer(t *testing.T) *server {
	s := &server{rand: source(1 << 62), asked: map[string]int{}, firstRun: map[uint64]string{}, seen: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hook", s.subscribe)
	mux.HandleFunc("POST /hook/{tenant}", s.subscribe)
	mux.HandleFunc("POST /sync", s.sync)
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *server) misbehave(ctx context.Context, m mood, d time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	set := func(m mood) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mood, s.moodEnds = m, ctx.Done()
	}
	set(m)
	<-ctx.Done()
	set(well)
}

// trouble says what befalls one call, with a number by which to choose how. A call that hangs does so in here.
func (s *server) trouble(ctx context.Context) (mood, int) {
	s.mu.Lock()
	m, ends, how := s.mood, s.moodEnds, s.rand.IntN(1000)
	s.mu.Unlock()
	if m == flap && how < 400 {
		return well, how
	}
	if m == hang {
		select {
		case <-ends:
		case <-ctx.Done():
		}
	}
	return m, how
}

var junk = strings.Repeat("\x00\xff\x1b[2J<html>", 10_000)

// nonsense has no answer that means "done" or "refused". To a subscriber's caller, any 200 would.
var nonsense = []string{
	"SSH-2.0-OpenSSH\r\n" + junk,
	"HTTP/1.1 20",
	"HTTP/1.1 202 Accepted\r\nRetry-After: -soon\r\n\r\n" + junk,
	"HTTP/1.1 302 Found\r\nLocation: /hook\r\n\r\n",
	"HTTP/1.1 500 Oops\r\nContent-Length: 9999999\r\n\r\n" + junk,
	"HTTP/1.1 999 What\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
}

// malformed answers must prune no child.
var malformed = []string{
	"HTTP/1.1 200 OK\r\n\r\n",
	"HTTP/1.1 200 OK\r\n\r\n" + junk,
	"HTTP/1.1 200 OK\r\n\r\nnull",
	"HTTP/1.1 200 OK\r\n\r\n" + `{"children": [`,
	"HTTP/1.1 200 OK\r\n\r\n" + `{"children": [null, 7]}`,
	"HTTP/1.1 200 OK\r\n\r\n" + `{"error": "the database is down"}`,
}

// disturb reports whether it has spoilt the call.
func (s *server) disturb(w http.ResponseWriter, r *http.Request, answers []string) bool {
	m, how := s.trouble(r.Context())
	if m == well {
		return false
	}
	if m == flap && how%2 == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // or the answer would be a 200
	}
	defer connection.Close()
	if m == garbage {
		_ = connection.SetDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(connection, answers[how%len(answers)])
	}
	return true
}

func (s *server) subscribe(w http.ResponseWriter, r *http.Request) {
	var call struct {
		check.Call
		Attempt int
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &call) != nil {
		w.WriteHeader(http.StatusBadRequest) // the operator was killed halfway
		return
	}
	call.Body, call.Tenant = body, r.PathValue("tenant")
	disturbed := s.disturb(w, r, nonsense)

	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() { s.received = append(s.received, call.Call) }()
	// As Standard Webhooks advises, an id that was seen before gets a 200 and no work.
	id := r.Header.Get("webhook-id")
	repeated := s.seen[id]
	s.seen[id] = true
	if disturbed || repeated {
		return
	}
	// Each object has its own way with each Hook, which does not depend on the order of the calls.
	hash := fnv.New64()
	fmt.Fprint(hash, call.Tenant, call.Hook, call.Event, call.Object.Namespace, call.Object.Name)
	way, step := source(hash.Sum64()), call.Run+"/"+call.Hook
	s.asked[step]++
	s.firstRun[hash.Sum64()] = cmp.Or(s.firstRun[hash.Sum64()], call.Run)
	switch {
	case s.asked[step] <= way.IntN(3), call.Hook == "notify" && way.IntN(2) == 0: // notify may never finish
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusAccepted)
	// A refusal in every run would starve a client that comes back only after the retry's pass has lapsed.
	case call.Attempt == 1 && call.Run == s.firstRun[hash.Sum64()] && way.IntN(5) == 0:
		http.Error(w, "not today", http.StatusPreconditionFailed)
	default:
		call.Finished = time.Now()
	}
}

func (s *server) record(call check.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, call)
}

func (s *server) calls() []check.Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *server) sync(w http.ResponseWriter, r *http.Request) {
	var request struct{ Parent check.Object }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if s.disturb(w, r, slices.Concat(nonsense, malformed)) {
		return
	}
	app, parts := request.Parent, make([]string, request.Parent.Spec.Size)
	for i := range parts {
		parts[i] = fmt.Sprintf(`{"apiVersion": "chaos.example.com/v1", "kind": "Part", "metadata": {"name": "%s-%d"}, "spec": {"image": %q}}`, app.Name, i, app.Spec.Image)
	}
	fmt.Fprintf(w, `{"children": [%s]}`, strings.Join(parts, ", "))
}

// interceptDriver mostly lets a create get as far as making its instance, and loses the answer.
func (s *server) interceptDriver(ctx context.Context, at kwokdriver.Point) error {
	if at == kwokdriver.BeforeCreate {
		return nil
	}
	if m, how := s.trouble(ctx); m == well || at == kwokdriver.BeforeGet && how%2 == 0 {
		return nil
	}
	return errors.New(junk[:100])
}
