package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/hooks/routes"
)

// helmKeys are a Helm release's values in the index byHelm. A hook does not name its release, so it is found by its user.
func helmKeys(run *v1alpha1.HookRun) []string {
	object := run.Spec.Object
	return onlyIf(run.Spec.Release != nil && hookrun.IsHelmRelease(object) && !run.Status.Release.Ended && run.Status.Cancelled == "",
		helmKey(object), "user "+run.Spec.Requester)
}

func helmKey(object v1alpha1.ObjectReference) string { return object.Namespace + "/" + object.Name }

// OfHelm returns the runs of a Helm release that have not ended, newest first. If object has no name, it returns those
// of all releases of user.
func (s *Store) OfHelm(ctx context.Context, object v1alpha1.ObjectReference, user string) []v1alpha1.HookRun {
	key := helmKey(object)
	if object.Name == "" {
		key = "user " + user
	}
	runs := s.list(ctx, client.MatchingFields{byHelm: key})
	slices.SortFunc(runs, func(a, b v1alpha1.HookRun) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return runs
}

// CatchUp returns once the cache has the runs of object as they are now. Another replica may have answered Helm's
// previous write a moment ago. An empty name or namespace stands for all.
func (s *Store) CatchUp(ctx context.Context, object v1alpha1.ObjectReference) error {
	selector := client.MatchingFields{"spec.object.kind": object.Kind, "spec.object.namespace": object.Namespace, "spec.object.name": object.Name}
	maps.DeleteFunc(selector, func(_, value string) bool { return value == "" })
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("HookRunList"))
	if err := s.live.List(ctx, list, selector); err != nil {
		return fmt.Errorf("listing the runs of Helm releases: %w", err)
	}
	// The cache never gets there for a run that is collected just now.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, live := range list.Items {
		s.Follow(ctx, &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: live.Name, UID: live.UID}}, func(cached *v1alpha1.HookRun) bool {
			order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, live.ResourceVersion)
			return err == nil && order >= 0
		})
	}
	return nil
}

// begin notes that a release's first write is admitted, and for Helm which record that is.
func (s *Store) begin(ctx context.Context, run *v1alpha1.HookRun, request hookrun.Request) error {
	status := run.Status.Release
	if !hookrun.UnderWay(run, s.clock.Now()) {
		status.BegunAt = new(metav1.NewTime(s.clock.Now()).Rfc3339Copy())
	}
	if request.RecordDigest != "" {
		status.Revision, status.Digest = request.Release.Revision, request.RecordDigest
	}
	return s.setRelease(ctx, run, status)
}

// End notes that Helm has finished with run's release.
func (s *Store) End(ctx context.Context, run *v1alpha1.HookRun) error {
	status := run.Status.Release
	status.Ended = true
	return s.setRelease(ctx, run, status)
}

func (s *Store) setRelease(ctx context.Context, run *v1alpha1.HookRun, status v1alpha1.ReleaseStatus) error {
	if status == run.Status.Release {
		return nil
	}
	next := run.DeepCopy()
	next.Status.Release = status
	if err := s.client.Status().Patch(ctx, next, client.MergeFrom(run)); err != nil {
		return fmt.Errorf("recording the progress of run %s: %w", run.Name, err)
	}
	// So that the next write, which follows at once, need not ask the API server.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s.Follow(ctx, run, func(cached *v1alpha1.HookRun) bool {
		order, _ := resourceversion.CompareResourceVersion(cached.ResourceVersion, next.ResourceVersion)
		return order >= 0
	})
	return nil
}

// AddObjects adds to the named run those of objects that it does not show yet, if it still takes any.
func (s *Store) AddObjects(ctx context.Context, name string, objects []v1alpha1.ReleaseObject) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		run := &v1alpha1.HookRun{}
		if err := s.live.Get(ctx, client.ObjectKey{Name: name}, run); err != nil || !hookrun.TakesObjects(run) {
			return err
		}
		patch, c := client.MergeFromWithOptions(run.DeepCopy(), client.MergeFromWithOptimisticLock{}), run.Spec.Change
		for _, object := range objects {
			if len(c.Objects) < release.MaxObjects && !slices.ContainsFunc(c.Objects, hookrun.SameWrite(object)) {
				c.Objects = append(c.Objects, object)
			}
		}
		s.mu.Lock()
		room := s.usage.roomForBytes(&run.Spec)
		s.mu.Unlock()
		c.Objects = release.Truncate(c.Objects, int(min(c.Size+room, release.MaxObjectBytes)))
		c.Size = int64(change.SizeOfObjects(c.Objects))
		return s.client.Patch(ctx, run, patch, client.FieldOwner(routes.RelayManager))
	}))
}
