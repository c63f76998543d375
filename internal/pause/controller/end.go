package controller

import (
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

// end lets go of all that p holds, and then of p. It asks the API server, so it needs no watch and trusts no cache.
func (h *holder) end(ctx context.Context, p *v1alpha1.Pause, why *condition.Problem) (time.Time, error) {
	h.waker.follow(p.Name, &interest{})
	var released []*pause.Item
	if len(p.Status.HeldKinds) > 0 {
		// From the first release on, the counts would be untrue.
		if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); ready == nil || ready.Reason != "ReleaseFailed" {
			if err := h.updateStatus(ctx, p, endStatus(p, why, p.Status.HeldKinds)); err != nil {
				return time.Time{}, err
			}
		}
		var err error
		if released, err = h.letGo(ctx, p); err != nil {
			stuck := condition.Problemf("ReleaseFailed", "%s, but it cannot let go yet: %v", why.Message, err)
			return time.Now().Add(recheckNotReady), h.updateStatus(ctx, p, endStatus(p, stuck, p.Status.HeldKinds, released...))
		}
	}
	if err := h.updateStatus(ctx, p, endStatus(p, why, nil, released...)); err != nil {
		return time.Time{}, err
	}
	return time.Time{}, client.IgnoreNotFound(setFinalizer(ctx, h.client, p, false))
}

func (h *holder) letGo(ctx context.Context, p *v1alpha1.Pause) ([]*pause.Item, error) {
	board, name := h.board(), claim.PausePrefix+p.Name
	board.Profiles, _ = h.profiles.Set(ctx)
	ours := func(c claim.Claim) bool { return c.Holder == name }
	resources, err := resolve(ctx, h.cluster, heldKinds(p))
	errs := []error{err}
	var held []object
	for _, r := range resources {
		for o, err := range h.cluster.List(ctx, r, "", metav1.ListOptions{LabelSelector: claim.Label}) {
			if err != nil {
				errs = append(errs, explain(client.IgnoreNotFound(err), r))
			} else if _, err := claim.Read(o); err == nil { // else any tenant could keep a Pause from going
				held = append(held, o)
			}
		}
	}
	released := board.ReleaseAll(ctx, held, ours)
	for _, item := range released {
		if item.ResumeWarning != "" {
			h.events.Eventf(item.Object, p, corev1.EventTypeWarning, resumeWarning, "Pause", "%s", text.Clip(item.ResumeWarning, maxEvent))
		}
		if item.UnknownSwitch() {
			h.events.Eventf(item.Object, p, corev1.EventTypeWarning, leftPaused, "Pause", "%s", text.Clip(item.Err.Error(), maxEvent))
			continue
		}
		if apierrors.IsInvalid(item.Err) || apierrors.IsBadRequest(item.Err) {
			continue // no retry would store what its record says, and a tenant can write that too; `interlock doctor` shows it
		}
		i := slices.IndexFunc(resources, func(r kube.Resource) bool { return r.GroupKind() == kindOf(item.Object) })
		errs = append(errs, explain(item.Err, resources[i]))
	}
	errs = append(errs, unblock(ctx, board, resources, name, func(object) {}), ctx.Err())
	return released, firstOf(errs)
}

// unblock removes holder's blocks on moves. They have no label, so it reads all the metadata of resources.
func unblock(ctx context.Context, board pause.Client, resources []kube.Resource, holder string, done func(object)) error {
	var errs []error
	for _, r := range resources {
		for o, err := range board.Objects.ListMetadata(ctx, r, "", metav1.ListOptions{}) {
			if err == nil && slices.Contains(blockers(o), holder) {
				if _, err = writeBlock(ctx, board.Writer, o, holder, false); err == nil {
					done(o)
				} else {
					err = fmt.Errorf("%s: %w", kube.IDOf(o), err)
				}
			}
			if client.IgnoreNotFound(err) != nil {
				errs = append(errs, explain(err, r))
			}
		}
	}
	return firstOf(errs)
}

// resolve leaves out the kinds that have been uninstalled.
func resolve(ctx context.Context, cluster *kube.Client, kinds []schema.GroupKind) (resources []kube.Resource, _ error) {
	var errs []error
	for _, kind := range kinds {
		if r, err := cluster.Resolve(ctx, kind); err == nil {
			resources = append(resources, r)
		} else if !errors.Is(err, kube.ErrNoSuchKind) {
			errs = append(errs, err)
		}
	}
	return resources, firstOf(errs)
}

func explain(err error, r kube.Resource) error {
	if lacksRights(err) {
		return fmt.Errorf("%w: %s", err, missingRights(r).Message)
	}
	return err
}

// firstOf keeps a message short, and the same from one try to the next.
func firstOf(errs []error) error {
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) == 0 {
		return nil
	}
	return errs[0]
}

// Disarm removes the Pauses' blocks on moves and their finalizers, and turns Ready False, since no operator may be there
// to. The caller releases the holds first. It tells done of each thing that it did, and goes on after an error.
func Disarm(ctx context.Context, c client.Client, board pause.Client, note string, done func(string)) error {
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
		resources, err := resolve(ctx, board.Objects, kinds)
		errs = append(errs, err, unblock(ctx, board, resources, claim.PausePrefix+p.Name, func(o object) {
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
		if errs = append(errs, client.IgnoreNotFound(err)); err == nil {
			done("disarmed Pause " + p.Name)
		}
	}
	return errors.Join(errs...)
}
