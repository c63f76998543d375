package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/wait"
)

// problem is an error as a page shows it.
type problem struct {
	status             int
	title, cause, cure string
	// askForNamespace is set if the user may have rights in a namespace that they have not named.
	askForNamespace bool
	// signIn, if set, is the path to come back to after signing in.
	signIn       string
	signInAtOnce bool
}

func (p problem) Error() string { return p.title + ": " + p.cause }

var errNoSuchPage = problem{status: http.StatusNotFound, title: "There is no such page", cure: "Check the link, or choose a page above."}

func badInput(err error) problem {
	return problem{status: http.StatusBadRequest, title: "That cannot be read", cause: err.Error(), cure: "Go back, and correct it."}
}

func problemOf(err error) problem {
	if p, ok := errors.AsType[problem](err); ok {
		return p
	}
	_, unreachable := errors.AsType[*url.Error](err)
	_, mistake := errors.AsType[wait.InputError](err)
	switch {
	case mistake:
		return badInput(err)
	case apierrors.IsForbidden(err):
		return problem{
			status: http.StatusForbidden, title: "You may not see this", cause: serverMessage(err), askForNamespace: true,
			cure: "Name a namespace in which you have the role `edit` or `interlock-approver`, or ask an administrator for one.",
		}
	case apierrors.IsUnauthorized(err):
		return problem{
			status: http.StatusUnauthorized, title: "The cluster does not accept your credentials", cause: serverMessage(err),
			cure: "Sign in again. With `interlock ui`, log in to the cluster again, and restart it.",
		}
	case errors.Is(err, install.ErrNotInstalled):
		return problem{status: http.StatusNotFound, title: "Interlock is not installed in this cluster", cause: err.Error(), cure: "The page Objects works without it."}
	case unreachable, errors.Is(err, context.DeadlineExceeded), apierrors.IsServiceUnavailable(err), apierrors.IsTimeout(err), apierrors.IsTooManyRequests(err):
		return problem{status: http.StatusBadGateway, title: "The cluster does not answer", cause: err.Error(), cure: "Check that it is up and can be reached, and reload."}
	}
	return problem{status: http.StatusInternalServerError, title: "This page cannot be shown", cause: err.Error(), cure: "Reload. If that does not help, run `interlock doctor`."}
}

// serverMessage leaves out the advice on flags that was added to an error of the API server.
func serverMessage(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Error()
	}
	return err.Error()
}

// showProblem takes a nil user if it is not known who asks.
func showProblem(w http.ResponseWriter, r *http.Request, u *user, err error) {
	p, query := problemOf(err), r.URL.Query()
	switch {
	case wantsEvents(r):
		_ = sendEvent(w, "problem", p.title+". "+p.advice()) // if that fails, nobody is listening
	case p.askForNamespace && !query.Has("namespace") && r.Method == http.MethodGet && u != nil && u.namespace != "":
		http.Redirect(w, r, string(frameOf(r.Context()).with("namespace", u.namespace)), http.StatusFound)
	default:
		if p.signInAtOnce {
			// Not a redirect, which would have every preview of a link in chat begin a sign-in.
			w.Header().Set("Refresh", "0; url="+string(href(r.Context(), "/sign-in", "next", p.signIn)))
		}
		_ = render(w, r, p.status, problemPage(p))
	}
}

// advice is for a page that is open already.
func (p problem) advice() string {
	if p.signIn != "" {
		return "Your sign-in has expired. Reload to sign in again."
	}
	return p.cure
}
