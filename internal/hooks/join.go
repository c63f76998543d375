package hooks

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// serves reports whether run answers a request for s made now. If not, the request starts the next run.
func serves(run *v1alpha1.HookRun, s subject, now time.Time) bool {
	in := func(hooks []v1alpha1.RunHook) func(v1alpha1.RunHook) bool {
		return func(h v1alpha1.RunHook) bool {
			return slices.ContainsFunc(hooks, func(other v1alpha1.RunHook) bool { return sameHook(h, other) })
		}
	}
	if run = Preview(run, now); !Stands(run, now) {
		return false
	}
	if run.Status.Phase == v1alpha1.PhaseRefused {
		// Editing the object does not lift a refusal. Only the refusing Hook's letting go of it does.
		return slices.ContainsFunc(hooksIn(run, state.refuses), in(s.hooks))
	}
	asked := in(hooksIn(run, func(s state) bool { return s != withdrawn }))
	return run.Spec.Object.Generation == s.object.Generation &&
		!slices.ContainsFunc(s.hooks, func(h v1alpha1.RunHook) bool { return !asked(h) }) &&
		!slices.ContainsFunc(hooksIn(run, state.open), in(s.others))
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// runName is the same on every replica, so the API server lets only one of them create a run. It takes in the day
// because sequences restart once runs are collected, and subscribers tell runs apart by name.
func runName(s subject, sequence int64, now time.Time) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%s", subjectKey(s.event, s.object), sequence, now.UTC().Format(time.DateOnly)))
	readable := notInName.ReplaceAllString(strings.ToLower(s.object.Kind+"-"+s.object.Name), "-")
	return strings.Trim(fmt.Sprintf("%.52s", readable), "-") + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:10])
}

func (r *request) joinAll(ctx context.Context, subjects []subject) ([]*v1alpha1.HookRun, error) {
	runs := make([]*v1alpha1.HookRun, len(subjects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, s := range subjects {
		group.Go(func() (err error) {
			if runs[i], err = r.join(ctx, s); err != nil {
				return fmt.Errorf("starting the hooks of %s: %w", Describe(s.object), err)
			}
			return nil
		})
	}
	return runs, group.Wait()
}

// join returns the run that serves s, and starts it if there is none.
func (r *request) join(ctx context.Context, s subject) (*v1alpha1.HookRun, error) {
	run, err := r.runs.latest(ctx, s.event, s.object)
	for err == nil && (run == nil || !serves(run, s, time.Now())) {
		run, err = r.startAfter(ctx, run, s)
	}
	if err != nil {
		return nil, err
	}
	// The collector replaces another waiter, since it alone needs more than a nudge.
	if waiter := r.waiter(); waiter != nil && !final(run) && (run.Spec.Waiter == nil || isCollector(waiter.User) && !isCollector(run.Spec.Waiter.User)) {
		patch := client.MergeFrom(run.DeepCopy())
		run.Spec.Waiter = waiter
		err = r.client.Patch(ctx, run, patch)
	}
	return run, err
}

// startAfter creates the run that follows previous, or returns the one that someone else has put in that place.
func (r *request) startAfter(ctx context.Context, previous *v1alpha1.HookRun, s subject) (*v1alpha1.HookRun, error) {
	if err := r.runs.room(s.object.Namespace); err != nil {
		return nil, err
	}
	sequence := int64(1)
	if previous != nil {
		sequence += previous.Spec.Sequence
	}
	run := &v1alpha1.HookRun{
		ObjectMeta: metav1.ObjectMeta{Name: runName(s, sequence, time.Now())},
		Spec: v1alpha1.HookRunSpec{
			Event: s.event, Object: s.object, Hooks: s.hooks, Sequence: sequence,
			Requester: r.review.UserInfo.Username, Waiter: r.waiter(),
		},
	}
	// The API server calls the webhooks of all matching Hooks at once, and each arrives here.
	shared, err, _ := r.creating.Do(run.Name, func() (any, error) {
		created := run.DeepCopy()
		err := r.client.Create(ctx, created)
		if apierrors.IsAlreadyExists(err) {
			created = &v1alpha1.HookRun{}
			err = r.live.Get(ctx, client.ObjectKeyFromObject(run), created)
		}
		return created, err
	})
	if err != nil {
		return nil, err
	}
	if run = shared.(*v1alpha1.HookRun); run.Spec.Object.UID != s.object.UID {
		return nil, fmt.Errorf("HookRun %s is about another object; delete it", run.Name)
	}
	return run.DeepCopy(), nil
}

// waiter is nil unless the requester is a controller that must be woken. Those that evict, or delete
// a namespace or CRD, are not found through the guarded object, and come back in their own time.
func (r *request) waiter() *v1alpha1.Waiter {
	if r.patient || r.door != deleteDoor {
		return nil
	}
	return &v1alpha1.Waiter{User: r.review.UserInfo.Username, PropagationPolicy: r.deleteOptions().PropagationPolicy}
}
