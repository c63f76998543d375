package signin

import (
	"net/http"
	"strconv"
	"time"
)

const (
	tokenCookie = "__Host-interlock-token-"
	// A browser keeps 4,096 bytes in a cookie, and a token with many groups is longer.
	cookieSize   = 3800
	tokenCookies = 4
	maxToken     = tokenCookies * cookieSize
)

// Token is an ID token.
type Token struct {
	Raw    string
	Expiry time.Time
}

// Store replaces the browser's token. An empty one signs out.
func (t Token) Store(w http.ResponseWriter) {
	rest := t.Raw
	for i := range tokenCookies {
		part := rest[:min(len(rest), cookieSize)]
		rest = rest[len(part):]
		setCookie(w, tokenCookie+strconv.Itoa(i), part, time.Until(t.Expiry))
	}
}

func readToken(r *http.Request) (raw string) {
	for i := range tokenCookies {
		if cookie, err := r.Cookie(tokenCookie + strconv.Itoa(i)); err == nil {
			raw += cookie.Value
		}
	}
	return raw
}

// setCookie deletes the cookie if value is empty. With SameSite=Strict, a link from chat would arrive signed out.
func setCookie(w http.ResponseWriter, name, value string, lasts time.Duration) {
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode, MaxAge: int(lasts.Seconds()) + 1}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}
