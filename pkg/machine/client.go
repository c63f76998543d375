package machine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/providerid"
)

// NewClient returns the Driver that is served at address, in any language. httpClient may be nil, and secret empty.
// It is also a [Describer]. It follows no redirect, since a call holds bootstrap data.
func NewClient(address string, httpClient *http.Client, secret string) (Driver, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the driver's address must be a URL that begins with http:// or https://")
	}
	signer, err := signerOf(secret)
	if err != nil {
		return nil, err
	}
	direct := *cmp.Or(httpClient, &http.Client{Timeout: 30 * time.Second})
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client{address, &direct, signer}, nil
}

type client struct {
	address string
	http    *http.Client
	signer  *standardwebhooks.Webhook
}

var errMalformed = errors.New("the driver answered 200, but not as the protocol says")

// refusal is an ErrInvalid in the driver's own words.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return ErrInvalid }

func (c client) Create(ctx context.Context, request Request) (Instance, error) {
	answer, err := c.post(ctx, call{Operation: "create", Request: &request})
	if err != nil {
		return Instance{}, err
	}
	return checked(answer.Instance, Query{Key: request.Key})
}

func (c client) Get(ctx context.Context, query Query) (Instance, error) {
	answer, err := c.post(ctx, call{Operation: "get", Query: &query})
	if err != nil {
		return Instance{}, err
	}
	if answer.NotFound && answer.Instance == nil {
		return Instance{}, ErrNotFound
	}
	return checked(answer.Instance, query)
}

func (c client) Delete(ctx context.Context, providerID string) error {
	answer, err := c.post(ctx, call{Operation: "delete", Query: &Query{ProviderID: providerID}})
	if err == nil && !answer.Deleted {
		return errMalformed
	}
	return err
}

func (c client) List(ctx context.Context) ([]Instance, error) {
	answer, err := c.post(ctx, call{Operation: "list"})
	if err != nil {
		return nil, err
	}
	if answer.Instances == nil {
		return nil, errMalformed
	}
	for _, instance := range *answer.Instances {
		if _, err := checked(&instance, Query{}); err != nil {
			return nil, err
		}
	}
	return *answer.Instances, nil
}

func (c client) Describe(ctx context.Context, parameters json.RawMessage) (Description, error) {
	answer, err := c.post(ctx, call{Operation: "describe", Request: &Request{Parameters: parameters}})
	if err != nil {
		return Description{}, err
	}
	if answer.Description == nil {
		return Description{}, errMalformed
	}
	return *answer.Description, nil
}

// checked keeps a machine from being tied to an instance that it did not ask for.
func checked(instance *Instance, asked Query) (Instance, error) {
	switch {
	case instance == nil || instance.ProviderID == "" || len(instance.ProviderID) > maxProviderID:
		return Instance{}, fmt.Errorf("%w: it needs an instance whose providerID has 1 to %d bytes", errMalformed, maxProviderID)
	case !slices.Contains([]State{Pending, Running, Stopped, Deleting}, instance.State):
		return Instance{}, fmt.Errorf("%w: the state of %q must be Pending, Running, Stopped or Deleting", errMalformed, instance.ProviderID)
	case asked.Key != "" && instance.Key != asked.Key, asked.ProviderID != "" && !providerid.Same(instance.ProviderID, asked.ProviderID):
		return Instance{}, fmt.Errorf("%w: %q lacks the key or providerID that was asked for", errMalformed, instance.ProviderID)
	}
	return *instance, nil
}

func (c client) post(ctx context.Context, content call) (answer reply, err error) {
	body, err := json.Marshal(content)
	if err != nil {
		return answer, err
	}
	if len(body) > maxCall {
		return answer, fmt.Errorf("%w: the call passes the limit of %d MiB; shorten the parameters or the bootstrap data", ErrInvalid, maxCall>>20)
	}
	response, err := c.send(ctx, body)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the URL may hold a token, and the machine's owner sees the error
	}
	if err != nil {
		return answer, fmt.Errorf("calling the driver: %w", err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	switch reason := text.Clip(answer.Error, maxErrorText); {
	case response.StatusCode == http.StatusUnprocessableEntity && reason != "":
		return answer, refusal(reason)
	case response.StatusCode != http.StatusOK || answer.Error != "":
		return answer, fmt.Errorf("the driver answered %d: %s", response.StatusCode, cmp.Or(reason, "it gave no reason"))
	case err != nil:
		return answer, fmt.Errorf("%w, within %d MiB: %w", errMalformed, maxReply>>20, err)
	}
	return answer, nil
}

func (c client) send(ctx context.Context, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.signer != nil {
		id, now := rand.Text(), time.Now()
		signature, err := c.signer.Sign(id, now, body)
		if err != nil {
			return nil, err
		}
		request.Header.Set(standardwebhooks.HeaderWebhookID, id)
		request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	return c.http.Do(request)
}
