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

// steward undoes a Reconciler's marks, in the operator or on the command line.
type steward struct {
	writer  claim.Writer
	client  client.Client
	objects *kube.Client
}

func (m *manager) steward() steward {
	return steward{claim.Writer{Client: m.client, Live: m.live}, m.client, m.objects}
}

// leave lets go of r's parents, which stay with their children, and then of r, whose status it lets more change.
func (s steward) leave(ctx context.Context, r *v1alpha1.Reconciler, more func(*v1alpha1.Reconciler)) error {
	if r.Status.Parent != nil {
		if err := s.letGo(ctx, r, kindOf(r.Status.Parent)); err != nil {
			return err
		}
	}
	if err := deleteProfile(ctx, s.client, s.writer.Live, r); err != nil {
		return fmt.Errorf("deleting the Profile of Reconciler %s: %w", r.Name, err)
	}
	err := amend(ctx, s.client, s.writer.Live, r, func(live *v1alpha1.Reconciler) error {
		controllerutil.RemoveFinalizer(live, finalizer)
		more(live)
		return nil
	})
	if errors.Is(err, kube.ErrGone) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// release lets go of the children of those kinds that paused parents hold, since nothing would later.
func (s steward) release(ctx context.Context, parents schema.GroupKind, children []metav1.GroupKind) error {
	ours := func(c claim.Claim) bool { return c.Holder == "lifecycle/"+pauser && c.Root.GroupKind() == parents }
	for _, kind := range children {
		if err := s.each(ctx, schema.GroupKind(kind), claim.Label, func(held object) error {
			if record, _ := claim.Read(held); len(record.Switches) == 0 {
				return nil
			}
			_, _, err := s.writer.Release(ctx, held, claim.SwitchFinder{Kinds: s.objects, Cluster: s.client}, ours)
			return err
		}); err != nil && !apierrors.IsForbidden(err) { // the rights to a kind often go with it
			return err
		}
	}
	return nil
}

// letGo releases the parents' children, and then takes our finalizer off.
func (s steward) letGo(ctx context.Context, r *v1alpha1.Reconciler, parents schema.GroupKind) error {
	if err := s.release(ctx, parents, r.Status.ChildKinds); err != nil {
		return err
	}
	return s.each(ctx, parents, "", func(parent object) error {
		_, err := s.writer.Update(ctx, parent, func(parent object) error {
			if controllerutil.ContainsFinalizer(parent, finalizer) {
				controllerutil.RemoveFinalizer(parent, finalizer)
			}
			return nil
		})
		return err
	})
}

func (s steward) each(ctx context.Context, kind schema.GroupKind, selector string, visit func(object) error) error {
	resource, err := s.objects.Resolve(ctx, kind)
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil
	} else if err != nil {
		return err
	}
	for object, err := range s.objects.ListMetadata(ctx, resource, "", metav1.ListOptions{LabelSelector: selector}) {
		if apierrors.IsNotFound(err) {
			return nil // the CRD has gone ahead of discovery
		} else if err != nil {
			return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		if err := visit(object); err != nil && !errors.Is(err, kube.ErrGone) {
			return fmt.Errorf("letting go of %s: %w", kube.IDOf(object), err)
		}
	}
	return nil
}

// Disarm takes the Reconcilers' finalizers off, with the caller's rights, and turns Ready False, since no operator may be
// there to. It tells done of each Reconciler, and goes on after an error. It leaves status.parent, so that a live operator
// whose controller has put a finalizer back meanwhile still knows where to look.
func Disarm(ctx context.Context, c client.Client, live client.Reader, cluster *kube.Client, note string, done func(name string)) error {
	var list v1alpha1.ReconcilerList
	if err := live.List(ctx, &list); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Reconcilers: %w", err)
	}
	var errs []error
	for _, r := range list.Items {
		err := steward{claim.Writer{Client: c, Live: live}, c, cluster}.leave(ctx, &r, func(r *v1alpha1.Reconciler) { setReady(r, condition.Disarmed(note)) })
		if errs = append(errs, err); err == nil {
			done(r.Name)
		}
	}
	return errors.Join(errs...)
}
