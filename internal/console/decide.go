package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/text"
)

var actions = []v1alpha1.Action{v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionSkip, v1alpha1.ActionRetry, v1alpha1.ActionExplain}

// decisionValue is that of a button in a run's form.
func decisionValue(action v1alpha1.Action, hook string) string { return string(action) + "/" + hook }

// decide appends a decision to the run that was on the screen, and to no other.
func decide(w http.ResponseWriter, r *http.Request, u *user) error {
	action, hook, _ := strings.Cut(r.PostForm.Get("decision"), "/")
	decision := v1alpha1.Decision{Hook: hook, Action: v1alpha1.Action(action), User: u.name, Reason: text.Line(r.PostForm.Get("reason"))}
	if !slices.Contains(actions, decision.Action) {
		return badInput(fmt.Errorf("%q is not a decision", action))
	}
	run, list, err := findRun(r, u)
	if err != nil {
		return err
	}
	v, err := viewRun(r, u, run, list, r.PostForm.Get("shown"))
	if err != nil {
		return err
	}
	refusal := write(r.Context(), u, v, decision)
	if refusal == nil {
		http.Redirect(w, r, string(runHref(r.Context(), run)), http.StatusSeeOther)
		return nil
	}

	if run, list, err = findRun(r, u); err == nil {
		v, err = viewRun(r, u, run, list, shownOf(run))
	}
	if err != nil {
		return err
	}
	status := http.StatusConflict
	if apierrors.IsForbidden(refusal) {
		message, byPolicy := query.PolicyMessage(refusal)
		if !byPolicy {
			message = serverMessage(refusal)
		}
		status, refusal = http.StatusForbidden, errors.New(strings.TrimSuffix(message, ", with --reason"))
	}
	return render(w, r, status, runPage(v, decision.Reason, refusal))
}

func write(ctx context.Context, u *user, v runView, decision v1alpha1.Decision) error {
	switch n := utf8.RuneCountInString(decision.Reason); {
	case v.successor != nil:
		return errors.New("a newer run has taken the place of this one")
	case v.changed:
		return query.ErrChanged
	case n > query.MaxReason:
		return fmt.Errorf("the reason has %d characters, and may have at most %d", n, query.MaxReason)
	case n == 0 && decision.Action == v1alpha1.ActionExplain:
		return errors.New("the reason is empty")
	}
	run := v.DeepCopy()
	if err := query.DecideAsShown(ctx, u, run, decision); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, query.ConfirmTimeout)
	defer cancel()
	return query.AwaitDecision(ctx, u, run)
}
