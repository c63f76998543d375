package hooks

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/verdict"
	"interlock.dev/interlock/internal/verdict/below"
	"interlock.dev/interlock/pkg/engine"
)

const (
	keeperPrefix = "hooks/"
	// linger outlasts a write that our webhook paused just before its Hook went.
	linger = time.Minute
)

// readKept returns the kinds whose objects may have a hold or finalizer of ours. They are on record so that
// those can be taken off when the Hook is gone, whatever the operator was doing then.
func readKept(ctx context.Context, live client.Reader) (*admission.Ledger, error) {
	return admission.ReadLedger(ctx, live, "hookruns.interlock.dev", "interlock.dev/hooked-kinds")
}

// keepers runs a keeper for each kind that has a Hook which needs one, and after the last until nothing is left to undo.
type keepers struct {
	*cluster
	below *below.Finder
	armer bell
	// idleSince belongs to the armer.
	idleSince map[schema.GroupKind]time.Time
	// running has the latest *keeper of each schema.GroupKind.
	running sync.Map
}

// sync returns when to call it again.
func (ks *keepers) sync(ctx context.Context, plans []plan, disarmed bool) (time.Duration, error) {
	kept, err := readKept(ctx, ks.live)
	if err != nil {
		return 0, err
	}
	again, guards := recheckReady, map[schema.GroupKind][]*guard{}
	for _, p := range plans {
		// A Hook that has lost its rights stays with its keeper, which may get them back first, and would let everything go.
		if g := guardOf(p.hook); !disarmed && p.resource != nil && g.needsKeeper() && (p.kept || kept.Kinds.Has(g.kind)) {
			guards[g.kind] = append(guards[g.kind], g)
			kept.Kinds.Insert(g.kind)
			delete(ks.idleSince, g.kind)
		}
	}
	for _, kind := range kept.Sorted() {
		if len(guards[kind]) > 0 {
			continue
		}
		if ks.idleSince[kind].IsZero() {
			ks.idleSince[kind] = time.Now()
		}
		if left := linger - time.Since(ks.idleSince[kind]); left > 0 {
			again = min(again, left)
		} else if ks.untouched(ctx, kind) {
			ks.Engine.Stop(keeperPrefix + kind.String())
			ks.running.Delete(kind)
			kept.Kinds.Delete(kind)
			delete(ks.idleSince, kind)
		}
	}
	if err := kept.Save(ctx, ks.client); err != nil {
		return 0, err
	}
	for kind := range kept.Kinds {
		if err := ks.Engine.Run(keeperPrefix+kind.String(), ks.spec(ctx, kind, guards[kind], disarmed)); err != nil {
			return 0, err
		}
	}
	return again, nil
}

func (ks *keepers) spec(ctx context.Context, kind schema.GroupKind, guards []*guard, disarmed bool) engine.Spec {
	slices.SortFunc(guards, func(a, b *guard) int { return byOrder(a.RunHook, b.RunHook) })
	profiles, profilesRevision := ks.profiles.Set(ctx)
	revision := []any{disarmed}
	watched := engine.Kind{Group: kind.Group, Kind: kind.Kind, MetadataOnly: true, Verbs: []string{"get", "patch"}}
	for _, g := range guards {
		revision = append(revision, g.UID, g.generation)
		if g.on(v1alpha1.AfterReady) || g.hasPoints() { // only then, since Hooks are not Ready while their keeper restarts
			revision = append(revision, profilesRevision)
		}
		if g.on(v1alpha1.AfterReady) || g.hasPoints() || g.on(v1alpha1.Finalize) && g.target.When != "" {
			watched.MetadataOnly = false
		}
	}
	judge := &verdict.Judge{Profiles: profiles, Kinds: ks.objects.Kinds, Scripts: script.Isolated, ProfilesOnly: true}
	newKeeper := func() *keeper {
		return &keeper{
			matcher: matcher{cluster: ks.cluster, guards: guards}, kind: watched, judge: judge, below: ks.below, disarmed: disarmed, marks: cache.NewExpiring(),
			caughtUp: func() { ks.armer.ring(reconcile.Request{}) },
		}
	}
	return engine.Spec{
		Kinds: newKeeper().kinds(), Revision: fmt.Sprint(revision), Workers: 8,
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			k := newKeeper()
			ks.running.Store(kind, k)
			return k, k.watch(env)
		},
	}
}

// problem says why the keeper of kind is not at work, if so.
func (ks *keepers) problem(kind schema.GroupKind) *condition.Problem {
	if status := ks.Engine.Status(keeperPrefix + kind.String()); status.State != engine.Running {
		return condition.Problemf(string(status.State), "%s is not being watched: %s", kind, status.Message)
	}
	if k, ok := ks.running.Load(kind); !ok || k.(*keeper).behind() {
		return condition.Problemf(string(engine.Starting), "the objects that exist are being looked at")
	}
	return nil
}

// wake tells the keeper of a run's object that the run has changed.
func (ks *keepers) wake(object any) {
	if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	run, ok := object.(*v1alpha1.HookRun)
	if !ok || !Stored(&run.Spec) {
		return
	}
	s := SubjectOf(run)
	if k, ok := ks.running.Load(s.GroupKind); ok {
		k.(*keeper).bell.ring(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: s.Namespace, Name: s.Name}})
	}
}

func (ks *keepers) untouched(ctx context.Context, kind schema.GroupKind) bool {
	for _, err := range keptObjects(ctx, ks.objects, kind) {
		if err != nil {
			log.FromContext(ctx).Error(err, "Objects may still be held; give the operator back its rights to the kind until they are let go", "kind", kind)
		}
		return false
	}
	return true
}

// keptObjects yields the metadata of the objects that have a hold or finalizer of a Hook. An error comes last.
func keptObjects(ctx context.Context, c *objects.Client, kind schema.GroupKind) iter.Seq2[*unstructured.Unstructured, error] {
	return func(yield func(*unstructured.Unstructured, error) bool) {
		resource, err := c.Resolve(ctx, kind)
		if err != nil {
			if !errors.Is(err, objects.ErrNoSuchKind) {
				yield(nil, err)
			}
			return
		}
		for object, err := range c.ListMetadata(ctx, resource, "", metav1.ListOptions{}) {
			if (err != nil || pausedByHook(object) || len(finalizingHooks(object))+len(pointMarks(object)) > 0) && !yield(object, err) {
				return
			}
		}
	}
}
