package admit

import (
	"cmp"
	"context"
	"encoding/json"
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
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	maxWarnings   = 3
	maxRetryAfter = 30 * time.Second
)

func (r *request) answerPassed(runs []*v1alpha1.HookRun) admission.Response {
	for _, run := range runs {
		r.admittedBy = append(r.admittedBy, run.Name)
		for _, hook := range hookrun.HooksIn(run, hookrun.Is(hookrun.Waived)) {
			r.warn(fmt.Sprintf("hook %s is %s", hook.Name, hookrun.MessageOf(run, hook.Name)))
		}
		for _, hook := range hookrun.HooksIn(run, hookrun.State.Ignored) {
			r.warn(fmt.Sprintf("%s goes on without hook %s: it %s", hookrun.Describe(run.Spec.Object), hook.Name, hookrun.MessageOf(run, hook.Name)))
		}
	}
	return allow()
}

// answerHeld names one run, and by preference one that waits for a person.
func (r *request) answerHeld(runs []*v1alpha1.HookRun, note string) admission.Response {
	now := r.handler.Clock.Now()
	held := slices.DeleteFunc(slices.Clone(runs), hookrun.Passed)
	for i := range held {
		held[i] = hookrun.Preview(held[i], now)
	}
	// Clients try eleven times. A delay that grows with the run's age stretches that to some minutes.
	run, retryAfter := held[0], r.retryAfter(now.Sub(held[0].CreationTimestamp.Time)/4)
	if i := slices.IndexFunc(held, hookrun.NeedsPerson); i >= 0 {
		run, retryAfter = held[i], 0
	}
	follow, decideOn := hookrun.Arguments(run), hookrun.Arguments(run)
	switch r.address.Route {
	case routes.DeleteNamespace:
		follow, decideOn = "-n "+r.review.Name, "namespace/"+r.review.Name
	case routes.DeleteCRD:
		follow, decideOn = "-A", "crd/"+r.review.Name
	}
	message := hookrun.HeldMessage(r.describe(run, len(held)), run, follow, decideOn)
	if !hookrun.Running(run) {
		return holdFor(retryAfter, message+" Repeat the request.")
	}
	return holdFor(retryAfter, strings.TrimSpace(message+" Then repeat the request. "+text.Clip(note, hookrun.MaxNote*3/2)))
}

// describe is the subject of a sentence about run. held is how many runs hold the request.
func (r *request) describe(run *v1alpha1.HookRun, held int) string {
	object := hookrun.Describe(run.Spec.Object)
	switch {
	case !r.namesCascade(), run.Spec.DeletedWith != nil && run.Spec.DeletedWith.UID == run.Spec.Object.UID:
		return hookrun.DescribeEvent(&run.Spec)
	case held > 1:
		return fmt.Sprintf("%s %s waits for %d objects. %s", r.review.Kind.Kind, r.review.Name, held, object)
	}
	return fmt.Sprintf("%s %s would take %s with it, which", r.review.Kind.Kind, r.review.Name, object)
}

func (r *request) answerDryRun(wanted []hookrun.Request) admission.Response {
	what := hookrun.DescribeEvent(&wanted[0].HookRunSpec)
	if wanted[0].Event == v1alpha1.BeforeDelete {
		what = "deleting " + what
	}
	if len(wanted) > 1 {
		what += fmt.Sprintf(" and %d more", len(wanted)-1)
	}
	r.warn(fmt.Sprintf("dry run, so no hook was started; %s must first pass: %s", what, strings.Join(hookrun.Names(wanted[0].Hooks), ", ")))
	return allow()
}

// answerError answers when the handler itself fails. That is an outage of the operator, so the failure policy applies,
// except to a limit, and to what is sure to pass in a moment.
func (r *request) answerError(ctx context.Context, err error) admission.Response {
	switch {
	case errors.Is(err, lookup.ErrBehind):
		return holdFor(r.retryAfter(time.Second), fmt.Sprintf("the request is held, since %v. Repeat the request.", err))
	case r.unlessIgnored(ctx, err) == nil:
		return allow()
	case isLimit(err):
		return holdFor(r.retryAfter(hookrun.MinInterval/2), err.Error()+". Repeat the request.")
	case isTooLarge(err):
		return refuse(r.cannotCheck(err))
	}
	if !errors.Is(err, context.Canceled) {
		log.FromContext(ctx).Error(err, "Cannot check a request", "hooks", r.blamed)
	}
	if isLasting(err) && len(r.blamed) > 0 {
		return refuse(fmt.Sprintf("%s. See `kubectl describe %s`.", r.cannotCheck(err), r.describeArguments()))
	}
	return holdFor(r.retryAfter(time.Second), r.cannotCheck(err)+". Repeat the request.")
}

// unlessIgnored returns nil for an error that lets the request go on, and warns of it.
func (r *request) unlessIgnored(ctx context.Context, err error) error {
	if err == nil || r.address.Policy == v1alpha1.FailurePolicyFail {
		return err
	}
	enforces := len(r.blamed) > 0 && r.address.Route != routes.Finalizer
	lostRace := apierrors.IsConflict(err) || errors.Is(err, kube.ErrGone)
	if enforces && (isLimit(err) || isTooLarge(err) || lostRace) {
		return err
	}
	if !isLimit(err) && !errors.Is(err, context.Canceled) {
		log.FromContext(ctx).Error(err, "Cannot check a request", "hooks", r.blamed)
	}
	if enforces {
		r.warn(r.cannotCheck(err) + "; its failurePolicy lets the request go on")
	}
	return nil
}

func (r *request) describeArguments() string {
	if r.address.Local {
		return "localhook " + r.blamed[0] + " -n " + r.hookNamespace()
	}
	return "hook " + r.blamed[0]
}

func (r *request) cannotCheck(err error) string {
	if len(r.blamed) == 0 {
		return fmt.Sprintf("Interlock cannot check this request: %v", err)
	}
	return fmt.Sprintf("hook %s cannot check this request: %v", r.blamed[0], err)
}

func isLimit(err error) bool {
	_, is := errors.AsType[hookrun.LimitError](err)
	return is
}

func isTooLarge(err error) bool {
	return errors.Is(err, errCascadeTooLarge) || errors.Is(err, change.ErrTooLarge)
}

// isLasting reports whether asking again will not help.
func isLasting(err error) bool {
	_, cannotPause := errors.AsType[cannotPauseError](err)
	return cannotPause || errors.Is(err, author.ErrNotAllowed) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		errors.Is(err, kube.ErrNoSuchKind)
}

// retryAfter is zero for a controller, whose client would sleep on it and tie up a worker.
func (r *request) retryAfter(d time.Duration) time.Duration {
	if !r.byPerson {
		return 0
	}
	return min(max(d, time.Second), maxRetryAfter)
}

// warn reports whether there was room for the warning.
func (r *request) warn(message string) bool {
	message = text.Clip(message, hookrun.MaxNote)
	if len(r.warnings) == maxWarnings || slices.Contains(r.warnings, message) {
		return false
	}
	r.warnings = append(r.warnings, message)
	return true
}

func allow() admission.Response { return admission.Allowed("") }

func refuse(message string) admission.Response {
	return deny(metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message})
}

func holdFor(retryAfter time.Duration, message string) admission.Response {
	status := metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: message}
	if retryAfter > 0 {
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(retryAfter / time.Second)}
	}
	return deny(status)
}

func deny(status metav1.Status) admission.Response {
	status.Message = text.Line(status.Message)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
}

// warningForHelm returns what to say of a denial besides its message. Helm drops the errors of its deletes and of the
// updates to its records, and shows only warnings. Others would print the same twice.
func (r *request) warningForHelm(denial string) []string {
	var old metav1.PartialObjectMetadata
	_ = json.Unmarshal(r.review.OldObject.Raw, &old) // a create has none
	switch {
	case r.review.Operation == admissionv1.Create:
	case strings.HasPrefix(old.Name, match.HelmRecordPrefix):
		return []string{denial}
	case r.review.Operation == admissionv1.Delete && (old.Annotations[release.NameAnnotation] != "" || old.Annotations["helm.sh/hook"] != ""):
		// A delete does not say which client makes it, so this one is short.
		return []string{fmt.Sprintf("%s is not deleted, since hook %s has not passed; see `interlock runs -n %s`",
			kube.ID{Kind: r.review.Kind.Kind, Namespace: old.Namespace, Name: old.Name}, strings.Join(r.blamed, ", "), cmp.Or(old.Namespace, "default"))}
	}
	return nil
}
