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

// function is a Reconciler's sync, finalize or customize.
type function struct {
	v1alpha1.Function
	name string
	// owner is what a server receives as its controller.
	owner *v1alpha1.Reconciler
	// secrets has the key that signs calls.
	secrets callout.Secrets
}

func functionsOf(r *v1alpha1.Reconciler, secrets callout.Secrets) (sync function, finalize, customize *function) {
	if r.Spec.Finalize != nil {
		finalize = &function{*r.Spec.Finalize, "finalize", r, secrets}
	}
	if r.Spec.Customize != nil {
		customize = &function{*r.Spec.Customize, "customize", r, secrets}
	}
	return function{r.Spec.Sync, "sync", r, secrets}, finalize, customize
}

func (f function) script() script.Script {
	return script.Script{Source: f.Starlark, Function: f.name, Grouped: true}
}

// check validates f without calling it.
func (f function) check(ctx context.Context) *condition.Problem {
	if f.HTTP != nil {
		// A read that failed says nothing of the Secret, and must not stop a controller. Each call reads it again.
		if _, err := f.secrets.Server(ctx, f.HTTP); err != nil && !errors.Is(err, callout.ErrUnread) {
			return condition.Problemf("InvalidServer", "spec.%s.http cannot be called: %v", f.name, err)
		}
		return nil
	}
	n, err := f.script().Parameters()
	if err == nil && n > 1 && f.name == "customize" {
		err = fmt.Errorf("customize has %d parameters, but gets one: parent", n)
	} else if err == nil && n > 3 {
		err = fmt.Errorf("%s has %d parameters, but gets three: parent, children and related", f.name, n)
	}
	if err != nil {
		return condition.Problemf("InvalidScript", "spec.%s.starlark: %v", f.name, err)
	}
	return nil
}

// call sends req to sync or finalize. Its error is a syncError.
func (f function) call(ctx context.Context, req syncRequest) (syncResponse, error) {
	content, err := f.send(ctx, req)
	if err != nil {
		return syncResponse{}, err
	}
	resp, err := req.read(content, f.HTTP == nil)
	return resp, f.malformed(err)
}

// rules sends the parent of req to customize. Its error is a syncError.
func (f function) rules(ctx context.Context, req syncRequest, kinds catalog) ([]rule, error) {
	content, err := f.send(ctx, req)
	if err != nil {
		return nil, err
	}
	rules, err := req.readRules(content, f.HTTP == nil, kinds)
	return rules, f.malformed(err)
}

func (f function) malformed(err error) error {
	if err == nil {
		return nil
	}
	return syncError{error: fmt.Errorf("the answer of %s is malformed: %w", f.name, err), reason: reasonSyncFailed}
}

func (f function) send(ctx context.Context, req syncRequest) ([]byte, error) {
	send := f.run
	if f.HTTP != nil {
		send = f.post
	}
	if !req.role.plain {
		req.parent = withoutBareReady(req.parent)
	}
	content, retryAfter, err := send(ctx, req)
	if err != nil {
		return nil, syncError{fmt.Errorf("%s failed: %w", f.name, err), reasonSyncFailed, retryAfter}
	}
	return content, nil
}

func (f function) run(ctx context.Context, req syncRequest) ([]byte, time.Duration, error) {
	result, err := scripts.Run(ctx, f.script(), req.parent.Object, req.grouped(f.Keys), req.keyed(req.related, f.Keys))
	if err == nil && result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Value, 0, err
}

// body is that of Metacontroller's call, whose keys depend on the function and the mode.
func (f function) body(req syncRequest) ([]byte, error) {
	body, parentKey := map[string]any{"controller": f.owner}, "parent"
	if from := f.owner.Spec.Metacontroller; from != nil {
		body["controller"] = from.Controller
	}
	if f.name != "customize" {
		body[req.role.childrenKey()], body["related"], body["finalizing"] = req.grouped(f.Keys), req.keyed(req.related, f.Keys), f.name == "finalize"
		if req.role.decorator {
			parentKey = "object"
		}
	}
	body[parentKey] = req.parent
	return json.Marshal(body)
}

func (f function) post(ctx context.Context, req syncRequest) (_ []byte, retryAfter time.Duration, _ error) {
	endpoint, err := f.secrets.Server(ctx, f.HTTP)
	if err != nil {
		return nil, 0, err
	}
	body, err := f.body(req)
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
