package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/internal/console/signin"
)

// maxUsers is how many users' clients are kept. One who has dropped out gets a new one.
const maxUsers = 256

// inCluster has no credentials. It passes each person's ID token to the API server.
type inCluster struct {
	site
	provider  *signin.Provider
	apiServer *rest.Config
	users     *cache.LRUExpireCache
}

// InCluster returns a console at which people sign in. Of apiServer it uses only the address and the CA.
func InCluster(apiServer *rest.Config, config signin.Config) (http.Handler, error) {
	address, err := url.Parse(strings.ToLower(strings.TrimSuffix(config.URL, "/")))
	// Browsers keep the cookies only over HTTPS, or from their own machine.
	if err != nil || address.Host == "" || address.String() != address.Scheme+"://"+address.Host ||
		address.Scheme != "https" && (address.Scheme != "http" || !isLoopback(address.Host)) {
		return nil, fmt.Errorf("the console's URL %q must be https://HOST with no path, or http://localhost:PORT", config.URL)
	}
	host := strings.TrimSuffix(address.Host, ":443")
	config.URL = address.Scheme + "://" + host

	c := &inCluster{provider: signin.NewProvider(config), apiServer: rest.AnonymousClientConfig(apiServer), users: cache.NewLRUExpireCache(maxUsers)}
	c.site = site{signsIn: true, identify: c.signedIn}
	mux := c.routes()
	mux.HandleFunc("GET /sign-in", c.beginSignIn)
	mux.HandleFunc("GET "+signin.CallbackPath, c.finishSignIn)
	mux.HandleFunc("POST /sign-out", c.signOut)

	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {}) // the kubelet asks by the Pod's address
	all.Handle("/", guard(func(asked string) bool { return strings.EqualFold(strings.TrimSuffix(asked, ":443"), host) }, mux))
	return all, nil
}

func (c *inCluster) signedIn(r *http.Request) (*user, error) {
	token, err := c.provider.TokenOf(r)
	if err != nil {
		return nil, signInProblem(r, err)
	}
	return c.userOf(r, token)
}

func (c *inCluster) userOf(r *http.Request, token signin.Token) (*user, error) {
	key := sha256.Sum256([]byte(token.Raw))
	if known, ok := c.users.Get(key); ok {
		return known.(*user), nil
	}
	config := rest.CopyConfig(c.apiServer)
	config.BearerToken = token.Raw
	u, err := connect(r.Context(), config)
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err): // every user whom it knows may ask who they are
		return nil, problem{
			status: http.StatusForbidden, title: "The API server does not accept your sign-in",
			cause: fmt.Sprintf("You have signed in at %s, but the API server does not trust that issuer, this client or your token's claims.", c.provider.Issuer),
			cure:  "Run `interlock ui` on your own machine, which uses your kubeconfig. Or ask an administrator to add the issuer to the API server's authentication.",
		}
	case err != nil:
		return nil, err
	}
	c.users.Add(key, u, time.Until(token.Expiry))
	return u, nil
}

// signInProblem sends someone who only wants to read on to the issuer. A write is not repeated behind their back.
func signInProblem(r *http.Request, err error) problem {
	p := problem{status: http.StatusUnauthorized, title: "Sign in", cause: "You are not signed in, or your sign-in has expired.", signIn: r.URL.RequestURI()}
	switch {
	case !errors.Is(err, signin.ErrSignedOut):
		p.status, p.title, p.cause = http.StatusBadGateway, "Sign-in is not available", err.Error()
		p.cure = "Try again, or run `interlock ui` on your own machine, which uses your kubeconfig."
	case r.Method == http.MethodGet:
		p.signInAtOnce = true
	default:
		p.cure = "Nothing was decided or changed. Sign in, and try again."
	}
	return p
}

func (c *inCluster) beginSignIn(w http.ResponseWriter, r *http.Request) {
	if err := c.provider.Begin(w, r, r.URL.Query().Get("next")); err != nil {
		p := signInProblem(r, err)
		p.signIn = "/"
		showProblem(w, c.withFrame(r, nil), nil, p)
	}
}

func (c *inCluster) finishSignIn(w http.ResponseWriter, r *http.Request) {
	token, next, err := c.provider.Finish(w, r)
	if err != nil {
		err = problem{status: http.StatusUnauthorized, title: "Sign-in has failed", cause: err.Error(), signIn: next}
	} else {
		_, err = c.userOf(r, token)
	}
	if err != nil {
		showProblem(w, c.withFrame(r, nil), nil, err)
		return
	}
	token.Store(w)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *inCluster) signOut(w http.ResponseWriter, r *http.Request) {
	signin.Token{}.Store(w)
	showProblem(w, c.withFrame(r, nil), nil, problem{
		status: http.StatusOK, title: "You are signed out", cause: "This browser may still be signed in at your identity provider.", signIn: "/",
	})
}
