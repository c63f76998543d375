// Package object serves the events that are stored before their run begins: those of hold: Reconcile, Finalize, points and
// AfterReady. On the leader, one controller for each kind starts runs for what it finds on objects, and lets the objects
// go when the runs pass.
package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/readiness/below"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

const (
	controllerPrefix = "hooks/"
	// linger outlasts a write that our webhook paused just before its Hook went.
	linger = time.Minute
)

// Config is what the controllers need.
type Config struct {
	// Client reads from the cache.
	Client  client.Client
	Live    client.Reader
	Objects *kube.Client
	Engine  *engine.Engine
	Hooks   *lookup.Hooks
	Kinds   *lookup.Kinds
	Runs    *store.Store
	Clock   clock.PassiveClock
	Matcher match.Matcher
	// Recheck has the run controller see at once whether the named run still matters.
	Recheck func(ctx context.Context, run string)
}

// Manager runs a controller for each kind that has a Hook which needs one, and after the last until nothing is left to undo.
type Manager struct {
	config   Config
	below    *below.Finder
	caughtUp chan event.TypedGenericEvent[struct{}]
	// idleSince belongs to the caller of Sync.
	idleSince map[schema.GroupKind]time.Time

	mu      sync.Mutex
	running map[schema.GroupKind]*reconciler
	// served has what each kind's controller works by. A change to it restarts no controller, or one tenant's edits would
	// hold up everyone's objects.
	served map[schema.GroupKind]served
}

// NewManager returns a Manager that runs no controller yet.
func NewManager(config Config) *Manager {
	m := &Manager{
		config: config, below: below.NewFinder(config.Objects), caughtUp: make(chan event.TypedGenericEvent[struct{}], 1),
		idleSince: map[schema.GroupKind]time.Time{}, running: map[schema.GroupKind]*reconciler{}, served: map[schema.GroupKind]served{},
	}
	config.Runs.OnChange(m.runChanged)
	return m
}

// served is the Hooks of one kind, and what their controller must watch. It keeps watching what an earlier Hook needed.
type served struct {
	hooks                                  []*match.Hook
	wholeObjects, namespaces, usesProfiles bool
}

// Need is a Hook that needs its kind watched.
type Need struct {
	Hook *match.Hook
	// Permitted is set if the operator has the rights for that.
	Permitted bool
}

// readHookedKinds returns the kinds whose objects may have a claim or finalizer of a Hook. They are on record so that
// those can be taken off when the Hook is gone, whatever the operator was doing then.
func readHookedKinds(ctx context.Context, live client.Reader) (*install.KindList, error) {
	return install.ReadKindList(ctx, live, "hookruns.interlock.dev", "interlock.dev/hooked-kinds")
}

// OnRecord reports whether kind has a controller, working or not.
func (m *Manager) OnRecord(ctx context.Context, kind schema.GroupKind) (bool, error) {
	hooked, err := readHookedKinds(ctx, m.config.Live)
	return err == nil && hooked.Kinds.Has(kind), err
}

// Sync starts, restarts and stops controllers. needs are in the order of a run. It returns when to call it again at the latest.
func (m *Manager) Sync(ctx context.Context, needs []Need, disarmed bool) (time.Duration, error) {
	hooked, err := readHookedKinds(ctx, m.config.Live)
	if err != nil {
		return 0, err
	}
	again, hooks := linger, map[schema.GroupKind][]*match.Hook{}
	for _, need := range needs {
		// A Hook that has lost its rights stays with its controller, which may get them back first, and would let everything go.
		if kind := need.Hook.Kind; need.Permitted || hooked.Kinds.Has(kind) {
			hooks[kind] = append(hooks[kind], need.Hook)
			hooked.Kinds.Insert(kind)
			delete(m.idleSince, kind)
		}
	}
	for _, kind := range hooked.Sorted() {
		if len(hooks[kind]) > 0 {
			continue
		}
		m.idleSince[kind] = cmp.Or(m.idleSince[kind], m.config.Clock.Now())
		if left := linger - m.config.Clock.Since(m.idleSince[kind]); left > 0 {
			again = min(again, left)
		} else if m.nothingWaits(ctx, kind) {
			m.config.Engine.Stop(controllerPrefix + kind.String())
			m.forget(kind)
			hooked.Kinds.Delete(kind)
			delete(m.idleSince, kind)
		}
	}
	if err := hooked.Save(ctx, m.config.Client); err != nil {
		return 0, err
	}
	for kind := range hooked.Kinds {
		if err := m.config.Engine.Run(controllerPrefix+kind.String(), m.spec(ctx, kind, m.serve(kind, hooks[kind]), disarmed)); err != nil {
			return 0, err
		}
	}
	return again, nil
}

// serve gives kind's controller its Hooks, and has it look again at the objects that a changed Hook could select.
func (m *Manager) serve(kind schema.GroupKind, hooks []*match.Hook) served {
	m.mu.Lock()
	s, r := m.served[kind], m.running[kind]
	before := s.hooks
	s.hooks = hooks
	for _, hook := range hooks {
		usesProfiles := hook.On(v1alpha1.AfterReady) || hook.OnAny(profile.IsPoint)
		s.usesProfiles = s.usesProfiles || usesProfiles
		s.wholeObjects = s.wholeObjects || usesProfiles || hook.On(v1alpha1.Finalize) && hook.Target.When != ""
		s.namespaces = s.namespaces || !hook.Target.NamespaceLabels.Empty()
	}
	m.served[kind] = s
	m.mu.Unlock()

	if r != nil {
		for changed := range versionsOf(before).SymmetricDifference(versionsOf(hooks)) {
			r.enqueueNamespace(changed.namespace)
		}
	}
	return s
}

type version struct {
	uid        types.UID
	generation int64
	namespace  string
}

func versionsOf(hooks []*match.Hook) sets.Set[version] {
	versions := sets.New[version]()
	for _, hook := range hooks {
		versions.Insert(version{hook.UID, hook.Generation, hook.Target.Namespace})
	}
	return versions
}

func (m *Manager) spec(ctx context.Context, kind schema.GroupKind, s served, disarmed bool) engine.Spec {
	profiles, profilesRevision := m.config.Kinds.Profiles.Set(ctx)
	revision := fmt.Sprint(disarmed)
	if s.usesProfiles {
		revision += fmt.Sprint(profilesRevision)
	}
	kinds := []engine.Kind{{Group: kind.Group, Kind: kind.Kind, MetadataOnly: !s.wholeObjects, Verbs: []string{"get", "patch"}}}
	if s.namespaces {
		kinds = append(kinds, namespaces)
	}
	judge := &readiness.Judge{Profiles: profiles, Kinds: m.config.Objects.Kinds, Scripts: script.Isolated, ProfilesOnly: true}
	return engine.Spec{
		Kinds: kinds, Revision: revision, Workers: 8,
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			r := &reconciler{
				config: m.config, kind: kinds[0], version: env.GVK(kinds[0]), cache: env.Client,
				judge: judge, below: m.below, disarmed: disarmed, writeLimits: utilcache.NewExpiring(), caughtUp: m.notifyCaughtUp,
				hooks: func() ([]*match.Hook, bool) { return m.hooksFor(kind, s) },
			}
			m.setRunning(kind, r)
			return r, r.watch(env, s.namespaces)
		},
	}
}

// hooksFor reports false if they need more than a controller that was started for s watches. That one is about to be replaced.
func (m *Manager) hooksFor(kind schema.GroupKind, s served) ([]*match.Hook, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.served[kind]
	return now.hooks, now.wholeObjects == s.wholeObjects && now.namespaces == s.namespaces && now.usesProfiles == s.usesProfiles
}

func (m *Manager) forget(kind schema.GroupKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, kind)
	delete(m.served, kind)
}

func (m *Manager) setRunning(kind schema.GroupKind, r *reconciler) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running[kind] = r
}

func (m *Manager) runningFor(kind schema.GroupKind) *reconciler {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running[kind]
}

// Problem says why the controller of kind is not at work, if so.
func (m *Manager) Problem(kind schema.GroupKind) *condition.Problem {
	if status := m.config.Engine.Status(controllerPrefix + kind.String()); status.State != engine.Running {
		return condition.Problemf(string(status.State), "%s is not being watched: %s", kind, status.Message)
	}
	if r := m.runningFor(kind); r == nil || r.behind() {
		return condition.Problemf(string(engine.Starting), "the objects that exist are being looked at")
	}
	return nil
}

// Changes has an empty request whenever Problem may have changed.
func (m *Manager) Changes() source.Source {
	caughtUp := source.Channel(m.caughtUp, handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, struct{}) []reconcile.Request { return []reconcile.Request{{}} }))
	return source.Func(func(ctx context.Context, q queue) error {
		return errors.Join(caughtUp.Start(ctx, q), webhook.EngineChanges(m.config.Engine, controllerPrefix).Start(ctx, q))
	})
}

func (m *Manager) notifyCaughtUp() {
	select {
	case m.caughtUp <- event.TypedGenericEvent[struct{}]{}:
	default: // one is on its way
	}
}

func (m *Manager) runChanged(run *v1alpha1.HookRun) {
	if !hookrun.Stored(&run.Spec) {
		return
	}
	subject := query.SubjectOf(run)
	if r := m.runningFor(subject.GroupKind()); r != nil {
		r.enqueue(client.ObjectKey{Namespace: subject.Namespace, Name: subject.Name})
	}
}

func (m *Manager) nothingWaits(ctx context.Context, kind schema.GroupKind) bool {
	for _, err := range waitingObjects(ctx, m.config.Objects, kind) {
		if err != nil {
			log.FromContext(ctx).Error(err, "Objects may still be held; give the operator back its rights to the kind until they are let go", "kind", kind)
		}
		return false
	}
	return true
}
