package hooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/text"
)

const (
	maxWarnings   = 3
	maxRetryAfter = 30 * time.Second
)

// answer lets the request through only if every run has passed. Clients show nothing but the last answer,
// so each message stands alone.
func (r *request) answer(runs []*v1alpha1.HookRun, now time.Time) webhook.Response {
	held := slices.DeleteFunc(slices.Clone(runs), passed)
	if len(held) == 0 {
		for _, run := range runs {
			for _, hook := range hooksIn(run, state.overlooked) {
				r.warn(fmt.Sprintf("%s goes on without hook %s: it %s", Describe(run.Spec.Object), hook.Name, messageOf(run, hook.Name)))
			}
		}
		return allow()
	}
	if i := slices.IndexFunc(held, refusing); i >= 0 {
		return refuse(r.refusal(held[i]))
	}
	for i := range held {
		held[i] = Preview(held[i], now)
	}
	if i := slices.IndexFunc(held, needsPerson); i >= 0 {
		return holdFor(0, r.holding(held[i], len(held)))
	}
	// Clients try eleven times. A delay that grows with the run's age stretches that to some minutes.
	return holdFor(r.retryAfter(now.Sub(held[0].CreationTimestamp.Time)/4), r.holding(held[0], len(held)))
}

func (r *request) holding(run *v1alpha1.HookRun, held int) string {
	if !Running(run) {
		return fmt.Sprintf("%s is held while run %s ends. Repeat the request.", r.describe(run, held), run.Name)
	}
	follow, target := run.Name, run.Name
	switch r.door {
	case namespaceDoor:
		follow, target = "-n "+r.review.Name, "namespace/"+r.review.Name
	case crdDoor:
		follow, target = "-A", "crd/"+r.review.Name
	}
	verb, hooks := "skip", hooksIn(run, is(waiting))
	if needsPerson(run) {
		verb, hooks = "approve", slices.DeleteFunc(hooks, func(h v1alpha1.RunHook) bool { return !isApproval(h) })
	}
	if len(hooks) > 1 {
		target += " --hook " + hooks[0].Name
	}
	message := fmt.Sprintf("%s is held until %s by %s. To follow: `interlock runs %s --watch`. To %s: `interlock %s %s`.",
		r.describe(run, held), Deadline(run).UTC().Format(time.RFC3339), sentence(run.Status.Message), follow, verb, verb, target)
	if r.door != extensionDoor {
		message += " Repeat the request once the run has passed."
	}
	return strings.TrimSpace(message + " " + text.Clip(r.nearMiss, maxNote+maxNote/2))
}

func (r *request) refusal(run *v1alpha1.HookRun) string {
	target := run.Name
	if refusers := hooksIn(run, state.refuses); len(refusers) > 1 {
		target += " --hook " + refusers[0].Name
	}
	return fmt.Sprintf("%s is refused by %s. This stands until %s. To ask again sooner: `interlock retry %s`. To overrule: `interlock skip %s`.",
		r.describe(run, 1), sentence(run.Status.Message), run.Status.ValidUntil.UTC().Format(time.RFC3339), target, target)
}

func sentence(message string) string { return strings.TrimRight(message, ".") }

func (r *request) describe(run *v1alpha1.HookRun, held int) string {
	object := Describe(run.Spec.Object)
	switch {
	case !r.ofContainer():
		return describeEvent(&run.Spec)
	case held > 1:
		return fmt.Sprintf("%s %s waits for %d objects. %s", r.review.Kind.Kind, r.review.Name, held, object)
	}
	return fmt.Sprintf("%s %s would take %s with it, which", r.review.Kind.Kind, r.review.Name, object)
}

// describeEvent names what a request asks for. A delete goes without saying.
func describeEvent(spec *v1alpha1.HookRunSpec) string {
	switch object, replicas := Describe(spec.Object), changeIn(spec).Replicas; {
	case spec.Event == v1alpha1.BeforeDelete, ofCluster(spec.Event):
		return object
	case changeIn(spec).Selection:
		return fmt.Sprintf("changing whether hook %s selects %s", spec.Hooks[0].Name, object)
	case spec.Event == v1alpha1.BeforeCreate:
		return "creating " + object
	case scales(spec.Event):
		return fmt.Sprintf("scaling %s from %d to %d", object, replicas.From, replicas.To)
	default:
		return "changing " + object
	}
}

func (r *request) wouldHold(subjects []subject) webhook.Response {
	what := describeEvent(&subjects[0].HookRunSpec)
	if subjects[0].Event == v1alpha1.BeforeDelete {
		what = "deleting " + what
	}
	if len(subjects) > 1 {
		what += fmt.Sprintf(" and %d more", len(subjects)-1)
	}
	r.warn(fmt.Sprintf("dry run, so no hook was started; %s must first pass: %s", what, strings.Join(names(subjects[0].Hooks), ", ")))
	return allow()
}

// troubled answers when the gate itself fails. That is an outage of the operator, so the Hook's failure policy applies,
// except to a limit, and to what is sure to pass in a moment.
func (r *request) troubled(ctx context.Context, hook string, err error) webhook.Response {
	message := fmt.Sprintf("hook %s cannot check this request: %v", hook, err)
	_, busy := errors.AsType[busyError](err)
	_, cannotHold := errors.AsType[unholdable](err)
	tooMuch := errors.Is(err, errTooManyContained) || errors.Is(err, errTooLarge)
	if !busy && !tooMuch && !errors.Is(err, context.Canceled) {
		log.FromContext(ctx).Error(err, "Cannot check a request", "hook", hook)
	}
	lostRace := apierrors.IsConflict(err) || errors.Is(err, objects.ErrGone)
	lasting := cannotHold || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		errors.Is(err, objects.ErrNoSuchKind)
	switch {
	case r.guard != nil && r.guard.audit, r.door == finalizerDoor:
		return allow()
	case tooMuch:
		return refuse(message)
	case busy:
		return holdFor(r.retryAfter(pace/2), err.Error()+". Repeat the request.")
	case r.guard != nil && !lostRace && r.guard.policyAt(r.door) == v1alpha1.FailurePolicyIgnore:
		r.warn(message + "; its failurePolicy lets the request go on")
		return allow()
	case r.guard != nil && lasting:
		return refuse(fmt.Sprintf("%s. See `kubectl describe hook %s`.", message, hook))
	}
	return holdFor(r.retryAfter(time.Second), message+". Repeat the request.")
}

// retryAfter is zero for a controller, whose client would sleep on it and tie up a worker.
func (r *request) retryAfter(d time.Duration) time.Duration {
	if !r.patient {
		return 0
	}
	return min(max(d, time.Second), maxRetryAfter)
}

// warn reports whether there was room for the warning.
func (r *request) warn(message string) bool {
	if len(r.warnings) == maxWarnings {
		return false
	}
	r.warnings = append(r.warnings, text.Clip(message, maxNote))
	return true
}

func allow() webhook.Response { return webhook.Allowed("") }

func refuse(message string) webhook.Response {
	return deny(metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message})
}

func holdFor(retryAfter time.Duration, message string) webhook.Response {
	status := metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: message}
	if retryAfter > 0 {
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(retryAfter / time.Second)}
	}
	return deny(status)
}

// deny repeats the message as a warning, since Helm shows only that.
func deny(status metav1.Status) webhook.Response {
	status.Message = text.Line(status.Message)
	return webhook.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status, Warnings: []string{status.Message}}}
}
