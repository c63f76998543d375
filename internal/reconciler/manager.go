package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/pkg/engine"
)

// recheckNotReady is how often a Reconciler that is not Ready is checked again. Secrets and rights are not watched.
const recheckNotReady = 5 * time.Second

func kindOf(resource *v1alpha1.TargetResource) schema.GroupKind {
	return schema.GroupKind{Group: resource.Group, Kind: resource.Kind}
}

// hasKind reports whether r's status records kind, so that its objects may have r's finalizer.
func hasKind(r *v1alpha1.Reconciler, kind schema.GroupKind) bool {
	return r.Status.Parent != nil && kindOf(r.Status.Parent) == kind
}

// wantsKind reports whether r's spec names kind, and r is not being deleted.
func wantsKind(r *v1alpha1.Reconciler, kind schema.GroupKind) bool {
	return r.DeletionTimestamp == nil && groupKind(r.Spec.Parent.KindReference) == kind
}

// byPrecedence puts first the Reconcilers that have a part of the kind, then the one that has all of it, and then the oldest.
// So one whose selector is removed does not take the parents of the others.
func byPrecedence(kind schema.GroupKind) func(a, b v1alpha1.Reconciler) int {
	rank := func(r *v1alpha1.Reconciler) int {
		switch {
		case !hasKind(r, kind):
			return 2
		case !hasSelector(r.Spec.Parent):
			return 1
		}
		return 0
	}
	return func(a, b v1alpha1.Reconciler) int { return cmp.Or(rank(&a)-rank(&b), byAge(a, b)) }
}

func byAge(a, b v1alpha1.Reconciler) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
}

// peers returns the Composite Reconcilers that have or want a kind, oldest first.
func (m *manager) peers(ctx context.Context, kind schema.GroupKind) (roles []role) {
	var list v1alpha1.ReconcilerList
	_ = m.client.List(ctx, &list, client.MatchingFields{byKind: kind.String()}, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for _, r := range slices.SortedFunc(slices.Values(list.Items), byAge) {
		o, err := roleOf(&r)
		if err != nil || !wantsKind(&r, kind) {
			o.parents = v1alpha1.ParentKind{} // it keeps its parents, and gets no more
		}
		if !o.decorator {
			roles = append(roles, o)
		}
	}
	return roles
}

// Reconcile handles all the Reconcilers of one parent kind, which is the request's name.
func (m *manager) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	kind := schema.ParseGroupKind(request.Name)
	var list v1alpha1.ReconcilerList
	if err := m.client.List(ctx, &list, client.MatchingFields{byKind: request.Name}); err != nil {
		return reconcile.Result{}, err
	}
	installation, err := install.ReadInstallation(ctx, m.client)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	slices.SortFunc(list.Items, byPrecedence(kind))

	var result reconcile.Result
	// first is the Composite Reconciler that decides whether the kind is shared.
	var first *v1alpha1.Reconciler
	var errs []error
	running := map[string]bool{}
	for i := range list.Items {
		r := &list.Items[i]
		if r.Status.Parent != nil && !hasKind(r, kind) {
			continue // it must first clean up the kind that it served before
		}
		if first == nil && !decorates(r) && (hasKind(r, kind) || wantsKind(r, kind)) {
			first = r
		}
		var problem *condition.Problem
		var keep bool
		var err error
		switch {
		case wantsKind(r, kind) && !decorates(r) && first != r && (!hasSelector(first.Spec.Parent) || !hasSelector(r.Spec.Parent)):
			problem = condition.Problemf("Conflict", "Reconciler %s has %s already; delete one of the two, or give each a spec.parent.labelSelector", first.Name, kind)
		case wantsKind(r, kind) && installation.Disarmed == "":
			keep, problem, err = m.run(ctx, r)
			running[controllerName(r, kind)] = keep
		default:
			shared := hasSelector(r.Spec.Parent) && slices.ContainsFunc(list.Items, func(other v1alpha1.Reconciler) bool {
				return other.UID != r.UID && !decorates(&other) && hasKind(&other, kind)
			})
			problem, err = m.retire(ctx, r, first == r, first == r && !shared)
			if problem == nil && installation.Disarmed != "" {
				problem = condition.Disarmed(installation.Disarmed)
			} else if problem == nil {
				errs = append(errs, err)
				continue
			}
		}
		if err == nil {
			err = m.report(ctx, r, problem)
		}
		errs = append(errs, client.IgnoreNotFound(err))
		if problem != nil && !keep {
			result.RequeueAfter = recheckNotReady
		}
	}
	m.stop(kind, func(name string) bool { return !running[name] })
	if err := errors.Join(errs...); !apierrors.IsConflict(err) && err != nil {
		return reconcile.Result{}, err
	}
	return result, nil // after a conflict, the other write triggers a new pass
}

// run starts r's controller, unless r has a problem. keep reports whether the engine should keep the controller running.
func (m *manager) run(ctx context.Context, r *v1alpha1.Reconciler) (keep bool, problem *condition.Problem, err error) {
	if problem := m.invalid(ctx, r); problem != nil {
		return false, problem, nil
	}
	o, err := roleOf(r)
	if err != nil {
		return false, condition.Problemf("InvalidSpec", "%v", err), nil
	}
	kind := groupKind(r.Spec.Parent.KindReference)
	name := controllerName(r, kind)
	if o.predecessor != nil && !o.decorator {
		o.plain, err = m.keepsNoConditions(ctx, r.Spec.Parent.KindReference)
	}
	if r.Status.Parent != nil && err == nil {
		problem, err = m.maintain(ctx, r, o, m.config.Engine.Status(name).State == engine.Running)
	}
	if problem != nil || err != nil {
		return err != nil, problem, err
	}
	owner := r.DeepCopy()
	owner.Status = v1alpha1.ReconcilerStatus{}
	owner.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Reconciler"))
	if problem, err := m.launch(kind, name, m.spec(owner, o)); problem != nil || err != nil {
		return err == nil, problem, err
	}
	if related, ok := m.relations.Load(r.UID); ok {
		problem = related.(*relations).problem()
	}
	return true, problem, nil
}

// maintain restores the finalizer and Profile of a Reconciler whose kind is recorded, and checks that the CRD still suits it.
func (m *manager) maintain(ctx context.Context, r *v1alpha1.Reconciler, o role, running bool) (*condition.Problem, error) {
	// `kubectl replace` drops the finalizer.
	if patch := client.MergeFromWithOptions(r.DeepCopy(), client.MergeFromWithOptimisticLock{}); controllerutil.AddFinalizer(r, finalizer) {
		if err := m.client.Patch(ctx, r, patch); err != nil {
			return nil, err
		}
	}
	// A controller that is starting checks this itself. The engine reports a CRD that was deleted.
	if running {
		if problem, err := m.unsuitable(ctx, o, *r.Status.Parent); problem != nil || client.IgnoreNotFound(err) != nil {
			return problem, err
		}
	}
	if o.plain {
		return nil, deleteProfile(ctx, m.client, m.client, r)
	}
	return m.writeProfile(ctx, r)
}

// problemOf returns nil for a controller that runs.
func problemOf(status engine.Status) *condition.Problem {
	switch status.State {
	case engine.Running:
		return nil
	case engine.Forbidden:
		return condition.Problemf(string(status.State), "%s. They go %s", status.Message, condition.WhereRightsGo)
	}
	return &condition.Problem{Reason: string(status.State), Message: status.Message}
}

func (m *manager) report(ctx context.Context, r *v1alpha1.Reconciler, problem *condition.Problem) error {
	before := r.Status.DeepCopy()
	setReady(r, problem)
	if equality.Semantic.DeepEqual(before, &r.Status) {
		return nil
	}
	if err := m.client.Status().Update(ctx, r); err != nil {
		return fmt.Errorf("updating the status of Reconciler %s: %w", r.Name, err)
	}
	return nil
}

func setReady(r *v1alpha1.Reconciler, problem *condition.Problem) {
	var children []string
	for _, child := range r.Spec.Children {
		children = append(children, child.Kind)
	}
	r.Status.ObservedGeneration, r.Status.Children = r.Generation, strings.Join(children, ",")
	meta.SetStatusCondition(&r.Status.Conditions, condition.Ready(r.Generation, problem, string(engine.Running), "the controller runs"))
}
