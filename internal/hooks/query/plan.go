package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// Request is a decision that a user asks for, before its runs and Hooks are known.
type Request struct {
	Action v1alpha1.Action
	// Hook may be empty if only one Hook of each run could be meant, or to approve all.
	Hook     string
	Subjects []Subject
	// Named makes it an error if any subject has nothing to decide. A file or a selector also takes in such objects.
	Named bool
}

// Choice is a decision that is yet to be written.
type Choice struct {
	Run  v1alpha1.HookRun
	Hook string
}

// NoSuchRunError means that a run was asked for by a name that none has.
type NoSuchRunError struct{ Name string }

func (e NoSuchRunError) Error() string { return fmt.Sprintf("no run is named %q", e.Name) }

// NotHeldError means that no run holds the objects of a Request.
type NotHeldError struct{ verb, object string }

func (e NotHeldError) Error() string { return "nothing to " + e.verb + ": no run holds " + e.object }

// Plan chooses the Hooks in each run of the subjects, and writes nothing.
func (r Request) Plan(ctx context.Context, c client.Reader, runs []v1alpha1.HookRun, now time.Time) (choices []Choice, failed []error) {
	var undecidable []error
	for _, subject := range r.Subjects {
		found := subject.Find(runs, now)
		if !subject.IsRun() {
			found = slices.DeleteFunc(found, func(run v1alpha1.HookRun) bool {
				return run.Spec.Mode == v1alpha1.ModeAudit || run.Spec.Bypass != "" || objectGone(ctx, c, run.Spec.Object)
			})
		}
		chosen, ambiguous, reasons := r.choose(found, now)
		if replaced := r.replaced(chosen, runs); len(replaced) > 0 && !subject.IsRun() {
			failed = append(failed, replaced...)
			continue
		}
		switch {
		case len(ambiguous) > 0:
			failed = append(failed, ambiguous...)
		case len(found) == 0 && subject.IsRun():
			undecidable = append(undecidable, NoSuchRunError{subject.Name})
		case len(found) == 0 && r.Named:
			undecidable = append(undecidable, NotHeldError{r.verb(), subject.String()})
		case len(chosen) == 0:
			undecidable = append(undecidable, reasons...)
		}
		for _, next := range chosen {
			if !slices.ContainsFunc(choices, func(c Choice) bool { return c.Run.Name == next.Run.Name && c.Hook == next.Hook }) {
				choices = append(choices, next)
			}
		}
	}
	if r.Named || len(choices) == 0 {
		failed = append(failed, undecidable...)
	}
	if len(choices) == 0 && len(failed) == 0 {
		failed = append(failed, NotHeldError{r.verb(), "a selected object"})
	}
	return choices, failed
}

// choose gives each run a choice, an ErrAmbiguous, or another reason why it has no choice.
func (r Request) choose(runs []v1alpha1.HookRun, now time.Time) (choices []Choice, ambiguous, reasons []error) {
	for _, run := range runs {
		switch hooks, err := chooseHooks(&run, r.Hook, r.Action, now); {
		case errors.Is(err, ErrAmbiguous):
			ambiguous = append(ambiguous, r.Cannot(&run, err))
		case err != nil:
			reasons = append(reasons, r.Cannot(&run, err))
		default:
			for _, hook := range hooks {
				choices = append(choices, Choice{run, hook})
			}
		}
	}
	return choices, ambiguous, reasons
}

// replaced has an error for each run to approve that has taken the place of another. Whoever names only the object may
// have looked at the other.
func (r Request) replaced(choices []Choice, runs []v1alpha1.HookRun) (errs []error) {
	if r.Action != v1alpha1.ActionApprove {
		return nil
	}
	for _, choice := range slices.CompactFunc(slices.Clone(choices), func(a, b Choice) bool { return a.Run.Name == b.Run.Name }) {
		run, key := &choice.Run, hookrun.Key(&choice.Run.Spec)
		i := slices.IndexFunc(runs, func(earlier v1alpha1.HookRun) bool {
			return (hookrun.Running(&earlier) || earlier.Status.Cancelled == v1alpha1.CancelledSuperseded) && earlier.Name != run.Name &&
				earlier.Spec.Sequence >= run.Spec.Sequence-1 && hookrun.Key(&earlier.Spec) == key
		})
		if i >= 0 && !hookrun.ChangeOf(&run.Spec).Generated {
			errs = append(errs, r.Cannot(run, fmt.Errorf("it has replaced run %s; look at it with `interlock runs %s`, and approve it by that name", runs[i].Name, hookrun.Arguments(run))))
		}
	}
	return errs
}

func (r Request) verb() string { return strings.ToLower(string(r.Action)) }

// Cannot adds the action, the run and its object to the reason why a decision fails.
func (r Request) Cannot(run *v1alpha1.HookRun, why error) error {
	return fmt.Errorf("cannot %s run %s of %s: %w", r.verb(), run.Name, hookrun.Describe(run.Spec.Object), why)
}

// objectGone reports whether an object is known to be deleted, or replaced by another of its name.
// If the user may not read it, the decision goes ahead. That is harmless, since a pass covers only one UID.
func objectGone(ctx context.Context, c client.Reader, object v1alpha1.ObjectReference) bool {
	if object.UID == "" {
		return false
	}
	live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: object.APIVersion, Kind: object.Kind}}
	err := c.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, live)
	return apierrors.IsNotFound(err) || err == nil && live.UID != object.UID
}
