package reconciler

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/pkg/engine"
)

// unsuitableMark lets the reason for a failed start through the engine, which keeps only a message.
const unsuitableMark = "the kind is unsuitable: "

// takeOn records that the parents may get our finalizer, before any does. A Reconciler that never ran has no record,
// and so can be deleted whatever rights the operator lacks.
func (m *manager) takeOn(ctx context.Context, r *v1alpha1.Reconciler, parents v1alpha1.TargetResource) error {
	if problem, err := m.unsuitable(ctx, parents, r.Spec.Parent.Version); apierrors.IsNotFound(err) {
		return fmt.Errorf("%s%s is not a custom resource, so its status is another controller's; choose a kind that has a CRD", unsuitableMark, kindOf(&parents))
	} else if err != nil {
		return err
	} else if problem != nil {
		return errors.New(unsuitableMark + problem.Message)
	}
	return amend(ctx, m.client, m.live, r, func(live *v1alpha1.Reconciler) error {
		if live.Generation != r.Generation {
			return errors.New("the Reconciler has just been edited")
		}
		var kinds []metav1.GroupKind
		for _, child := range r.Spec.Children {
			kinds = append(kinds, metav1.GroupKind(groupKind(child.KindReference)))
		}
		// A parent that resumes looks only at the kinds that are declared.
		dropped := slices.DeleteFunc(live.Status.ChildKinds, func(kind metav1.GroupKind) bool { return slices.Contains(kinds, kind) })
		controllerutil.AddFinalizer(live, finalizer)
		live.Status.Parent, live.Status.ChildKinds = &parents, kinds
		return m.steward().release(ctx, kindOf(&parents), dropped)
	})
}

// amend stores a change to the finalizers and status of the live r. A finalizer is added first, and removed last.
func amend(ctx context.Context, c client.Client, live client.Reader, r *v1alpha1.Reconciler, change func(*v1alpha1.Reconciler) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored := &v1alpha1.Reconciler{}
		if err := live.Get(ctx, client.ObjectKeyFromObject(r), stored); err != nil {
			return err
		} else if stored.UID != r.UID {
			return objects.ErrGone
		}
		wanted := stored.DeepCopy()
		if err := change(wanted); err != nil {
			return err
		}
		writes := []func() error{func() error {
			if slices.Equal(stored.Finalizers, wanted.Finalizers) {
				return nil
			}
			patch := client.MergeFromWithOptions(stored.DeepCopy(), client.MergeFromWithOptimisticLock{})
			stored.Finalizers = wanted.Finalizers
			return c.Patch(ctx, stored, patch)
		}, func() error {
			if reflect.DeepEqual(stored.Status, wanted.Status) {
				return nil
			}
			stored.Status = wanted.Status
			return c.Status().Update(ctx, stored)
		}}
		if len(wanted.Finalizers) < len(stored.Finalizers) {
			slices.Reverse(writes)
		}
		if err := writes[0](); err != nil {
			return err
		}
		return writes[1]()
	})
}

// retire takes back what r has put on the objects of the kind that it no longer runs for. The problem says what that
// waits for. Unless r comes first for that kind, the controller and the marks are another Reconciler's.
func (m *manager) retire(ctx context.Context, r *v1alpha1.Reconciler, first bool) (*condition.Problem, error) {
	if r.Status.Parent == nil && !controllerutil.ContainsFinalizer(r, finalizer) {
		return nil, nil
	}
	if !first {
		r = r.DeepCopy()
		r.Status.Parent = nil
	} else if r.Status.Parent != nil {
		name := controllerPrefix + kindOf(r.Status.Parent).String()
		if m.Engine.Stop(name); m.Engine.Status(name).State != engine.Stopped {
			return problemOf(m.Engine.Status(name)), nil
		}
	}
	if err := m.steward().leave(ctx, r, func(r *v1alpha1.Reconciler) { r.Status.Parent, r.Status.ChildKinds = nil, nil }); err != nil {
		return condition.Problemf("CannotLetGo", "%v; if the operator lacks a right, add it %s", err, condition.WhereRightsGo), nil
	}
	return nil, nil
}

// steward undoes a Reconciler's marks, in the operator or on the command line.
type steward struct {
	writer  hold.Writer
	client  client.Client
	objects *objects.Client
}

func (m *manager) steward() steward {
	return steward{hold.Writer{Client: m.client, Live: m.live}, m.client, m.objects}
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
	if errors.Is(err, objects.ErrGone) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// release lets go of the children of those kinds that paused parents hold, since nothing would later.
func (s steward) release(ctx context.Context, parents schema.GroupKind, children []metav1.GroupKind) error {
	ours := func(c hold.Claim) bool { return c.Holder == "lifecycle/"+pauser && c.Root.GroupKind() == parents }
	for _, kind := range children {
		if err := s.each(ctx, schema.GroupKind(kind), hold.Label, func(held object) error {
			if record, _ := hold.Read(held); len(record.Switches) == 0 {
				return nil
			}
			_, _, err := s.writer.Release(ctx, held, ours)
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
	if errors.Is(err, objects.ErrNoSuchKind) {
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
		if err := visit(object); err != nil && !errors.Is(err, objects.ErrGone) {
			return fmt.Errorf("letting go of %s: %w", hold.IDOf(object), err)
		}
	}
	return nil
}

// Disarm takes the Reconcilers' finalizers off, with the caller's rights, and turns Ready False, since no operator may be
// there to. It tells done of each Reconciler, and goes on after an error. It leaves status.parent, so that a live operator
// whose controller has put a finalizer back meanwhile still knows where to look.
func Disarm(ctx context.Context, c client.Client, live client.Reader, cluster *objects.Client, note string, done func(name string)) error {
	var list v1alpha1.ReconcilerList
	if err := live.List(ctx, &list); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Reconcilers: %w", err)
	}
	var errs []error
	for _, r := range list.Items {
		err := steward{hold.Writer{Client: c, Live: live}, c, cluster}.leave(ctx, &r, func(r *v1alpha1.Reconciler) { setReady(r, condition.Disarmed(note)) })
		if errs = append(errs, err); err == nil {
			done(r.Name)
		}
	}
	return errors.Join(errs...)
}
