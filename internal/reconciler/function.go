package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr/script"
)

const maxResponse = 8 << 20

// scripts has processes of its own, so that the scripts in tenants' annotations cannot keep a sync waiting.
var scripts = script.NewIsolated()

// syncError is why a parent's children do not match the response, with the reason for its Ready condition.
type syncError struct {
	error
	reason string
	// retryAfter is set if a server has said when to come back.
	retryAfter time.Duration
}

// function is a Reconciler's sync, or its finalize.
type function struct {
	v1alpha1.Function
	name string
	// owner is what a server receives as its controller.
	owner *v1alpha1.Reconciler
	// secrets has the key that signs calls.
	secrets callout.Secrets
}

func functionsOf(r *v1alpha1.Reconciler, secrets callout.Secrets) (sync function, finalize *function) {
	if r.Spec.Finalize != nil {
		finalize = &function{*r.Spec.Finalize, "finalize", r, secrets}
	}
	return function{r.Spec.Sync, "sync", r, secrets}, finalize
}

func (f function) script() script.Script {
	return script.Script{Source: f.Starlark, Function: f.name, Grouped: true}
}

// check validates f without calling it.
func (f function) check(ctx context.Context) *condition.Problem {
	if f.HTTP != nil {
		// A read that failed says nothing of the Secret, and must not stop a controller. Each call reads it again.
		if _, err := f.secrets.Endpoint(ctx, f.HTTP); err != nil && !errors.Is(err, callout.ErrUnread) {
			return condition.Problemf("InvalidServer", "spec.%s.http cannot be called: %v", f.name, err)
		}
		return nil
	}
	n, err := f.script().Parameters()
	if err == nil && n > 2 {
		err = fmt.Errorf("%s has %d parameters, but gets two: parent and children", f.name, n)
	}
	if err != nil {
		return condition.Problemf("InvalidScript", "spec.%s.starlark: %v", f.name, err)
	}
	return nil
}

// call sends req to f. Its error is a syncError.
func (f function) call(ctx context.Context, req syncRequest) (syncResponse, error) {
	send := f.run
	if f.HTTP != nil {
		send = f.post
	}
	req.parent = withoutBareReady(req.parent)
	content, retryAfter, err := send(ctx, req)
	if err != nil {
		return syncResponse{}, syncError{fmt.Errorf("%s failed: %w", f.name, err), reasonSyncFailed, retryAfter}
	}
	resp, err := req.read(content, f.HTTP == nil)
	if err != nil {
		return syncResponse{}, syncError{error: fmt.Errorf("the answer of %s is malformed: %w", f.name, err), reason: reasonSyncFailed}
	}
	return resp, nil
}

func (f function) run(ctx context.Context, req syncRequest) ([]byte, time.Duration, error) {
	result, err := scripts.Run(ctx, f.script(), req.parent.Object, req.grouped())
	if err == nil && result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Value, 0, err
}

// requestBody is the body of Metacontroller's sync and finalize calls for a CompositeController.
type requestBody struct {
	Controller *v1alpha1.Reconciler `json:"controller"`
	Parent     object               `json:"parent"`
	Children   map[string]any       `json:"children"`
	Related    struct{}             `json:"related"`
	Finalizing bool                 `json:"finalizing"`
}

func (f function) post(ctx context.Context, req syncRequest) (_ []byte, retryAfter time.Duration, _ error) {
	endpoint, err := f.secrets.Endpoint(ctx, f.HTTP)
	if err != nil {
		return nil, 0, err
	}
	body, err := json.Marshal(requestBody{Controller: f.owner, Parent: req.parent, Children: req.grouped(), Finalizing: f.name == "finalize"})
	if err != nil {
		return nil, 0, err
	}
	switch reply, err := endpoint.Ask(ctx, string(uuid.NewUUID()), body, maxResponse+1); {
	case err != nil:
		return nil, 0, err
	case reply.Code != http.StatusOK:
		// An error page may hold anything, and the parent's tenant would read it.
		return nil, reply.RetryAfter, fmt.Errorf("the server answered %d, and only 200 is a success", reply.Code)
	case len(reply.Body) > maxResponse:
		return nil, 0, fmt.Errorf("the server's answer passes the limit of %d MiB", maxResponse>>20)
	default:
		return reply.Body, 0, nil
	}
}
