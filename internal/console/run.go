package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/a-h/templ"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

// runView is a run as one user sees it.
type runView struct {
	*v1alpha1.HookRun
	describe.Standing
	// successor is the latest run for the same object and event, if this one has been superseded.
	successor *v1alpha1.HookRun
	// changed is set if the run has more than the page shows, and gone if it has been deleted.
	changed, gone bool
	choices       []choice
	canExplain    bool
	disarmed      string
}

// shownOf tells a run from a later one of its name, and from itself after a release has got more objects.
func shownOf(run *v1alpha1.HookRun) string {
	return fmt.Sprint(run.UID, ".", hookrun.ChangeOf(&run.Spec).Size)
}

// findRun returns the run that r names, and a list with it and the other runs of its object.
func findRun(r *http.Request, u *user) (*v1alpha1.HookRun, runList, error) {
	var list runList
	name := r.PathValue("name")
	namespaces, err := namespacesOf(r)
	if err == nil {
		err = list.add(r.Context(), u, query.Run(namespaces[0], name))
	}
	run := list.runs[name]
	if err != nil {
		return nil, list, err
	} else if run == nil {
		return nil, list, problem{
			status: http.StatusNotFound, title: "There is no such run", cause: query.NoSuchRunError{Name: name}.Error(),
			cure: "A run in which nobody decided anything is deleted within a day of its end. If it is new, reload in a moment.",
		}
	}
	err = list.add(r.Context(), u, query.SubjectOf(run))
	list.runs[name] = run // the second list comes from a cache, which may be behind
	return run, list, err
}

func showRun(w http.ResponseWriter, r *http.Request, u *user) error {
	run, list, err := findRun(r, u)
	if err != nil {
		return err
	}
	if wantsEvents(r) {
		return follow(w, r, u, list, func() (templ.Component, error) {
			v, err := viewRun(r, u, run, list, r.Form.Get("shown"))
			run = v.HookRun
			return templ.Join(runHeader(v), runTimeline(v), runChoices(v)), err
		})
	}
	v, err := viewRun(r, u, run, list, shownOf(run))
	if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, runPage(v, "", nil))
}

// viewRun falls back on last if list no longer has that run.
func viewRun(r *http.Request, u *user, last *v1alpha1.HookRun, list runList, shown string) (runView, error) {
	now := time.Now()
	run, exists := list.runs[last.Name]
	if !exists {
		run = last
	}
	v := runView{
		HookRun: describe.WithStatus(run, now), Standing: describe.StandingOf(run, now),
		gone: !exists, changed: shownOf(run) != shown && !hookrun.ChangeOf(&run.Spec).Trimmed, disarmed: u.disarmed(r.Context()),
	}
	latest := run
	for _, other := range list.runs {
		if run.Status.Cancelled == v1alpha1.CancelledSuperseded && hookrun.Key(&other.Spec) == hookrun.Key(&run.Spec) && hookrun.Compare(*other, *latest) > 0 {
			latest, v.successor = other, other
		}
	}
	if v.gone || v.changed {
		return v, nil
	}
	next := hookrun.Preview(run, now)
	v.canExplain = u.name == run.Spec.Requester && hookrun.Running(next) && hookrun.Explanation(run) == ""
	var errs []error
	for _, hook := range slices.SortedFunc(slices.Values(run.Spec.Hooks), hookrun.ByOrder) {
		// While a refusal stands, the Hooks after it have to wait.
		if !hookrun.Running(next) && !hookrun.StateOf(next, hook.Name).Refuses() {
			continue
		}
		c, err := choiceOf(r.Context(), next, hook, u.name, u.may)
		if errs = append(errs, err); len(c.actions) > 0 || c.whyNot != "" {
			v.choices = append(v.choices, c)
		}
	}
	return v, errors.Join(errs...)
}

// outcome says what a pass means for the request, while that is still to come.
func (v runView) outcome() string {
	now := time.Now()
	if !hookrun.Passed(v.HookRun) || hookrun.OnlyRecords(&v.Spec) || v.Status.Admission != nil || !hookrun.Stands(v.HookRun, now) {
		return ""
	}
	return describe.WhatFollows(v.HookRun, now)
}
