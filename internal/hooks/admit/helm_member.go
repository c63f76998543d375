package admit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
)

// helmRuns returns the runs of a release that this call answers for, newest first.
func (r *request) helmRuns(ctx context.Context, w releaseWrite, object v1alpha1.ObjectReference) []v1alpha1.HookRun {
	return slices.DeleteFunc(r.handler.Runs.OfHelm(ctx, object, r.user()), func(run v1alpha1.HookRun) bool {
		return run.Spec.Mode != w.mode || run.Spec.HookNamespace != r.hookNamespace()
	})
}

// judgeHelmMember answers a write to an object or a hook of a Helm release.
func (r *request) judgeHelmMember(ctx context.Context, w releaseWrite) (verdict, error) {
	marks := w.object().GetAnnotations()
	object := hookrun.HelmRelease(marks[release.NamespaceAnnotation], marks[release.NameAnnotation])
	if marks[release.HookAnnotation] != "" { // which names no release
		object = hookrun.HelmRelease(w.object().GetNamespace(), "")
	} else if object.Name == "" || object.Namespace == "" {
		return verdict{}, nil
	}
	v, err := r.judgeByHelmRuns(ctx, w, object)
	if err != nil || v.covered != nil || v.wanted != nil || w.mode == v1alpha1.ModeAudit {
		return v, err
	}
	if err := r.handler.Runs.CatchUp(ctx, object); err != nil {
		return verdict{}, err
	}
	v, err = r.judgeByHelmRuns(ctx, w, object)
	if err == nil && v.covered == nil && v.wanted == nil && w.next == nil && object.Namespace != "" && strings.Contains(marks[release.HookAnnotation], "pre-delete") {
		return r.judgeOldHook(ctx, w)
	}
	return v, err
}

// judgeOldHook is for the delete of a pre-delete hook that an earlier operation has left. An uninstall begins with that,
// even before it changes the record, and nothing tells it from another client's delete.
func (r *request) judgeOldHook(ctx context.Context, w releaseWrite) (verdict, error) {
	history, err := r.handler.Records.History(ctx, hookrun.HelmRelease(w.old.GetNamespace(), ""))
	if err != nil {
		return verdict{}, err
	}
	last := map[string]release.Revision{}
	for _, revision := range history {
		if revision.Number >= last[revision.Release].Number {
			last[revision.Release] = revision
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		revision := last[name]
		if revision.Status.Pending() || revision.Status == release.Uninstalled {
			continue
		}
		record, err := r.handler.Records.Get(ctx, hookrun.HelmRelease(revision.Namespace, name), strconv.Itoa(revision.Number))
		if err != nil {
			return verdict{}, err
		}
		if (release.Plan{Operation: v1alpha1.OperationUninstall, Previous: record.Manifest}).Covers(release.Write{Old: w.old}) != nil {
			continue
		}
		v, err := r.runForUninstall(ctx, w, revision, record)
		if v.wanted != nil {
			v.covered = match.WithParts(w.hooks, v.wanted.Hooks)
		}
		return v, err
	}
	return verdict{}, nil
}

func (r *request) judgeByHelmRuns(ctx context.Context, w releaseWrite, object v1alpha1.ObjectReference) (v verdict, _ error) {
	now := r.handler.Clock.Now()
	for _, run := range r.helmRuns(ctx, w, object) {
		underWay := hookrun.UnderWay(&run, now)
		// Helm ignores that its first write of an uninstall was held, and goes on to the hooks and the objects.
		waits := run.Spec.Release.Operation == v1alpha1.OperationUninstall && run.Status.Release.BegunAt == nil && hookrun.InForce(&run, nil, now) &&
			(w.next == nil || strings.Contains(w.next.GetAnnotations()[release.HookAnnotation], "-delete"))
		if run.Spec.Requester != r.user() || !underWay && !waits {
			continue
		}
		if w.mode == v1alpha1.ModeAudit {
			return verdict{covered: w.hooks}, nil
		}
		covered, differs, err := r.coveredBy(ctx, w, &run)
		switch {
		case err != nil:
			return verdict{}, err
		case !underWay && (differs == nil || object.Name != "" && !hookrun.Passed(&run)):
			return verdict{wanted: r.repeatOf(w, &run), covered: covered}, nil
		case differs == nil:
			return verdict{covered: covered}, nil
		case !errors.Is(differs, release.ErrNotMember):
			v.differs = fmt.Errorf("%s does not cover it: %w", hookrun.DescribeEvent(&run.Spec), differs)
		}
	}
	return v, nil
}

// coveredBy returns the Hooks for which run's pass covers w, or else why there are none.
func (r *request) coveredBy(ctx context.Context, w releaseWrite, run *v1alpha1.HookRun) (covered []*match.Hook, differs, _ error) {
	plan, err := r.handler.Records.Plan(ctx, run)
	if err != nil {
		return nil, nil, err
	}
	if w.next == nil && plan.HasCreated(w.old, run.CreationTimestamp.Time) {
		return w.hooks, nil, nil // whatever they hold: undoing a release only brings back what was there
	}
	write := release.Write{Old: w.old, Next: w.next}
	if w.next != nil && release.IsCustom(w.next) {
		crd, err := r.handler.Objects.Definition(ctx, schema.GroupResource{Group: r.review.Resource.Group, Resource: r.review.Resource.Resource})
		if client.IgnoreNotFound(err) != nil {
			return nil, nil, err
		}
		for _, version := range crd.Spec.Versions {
			if version.Name == r.review.Kind.Version && version.Schema != nil {
				write.Schema = version.Schema.OpenAPIV3Schema
			}
		}
	}
	differs = release.ErrNotMember
	exactly := plan.Covers(write)
	if r.converted() && !errors.Is(exactly, release.ErrNotMember) {
		exactly = nil
	}
	// Approvers of one namespace have not let through what a Hook selects in another.
	inReach := run.Spec.Release.ClusterWide || w.object().GetNamespace() == run.Spec.Object.Namespace
	for _, hook := range match.WithParts(w.hooks, run.Spec.Hooks) {
		write.Ignore = hook.Ignore
		if !inReach {
			break
		} else if exactly == nil || len(hook.Ignore) > 0 && plan.Covers(write) == nil {
			covered, differs = append(covered, hook), nil
		} else if covered == nil {
			differs = exactly
		}
	}
	return covered, differs, nil
}

// repeatOf is the request that the run of an uninstall answers.
func (r *request) repeatOf(w releaseWrite, run *v1alpha1.HookRun) *hookrun.Request {
	wanted := r.releaseRequest(w, run.Spec.Object, *run.Spec.Release, match.Parts(match.WithParts(w.hooks, run.Spec.Hooks)))
	if len(wanted.Hooks) == 0 {
		return nil
	}
	wanted.Change = run.Spec.Change.DeepCopy()
	return wanted
}
