package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
)

const (
	maxURL    = 4096
	maxAnswer = 4 << 10
	// maxRetryAfter bounds the wait that a server can ask for.
	maxRetryAfter = time.Hour
)

// Server is a target with its URL.
type Server struct {
	// IP, if set, is dialled whatever the URL's host resolves to.
	IP string

	target v1alpha1.NotifyTarget
	url    *url.URL
}

// Failure is why something was not delivered. It is safe to show to anyone.
type Failure struct {
	Cause string
	// RetryAfter is how long the server has asked us to wait.
	RetryAfter time.Duration
	// Lasting is set if the server has said not to try again.
	Lasting bool
}

func (f *Failure) Error() string { return f.Cause }

// NewServer checks a target's URL.
func NewServer(target v1alpha1.NotifyTarget, address string) (Server, error) {
	ports, form := map[string]string{"http": "", "https": ""}, "an https:// or http:// URL"
	if target.Email != nil {
		ports, form = map[string]string{"smtp": "587", "smtps": "465"}, "a URL such as smtp://USER:PASSWORD@HOST:587 or smtps://HOST, with special characters percent-encoded"
	}
	invalid := fmt.Errorf("it must be %s, of at most %d bytes", form, maxURL)
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || len(address) > maxURL {
		return Server{}, invalid
	}
	port, known := ports[u.Scheme]
	if !known {
		return Server{}, invalid
	} else if u.Port() == "" && port != "" {
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	if target.Discord != nil { // which otherwise answers before it has saved the message
		query := u.Query()
		query.Set("wait", "true")
		u.RawQuery = query.Encode()
	}
	s := Server{target: target, url: u}
	_, err = s.endpoint()
	return s, err
}

// URL must not be shown or changed.
func (s Server) URL() *url.URL { return s.url }

// Batches reports whether Send makes one message of all its events. Otherwise it makes a call for each.
func (s Server) Batches() bool { return s.target.CloudEvents == nil }

// Send delivers events, and returns how many of the first have arrived. Its error is a *Failure.
func (s Server) Send(ctx context.Context, events []Event) (int, error) {
	if !s.Batches() {
		for i, e := range events {
			if err := s.post(ctx, cloudEventsType, cloudEventBody(e)); err != nil {
				return i, err
			}
		}
		return len(events), nil
	}
	var err error
	switch d := digestOf(events); {
	case s.target.Slack != nil:
		err = s.post(ctx, "application/json", slackBody(d))
	case s.target.Teams != nil:
		err = s.post(ctx, "application/json", teamsBody(d))
	case s.target.Discord != nil:
		err = s.post(ctx, "application/json", discordBody(d))
	default:
		ctx, cancel := context.WithTimeout(ctx, callout.CallTimeout)
		defer cancel()
		err = s.sendMail(ctx, d)
	}
	if err != nil {
		return 0, err
	}
	return len(events), nil
}

func (s Server) endpoint() (*callout.Endpoint, error) {
	_, server := s.target.Service()
	endpoint, err := callout.NewEndpoint(&v1alpha1.HTTPSubscriber{URL: s.url.String(), CABundle: server.CABundle}, nil)
	if err == nil && s.IP != "" {
		endpoint.Pin(s.IP)
	}
	return endpoint, err
}

// post takes any 2xx for delivered. Teams answers 202, which from a subscriber would mean "ask again".
func (s Server) post(ctx context.Context, contentType string, body []byte) error {
	endpoint, err := s.endpoint()
	if err != nil {
		return &Failure{Cause: err.Error()}
	}
	address, client, _ := endpoint.Parts()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return unreachable(err)
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "interlock")
	response, err := client.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the code decides
	if response.StatusCode/100 == 2 {
		return nil
	}
	failure := &Failure{Cause: fmt.Sprintf("it answered %d", response.StatusCode), RetryAfter: retryAfter(response.Header, answer), Lasting: response.StatusCode == http.StatusGone}
	if response.StatusCode/100 == 3 {
		failure.Cause += ", and redirects are not followed"
	} else if slackCause.Match(answer) && !strings.Contains(address, string(answer)) {
		failure.Cause += " " + string(answer)
	}
	return failure
}

// slackCause matches a word such as channel_not_found. Any other body may quote the URL.
var slackCause = regexp.MustCompile(`^[a-z]{1,16}(_[a-z]{1,16}){1,5}$`)

// retryAfter also reads Discord's body, which is more exact than its header.
func retryAfter(header http.Header, body []byte) time.Duration {
	var discord struct {
		RetryAfter float64 `json:"retry_after"`
	}
	if json.Unmarshal(body, &discord) == nil && discord.RetryAfter > 0 {
		return time.Duration(min(discord.RetryAfter, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if seconds, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil {
		return min(seconds, maxRetryAfter)
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(time.Until(date), maxRetryAfter)
	}
	return 0
}

// unreachable has words of its own for each cause, since those of the network name the host.
func unreachable(err error) *Failure {
	_, unknownHost := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[net.Error](err)
	switch {
	case unknownHost:
		return &Failure{Cause: "its host name does not resolve"}
	case untrusted:
		return &Failure{Cause: "its certificate is not trusted, or is for another name"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &Failure{Cause: "it refuses the connection"}
	case network != nil && network.Timeout():
		return &Failure{Cause: "it does not answer in time"}
	}
	return &Failure{Cause: "the connection to it failed"}
}

// HistoryServer is NewServer for the URL that gets every transition.
func HistoryServer(address string) (Server, error) {
	return NewServer(v1alpha1.NotifyTarget{CloudEvents: &v1alpha1.NotifyServer{}}, address)
}
