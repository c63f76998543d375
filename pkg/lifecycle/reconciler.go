package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/kube"
)

// cacheLag is time for a cache to see a write. The controller's predicates may drop that event, so it is not waited for.
const cacheLag = 50 * time.Millisecond

// Options configure a Reconciler. Only Finalizer is required.
type Options[T client.Object] struct {
	// Finalizer, such as "example.com/site", also names the controller in Events and in the block-move annotation.
	Finalizer string
	// Services do the work. Those that implement [Pauser] are told to pause and to resume.
	Services []Service[T]
	// Switch is the object's own. For `interlock pause` to use it, the kind's Profile must name the same.
	Switch Switch
	// SkipBlockMove leaves the block-move annotation off. Set it if `clusterctl move` takes along objects of this
	// kind that belong to no Cluster: it would not pause them, and so would wait for them in vain.
	SkipBlockMove bool
	// IgnoreCluster lets only the object's own switch pause it, so that the controller needs no rights to Clusters.
	IgnoreCluster bool
	// FinalizeOnlyPaused keeps the finalizer only from a pause until its Resume. Set it if no service's Delete has
	// anything to do: it saves a write for each object, and objects can then be deleted while the controller is down.
	FinalizeOnlyPaused bool
}

// Reconciler is a [reconcile.Reconciler] that takes each object down the normal, the delete or the pause path.
// An object is paused while its own switch is on, or its Cluster has spec.paused. Deletion waits for a pause to end.
type Reconciler[T client.Object] struct {
	client    client.Client
	prototype T
	kind      schema.GroupVersionKind
	opts      Options[T]
	pausers   []Pauser[T]
	// written has, by UID, the resourceVersion of our last write, for as long as a cache may lag behind it.
	written *cache.Expiring
}

// New returns a Reconciler for the kind of prototype, which is an empty object; an unstructured one must have its
// apiVersion and kind. The kind needs a status subresource, and status.conditions that keep at least type and status.
func New[T client.Object](c client.Client, prototype T, opts Options[T]) (*Reconciler[T], error) {
	kind, err := c.GroupVersionKindFor(prototype)
	if err != nil {
		return nil, fmt.Errorf("finding the kind of %T: %w", prototype, err)
	}
	if !strings.Contains(opts.Finalizer, "/") || len(validation.IsQualifiedName(opts.Finalizer)) > 0 {
		return nil, fmt.Errorf("the finalizer for %s is %q; give a name such as example.com/cleanup", kind.Kind, opts.Finalizer)
	}
	if err := opts.Switch.validate(); err != nil {
		return nil, fmt.Errorf("the switch for %s: %w", kind.Kind, err)
	}
	opts.Services = slices.Clone(opts.Services)
	r := &Reconciler[T]{client: c, prototype: prototype, kind: kind, opts: opts, written: cache.NewExpiring()}
	for _, service := range opts.Services {
		if pauser, ok := service.(Pauser[T]); ok {
			r.pausers = append(r.pausers, pauser)
		} else if reflect.ValueOf(service).MethodByName("Pause").IsValid() {
			// Otherwise the object would be reported as Paused while this service keeps running.
			return nil, fmt.Errorf("service %s of %s has a Pause method but is no Pauser; check the signatures of Pause and Resume", service.Name(), kind.Kind)
		}
	}
	return r, nil
}

// Reconcile makes one pass over an object. It writes only what has changed, and status once at most.
func (r *Reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := r.empty()
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if r.predatesOurWrite(object) {
		return reconcile.Result{RequeueAfter: cacheLag}, nil
	}
	if object.GetDeletionTimestamp() != nil && !controllerutil.ContainsFinalizer(object, r.opts.Finalizer) {
		return reconcile.Result{}, nil
	}
	o, err := r.pass(ctx, object)
	if apierrors.IsConflict(err) {
		o.requeueAfter, err = cacheLag, nil
	}
	if err = errors.Join(o.err, err); err != nil {
		id := kube.ID{Kind: r.kind.Kind, Namespace: request.Namespace, Name: request.Name}
		return reconcile.Result{}, fmt.Errorf("%s: %w", id, err)
	}
	return reconcile.Result{RequeueAfter: o.requeueAfter}, nil
}

// pass returns the services' error in the outcome, and its own apart.
func (r *Reconciler[T]) pass(ctx context.Context, object T) (outcome, error) {
	stored, err := snapshot(object, r.kind)
	if err != nil {
		return outcome{}, err
	}
	var cluster *unstructured.Unstructured
	if !r.opts.IgnoreCluster {
		if cluster, err = clusterOf(ctx, r.client, object); err != nil {
			return outcome{}, err
		}
	}
	before := pausedCondition(stored)
	s := state{
		causes:   append(causesOn(stored, r.opts.Switch.setting()), causesOn(cluster, clusterSwitch.setting())...),
		deleting: object.GetDeletionTimestamp() != nil,
		known:    controllerutil.ContainsFinalizer(object, r.opts.Finalizer),
		reason:   before.Reason,
		bare:     before.Status != "" && before.Reason == "",
	}
	if s.bare && before.Status == metav1.ConditionTrue {
		s.reason = reasonPaused
	}

	// These must be stored before a service makes anything.
	if s.paused() || !r.opts.FinalizeOnlyPaused {
		controllerutil.AddFinalizer(object, r.opts.Finalizer)
	}
	if !s.paused() {
		r.blockMove(object, true)
	}
	if object, stored, err = r.saveObject(ctx, stored, object); err != nil {
		return outcome{}, err
	}

	pausers, last := r.call(ctx, s, object)
	condition := s.condition(pausers)
	r.blockMove(object, condition.Status != metav1.ConditionTrue)
	if s.deleting && !s.paused() && last.done {
		controllerutil.RemoveFinalizer(object, r.opts.Finalizer)
		r.blockMove(object, false)
	} else if r.opts.FinalizeOnlyPaused && !s.deleting && condition.Reason == reasonNotPaused {
		controllerutil.RemoveFinalizer(object, r.opts.Finalizer)
	}

	if err := r.save(ctx, stored, object, condition); err != nil {
		return last, err
	}
	if s.deleting && s.paused() && !strings.HasPrefix(before.Message, clip(s.explain(), maxMessage)) {
		r.warn(ctx, stored, s.explain())
	}
	return last, nil
}

// call returns the outcome of the Pausers, and of the services that were called last.
func (r *Reconciler[T]) call(ctx context.Context, s state, object T) (pausers, last outcome) {
	switch s.step() {
	case announce:
		return outcome{}, outcome{requeueAfter: cacheLag}
	case pause:
		pausers = each(ctx, object, r.pausers, Pauser[T].Pause)
		return pausers, pausers
	case resume:
		pausers = each(ctx, object, reversed(r.pausers), Pauser[T].Resume)
		if !pausers.done {
			return pausers, pausers
		}
	}
	if s.deleting {
		last = each(ctx, object, reversed(r.opts.Services), Service[T].Delete)
	} else {
		last = each(ctx, object, r.opts.Services, Service[T].Reconcile)
	}
	last.requeueAfter = sooner(last.requeueAfter, pausers.requeueAfter)
	return outcome{done: true}, last
}

func (r *Reconciler[T]) blockMove(object T, on bool) {
	setBlockMove(object, r.opts.Finalizer, on && !r.opts.SkipBlockMove)
}

func reversed[S any](services []S) []S {
	services = slices.Clone(services)
	slices.Reverse(services)
	return services
}
