// Package signin gets a person's ID token from an OIDC issuer, and keeps it in their browser. It keeps no state and
// no key, so any replica can answer any request.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	// CallbackPath is where the issuer sends people back to.
	CallbackPath = "/callback"
	// attemptCookie, followed by the state, names the cookie of one sign-in. Several tabs may each have begun one.
	attemptCookie = "__Host-interlock-attempt-"
	attemptLasts  = 10 * time.Minute
)

// ErrSignedOut means that a request has no ID token that is valid.
var ErrSignedOut = errors.New("not signed in")

// Config is the console's registration at an issuer.
type Config struct {
	// URL is the console's own.
	URL                            string
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for besides openid.
	Scopes []string
	// Client reaches the issuer.
	Client *http.Client
}

// Provider asks the issuer for its endpoints at first use, so that the console starts while the issuer is down.
type Provider struct {
	Config
	discovered atomic.Pointer[issuer]
}

type issuer struct {
	oauth2.Config
	verifier *oidc.IDTokenVerifier
}

func NewProvider(config Config) *Provider { return &Provider{Config: config} }

func (p *Provider) discover(ctx context.Context) (*issuer, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.Client), p.Issuer)
	if err != nil {
		return nil, fmt.Errorf("asking issuer %s for its endpoints: %w", p.Issuer, err)
	}
	p.discovered.Store(&issuer{
		Config: oauth2.Config{
			ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: p.URL + CallbackPath,
			Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
		},
		verifier: found.Verifier(&oidc.Config{ClientID: p.ClientID}),
	})
	return p.discovered.Load(), nil
}

// ownPath has no backslash, and no second slash at its start. By those a browser would take it for another host.
var ownPath = regexp.MustCompile(`^/[\w?][\w?/&=%+.,~-]{0,999}$`)

func orHome(path string) string {
	if ownPath.MatchString(path) {
		return path
	}
	return "/"
}

// Begin sends the browser to the issuer. Afterwards it goes on to the path next.
func (p *Provider) Begin(w http.ResponseWriter, r *http.Request, next string) error {
	issuer, err := p.discover(r.Context())
	if err != nil {
		return err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	setCookie(w, attemptCookie+state, url.Values{"nonce": {nonce}, "verifier": {verifier}, "next": {orHome(next)}}.Encode(), attemptLasts)
	http.Redirect(w, r, issuer.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusFound)
	return nil
}

// Finish takes the issuer's answer. It returns the path to go on to, also with an error.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request) (_ Token, next string, _ error) {
	ctx, answer := oidc.ClientContext(r.Context(), p.Client), r.URL.Query()
	cookie, err := r.Cookie(attemptCookie + answer.Get("state"))
	if err != nil {
		return Token{}, "/", errors.New("this browser has not begun this sign-in in the last 10 minutes, or it refuses cookies")
	}
	setCookie(w, cookie.Name, "", 0)
	attempt, _ := url.ParseQuery(cookie.Value) // without its values, the checks below fail
	next = orHome(attempt.Get("next"))
	if answer.Has("error") {
		return Token{}, next, fmt.Errorf("the issuer has refused: %s", cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	issuer, err := p.discover(ctx)
	if err != nil {
		return Token{}, next, err
	}
	tokens, err := issuer.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(attempt.Get("verifier")))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Not its description, in which some issuers repeat the secret.
		return Token{}, next, fmt.Errorf("the issuer gives no token: %s; check the console's client ID and secret", cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	} else if err != nil {
		return Token{}, next, fmt.Errorf("asking the issuer for a token: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	verified, err := issuer.verifier.Verify(ctx, raw)
	switch {
	case err != nil:
		return Token{}, next, fmt.Errorf("the issuer's ID token is not valid: %w", err)
	case verified.Nonce == "" || verified.Nonce != attempt.Get("nonce"):
		return Token{}, next, errors.New("the issuer's ID token is for another sign-in")
	case len(raw) > maxToken:
		return Token{}, next, fmt.Errorf("your ID token has %d bytes, and the limit is %d; have the issuer put fewer groups in it", len(raw), maxToken)
	}
	return Token{raw, verified.Expiry}, next, nil
}

// TokenOf returns the ID token that a request carries. It checks the token, or the console would pass any
// credential from outside on to the API server.
func (p *Provider) TokenOf(r *http.Request) (Token, error) {
	raw := readToken(r)
	if raw == "" {
		return Token{}, ErrSignedOut
	}
	issuer, err := p.discover(r.Context())
	if err != nil {
		return Token{}, err
	}
	verified, err := issuer.verifier.Verify(r.Context(), raw)
	if err != nil {
		return Token{}, fmt.Errorf("%w: %w", ErrSignedOut, err)
	}
	return Token{raw, verified.Expiry}, nil
}
