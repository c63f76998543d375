package chaos

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/chaos/check"
)

// cut is how a link fails.
type cut int

const (
	whole cut = iota
	// drop closes every connection at once.
	drop
	// blackhole keeps connections open, and loses all that is sent on them. They are closed when it ends.
	blackhole
)

// link is a proxy on loopback between one operator and the API server. The API server's calls to webhooks do not use it.
type link struct {
	net.Listener
	apiServer string

	mu  sync.Mutex
	cut cut
	// open has the operator's end of each connection.
	open map[net.Conn]bool
}

func startLink(t *testing.T, apiServer string) *link {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = listener.Close() })
	l := &link{Listener: listener, apiServer: apiServer, open: map[net.Conn]bool{}}
	go func() {
		for {
			operator, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(operator)
		}
	}()
	return l
}

func (l *link) forward(operator net.Conn) {
	defer operator.Close()
	l.mu.Lock()
	if l.cut == drop {
		l.mu.Unlock()
		return
	}
	l.open[operator] = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, operator)
	}()

	server, err := net.Dial("tcp", l.apiServer)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(lossy{l, operator}, server)
		_ = operator.Close()
	}()
	_, _ = io.Copy(lossy{l, server}, operator)
}

// lossy writes to a connection only while its link is whole.
type lossy struct {
	link *link
	to   net.Conn
}

func (w lossy) Write(data []byte) (int, error) {
	w.link.mu.Lock()
	lost := w.link.cut != whole
	w.link.mu.Unlock()
	if lost {
		return len(data), nil
	}
	return w.to.Write(data)
}

func (l *link) set(c cut) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut = c; c != blackhole {
		for operator := range l.open {
			_ = operator.Close()
		}
	}
}

func (l *link) inUse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open) > 0
}

// cutOff lasts until a delete that needs the operator has been answered, so that the checker has a case. Meanwhile
// it deletes a Waiver, which the operator's cache still has when the link is mended.
func (s *story) cutOff(how cut) {
	held, frozen := s.widget("backup"), s.widgetInOwnNamespace("freeze")
	waiver := s.waive("stale", time.Hour) // which also waits until an operator answers
	for _, l := range s.operators.links {
		l.set(how)
	}
	from := time.Now()
	s.delete(waiver, s.admin)
	s.do(s.gitops, "DELETE", held, "", func(err error) bool { return err != nil && strings.Contains(err.Error(), "webhook") })
	pause(s.ctx, s.seconds(2, 5))
	s.operators.cutoffs = append(s.operators.cutoffs, check.Period{From: from, To: time.Now()})
	for _, l := range s.operators.links {
		l.set(whole)
	}
	s.try(s.bob, "DELETE", frozen, "", http.StatusForbidden)
}

// cutOneOff may last long enough for a leader to lose its lease.
func cutOneOff(s *story) {
	l, lasts := oneOf(s, s.operators.links...), s.seconds(1, 4)
	if *replicas > 1 {
		lasts = s.seconds(4, 16)
	}
	l.set(blackhole)
	defer l.set(whole)
	pause(s.ctx, lasts)
}
