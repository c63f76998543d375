package subscriber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/text"
)

const maxAnswer = 4 << 10

// httpSubscriber posts the document to a server.
type httpSubscriber struct {
	secrets   callout.Secrets
	local     localServers
	documents documents
	slots     callSlots
}

func (*httpSubscriber) intervals() (first, last time.Duration) { return time.Second, 15 * time.Second }

func (h *httpSubscriber) check(ctx context.Context, hook *match.Hook) *condition.Problem {
	if _, err := h.endpoint(ctx, hook); err != nil {
		return condition.Problemf("InvalidSubscriber", "the subscriber cannot be called: %v", err)
	}
	return nil
}

func (h *httpSubscriber) ask(ctx context.Context, hook *match.Hook, step Step) (hookrun.Report, time.Duration) {
	answer, err := h.post(ctx, hook, step)
	if errors.Is(err, errForbiddenServer) {
		return hookrun.Reportf(hookrun.Unable, "%v", err), 0
	}
	return interpret(answer, err), answer.RetryAfter
}

func (h *httpSubscriber) endpoint(ctx context.Context, hook *match.Hook) (*callout.Endpoint, error) {
	if !hook.IsLocal() {
		return h.secrets.Endpoint(ctx, hook.Spec.HTTP)
	}
	ip, err := h.local.resolve(ctx, hook.Spec.HTTP)
	if err != nil {
		return nil, err
	}
	endpoint, err := callout.Secrets{Live: h.secrets.Live, Namespace: hook.Namespace}.Endpoint(ctx, hook.Spec.HTTP)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; bind the ClusterRole %s to the operator there", err, localRunnerRole)
	} else if err == nil && ip != "" {
		endpoint.Pin(ip)
	}
	return endpoint, err
}

func (h *httpSubscriber) post(ctx context.Context, hook *match.Hook, step Step) (callout.Answer, error) {
	endpoint, err := h.endpoint(ctx, hook)
	if err != nil {
		return callout.Answer{}, err
	}
	address, _, _ := endpoint.Parts()
	if hook.IsLocal() { // which must not use up the calls to a server that others share
		address = hook.Namespace + " " + address
	}
	release, err := h.slots.acquire(ctx, address, step.Run.Spec.Object.Namespace)
	if err != nil {
		return callout.Answer{}, err
	}
	defer release()
	body, err := h.documents.of(ctx, step, math.MaxInt)
	if err != nil {
		return callout.Answer{}, err
	}
	// A receiver may answer an id that it has seen with 200, unread, and that would count as done. We cannot know
	// whether it saw a call that failed, so no id is ever used again.
	return endpoint.Post(ctx, string(uuid.NewUUID()), body, maxAnswer)
}

func interpret(answer callout.Answer, err error) hookrun.Report {
	said := text.Clip(string(answer.Body), hookrun.MaxReason)
	switch {
	case err != nil:
		return hookrun.Report{State: hookrun.Waiting, Message: text.Clip("the call failed: "+err.Error(), hookrun.MaxReason)}
	case answer.Code == http.StatusAccepted:
		return hookrun.Report{State: hookrun.Waiting, Message: cmp.Or(said, "still working")}
	case answer.Code/100 == 2:
		return hookrun.Report{State: hookrun.Done, Message: "done"}
	case answer.Code == http.StatusPreconditionFailed:
		return hookrun.Report{State: hookrun.Refused, Message: cmp.Or(said, "no reason given")}
	case answer.Code/100 == 3:
		return hookrun.Report{State: hookrun.Waiting, Message: fmt.Sprintf("answered %d, and redirects are not followed", answer.Code)}
	}
	// An error page may hold anything, and requesters would read it.
	return hookrun.Report{State: hookrun.Waiting, Message: fmt.Sprintf("answered %d", answer.Code)}
}
