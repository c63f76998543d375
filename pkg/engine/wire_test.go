package engine_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
)

// wire sits between a manager and the API server, to count requests and to break them.
type wire struct {
	mu       sync.Mutex
	requests []sentRequest
	refused  string
	code     int
}

type sentRequest struct {
	path   string
	cancel context.CancelFunc
}

type roundTripper func(*http.Request) (*http.Response, error)

func (fn roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return fn(req) }

func (w *wire) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithCancel(req.Context())
		if code := w.admit(sentRequest{req.URL.Path, cancel}); code != 0 {
			response := httptest.NewRecorder()
			response.WriteHeader(code)
			return response.Result(), nil
		}
		return next.RoundTrip(req.WithContext(ctx))
	})
}

func (w *wire) admit(req sentRequest) (refusal int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, req)
	if strings.HasSuffix(req.path, w.refused) {
		return w.code
	}
	return 0
}

// refuse cuts the open requests whose path ends in suffix, and answers new ones with code until heal.
func (w *wire) refuse(suffix string, code int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refused, w.code = suffix, code
	for _, req := range w.requests {
		if strings.HasSuffix(req.path, suffix) {
			req.cancel()
		}
	}
}

func (w *wire) heal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.code = 0
}

// count is how many requests had a path that ends in suffix.
func (w *wire) count(suffix string) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, req := range w.requests {
		if strings.HasSuffix(req.path, suffix) {
			n++
		}
	}
	return n
}

// awaitMore waits for n more requests whose path ends in suffix.
func (f *fixture) awaitMore(n int, suffix string) {
	f.t.Helper()
	f.Eventually(f.wire.count).WithArguments(suffix).Should(BeNumerically(">=", f.wire.count(suffix)+n))
}

// openWatches is the API server's own count of watches on the fixture's group.
func (f *fixture) openWatches() (n int) {
	f.t.Helper()
	page, err := kubernetes.NewForConfigOrDie(cluster.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(f.t.Context())
	f.Expect(err).NotTo(HaveOccurred())
	gauge := regexp.MustCompile(`apiserver_longrunning_requests\{.*group="` + regexp.QuoteMeta(f.group) + `".*verb="WATCH".*\} (\d+)`)
	for _, match := range gauge.FindAllSubmatch(page, -1) {
		open, err := strconv.Atoi(string(match[1]))
		f.Expect(err).NotTo(HaveOccurred())
		n += open
	}
	return n
}
