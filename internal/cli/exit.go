package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The exit codes. Scripts depend on them.
const (
	exitDone    = 0
	exitFailed  = 1 // an object failed, problems were found, or the action was refused
	exitUsage   = 2 // bad usage or input
	exitTimeout = 3
	exitCluster = 4 // the cluster is unreachable or forbids it
)

// exitError is an error that knows its exit code.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// failures are the errors of a command that went on after the first. Each gets a line, and the highest code wins.
type failures []error

func (f failures) Error() string { return errors.Join(f...).Error() }

func (f failures) orNil() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// action makes a command's RunE. It marks the command's errors, to tell them from cobra's, which are all about usage.
func action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd.Context(), args)
		if err != nil && cmd.Context().Err() != nil {
			return failures{errors.New("interrupted")}
		}
		if _, marked := errors.AsType[failures](err); err == nil || marked {
			return err
		}
		return failures{err}
	}
}

// exit reports how cmd ended, and returns its exit code.
func (a *app) exit(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	failed, ok := errors.AsType[failures](err)
	if !ok {
		a.notef("error: %v", err)
		a.notef("See '%s --help'.", cmd.CommandPath())
		return exitUsage
	}
	code := exitFailed
	for _, err := range failed {
		exit := classify(err)
		a.notef("error: %v", exit)
		code = max(code, exit.code)
	}
	return code
}

// classify gives err its exit code, and words the errors that any request can meet.
func classify(err error) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exitError{exit.code, err}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return exitError{exitCluster, fmt.Errorf("cannot reach the cluster: %w; check that it is up, and --kubeconfig and --context", request)}
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return exitError{exitCluster, errors.New("the cluster does not accept your credentials; log in again, or check --kubeconfig and --context")}
	case apierrors.IsForbidden(err), apierrors.IsServiceUnavailable(err), apierrors.IsTooManyRequests(err),
		apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return exitError{exitCluster, err}
	case errors.Is(err, context.DeadlineExceeded):
		return exitError{exitTimeout, err}
	}
	return exitError{exitFailed, err}
}
