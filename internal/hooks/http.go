package hooks

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/text"
)

const (
	maxAnswer = 4 << 10
	maxReason = 1 << 10
)

func (c *cluster) httpSubscriber(run *v1alpha1.HookRun, hook v1alpha1.RunHook, step v1alpha1.Step) subscriber {
	return subscriber{firstPause: time.Second, lastPause: 15 * time.Second, ask: func(ctx context.Context) (report, time.Duration) {
		answer, err := c.post(ctx, run, hook, step)
		return interpret(answer, err), answer.RetryAfter
	}}
}

func interpret(answer callout.Answer, err error) report {
	said := text.Clip(string(answer.Body), maxReason)
	switch {
	case err != nil:
		return report{state: waiting, message: text.Clip("the call failed: "+err.Error(), maxReason)}
	case answer.Code == http.StatusAccepted:
		return report{state: waiting, message: cmp.Or(said, "still working")}
	case answer.Code/100 == 2:
		return report{state: done, message: "done"}
	case answer.Code == http.StatusPreconditionFailed:
		return report{state: refused, message: cmp.Or(said, "no reason given")}
	case answer.Code/100 == 3:
		return report{state: waiting, message: fmt.Sprintf("answered %d, and redirects are not followed", answer.Code)}
	}
	// An error page may hold anything, and requesters would read it.
	return report{state: waiting, message: fmt.Sprintf("answered %d", answer.Code)}
}

// post reads the Hook and the object anew each time, so that a corrected URL or Secret rescues a run under way.
func (c *cluster) post(ctx context.Context, run *v1alpha1.HookRun, part v1alpha1.RunHook, step v1alpha1.Step) (callout.Answer, error) {
	hook, err := c.hookOf(ctx, part)
	if err != nil {
		return callout.Answer{}, err
	}
	endpoint, err := c.endpointOf(ctx, hook.Spec.HTTP)
	if err != nil {
		return callout.Answer{}, err
	}
	address, _, _ := endpoint.Parts()
	release, err := c.callSlots.acquire(ctx, address, run.Spec.Object.Namespace)
	if err != nil {
		return callout.Answer{}, err
	}
	defer release()
	body, err := c.documentOf(ctx, run, step, math.MaxInt)
	if err != nil {
		return callout.Answer{}, err
	}
	// A receiver may answer an id that it has seen with 200, unread, and that would count as done. We cannot know
	// whether it saw a call that failed, so no id is ever used again.
	return endpoint.Post(ctx, string(uuid.NewUUID()), body, maxAnswer)
}

func (c *cluster) endpointOf(ctx context.Context, spec *v1alpha1.HTTPSubscriber) (*callout.Endpoint, error) {
	return callout.Secrets{Live: c.live, Namespace: c.Namespace}.Endpoint(ctx, spec)
}
