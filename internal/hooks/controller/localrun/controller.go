// Package localrun keeps a LocalRun for each HookRun in the namespace of its object, on the leader, and copies the
// decisions that are made there to the HookRun.
package localrun

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
)

// versionAnnotation is the resourceVersion of the HookRun that a LocalRun shows.
const versionAnnotation = "interlock.dev/run-version"

// passedAfter keeps the LocalRun of a run that has passed at once from competing with the request that it lets through.
const passedAfter = 200 * time.Millisecond

// Trim is the cache's transform for LocalRuns. The HookRuns have all the rest.
func Trim(object any) (any, error) {
	if local, ok := object.(*v1alpha1.LocalRun); ok {
		spec := v1alpha1.HookRunSpec{Decisions: local.Spec.Decisions, Change: &v1alpha1.RunChange{Size: hookrun.ChangeOf(&local.Spec).Size}}
		local.ManagedFields, local.Spec, local.Status = nil, spec, v1alpha1.HookRunStatus{}
	}
	return object, nil
}

// Config is what the controller needs.
type Config struct {
	// Client reads from the cache.
	Client client.Client
	Live   client.Reader
	Runs   *store.Store
	// Protected is closed once the admission policy guards LocalRuns. Until then, none is made.
	Protected <-chan struct{}
}

type reconciler struct{ Config }

// Setup adds the controller. Its requests are the namespace and name of a LocalRun.
func Setup(mgr manager.Manager, config Config) error {
	enqueue := func(run *v1alpha1.HookRun, q workqueue.TypedRateLimitingInterface[reconcile.Request]) {
		request := reconcile.Request{NamespacedName: keyOf(run)}
		if request.Namespace == "" {
			return
		}
		options := priorityqueue.AddOpts{Priority: new(config.Runs.Priority(run))}
		if hookrun.Passed(run) && len(run.Spec.Decisions) == 0 || run.Status.Phase == "" && !hookrun.NeedsPerson(hookrun.Preview(run, run.CreationTimestamp.Time)) {
			options.After = passedAfter
		}
		q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(options, request)
	}
	return builder.ControllerManagedBy(mgr).Named("localruns").
		For(&v1alpha1.LocalRun{}).
		WatchesRawSource(config.Runs.Changes(enqueue)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8, UsePriorityQueue: new(true), ReconciliationTimeout: 30 * time.Second}).
		Complete(reconciler{config})
}

func keyOf(run *v1alpha1.HookRun) client.ObjectKey {
	return client.ObjectKey{Namespace: hookrun.NamespaceOf(&run.Spec), Name: run.Name}
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	select {
	case <-r.Protected:
	default:
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	run, local := &v1alpha1.HookRun{}, &v1alpha1.LocalRun{}
	if err := cmp.Or(client.IgnoreNotFound(r.Client.Get(ctx, client.ObjectKey{Name: request.Name}, run)), client.IgnoreNotFound(r.Client.Get(ctx, request.NamespacedName, local))); err != nil {
		return reconcile.Result{}, err
	}
	var err error
	switch wanted := keyOf(run) == request.NamespacedName; {
	case local.UID != "" && (!wanted || !metav1.IsControlledBy(local, run)):
		err = r.deleteIfStray(ctx, local)
	case !wanted, local.Annotations[versionAnnotation] == run.ResourceVersion && slices.Equal(local.Spec.Decisions, run.Spec.Decisions):
	case local.UID == "":
		err = r.create(ctx, run)
	case len(unrelayed(local, run)) == 0: // else the run controller relays them first, which brings us back
		err = r.update(ctx, local, run)
	}
	// A namespace that is terminating takes no new objects. Administrators still have the HookRun.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		err = nil
	}
	return reconcile.Result{}, err
}

// deleteIfStray confirms that live, since the cache of HookRuns may be behind.
func (r reconciler) deleteIfStray(ctx context.Context, local *v1alpha1.LocalRun) error {
	run := &v1alpha1.HookRun{}
	if err := r.Live.Get(ctx, client.ObjectKey{Name: local.Name}, run); client.IgnoreNotFound(err) != nil {
		return err
	}
	if keyOf(run) == client.ObjectKeyFromObject(local) && metav1.IsControlledBy(local, run) {
		return nil
	}
	return r.Client.Delete(ctx, local, client.Preconditions{UID: &local.UID})
}

func (r reconciler) create(ctx context.Context, run *v1alpha1.HookRun) error {
	if run.Spec.Change != nil { // the cache has only a part of it
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(run), run); err != nil {
			return err
		}
	}
	local := hookrun.Local(run)
	local.Annotations = map[string]string{versionAnnotation: run.ResourceVersion}
	local.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "HookRun", Name: run.Name, UID: run.UID, Controller: new(true)}}
	return r.Client.Create(ctx, local, client.FieldOwner(routes.RelayManager))
}

// update writes all that can change in a run. The resourceVersion keeps it from overwriting a decision.
func (r reconciler) update(ctx context.Context, local *v1alpha1.LocalRun, run *v1alpha1.HookRun) error {
	if newer, _ := resourceversion.CompareResourceVersion(local.Annotations[versionAnnotation], run.ResourceVersion); newer > 0 {
		return nil // it was made from a live read, and the cache will catch up
	}
	resized := run.Spec.Change != nil && run.Spec.Change.Size != local.Spec.Change.Size
	if resized { // a release has got more objects, or the run was trimmed; the cache lacks the diffs
		whole, err := store.ReadChange(ctx, r.Live, run)
		if err != nil {
			return err
		}
		run.Spec.Change = whole
	}
	want := hookrun.Local(run)
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	operations := []operation{
		{"add", "/metadata/resourceVersion", local.ResourceVersion}, {"add", "/metadata/annotations", map[string]string{versionAnnotation: run.ResourceVersion}},
		{"add", "/spec/hooks", want.Spec.Hooks}, {"add", "/spec/waiter", want.Spec.Waiter}, {"add", "/spec/decisions", want.Spec.Decisions}, {"add", "/status", want.Status},
	}
	if resized {
		operations = append(operations, operation{"add", "/spec/change", want.Spec.Change})
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	return r.Client.Patch(ctx, local, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(routes.RelayManager))
}

// maxDecisions is the limit of spec.decisions.
const maxDecisions = 256

// unrelayed returns the decisions on local that run has yet to get, and can still take.
func unrelayed(local *v1alpha1.LocalRun, run *v1alpha1.HookRun) []v1alpha1.Decision {
	if hookrun.Final(run) || !metav1.IsControlledBy(local, run) {
		return nil
	}
	missing := hookrun.NotYetRelayed(local.Spec.Decisions, run.Spec.Decisions)
	return missing[:min(len(missing), maxDecisions-len(run.Spec.Decisions))]
}

// Relay appends to run the decisions that have been made on its LocalRun, and reports whether there were any.
// The admission policy has checked them there as it would have here.
func Relay(ctx context.Context, cached client.Client, run *v1alpha1.HookRun) (bool, error) {
	local := &v1alpha1.LocalRun{}
	if keyOf(run).Namespace == "" || cached.Get(ctx, keyOf(run), local) != nil {
		return false, nil
	}
	missing := unrelayed(local, run)
	if len(missing) == 0 {
		return false, nil
	}
	next := run.DeepCopy()
	next.Spec.Decisions = append(next.Spec.Decisions, missing...)
	if err := cached.Patch(ctx, next, client.MergeFromWithOptions(run, client.MergeFromWithOptimisticLock{}), client.FieldOwner(routes.RelayManager)); err != nil {
		return true, fmt.Errorf("copying the decisions of LocalRun %s/%s: %w", local.Namespace, local.Name, err)
	}
	return true, nil
}
