package hooks

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameInterval is how long a run's name depends on the same time.
const nameInterval = time.Hour

// runName is the same on every replica, so the API server lets only one of them create a run. It takes in the hour
// and the change, because sequences restart once runs are collected, and subscribers tell runs apart by name.
func runName(s subject, sequence int64, now time.Time) string {
	change := changeIn(&s.HookRunSpec)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%s%s", subjectKey(&s.HookRunSpec), sequence, now.Truncate(nameInterval).Unix(), change.Base, change.Digest))
	readable := notInName.ReplaceAllString(strings.ToLower(s.Object.Kind+"-"+s.Object.Name), "-")
	return strings.Trim(fmt.Sprintf("%.52s", readable), "-") + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:10])
}

func (r *request) joinAll(ctx context.Context, subjects []subject) ([]*v1alpha1.HookRun, error) {
	runs := make([]*v1alpha1.HookRun, len(subjects))
	r.ageTogether(ctx, subjects)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, s := range subjects {
		group.Go(func() (err error) {
			if runs[i], err = r.join(ctx, s); err == nil {
				err = r.enlist(ctx, runs[i], s.Waiter)
			}
			if _, busy := errors.AsType[busyError](err); busy {
				return busyf("%s is held: %v", Describe(s.Object), err)
			} else if err != nil {
				return fmt.Errorf("starting the hooks of %s: %w", Describe(s.Object), err)
			}
			return nil
		})
	}
	err := group.Wait()
	if errors.Is(err, context.DeadlineExceeded) && slices.ContainsFunc(runs, func(run *v1alpha1.HookRun) bool { return run != nil }) {
		err = busyf("the request is held while the runs of its %d objects are started", len(subjects)) // each try gets further
	}
	return runs, err
}

// ageTogether tells the subjects of a namespace's or CRD's delete how far all its runs are.
func (r *request) ageTogether(ctx context.Context, subjects []subject) {
	if r.deletion == nil {
		return
	}
	runs, _ := r.runs.list(ctx, client.MatchingFields{byDeletion: string(r.deletion.of.UID)}) // a synced cache does not fail
	periods := periodsOf(runs...)
	for i := range subjects {
		subjects[i].together = periods
	}
}

// join returns the run that answers s, and starts it if there is none.
func (c *cluster) join(ctx context.Context, s subject) (*v1alpha1.HookRun, error) {
	s.Hooks = c.withApprovers(&s.HookRunSpec)
	runs, err := c.runsFor(ctx, s, time.Now())
	if err != nil {
		return nil, err
	}
	for s = c.withUnmet(ctx, s, runs...); ; {
		run, err := choose(runs, s, time.Now())
		if run != nil || err != nil {
			return run, err
		}
		next := s
		next.Sequence, next.Hooks = 1, withCarriedPasses(runs, s, time.Now())
		if len(runs) > 0 {
			next.Sequence += runs[len(runs)-1].Spec.Sequence
		}
		if run, err = c.start(ctx, next); err != nil {
			return nil, err
		}
		runs = append(runs, *run)
	}
}

// start creates the run of s, or returns the one that someone else has put in that place. It must not be changed.
func (c *cluster) start(ctx context.Context, s subject) (*v1alpha1.HookRun, error) {
	if change := s.Change; change != nil {
		change.Size = int64(sizeOfFields(change.Fields) + len(ptr.Deref(change.Patch, runtime.RawExtension{}).Raw) + len(ptr.Deref(change.Revert, runtime.RawExtension{}).Raw))
	}
	if err := c.runs.room(&s.HookRunSpec); err != nil {
		return nil, err
	}
	key := client.ObjectKey{Name: runName(s, s.Sequence, time.Now())}
	// The API server calls the webhooks of all matching Hooks at once, and each arrives here.
	shared, err, _ := c.creating.Do(key.Name, func() (any, error) {
		run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: key.Name}, Spec: *s.DeepCopy()}
		err := c.client.Create(ctx, run)
		if apierrors.IsAlreadyExists(err) {
			run = &v1alpha1.HookRun{}
			err = c.live.Get(ctx, key, run)
		}
		return run, err
	})
	if err != nil {
		return nil, err
	}
	run := shared.(*v1alpha1.HookRun)
	if subjectKey(&run.Spec) != subjectKey(&s.HookRunSpec) {
		return nil, fmt.Errorf("HookRun %s is about another object; delete it", run.Name)
	}
	if s.Change != nil && !s.Change.Generated {
		c.runs.catchUp(ctx, run) // for another change, the same sequence has another name
	}
	return run, nil
}

// enlist has waiter woken when run passes. One whose delete we must finish ourselves replaces another.
func (c *cluster) enlist(ctx context.Context, run *v1alpha1.HookRun, waiter *v1alpha1.Waiter) error {
	if waiter == nil || final(run) || run.Spec.Waiter != nil && (!cannotBeWoken(waiter.User) || cannotBeWoken(run.Spec.Waiter.User)) {
		return nil
	}
	patch := client.MergeFrom(run.DeepCopy())
	run.Spec.Waiter = waiter
	return c.client.Patch(ctx, run, patch)
}

// waiter is nil unless the requester is a controller that can be woken. Those that evict, delete a namespace or CRD,
// or write an object with no owner, are not found through the guarded object, and come back in their own time.
func (r *request) waiter(o occurrence) *v1alpha1.Waiter {
	switch {
	case r.patient:
	case r.door == deleteDoor:
		return &v1alpha1.Waiter{User: r.review.UserInfo.Username, PropagationPolicy: r.deleteOptions().PropagationPolicy}
	case o.event != v1alpha1.BeforeDelete && metav1.GetControllerOf(o.object) != nil:
		return &v1alpha1.Waiter{User: r.review.UserInfo.Username}
	}
	return nil
}
