package admission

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
	// retireAfter is time for every API server to learn of new paths, before the old ones are refused.
	retireAfter = 30 * time.Second
)

// Server answers only callers that can read our webhook configurations. Few clusters let their API server show a
// credential to a webhook, so each path has a seal that nobody else can compute, and which is good for that path alone.
//
// The error of a failed call quotes its path to the requester. So each leader seals anew, with the time at which it
// began, and what an outage has given away is soon refused.
type Server struct {
	WebhookURL   string
	Certificates *Certificates

	register func(pattern string, handler http.Handler)
	cache    client.Reader
	epoch    func() int64
	// floor is the oldest epoch that the configurations had a while ago.
	floor atomic.Int64
}

// NewServer returns a Server for mgr's webhook server. It must be added to mgr, whose cache must have both configurations.
func NewServer(mgr manager.Manager, address *url.URL, certificates *Certificates) *Server {
	return &Server{
		WebhookURL: address.String(), Certificates: certificates, register: mgr.GetWebhookServer().Register, cache: mgr.GetCache(),
		epoch: sync.OnceValue(func() int64 { return time.Now().Unix() }),
	}
}

// Endpoint is for the leader, which writes the webhooks.
func (s *Server) Endpoint() Endpoint {
	return Endpoint{URL: s.WebhookURL, CABundle: s.Certificates.Bundle(), seal: func(path string) string { return s.seal(s.epoch(), path) }}
}

func (s *Server) seal(epoch int64, path string) string {
	return fmt.Sprintf("%s%d-%.16x%s", sealPrefix, epoch, s.Certificates.Fingerprint(fmt.Appendf(nil, "webhook/%d%s", epoch, path)), path)
}

// unseal returns epoch 0 for a path that has no seal.
func unseal(sealed string) (epoch int64, path string) {
	rest, found := strings.CutPrefix(sealed, sealPrefix)
	if !found {
		return 0, sealed
	}
	seal, path, _ := strings.Cut(rest, "/")
	number, _, _ := strings.Cut(seal, "-")
	epoch, _ = strconv.ParseInt(number, 10, 64) // the seal covers it
	return epoch, "/" + path
}

// Handle serves the paths of pattern, as Endpoint seals them.
func (s *Server) Handle(pattern string, handler http.Handler) {
	checked := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.admits(r.Context(), r.URL.Path) {
			http.Error(w, "only the API server may call this webhook", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	})
	s.register(sealPrefix+"{seal}"+pattern, checked)
	s.register(pattern, checked)
}

func (s *Server) admits(ctx context.Context, sealed string) bool {
	epoch, path := unseal(sealed)
	if epoch > 0 && !hmac.Equal([]byte(sealed), []byte(s.seal(epoch, path))) {
		return false
	}
	// A path that is in use always works: one of a release that had no seals, or of a leader whose clock is behind.
	return epoch > 0 && epoch >= s.floor.Load() || slices.Contains(s.paths(ctx), sealed)
}

// paths are those in the configurations.
func (s *Server) paths(ctx context.Context) (paths []string) {
	webhooks, _ := ReadWebhooks(ctx, s.cache, client.UnsafeDisableDeepCopy) // none is known until the cache has synced
	for _, w := range webhooks {
		paths = append(paths, pathOf(w.ClientConfig))
	}
	return paths
}

// Start retires seals until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	var oldest int64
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
	}, retireAfter)
	return nil
}

// NeedLeaderElection is false, since every replica answers.
func (*Server) NeedLeaderElection() bool { return false }
