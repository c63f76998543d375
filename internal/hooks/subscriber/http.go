package subscriber

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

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
	documents documents
	slots     callSlots
}

func (*httpSubscriber) intervals() (first, last time.Duration) { return time.Second, 15 * time.Second }

func (h *httpSubscriber) check(ctx context.Context, hook *match.Hook) *condition.Problem {
	if _, err := h.secrets.Endpoint(ctx, hook.Spec.HTTP); err != nil {
		return condition.Problemf("InvalidSubscriber", "the subscriber cannot be called: %v", err)
	}
	return nil
}

func (h *httpSubscriber) ask(ctx context.Context, hook *match.Hook, step Step) (hookrun.Report, time.Duration) {
	answer, err := h.post(ctx, hook, step)
	return interpret(answer, err), answer.RetryAfter
}

func (h *httpSubscriber) post(ctx context.Context, hook *match.Hook, step Step) (callout.Answer, error) {
	endpoint, err := h.secrets.Endpoint(ctx, hook.Spec.HTTP)
	if err != nil {
		return callout.Answer{}, err
	}
	address, _, _ := endpoint.Parts()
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
