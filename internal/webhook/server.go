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
	signedPrefix = "/as/"
	// renewPathsAfter limits how long a path stays valid after an error has shown it to a requester, as after a timeout
	// or the death of a replica. Each renewal costs one write of each feature's webhooks.
	renewPathsAfter = 10 * time.Minute
	// retireAfter is time for every API server to learn of new paths, before the old ones are refused.
	retireAfter = 10 * time.Second
)

// Server answers only callers that know a path of our webhook configurations. Few clusters let their API server show a
// credential to a webhook, so each path has a signature that nobody else can compute, and which is good for that path alone.
//
// Under failurePolicy Fail, the error of a failed call quotes the whole URL to the requester, and the call carries
// nothing else of the configuration. So signatures do not last: they have an epoch, which each leader begins anew and renews.
type Server struct {
	WebhookURL   string
	Certificates *Certificates

	register func(pattern string, handler http.Handler)
	cache    client.Reader
	// leaderSince is when Endpoint was first called.
	leaderSince func() time.Time
	// minEpoch is the oldest epoch that the configurations had a while ago. It is set once started is closed.
	minEpoch atomic.Int64
	started  chan struct{}
}

// NewServer returns a Server for mgr's webhook server. It must be added to mgr, whose cache must have both configurations.
func NewServer(mgr manager.Manager, address *url.URL, certificates *Certificates) *Server {
	s := newServer(mgr.GetCache(), certificates)
	s.WebhookURL, s.register = address.String(), mgr.GetWebhookServer().Register
	return s
}

func newServer(cache client.Reader, certificates *Certificates) *Server {
	return &Server{Certificates: certificates, cache: cache, leaderSince: sync.OnceValue(time.Now), started: make(chan struct{})}
}

// Endpoint is for the leader, which writes the webhooks. Its paths change from time to time, so the leader must keep
// writing them: the oldest in use keeps all later ones valid.
func (s *Server) Endpoint() Endpoint {
	since := s.leaderSince()
	epoch := since.Add(time.Since(since).Truncate(renewPathsAfter)).Unix()
	return Endpoint{URL: s.WebhookURL, CABundle: s.Certificates.Bundle(), sign: func(path string) string { return s.sign(epoch, path) }}
}

func (s *Server) sign(epoch int64, path string) string {
	return fmt.Sprintf("%s%d-%.16x%s", signedPrefix, epoch, s.Certificates.Fingerprint(fmt.Appendf(nil, "webhook/%d%s", epoch, path)), path)
}

// parseSigned does not verify. A path is genuine if sign gives the same path for the results.
func parseSigned(signed string) (epoch int64, path string) {
	signature, path, _ := strings.Cut(strings.TrimPrefix(signed, signedPrefix), "/")
	number, _, _ := strings.Cut(signature, "-")
	epoch, _ = strconv.ParseInt(number, 10, 64)
	return epoch, "/" + path
}

// Handle serves the paths of pattern, as Endpoint signs them.
func (s *Server) Handle(pattern string, handler http.Handler) {
	s.register(signedPrefix+"{signature}"+pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.admits(r.Context(), r.URL.Path) {
			http.Error(w, "only the API server may call this webhook", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

func (s *Server) admits(ctx context.Context, signed string) bool {
	epoch, path := parseSigned(signed)
	if !hmac.Equal([]byte(signed), []byte(s.sign(epoch, path))) {
		return false
	}
	// The port opens before the cache has synced, when every old signature would still seem valid.
	select {
	case <-s.started:
	case <-ctx.Done():
		return false
	}
	// A path that is in use always works, also that of a leader whose clock is behind.
	return epoch >= s.minEpoch.Load() || slices.Contains(s.paths(ctx), signed)
}

// paths are those in the configurations.
func (s *Server) paths(ctx context.Context) (paths []string) {
	webhooks, _ := ReadWebhooks(ctx, s.cache, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for _, w := range webhooks {
		paths = append(paths, pathOf(w.ClientConfig))
	}
	return paths
}

// Start retires signatures until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	var oldest int64
	started := sync.OnceFunc(func() { close(s.started) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		before := oldest
		var epochs []int64
		for _, path := range s.paths(ctx) {
			epoch, _ := parseSigned(path)
			epochs = append(epochs, epoch)
		}
		if len(epochs) > 0 {
			oldest = slices.Min(epochs)
		}
		if before == 0 { // at the start, there is no earlier look to go by
			before = oldest
		}
		s.minEpoch.Store(min(before, oldest))
		started()
	}, retireAfter)
	return nil
}

// NeedLeaderElection is false, since every replica answers.
func (*Server) NeedLeaderElection() bool { return false }
