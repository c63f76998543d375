package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// NewHandler serves driver. secret is "whsec_" and a key in base64, as in the MachineDriver's Secret, and every call
// must be signed with it. If it is empty, whoever reaches the handler can delete instances.
func NewHandler(driver Driver, secret string) (http.Handler, error) {
	signer, err := signerOf(secret)
	if err != nil {
		return nil, err
	}
	return handler{driver, signer}, nil
}

func signerOf(secret string) (*standardwebhooks.Webhook, error) {
	if secret == "" {
		return nil, nil
	}
	signer, err := standardwebhooks.NewWebhook(strings.TrimSpace(secret))
	if err != nil {
		return nil, errors.New("the secret must be whsec_ followed by the signing key in base64")
	}
	return signer, nil
}

// errBadCall is the caller's fault and not the machine's, so it is no ErrInvalid.
var errBadCall = errors.New("the operation must be create with a key, get with a key or a providerID, delete with a providerID, list, or describe if the driver has that")

type handler struct {
	driver Driver
	signer *standardwebhooks.Webhook
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	code, answer := h.serve(w, r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // a caller that has gone will ask again
}

func (h handler) serve(w http.ResponseWriter, r *http.Request) (int, reply) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCall))
	var c call
	switch {
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, reply{Error: "a driver takes only POST"}
	case err != nil:
		return http.StatusRequestEntityTooLarge, reply{Error: fmt.Sprintf("the call broke off, or passes the limit of %d MiB", maxCall>>20)}
	case h.signer != nil && h.signer.Verify(body, r.Header) != nil:
		return http.StatusUnauthorized, reply{Error: "the signature is missing, wrong or too old; give the MachineDriver the driver's secret"}
	case json.Unmarshal(body, &c) != nil:
		return http.StatusBadRequest, reply{Error: "the body is not a call in JSON"}
	}
	switch answer, err := h.dispatch(r.Context(), c); {
	case err == nil:
		return http.StatusOK, answer
	case errors.Is(err, errBadCall):
		return http.StatusBadRequest, reply{Error: err.Error()}
	case errors.Is(err, ErrInvalid):
		return http.StatusUnprocessableEntity, reply{Error: err.Error()}
	default:
		return http.StatusInternalServerError, reply{Error: err.Error()}
	}
}

func (h handler) dispatch(ctx context.Context, c call) (reply, error) {
	describer, describes := h.driver.(Describer)
	switch {
	case c.Operation == "describe" && c.Request != nil && describes:
		description, err := describer.Describe(ctx, c.Request.Parameters)
		return reply{Description: &description}, err
	case c.Operation == "create" && c.Request != nil && c.Request.Key != "":
		instance, err := h.driver.Create(ctx, *c.Request)
		return reply{Instance: &instance}, err
	case c.Operation == "get" && c.Query != nil && (c.Query.Key == "") != (c.Query.ProviderID == ""):
		instance, err := h.driver.Get(ctx, *c.Query)
		if errors.Is(err, ErrNotFound) {
			return reply{NotFound: true}, nil
		}
		return reply{Instance: &instance}, err
	case c.Operation == "delete" && c.Query != nil && c.Query.ProviderID != "":
		return reply{Deleted: true}, h.driver.Delete(ctx, c.Query.ProviderID)
	case c.Operation == "list":
		instances, err := h.driver.List(ctx)
		return reply{Instances: new(append([]Instance{}, instances...))}, err
	}
	return reply{}, errBadCall
}
