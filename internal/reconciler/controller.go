package reconciler

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/engine"
	"interlock.dev/interlock/pkg/lifecycle"
)

const (
	// finalizer is on a Reconciler whose kind is recorded, and on the parents that are paused or have a finalize function.
	finalizer        = "interlock.dev/reconciler"
	pausedAnnotation = "interlock.dev/paused"
	// holderName names the claims on the children of a paused parent.
	holderName = "reconciler"
	workers    = 8
)

func groupKind(ref v1alpha1.KindReference) schema.GroupKind {
	return schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
}

func watched(ref v1alpha1.KindReference, verbs ...string) engine.Kind {
	return engine.Kind{Group: ref.Group, Version: ref.Version, Kind: ref.Kind, Verbs: verbs}
}

// spec describes the controller of r, which must not change.
func (m *manager) spec(r *v1alpha1.Reconciler, o role) engine.Spec {
	parent := watched(r.Spec.Parent.KindReference, "get", "patch")
	if !o.decorator { // few decorators write a status, and not every kind has one
		parent.SubresourceVerbs = map[string][]string{"status": {"patch"}}
	}
	kinds := []engine.Kind{parent}
	for _, child := range r.Spec.Children {
		kind := watched(child.KindReference, "get", "create", "patch", "delete")
		if groupKind(child.KindReference) == groupKind(r.Spec.Parent.KindReference) {
			kinds[0].Verbs, kinds[0].Version = kind.Verbs, cmp.Or(parent.Version, kind.Version)
		} else {
			kinds = append(kinds, kind)
		}
	}
	return engine.Spec{
		Kinds: kinds, Revision: fmt.Sprint(r.UID, "/", r.Generation, "/", o.plain), Workers: workers,
		Setup: func(ctx context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			return m.start(ctx, r, o, env)
		},
	}
}

// start is called only once the kinds are served and permitted.
func (m *manager) start(ctx context.Context, r *v1alpha1.Reconciler, o role, env *engine.Env) (reconcile.Reconciler, error) {
	prototype := &unstructured.Unstructured{}
	prototype.SetGroupVersionKind(env.GVK(watched(r.Spec.Parent.KindReference)))
	mapping, err := env.Client.RESTMapper().RESTMapping(groupKind(r.Spec.Parent.KindReference), prototype.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	resource := v1alpha1.TargetResource{
		Group: r.Spec.Parent.Group, Kind: r.Spec.Parent.Kind, Name: mapping.Resource.Resource, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
	}
	if err := m.recordKinds(ctx, r, o, resource); err != nil {
		return nil, err
	}

	s := &service{
		env: env, clock: m.config.Clock, judge: m.judge, role: o, objects: m.config.Objects, events: m.events,
		relations: newRelations(ctx, m.config.Engine, controllerName(r, kindOf(&resource))),
		peers:     func(ctx context.Context) []role { return m.peers(ctx, kindOf(&resource)) },
	}
	m.relations.Store(r.UID, s.relations)
	context.AfterFunc(ctx, func() { m.relations.CompareAndDelete(r.UID, s.relations) })
	if o.predecessor != nil {
		s.env = &engine.Env{Client: lenient{env.Client}, APIReader: env.APIReader}
	}
	s.sync, s.finalize, s.customize = functionsOf(r, m.secrets)
	if r.Spec.ResyncPeriod != nil {
		s.resync = r.Spec.ResyncPeriod.Duration
	}
	for _, child := range r.Spec.Children {
		kind := env.GVK(watched(child.KindReference))
		namespaced, err := apiutil.IsGVKNamespaced(kind, env.Client.RESTMapper())
		if err == nil {
			err = env.Watch(watched(child.KindReference), handler.EnqueueRequestsFromMapFunc(parentIn(resource)))
		}
		if err != nil {
			return nil, err
		}
		s.kinds = append(s.kinds, childKind{kind, child.Update, !namespaced, child.StatusChecks})
	}
	if err := env.Watch(watched(r.Spec.Parent.KindReference), &parentHandler{relations: s.relations}); err != nil || o.plain {
		return s.route(prototype, nil), err
	}
	services := []lifecycle.Service[object]{s}
	if len(r.Spec.Children) > 0 {
		owned, err := m.owned(r)
		if err != nil {
			return nil, err
		}
		services = append(services, owned)
	}
	parents, err := lifecycle.New(env.Client, prototype, lifecycle.Options[object]{
		Finalizer: finalizer, Services: services, Switch: lifecycle.Switch{Annotation: pausedAnnotation},
		FinalizeOnlyPaused: s.finalize == nil, IgnoreCluster: true, SkipBlockMove: true,
	})
	if err != nil {
		return nil, err
	}
	return s.route(prototype, s.reportInvalidStatus(parents)), nil
}

// parentIn maps a child to the object of that kind which controls it.
func parentIn(parents v1alpha1.TargetResource) handler.MapFunc {
	return func(_ context.Context, child client.Object) []reconcile.Request {
		owner := metav1.GetControllerOfNoCopy(child)
		if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != kindOf(&parents) {
			return nil
		}
		key := client.ObjectKey{Name: owner.Name}
		if parents.Namespaced {
			key.Namespace = child.GetNamespace()
		}
		return []reconcile.Request{{NamespacedName: key}}
	}
}

// owned passes a parent's pause on to its children.
func (m *manager) owned(r *v1alpha1.Reconciler) (lifecycle.Pauser[object], error) {
	var kinds []schema.GroupKind
	for _, child := range r.Spec.Children {
		kinds = append(kinds, groupKind(child.KindReference))
	}
	return lifecycle.Owned[object](m.cluster, lifecycle.OwnedOptions{Name: holderName, Kinds: kinds, Profiles: func(ctx context.Context) ([]v1alpha1.Profile, error) {
		var list v1alpha1.ProfileList
		err := m.client.List(ctx, &list, client.UnsafeDisableDeepCopy)
		return list.Items, err
	}})
}
