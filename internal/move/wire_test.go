package move

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
)

var errCut = errors.New("the wire is cut")

// wire lies between a Mover and both clusters. The zero value only records.
type wire struct {
	// killAt is the number of the write that fails, with every request after it.
	killAt int
	// loseAt is the number of the write that is stored, but not answered.
	loseAt int
	// before is called ahead of each write, one at a time.
	before func(write)

	mu     sync.Mutex
	writes []write
}

// write is a request that would store something.
type write struct {
	to                 *cluster
	method, path, body string
}

func (w write) is(to *cluster, method, pathEnd string) bool {
	return w.to == to && w.method == method && strings.HasSuffix(w.path, pathEnd)
}

// once returns a wire that calls do ahead of the first such write.
func once(to *cluster, method, pathEnd string, do func()) *wire {
	do = sync.OnceFunc(do)
	return &wire{before: func(w write) {
		if w.is(to, method, pathEnd) {
			do()
		}
	}}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *wire) to(c *cluster, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		dead, lost := w.note(c, r)
		if dead {
			return nil, errCut
		}
		response, err := next.RoundTrip(r)
		if lost && err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			return nil, errors.Join(errCut, response.Body.Close())
		}
		return response, err
	})
}

func (w *wire) note(c *cluster, r *http.Request) (dead, lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "accessreviews") {
		reader, _ := r.GetBody() // of bytes in memory
		body, _ := io.ReadAll(reader)
		if !r.URL.Query().Has("dryRun") && (r.Method != http.MethodDelete || !strings.Contains(string(body), "All")) {
			w.writes = append(w.writes, write{c, r.Method, r.URL.Path, string(body)})
			if lost = len(w.writes) == w.loseAt; w.before != nil {
				w.before(w.writes[len(w.writes)-1])
			}
		}
	}
	return w.killAt > 0 && len(w.writes) >= w.killAt, lost
}
