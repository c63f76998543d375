package console

import (
	"context"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

// listing bounds memory, since a list of all runs can take 100 MB for a moment.
var listing = make(chan struct{}, 4)

// runList is some runs by name, and where to watch for their changes.
type runList struct {
	runs    map[string]*v1alpha1.HookRun
	sources []query.Source
}

// add lists the runs of subjects, or with none all that the user may read.
func (l *runList) add(ctx context.Context, u *user, subjects ...query.Subject) error {
	select {
	case listing <- struct{}{}:
		defer func() { <-listing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	runs, source, err := query.List(ctx, u, "", subjects...)
	if l.runs == nil {
		l.runs = map[string]*v1alpha1.HookRun{}
	}
	for _, run := range runs {
		run.ManagedFields = nil
		l.runs[run.Name] = &run
	}
	l.sources = append(l.sources, source)
	return err
}

// runsInNamespaces lists the runs of the namespaces that r names.
func runsInNamespaces(r *http.Request, u *user) (list runList, _ error) {
	namespaces, err := namespacesOf(r)
	for _, namespace := range namespaces {
		if namespace == "" {
			err = list.add(r.Context(), u)
		} else if err = list.add(r.Context(), u, query.Namespace(namespace)); err != nil {
			break
		}
	}
	return list, err
}

// choice is what a user can decide on one Hook of a run.
type choice struct {
	hook    v1alpha1.RunHook
	actions []v1alpha1.Action
	whyNot  string
}

type mayFunc func(context.Context, authorizationv1.ResourceAttributes) (bool, error)

func choiceOf(ctx context.Context, run *v1alpha1.HookRun, hook v1alpha1.RunHook, user string, may mayFunc) (c choice, failed error) {
	c.hook = hook
	c.actions, c.whyNot = hookrun.Allowed(run, hook, user, func(right authorizationv1.ResourceAttributes) bool {
		allowed, err := may(ctx, right)
		if err != nil {
			failed = err
		}
		return allowed
	})
	return c, failed
}
