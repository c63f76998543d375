package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

// choice is a decision that is yet to be written.
type choice struct {
	run  v1alpha1.HookRun
	hook string
}

// plan chooses one Hook in each run of the subjects.
func (a *app) plan(ctx context.Context, c *cluster, o decideOptions, subjects []query.Subject, runs []v1alpha1.HookRun) (choices []choice, failed failures) {
	// A file or a selector also takes in objects that need no decision. Only an argument must have one.
	named := len(o.files) == 0 && o.selector == ""
	var idle failures
	for _, subject := range subjects {
		found := subject.Find(runs, time.Now())
		if !subject.IsRun() {
			found = slices.DeleteFunc(found, func(run v1alpha1.HookRun) bool {
				return run.Spec.Mode == v1alpha1.ModeAudit || run.Spec.Bypass != "" || c.objectGone(ctx, run.Spec.Object)
			})
		}
		chosen, reasons := o.choose(found)
		switch {
		case slices.ContainsFunc(reasons, isAmbiguous):
			failed = append(failed, slices.DeleteFunc(reasons, func(err error) bool { return !isAmbiguous(err) })...)
		case len(found) == 0 && subject.IsRun():
			idle = append(idle, a.errNoSuchRun(subject.Name))
		case len(found) == 0 && named:
			idle = append(idle, fmt.Errorf("nothing to %s: no run holds %s; see `%s runs -A`", o.verb, subject, a.name))
		case len(chosen) == 0:
			idle = append(idle, reasons...)
		}
		for _, next := range chosen {
			if !slices.ContainsFunc(choices, func(c choice) bool { return c.run.Name == next.run.Name }) {
				choices = append(choices, next)
			}
		}
	}
	if named || len(choices) == 0 {
		failed = append(failed, idle...)
	}
	if len(choices) == 0 && len(failed) == 0 {
		failed = append(failed, fmt.Errorf("nothing to %s: no run holds a selected object; see `%s runs -A`", o.verb, a.name))
	}
	return choices, failed
}

// choose gives each run a choice, or a reason why it has none.
func (o *decideOptions) choose(runs []v1alpha1.HookRun) (choices []choice, reasons failures) {
	for _, run := range runs {
		switch hook, err := query.ChooseHook(&run, o.hook, o.verb.action, time.Now()); {
		case isAmbiguous(err):
			reasons = append(reasons, o.cannot(&run, usagef("%w; name one with --hook", err)))
		case err != nil:
			reasons = append(reasons, o.cannot(&run, err))
		default:
			choices = append(choices, choice{run, hook})
		}
	}
	return choices, reasons
}

func isAmbiguous(err error) bool { return errors.Is(err, query.ErrAmbiguous) }

func (o *decideOptions) cannot(run *v1alpha1.HookRun, why error) error {
	return fmt.Errorf("cannot %s run %s of %s: %w", o.verb, run.Name, hookrun.Describe(run.Spec.Object), why)
}

// objectGone reports whether an object is known to be deleted, or replaced by another of its name.
// A decider need not be allowed to read it; then a pass is still harmless, since it covers one UID.
func (c *cluster) objectGone(ctx context.Context, object v1alpha1.ObjectReference) bool {
	live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: object.APIVersion, Kind: object.Kind}}
	err := c.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, live)
	return object.UID != "" && (apierrors.IsNotFound(err) || err == nil && live.UID != object.UID)
}
