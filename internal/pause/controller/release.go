package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/text"
)

// end releases all of p's claims, and then removes its finalizer. It asks the API server, so it needs no watch and trusts no cache.
func (r *reconciler) end(ctx context.Context, p *v1alpha1.Pause, why *condition.Problem) (time.Time, error) {
	r.enqueuer.follow(p.Name, &interest{})
	var released []*pause.Item
	if len(p.Status.HeldKinds) > 0 {
		// From the first release on, the counts would be untrue.
		if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); ready == nil || ready.Reason != "ReleaseFailed" {
			if err := r.updateStatus(ctx, p, endStatus(p, why, p.Status.HeldKinds)); err != nil {
				return time.Time{}, err
			}
		}
		var err error
		if released, err = r.releaseAll(ctx, p); err != nil {
			stuck := condition.Problemf("ReleaseFailed", "%s, but it cannot let go yet: %v", why.Message, err)
			return r.clock.Now().Add(recheckNotReady), r.updateStatus(ctx, p, endStatus(p, stuck, p.Status.HeldKinds, released...))
		}
	}
	if err := r.updateStatus(ctx, p, endStatus(p, why, nil, released...)); err != nil {
		return time.Time{}, err
	}
	return time.Time{}, client.IgnoreNotFound(setFinalizer(ctx, r.client, p, false))
}

func (r *reconciler) releaseAll(ctx context.Context, p *v1alpha1.Pause) ([]*pause.Item, error) {
	pauses, name := r.pauses(), claim.PausePrefix+p.Name
	pauses.Profiles, _ = r.profiles.Set(ctx)
	ours := func(c claim.Claim) bool { return c.Holder == name }
	resources, err := resolve(ctx, r.cluster, heldKinds(p))
	errs := []error{err}
	var claimed []object
	for _, resource := range resources {
		for o, err := range r.cluster.List(ctx, resource, "", metav1.ListOptions{LabelSelector: claim.Label}) {
			if err != nil {
				errs = append(errs, explain(client.IgnoreNotFound(err), resource))
			} else if _, err := claim.Read(o); err == nil { // skip damaged records, or any tenant could block the deletion of a Pause
				claimed = append(claimed, o)
			}
		}
	}
	released := pauses.ReleaseAll(ctx, claimed, ours)
	for _, item := range released {
		if item.ResumeWarning != "" {
			r.events.Eventf(item.Object, p, corev1.EventTypeWarning, resumeWarning, "Pause", "%s", text.Clip(item.ResumeWarning, maxEvent))
		}
		if item.UnknownSwitch() {
			r.events.Eventf(item.Object, p, corev1.EventTypeWarning, leftPaused, "Pause", "%s", text.Clip(item.Err.Error(), maxEvent))
			continue
		}
		if apierrors.IsInvalid(item.Err) || apierrors.IsBadRequest(item.Err) {
			continue // a retry cannot help, and a tenant may have forged the record; `interlock doctor` shows it
		}
		i := slices.IndexFunc(resources, func(resource kube.Resource) bool { return resource.GroupKind() == kindOf(item.Object) })
		errs = append(errs, explain(item.Err, resources[i]))
	}
	errs = append(errs, unblock(ctx, pauses, resources, name, func(object) {}), ctx.Err())
	// Only the first error, so that the status stays short and the same from one try to the next.
	return released, cmp.Or(errs...)
}

// unblock removes holder's blocks on moves. They have no label, so it reads all the metadata of resources.
func unblock(ctx context.Context, pauses pause.Client, resources []kube.Resource, holder string, done func(object)) error {
	var errs []error
	for _, resource := range resources {
		for o, err := range pauses.Objects.ListMetadata(ctx, resource, "", metav1.ListOptions{}) {
			if err == nil && slices.Contains(blockers(o), holder) {
				if _, err = writeBlock(ctx, pauses.Writer, o, holder, false); err == nil {
					done(o)
				} else {
					err = fmt.Errorf("%s: %w", kube.IDOf(o), err)
				}
			}
			if client.IgnoreNotFound(err) != nil {
				errs = append(errs, explain(err, resource))
			}
		}
	}
	return cmp.Or(errs...)
}

// resolve leaves out the kinds that have been uninstalled.
func resolve(ctx context.Context, cluster *kube.Client, kinds []schema.GroupKind) (resources []kube.Resource, _ error) {
	var errs []error
	for _, kind := range kinds {
		if resource, err := cluster.Resolve(ctx, kind); err == nil {
			resources = append(resources, resource)
		} else if !errors.Is(err, kube.ErrNoSuchKind) {
			errs = append(errs, err)
		}
	}
	return resources, cmp.Or(errs...)
}

func explain(err error, resource kube.Resource) error {
	if lacksRights(err) {
		return fmt.Errorf("%w: %s", err, missingRights(resource).Message)
	}
	return err
}

// Disarm removes the Pauses' blocks on moves and their finalizers, and turns Ready False, since no operator may be there
// to. The caller releases the claims first. It tells done of each thing that it did, and goes on after an error.
func Disarm(ctx context.Context, c client.Client, pauses pause.Client, note string, done func(string)) error {
	var list v1alpha1.PauseList
	if err := c.List(ctx, &list); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Pauses: %w", err)
	}
	var errs []error
	for _, p := range list.Items {
		kinds := heldKinds(&p)
		if kind := target.KindOf(p.Spec.Target); p.Spec.BlockMove && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		resources, err := resolve(ctx, pauses.Objects, kinds)
		errs = append(errs, err, unblock(ctx, pauses, resources, claim.PausePrefix+p.Name, func(o object) {
			done(fmt.Sprintf("removed the block-move of Pause %s from %s", p.Name, kube.IDOf(o)))
		}))
		// A live operator is doing the same. heldKinds stays, so that it also releases what it took just now.
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			if err := c.Get(ctx, client.ObjectKeyFromObject(&p), &p); err != nil {
				return err
			}
			p.Status = endStatus(&p, condition.Disarmed(note), p.Status.HeldKinds)
			if err := c.Status().Update(ctx, &p); err != nil {
				return fmt.Errorf("updating the status of Pause %s: %w", p.Name, err)
			}
			return setFinalizer(ctx, c, &p, false)
		})
		errs = append(errs, client.IgnoreNotFound(err))
		if err == nil {
			done("disarmed Pause " + p.Name)
		}
	}
	return errors.Join(errs...)
}
