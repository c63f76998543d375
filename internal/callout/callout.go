// Package callout posts JSON to users' servers, with a deadline, a cap on the answer, and no redirects.
package callout

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// CallTimeout bounds one call, from dialling to the end of the answer.
const CallTimeout = 30 * time.Second

const (
	bodyTimeout    = 2 * time.Second
	maxHeaderBytes = 64 << 10
	maxRetryAfter  = 24 * time.Hour
)

// clients keeps connections open between calls, by CA bundle. Those of an evicted client close when they go idle.
var clients = lru.New(256)

// Endpoint is a server that can be called.
type Endpoint struct {
	url    string
	client *http.Client
	signer *standardwebhooks.Webhook
	secret string
	// authorization is that header's value, if any.
	authorization string
}

// Pin sends the calls to ip, whatever the URL's host resolves to, and through no proxy.
func (e *Endpoint) Pin(ip string) {
	key := pinned{e.client, ip}
	if client, ok := clients.Get(key); ok {
		e.client = client.(*http.Client)
		return
	}
	client, transport := *e.client, e.client.Transport.(*http.Transport).Clone()
	dial := transport.DialContext
	transport.Proxy, transport.DialContext = nil, func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address) // the transport has joined them
		return dial(ctx, network, net.JoinHostPort(ip, port))
	}
	client.Transport = transport
	e.client = &client
	clients.Add(key, e.client)
}

// pinned is the key of a client that Pin has made of another.
type pinned struct {
	base *http.Client
	ip   string
}

// Parts returns what a protocol with its own client needs to call e. secret is empty if calls are not signed.
func (e *Endpoint) Parts() (address string, client *http.Client, secret string) {
	return e.url, e.client, e.secret
}

// NewEndpoint prepares calls to spec. secret is the value behind spec.SecretRef, if that is set.
func NewEndpoint(spec *v1alpha1.HTTPSubscriber, secret []byte) (*Endpoint, error) {
	client, err := clientFor(spec.CABundle)
	if err != nil {
		return nil, fmt.Errorf("caBundle must hold PEM certificates: %w", err)
	}
	e := &Endpoint{url: address(spec), client: client}
	if ref := spec.SecretRef; ref != nil {
		e.secret = strings.TrimSpace(string(secret))
		if e.signer, err = standardwebhooks.NewWebhook(e.secret); err != nil {
			return nil, fmt.Errorf("key %q of Secret %s must hold whsec_ followed by the signing key in base64", ref.Key, ref.Name)
		}
	}
	return e, nil
}

// ErrUnread is a temporary failure to read the signing key.
var ErrUnread = errors.New("the Secret of secretRef could not be read")

// Secrets are where the keys that sign calls are kept.
type Secrets struct {
	Live      client.Reader
	Namespace string
}

// Endpoint is NewEndpoint, with the key read anew.
func (s Secrets) Endpoint(ctx context.Context, spec *v1alpha1.HTTPSubscriber) (*Endpoint, error) {
	ref := spec.SecretRef
	if ref == nil {
		return NewEndpoint(spec, nil)
	}
	var secret corev1.Secret
	switch err := s.Live.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: ref.Name}, &secret); {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return nil, fmt.Errorf("secretRef must name a Secret in namespace %s: %w", s.Namespace, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnread, err)
	}
	return NewEndpoint(spec, secret.Data[ref.Key])
}

func address(spec *v1alpha1.HTTPSubscriber) string {
	service := spec.Service
	if service == nil {
		return spec.URL
	}
	host := service.Name + "." + service.Namespace + ".svc"
	if service.Port != 0 {
		host = net.JoinHostPort(host, strconv.Itoa(int(service.Port)))
	}
	return cmp.Or(service.Scheme, "https") + "://" + host + service.Path
}

func clientFor(caBundle []byte) (*http.Client, error) {
	if client, ok := clients.Get(string(caBundle)); ok {
		return client.(*http.Client), nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes, transport.MaxIdleConnsPerHost = maxHeaderBytes, 32
	if len(caBundle) > 0 {
		roots, err := certutil.NewPoolFromBytes(caBundle)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	client := &http.Client{
		Transport:     transport,
		Timeout:       CallTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	clients.Add(string(caBundle), client)
	return client, nil
}

// Answer is what a server said.
type Answer struct {
	Code int
	// Body is as much of the body as arrived within the cap and the deadline. It is not safe to print.
	Body []byte
	// RetryAfter is zero or less if the server named no future time.
	RetryAfter time.Duration
}

// Post sends body and reads at most maxAnswer bytes back. Calls that repeat one message must share an id.
// The status code decides, so a body that breaks off or stalls is no error: that would turn a refusal into an outage.
func (e *Endpoint) Post(ctx context.Context, id string, body []byte, maxAnswer int64) (Answer, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	response, err := e.send(ctx, id, body)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	wait := bodyTimeout
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	defer time.AfterFunc(wait, hangUp).Stop()
	answer, _ := read(response, maxAnswer)
	return answer, nil
}

// Ask is Post for an answer whose body matters, and so has all of the call's time to arrive.
func (e *Endpoint) Ask(ctx context.Context, id string, body []byte, maxAnswer int64) (Answer, error) {
	response, err := e.send(ctx, id, body)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer, err := read(response, maxAnswer)
	if err != nil {
		return Answer{}, fmt.Errorf("reading the answer: %w", err)
	}
	return answer, nil
}

func (e *Endpoint) send(ctx context.Context, id string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	now := time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "interlock")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if e.authorization != "" {
		request.Header.Set("Authorization", e.authorization)
	}
	if e.signer != nil {
		signature, err := e.signer.Sign(id, now, body)
		if err != nil {
			return nil, fmt.Errorf("signing: %w", err)
		}
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	response, err := e.client.Do(request)
	return response, withoutURL(err)
}

func read(response *http.Response, limit int64) (Answer, error) {
	content, err := io.ReadAll(io.LimitReader(response.Body, limit))
	return Answer{response.StatusCode, content, retryAfter(response.Header.Get("Retry-After"), time.Now())}, err
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}

// withoutURL drops the URL from err: it may hold a token, and the error is shown to requesters.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
