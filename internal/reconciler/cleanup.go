package reconciler

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
)

// cleanup removes the finalizers, claims and Profile that a Reconciler added. The operator and `interlock disarm` both use it.
type cleanup struct {
	writer  claim.Writer
	client  client.Client
	objects *kube.Client
}

// run releases r's parents, deletes its Profile and removes its finalizer. Parents and children are not deleted.
// editStatus changes r's status before the finalizer is removed. Unless all, the parents are only those that name r as their holder.
func (c cleanup) run(ctx context.Context, r *v1alpha1.Reconciler, all bool, editStatus func(*v1alpha1.Reconciler)) error {
	if r.Status.Parent != nil {
		if err := c.releaseParents(ctx, r, kindOf(r.Status.Parent), all); err != nil {
			return err
		}
	}
	if err := deleteProfile(ctx, c.client, c.writer.Live, r); err != nil {
		return fmt.Errorf("deleting the Profile of Reconciler %s: %w", r.Name, err)
	}
	err := updateLive(ctx, c.client, c.writer.Live, r, func(live *v1alpha1.Reconciler) error {
		controllerutil.RemoveFinalizer(live, finalizer)
		editStatus(live)
		return nil
	})
	if errors.Is(err, kube.ErrGone) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// releaseChildren removes the claims of paused parents from their children of those kinds. Otherwise they would stay paused for ever.
func (c cleanup) releaseChildren(ctx context.Context, r *v1alpha1.Reconciler, parents schema.GroupKind, children []metav1.GroupKind, all bool) error {
	if decorates(r) || len(children) == 0 {
		return nil
	}
	others := map[kube.ID]bool{}
	if !all {
		if err := c.each(ctx, parents, "", func(parent object) error {
			others[kube.IDOf(parent)] = parent.GetAnnotations()[holderAnnotation] != r.Name
			return nil
		}); err != nil {
			return err
		}
	}
	ours := func(c claim.Claim) bool {
		return c.Holder == "lifecycle/"+holderName && c.Root.GroupKind() == parents && !others[c.Root]
	}
	for _, kind := range children {
		if err := c.each(ctx, schema.GroupKind(kind), claim.Label, func(held object) error {
			if record, _ := claim.Read(held); len(record.Switches) == 0 {
				return nil
			}
			_, _, err := c.writer.Release(ctx, held, claim.SwitchFinder{Kinds: c.objects, Cluster: c.client}, ours)
			return err
		}); err != nil && !apierrors.IsForbidden(err) { // the rights to a kind are often removed together with it
			return err
		}
	}
	return nil
}

// releaseParents releases the parents' children, and then removes our finalizer from the parents.
func (c cleanup) releaseParents(ctx context.Context, r *v1alpha1.Reconciler, parents schema.GroupKind, all bool) error {
	if err := c.releaseChildren(ctx, r, parents, r.Status.ChildKinds, all); err != nil {
		return err
	}
	o := role{name: r.Name, decorator: decorates(r)} // Metacontroller's finalizers stay, since it may be put back
	return c.each(ctx, parents, "", func(parent object) error {
		_, err := c.writer.Update(ctx, parent, func(parent object) error {
			if all || o.decorator || parent.GetAnnotations()[holderAnnotation] == r.Name {
				o.letGo(parent)
			}
			return nil
		})
		return err
	})
}

func (c cleanup) each(ctx context.Context, kind schema.GroupKind, selector string, visit func(object) error) error {
	resource, err := c.objects.Resolve(ctx, kind)
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil
	} else if err != nil {
		return err
	}
	for object, err := range c.objects.ListMetadata(ctx, resource, "", metav1.ListOptions{LabelSelector: selector}) {
		if apierrors.IsNotFound(err) {
			return nil // the CRD was deleted, but discovery still lists it
		} else if err != nil {
			return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		if err := visit(object); err != nil && !errors.Is(err, kube.ErrGone) {
			return fmt.Errorf("letting go of %s: %w", kube.IDOf(object), err)
		}
	}
	return nil
}

// Disarm cleans up after all Reconcilers with the caller's rights, and sets Ready to False, since the operator may be down.
// It calls done for each Reconciler, and continues after an error. It keeps status.parent: a running operator may add
// a finalizer again meanwhile, and needs the kind to remove it.
func Disarm(ctx context.Context, c client.Client, live client.Reader, cluster *kube.Client, note string, done func(name string)) error {
	var list v1alpha1.ReconcilerList
	if err := live.List(ctx, &list); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Reconcilers: %w", err)
	}
	var errs []error
	for _, r := range list.Items {
		err := cleanup{claim.Writer{Client: c, Live: live}, c, cluster}.run(ctx, &r, true, func(r *v1alpha1.Reconciler) { setReady(r, condition.Disarmed(note)) })
		errs = append(errs, err)
		if err == nil {
			done(r.Name)
		}
	}
	return errors.Join(errs...)
}
