package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/internal/text"
)

// The exit codes. Scripts depend on them.
const (
	ExitDone    = 0
	ExitFailed  = 1 // an object failed, problems were found, or the action was refused
	ExitUsage   = 2 // bad usage or input
	ExitTimeout = 3
	ExitCluster = 4 // the cluster is unreachable or forbids it
)

// ExitError is an error that knows its exit code.
type ExitError struct {
	Code int
	error
}

func (e ExitError) Unwrap() error { return e.error }

// WithCode makes err end the command with an exit code.
func WithCode(code int, err error) error { return ExitError{code, err} }

// Usagef makes an error about the user's flags, arguments or files.
func Usagef(format string, args ...any) error {
	return ExitError{ExitUsage, fmt.Errorf(format, args...)}
}

// Failures are the errors of a command that went on after the first. Each gets a line, and the highest code wins.
type Failures []error

func (f Failures) Error() string { return errors.Join(f...).Error() }

func (f Failures) OrNil() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// Action makes a command's RunE. It marks the command's errors, to tell them from cobra's, which are all about usage.
func Action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd.Context(), args)
		if err != nil && cmd.Context().Err() != nil {
			return Failures{errors.New("interrupted")}
		}
		if _, marked := errors.AsType[Failures](err); err == nil || marked {
			return err
		}
		return Failures{err}
	}
}

// Exit reports how cmd ended, and returns its exit code.
func (a *App) Exit(cmd *cobra.Command, err error) int {
	if warnings := int(a.warnings.count.Load()); err == nil && warnings > 0 && a.warnings.asErrors {
		err = Failures{fmt.Errorf("the API server has sent %s, and --warnings-as-errors is set", text.Count(warnings, "warning"))}
	}
	if err == nil {
		return ExitDone
	}
	failed, ok := errors.AsType[Failures](err)
	if !ok {
		a.Notef("error: %v", err)
		a.Notef("See '%s --help'.", cmd.CommandPath())
		return ExitUsage
	}
	code := ExitFailed
	for _, err := range failed {
		exit := Classify(err)
		a.Notef("error: %v", exit)
		code = max(code, exit.Code)
	}
	return code
}

// Classify gives err its exit code, and adds advice to the errors that any request can meet.
func Classify(err error) ExitError {
	if exit, ok := errors.AsType[ExitError](err); ok {
		return ExitError{exit.Code, err}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return ExitError{ExitCluster, fmt.Errorf("cannot reach the cluster: %w; check that it is up, and --kubeconfig and --context", request)}
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return ExitError{ExitCluster, errors.New("the cluster does not accept your credentials; log in again, or check --kubeconfig and --context")}
	case apierrors.IsForbidden(err), apierrors.IsServiceUnavailable(err), apierrors.IsTooManyRequests(err),
		apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return ExitError{ExitCluster, err}
	case errors.Is(err, context.DeadlineExceeded):
		return ExitError{ExitTimeout, err}
	}
	return ExitError{ExitFailed, err}
}
