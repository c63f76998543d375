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
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// NewClient returns the Driver that is served at address, in any language. httpClient may be nil, and secret empty.
func NewClient(address string, httpClient *http.Client, secret string) (Driver, error) {
	signer, err := signerOf(secret)
	return client{address, cmp.Or(httpClient, http.DefaultClient), signer}, err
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
	return checked(answer.Instance)
}

func (c client) Get(ctx context.Context, query Query) (Instance, error) {
	answer, err := c.post(ctx, call{Operation: "get", Query: &query})
	if err != nil {
		return Instance{}, err
	}
	if answer.NotFound && answer.Instance == nil {
		return Instance{}, ErrNotFound
	}
	return checked(answer.Instance)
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
	return *answer.Instances, nil
}

func checked(instance *Instance) (Instance, error) {
	if instance == nil || instance.ProviderID == "" || len(instance.ProviderID) > 512 {
		return Instance{}, fmt.Errorf("%w: it needs an instance whose providerID has 1 to 512 characters", errMalformed)
	}
	return *instance, nil
}

func (c client) post(ctx context.Context, content call) (answer reply, err error) {
	body, err := json.Marshal(content)
	if err != nil {
		return answer, err
	}
	response, err := c.send(ctx, body)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the URL may hold a token, and the machine's owner sees the error
	}
	if err != nil {
		return answer, fmt.Errorf("calling the driver: %w", err)
	}
	defer response.Body.Close()
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&answer); {
	case response.StatusCode == http.StatusUnprocessableEntity && answer.Error != "":
		return answer, refusal(answer.Error)
	case response.StatusCode != http.StatusOK || answer.Error != "":
		return answer, fmt.Errorf("the driver answered %d: %s", response.StatusCode, cmp.Or(answer.Error, "it gave no reason"))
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
