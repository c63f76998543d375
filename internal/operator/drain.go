package operator

import (
	"context"
	"crypto/tls"
	"net/http"
	"time"

	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"interlock.dev/interlock/internal/webhook"
)

// drainTime is how long a replica still answers after SIGTERM.
//
// The API server keeps using its open connections to a Pod that has left the Service. If we closed one just as it sent
// a request, it would not send that again, and under Fail the user's would fail. So each answer first tells it to hang up.
const drainTime = 2 * time.Second

// drainingServer ends each connection with its next answer, once stopping has ended.
type drainingServer struct {
	ctrlwebhook.Server
	stopping context.Context
}

func newWebhookServer(stopping context.Context, at endpoint, certificates *webhook.Certificates) ctrlwebhook.Server {
	return drainingServer{stopping: stopping, Server: ctrlwebhook.NewServer(ctrlwebhook.Options{
		Host: at.host, Port: at.port,
		TLSOpts: []func(*tls.Config){func(c *tls.Config) {
			c.GetCertificate = certificates.GetCertificate
			// The API server uses HTTP/2 only on loopback, which would then behave unlike any cluster.
			c.NextProtos = []string{"http/1.1"}
		}},
	})}
}

func (s drainingServer) Register(path string, handler http.Handler) {
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.stopping.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	}))
}

// withDelayedCancel returns a context that ends a while after ctx.
func withDelayedCancel(ctx context.Context, by time.Duration) context.Context {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return later
}
