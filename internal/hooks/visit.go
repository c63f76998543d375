package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
)

// visit is one look at one object. Its steps change the object in memory.
type visit struct {
	*keeper
	object   *unstructured.Unstructured
	resource objects.Resource
	now      time.Time
	// again is when to look again although nothing has changed, or zero.
	again time.Duration
}

func (v *visit) revisit(after time.Duration) { v.again = min(cmp.Or(v.again, after), after) }

func (k *keeper) visit(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	v := &visit{keeper: k, now: time.Now()}
	if v.resource, err = k.objects.Resolve(ctx, k.version.GroupKind()); err != nil {
		return 0, err
	}
	stored, err := k.read(ctx, key, v.resource)
	if err != nil {
		return 0, err
	}
	v.object = stored.DeepCopy()
	// One step's trouble must not keep another from letting go.
	err = errors.Join(v.release(ctx), v.finalize(ctx), v.servePoints(ctx), v.announceReady(ctx))
	switch waits := pausedByHook(stored) || stored.GetDeletionTimestamp() != nil; {
	case reflect.DeepEqual(stored, v.object):
	case !waits && !k.mayMark(stored.GetUID()):
		v.revisit(markPace)
	default:
		if err := k.writer().Patch(ctx, stored, v.object); err != nil {
			return 0, fmt.Errorf("updating %s: %w", hold.IDOf(stored), err)
		}
	}
	return v.again, err
}

// An object's finalizers and annotations get markBurst writes at once, and then one in each markPace.
// That makes a trickle of a fight with an owner that keeps removing them.
const markBurst, markPace = 10, 30 * time.Second

func (k *keeper) mayMark(object types.UID) bool {
	limiter, known := k.marks.Get(object)
	if !known {
		limiter = rate.NewLimiter(rate.Every(markPace), markBurst)
	}
	k.marks.Set(object, limiter, markBurst*markPace)
	return limiter.(*rate.Limiter).Allow()
}

// read goes to the API server for a paused object, since a release needs all of it, and its field managers.
func (k *keeper) read(ctx context.Context, key client.ObjectKey, resource objects.Resource) (*unstructured.Unstructured, error) {
	var cached client.Object = &unstructured.Unstructured{}
	if k.kind.MetadataOnly {
		cached = &metav1.PartialObjectMetadata{}
	}
	cached.GetObjectKind().SetGroupVersionKind(k.version)
	if err := k.cache.Get(ctx, key, cached); err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(cached)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: content}
	if object.SetGroupVersionKind(k.version); pausedByHook(object) {
		return k.objects.Get(ctx, objects.Reference(object, resource.Resource))
	}
	return object, nil
}

// run returns the run that answers s, and starts it if there is none. It is nil if none can start just now.
func (v *visit) run(ctx context.Context, s subject) (*v1alpha1.HookRun, error) {
	s.Object = objects.Reference(v.object, v.resource.Resource)
	s.Hooks = v.withApprovers(&s.HookRunSpec)
	runs := v.runs.of(ctx, &s.HookRunSpec)
	run, err := choose(runs, v.withUnmet(ctx, s, runs...), v.now)
	if run == nil && err == nil && v.upToDate(ctx) {
		run, err = v.join(ctx, s)
	}
	if _, busy := errors.AsType[busyError](err); busy || run == nil && err == nil {
		v.revisit(pace)
		return nil, nil
	}
	return run, err
}

// upToDate is false for a keeper that is about to be replaced. The runner would end its runs as fast as it started them.
func (k *keeper) upToDate(ctx context.Context) bool {
	installation, err := admission.ReadInstallation(ctx, k.client)
	return err == nil && installation.Disarmed == "" && !slices.ContainsFunc(k.guards, func(g *guard) bool {
		var hook v1alpha1.Hook
		return k.client.Get(ctx, client.ObjectKey{Name: g.Name}, &hook, client.UnsafeDisableDeepCopy) != nil || hook.UID != g.UID || hook.Generation != g.generation
	})
}

// through reports whether the object may go on from s.
func (v *visit) through(ctx context.Context, s subject) (bool, error) {
	if len(s.Hooks) == 0 {
		// Its Hooks are gone. A run under way is first left to say so.
		s.Object = objects.Reference(v.object, v.resource.Resource)
		runs := v.runs.of(ctx, &s.HookRunSpec)
		return len(runs) == 0 || !Running(&runs[len(runs)-1]), nil
	}
	run, err := v.run(ctx, s)
	return run != nil && passed(run), err
}

// named returns the Hooks among those named on the object that serve event. A tenant can name any, so each must
// select the object by all that a tenant cannot choose.
func (v *visit) named(ctx context.Context, event v1alpha1.Event, names []string) (hooks []v1alpha1.RunHook, err error) {
	for _, g := range v.guards {
		if !slices.Contains(names, g.Name) || !g.on(event) || g.audit || precedes(event) && !g.pauses || !g.names(v.object) || v.exempt(v.object) {
			continue
		}
		var namespace labels.Set
		if !g.target.NamespaceLabels.Empty() {
			if namespace, err = v.namespaceLabels(ctx, v.object.GetNamespace()); err != nil {
				return nil, err
			}
		}
		if g.target.NamespaceLabels.Matches(namespace) {
			hooks = append(hooks, g.partIn(event))
		}
	}
	return hooks, nil
}
