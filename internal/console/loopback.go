package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// OnLoopback returns a console that acts with config's credentials, and the secret path under which it answers.
// The secret is not in a cookie, since a browser would send that to every port of the host.
func OnLoopback(ctx context.Context, config *rest.Config, namespace string) (handler http.Handler, path string, err error) {
	u, err := connect(ctx, config)
	if err != nil {
		return nil, "", err
	}
	u.namespace = namespace
	token := strings.ToLower(rand.Text())
	s := site{prefix: "/" + token, identify: func(*http.Request) (*user, error) { return u, nil }}
	pages := http.StripPrefix(s.prefix, s.routes())
	return guard(isLoopback, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, _, hasRest := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "This URL lacks the token of this launch. Open the one that `interlock ui` has printed.", http.StatusUnauthorized)
		case !hasRest:
			http.Redirect(w, r, s.prefix+"/", http.StatusFound)
		default:
			pages.ServeHTTP(w, r)
		}
	})), s.prefix + "/", nil
}

// isLoopback takes any port, since ssh may forward another.
func isLoopback(host string) bool {
	return slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: host}).Hostname())
}
