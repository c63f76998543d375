// Package console is the web front end. Every request that it makes to the API server has the credentials of its user,
// and it lists runs and decides on them with the same code as the command line.
//
// Each page has a Go file that reads from the cluster, and a templ file that shows the result.
package console

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

const (
	// contentPolicy allows nothing inline, and nothing from another host.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxBody   = 32 << 10
	maxHeader = 64 << 10
	// pageTimeout leaves room for the tree of an object in a cluster with a thousand kinds.
	pageTimeout = time.Minute
)

// site is what the console on loopback and the one in a cluster share.
type site struct {
	// prefix begins every path.
	prefix string
	// signsIn is set if people sign in, and so can sign out.
	signsIn  bool
	identify func(*http.Request) (*user, error)
}

// page answers a request, or returns why it cannot.
type page func(http.ResponseWriter, *http.Request, *user) error

func (s site) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, p := range map[string]page{
		"GET /{$}":             showWaiting,
		"GET /runs/{name}":     showRun,
		"POST /runs/{name}":    decide,
		"GET /runs/{name}/log": showLog,
		"GET /history":         showHistory,
		"GET /history.csv":     downloadHistory,
		"GET /objects":         showObjects,
		"POST /objects":        pauseOrResume,
		"GET /hooks":           showHooks,
		"/":                    func(http.ResponseWriter, *http.Request, *user) error { return errNoSuchPage },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, p) })
	}
	mux.HandleFunc("GET /static/{file}", serveStatic)
	return mux
}

func (s site) serve(w http.ResponseWriter, r *http.Request, p page) {
	timeout := pageTimeout
	if wantsEvents(r) {
		timeout = streamTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	// Or a client that has stopped reading would keep its place for good.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout + pageTimeout))
	u, err := s.identify(r.WithContext(ctx))
	r = s.withFrame(r.WithContext(ctx), u)
	if err == nil {
		err = u.serve(w, r, p)
	}
	if err != nil {
		showProblem(w, r, u, err)
	}
}

// guard refuses requests for other hosts, as DNS rebinding makes them, and writes that other sites ask for.
func guard(isOurHost func(string) bool, next http.Handler) http.Handler {
	next = http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(next), maxBody)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if !isOurHost(r.Host) {
			http.Error(w, "The console does not answer to this host name. Use the URL that it was started with.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Serve runs handler until ctx ends, and then lets the writes that have begun finish.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeader,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet { // a stream would otherwise delay the end by minutes
				reading, cancel := context.WithCancel(r.Context())
				defer cancel()
				defer context.AfterFunc(ctx, cancel)()
				r = r.WithContext(reading)
			}
			handler.ServeHTTP(w, r)
		}),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), pageTimeout)
	defer cancel()
	return errors.Join(server.Shutdown(ending), server.Close())
}
