package webhook

import (
	"context"
	"crypto/hmac"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	sealPrefix = "/as/"
	// resealAfter bounds the use of a path that an error has shown while the leader stayed the same: after a timeout,
	// a network fault or the death of another replica. Each time costs one write of each job's webhooks.
	resealAfter = 10 * time.Minute
	// retireAfter is time for every API server to learn of new paths, before the old ones are refused.
	retireAfter = 10 * time.Second
)

// Server answers only callers that know a path of our webhook configurations. Few clusters let their API server show a
// credential to a webhook, so each path has a seal that nobody else can compute, and which is good for that path alone.
//
// Under failurePolicy Fail, the error of a failed call quotes the whole URL to the requester, and the call carries
// nothing else of the configuration. So seals do not last: they have an epoch, which each leader begins anew and renews.
type Server struct {
	WebhookURL   string
	Certificates *Certificates

	register func(pattern string, handler http.Handler)
	cache    client.Reader
	// leadsSince is when Endpoint was first called.
	leadsSince func() time.Time
	// floor is the oldest epoch that the configurations had a while ago. It is set once started is closed.
	floor   atomic.Int64
	started chan struct{}
}

// NewServer returns a Server for mgr's webhook server. It must be added to mgr, whose cache must have both configurations.
func NewServer(mgr manager.Manager, address *url.URL, certificates *Certificates) *Server {
	s := newServer(mgr.GetCache(), certificates)
	s.WebhookURL, s.register = address.String(), mgr.GetWebhookServer().Register
	return s
}

func newServer(cache client.Reader, certificates *Certificates) *Server {
	return &Server{Certificates: certificates, cache: cache, leadsSince: sync.OnceValue(time.Now), started: make(chan struct{})}
}

// Endpoint is for the leader, which writes the webhooks. Its paths change from time to time, so the leader must keep
// writing them: the oldest in use keeps all later ones valid.
func (s *Server) Endpoint() Endpoint {
	since := s.leadsSince()
	epoch := since.Add(time.Since(since).Truncate(resealAfter)).Unix()
	return Endpoint{URL: s.WebhookURL, CABundle: s.Certificates.Bundle(), seal: func(path string) string { return s.seal(epoch, path) }}
}

func (s *Server) seal(epoch int64, path string) string {
	return fmt.Sprintf("%s%d-%.16x%s", sealPrefix, epoch, s.Certificates.Fingerprint(fmt.Appendf(nil, "webhook/%d%s", epoch, path)), path)
}

// unseal checks nothing. A path is genuine if seal makes it again from the results.
func unseal(sealed string) (epoch int64, path string) {
	seal, path, _ := strings.Cut(strings.TrimPrefix(sealed, sealPrefix), "/")
	number, _, _ := strings.Cut(seal, "-")
	epoch, _ = strconv.ParseInt(number, 10, 64)
	return epoch, "/" + path
}

// Handle serves the paths of pattern, as Endpoint seals them.
func (s *Server) Handle(pattern string, handler http.Handler) {
	s.register(sealPrefix+"{seal}"+pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.admits(r.Context(), r.URL.Path) {
			http.Error(w, "only the API server may call this webhook", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

func (s *Server) admits(ctx context.Context, sealed string) bool {
	epoch, path := unseal(sealed)
	if !hmac.Equal([]byte(sealed), []byte(s.seal(epoch, path))) {
		return false
	}
	// The port opens before the cache has synced, when every old seal would still seem valid.
	select {
	case <-s.started:
	case <-ctx.Done():
		return false
	}
	// A path that is in use always works, also that of a leader whose clock is behind.
	return epoch >= s.floor.Load() || slices.Contains(s.paths(ctx), sealed)
}

// paths are those in the configurations.
func (s *Server) paths(ctx context.Context) (paths []string) {
	webhooks, _ := ReadWebhooks(ctx, s.cache, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for _, w := range webhooks {
		paths = append(paths, pathOf(w.ClientConfig))
	}
	return paths
}

// Start retires seals until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	var oldest int64
	started := sync.OnceFunc(func() { close(s.started) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		before := oldest
		var epochs []int64
		for _, path := range s.paths(ctx) {
			epoch, _ := unseal(path)
			epochs = append(epochs, epoch)
		}
		if len(epochs) > 0 {
			oldest = slices.Min(epochs)
		}
		if before == 0 { // at the start, there is no earlier look to go by
			before = oldest
		}
		s.floor.Store(min(before, oldest))
		started()
	}, retireAfter)
	return nil
}

// NeedLeaderElection is false, since every replica answers.
func (*Server) NeedLeaderElection() bool { return false }
