package admit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
)

// helmChange is a step from one record of a release to another. An install has no previous one, and an uninstall no next.
type helmChange struct {
	object         v1alpha1.ObjectReference
	of             v1alpha1.RunRelease
	previous, next lookup.Record
}

// judgeRecord answers a write to one of Helm's records.
func (r *request) judgeRecord(ctx context.Context, w releaseWrite) (verdict, error) {
	revision := release.RevisionOf(w.object())
	object := hookrun.HelmRelease(revision.Namespace, revision.Release)
	var err error
	if w.hooks, err = r.withoutBypassed(ctx, w); err != nil || len(w.hooks) == 0 {
		return verdict{}, err
	}
	// The first record of a release, and a note on one that goes on, do not depend on the runs.
	goesOn := w.next != nil && revision.Status.Pending() && revision.Status != release.PendingRollback
	underWay := r.underWay(ctx, w, object)
	if len(underWay) == 0 && !goesOn {
		if err := r.handler.Runs.CatchUp(ctx, object); err != nil {
			return verdict{}, err
		}
		underWay = r.underWay(ctx, w, object)
	}
	switch {
	case w.old == nil:
		return r.judgeNewRecord(ctx, w, object, underWay)
	case w.next == nil:
		return r.judgeDeletedRecord(ctx, w, object, underWay)
	}
	return r.judgeChangedRecord(ctx, w, object, underWay)
}

func (r *request) underWay(ctx context.Context, w releaseWrite, object v1alpha1.ObjectReference) []v1alpha1.HookRun {
	return slices.DeleteFunc(r.helmRuns(ctx, w, object), func(run v1alpha1.HookRun) bool { return !hookrun.UnderWay(&run, r.handler.Clock.Now()) })
}

// withoutBypassed leaves out the Hooks that a move takes the record past, as it does the release's objects.
func (r *request) withoutBypassed(ctx context.Context, w releaseWrite) ([]*match.Hook, error) {
	e := change.Event{Type: v1alpha1.BeforeUpdate, Object: w.object(), Old: w.old}
	if w.old == nil {
		e.Type = v1alpha1.BeforeCreate
	} else if w.next == nil {
		e.Type = v1alpha1.BeforeDelete
	}
	bypassed, err := r.bypassedByMove(ctx, e, match.Parts(w.hooks))
	return match.Filter(w.hooks, func(hook *match.Hook) bool { return !slices.ContainsFunc(bypassed, hookrun.SameAs(hook.RunHook)) }), err
}

// judgeNewRecord is for an install, an upgrade or a rollback. Helm has written nothing yet.
func (r *request) judgeNewRecord(ctx context.Context, w releaseWrite, object v1alpha1.ObjectReference, underWay []v1alpha1.HookRun) (_ verdict, err error) {
	revision := release.RevisionOf(w.next)
	c := helmChange{object: object, of: v1alpha1.RunRelease{Operation: v1alpha1.OperationInstall, Revision: strconv.Itoa(revision.Number)}}
	if c.next, err = r.handler.Records.Read(ctx, w.next); err != nil {
		return verdict{}, err
	}
	undoes := func(run v1alpha1.HookRun) bool {
		return run.Spec.Requester == r.user() && run.Spec.Release.Operation == v1alpha1.OperationUpgrade && run.Spec.Change.Base == c.next.Digest
	}
	if revision.Status == release.PendingRollback && c.next.Unreadable == nil && slices.ContainsFunc(underWay, undoes) {
		return verdict{}, nil
	}
	history, err := r.handler.Records.History(ctx, object)
	if err != nil {
		return verdict{}, err
	}
	if previous, found := release.Previous(history, revision); found {
		c.of.Operation, c.of.PreviousRevision = v1alpha1.OperationUpgrade, strconv.Itoa(previous.Number)
		if c.previous, err = r.handler.Records.Get(ctx, object, c.of.PreviousRevision); err != nil {
			return verdict{}, err
		}
	}
	if revision.Status == release.PendingRollback {
		c.of.Operation = v1alpha1.OperationRollback
	}
	return r.runForHelm(ctx, w, c)
}

// judgeChangedRecord is for Helm's notes of its progress, the first of which begins an uninstall.
func (r *request) judgeChangedRecord(ctx context.Context, w releaseWrite, object v1alpha1.ObjectReference, underWay []v1alpha1.HookRun) (verdict, error) {
	was, is := release.RevisionOf(w.old), release.RevisionOf(w.next)
	previous, errPrevious := r.handler.Records.Read(ctx, w.old)
	next, errNext := r.handler.Records.Read(ctx, w.next)
	if err := errors.Join(errPrevious, errNext); err != nil {
		return verdict{}, err
	}
	number := strconv.Itoa(is.Number)
	switch {
	case previous.Digest != next.Digest:
		// Helm never does this. It would falsify the diff of the next upgrade, and what a rollback brings back.
		of := v1alpha1.RunRelease{Operation: v1alpha1.OperationUpgrade, Revision: number, PreviousRevision: number}
		return r.runForHelm(ctx, w, helmChange{object, of, previous, next})
	case was.Status.Pending() && is.Status == release.Deployed, is.Status == release.Uninstalled && r.uninstalls(underWay):
		return verdict{}, r.end(ctx, underWay)
	case (is.Status == release.Uninstalling || is.Status == release.Uninstalled) && was.Status != release.Uninstalled && !r.uninstalls(underWay):
		return r.runForUninstall(ctx, w, was, previous)
	}
	return verdict{}, nil
}

// judgeDeletedRecord is for the end of an uninstall, and for the pruning of history.
func (r *request) judgeDeletedRecord(ctx context.Context, w releaseWrite, object v1alpha1.ObjectReference, underWay []v1alpha1.HookRun) (verdict, error) {
	revision := release.RevisionOf(w.old)
	history, err := r.handler.Records.History(ctx, object)
	if err != nil {
		return verdict{}, err
	}
	isLast := !slices.ContainsFunc(history, func(other release.Revision) bool { return other.Number > revision.Number })
	switch {
	case r.uninstalls(underWay) && isLast:
		return verdict{}, r.end(ctx, underWay)
	case r.uninstalls(underWay), revision.Status == release.Uninstalled, !isLast && revision.Status != release.Deployed:
		return verdict{}, nil
	}
	previous, err := r.handler.Records.Read(ctx, w.old)
	if err != nil {
		return verdict{}, err
	}
	return r.runForUninstall(ctx, w, revision, previous)
}

// uninstalls reports whether the requester may be uninstalling, as Helm also does by itself after an install has failed.
func (r *request) uninstalls(underWay []v1alpha1.HookRun) bool {
	return slices.ContainsFunc(underWay, func(run v1alpha1.HookRun) bool {
		operation := run.Spec.Release.Operation
		return run.Spec.Requester == r.user() && (operation == v1alpha1.OperationUninstall || operation == v1alpha1.OperationInstall)
	})
}

// end is for all runs under way, since one that has failed must not outlast the release that has come after it.
func (r *request) end(ctx context.Context, underWay []v1alpha1.HookRun) (err error) {
	for i := range underWay {
		if !r.dryRun() {
			err = errors.Join(err, r.handler.Runs.End(ctx, &underWay[i]))
		}
	}
	return err
}

func (r *request) runForUninstall(ctx context.Context, w releaseWrite, revision release.Revision, last lookup.Record) (verdict, error) {
	of := v1alpha1.RunRelease{Operation: v1alpha1.OperationUninstall, PreviousRevision: strconv.Itoa(revision.Number)}
	return r.runForHelm(ctx, w, helmChange{object: hookrun.HelmRelease(revision.Namespace, revision.Release), of: of, previous: last})
}

// runForHelm returns the run that c needs, if any Hook selects one of its steps.
func (r *request) runForHelm(ctx context.Context, w releaseWrite, c helmChange) (verdict, error) {
	plan := release.Plan{Operation: c.of.Operation, Previous: c.previous.Manifest, Next: c.next.Manifest}
	steps := plan.Steps()
	if r.address.Local && slices.ContainsFunc(steps, func(step release.Step) bool { return step.Namespace != c.object.Namespace }) {
		r.warn("a LocalHook cannot hold a release that has objects outside its namespace, so it holds those that it selects one by one")
		return verdict{}, nil
	}
	parts, err := r.selectSteps(ctx, w.hooks, steps, c.object.Namespace, &c.of.ClusterWide)
	if err != nil {
		return verdict{}, err
	}
	if unreadable := cmp.Or(c.next.Unreadable, c.previous.Unreadable); unreadable != nil && c.next.Manifest == nil {
		c.of.Unreadable, plan, parts = unreadable.Error(), release.Plan{}, match.Parts(w.hooks)
		r.note = "Its record cannot be read, since " + c.of.Unreadable + "; a pass covers none of its objects."
	}
	if len(parts) == 0 {
		return verdict{}, nil
	}
	c.of.Chart = cmp.Or(c.next.Chart, c.previous.Chart)
	if len(steps) > 0 && !r.byPerson {
		c.of.AppliedBy = r.handler.Owners.RunningHelm(ctx, cmp.Or(steps[0].Next, steps[0].Old), c.object.Namespace)
	}
	var ignores [][]*expr.Query
	for _, hook := range match.WithParts(w.hooks, parts) {
		if err := r.handler.Authors.CheckObject(ctx, hook, c.object); err != nil {
			r.blamed = []string{hook.Name}
			return verdict{}, err
		}
		ignores = append(ignores, hook.Ignore)
	}
	done, err := r.handler.Records.Turn(ctx, c.object.Namespace)
	if err != nil {
		return verdict{}, err
	}
	defer done()
	wanted := r.releaseRequest(w, c.object, c.of, parts)
	wanted.Change, wanted.IgnoredFields = plan.Identify(change.Shape{Fingerprint: r.handler.Kinds.Fingerprint}, c.object, ignores)
	wanted.Change.Base, wanted.RecordDigest, wanted.Change.Objects = c.previous.Digest, c.next.Digest, plan.Objects()
	return verdict{wanted: wanted}, nil
}

// selectSteps returns the parts of those hooks that select any of steps. It sets elsewhere if such a step is outside namespace.
func (r *request) selectSteps(ctx context.Context, hooks []*match.Hook, steps []release.Step, namespace string, elsewhere *bool) (parts []v1alpha1.RunHook, _ error) {
	m := r.matcher()
	for _, step := range steps {
		object, outside := cmp.Or(step.Next, step.Old), step.Namespace != namespace
		var asked []*match.Hook
		for _, hook := range hooks {
			if hook.Covers(object) && (outside && !*elsewhere || !slices.ContainsFunc(parts, hookrun.SameAs(hook.RunHook))) {
				asked = append(asked, hook.As(step.GroupKind()))
			}
		}
		if len(asked) == 0 {
			continue
		}
		shape, _ := r.handler.Kinds.Shape(ctx, object) // a kind that is no longer served does not scale
		for _, e := range step.Events(shape) {
			s, err := m.Select(ctx, asked, e)
			if err != nil {
				return nil, err
			}
			*elsewhere = *elsewhere || outside && len(s.Selecting) > 0
			parts = append(parts, s.Selecting...)
		}
	}
	return match.Parts(match.WithParts(hooks, parts)), nil
}
