package engine_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

func settingUp(kind engine.Kind, fn func(*engine.Env) error) engine.Spec {
	return engine.Spec{
		Kinds: []engine.Kind{kind},
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) { return idle, fn(env) },
	}
}

// brokenSpecs are controllers that cannot run, by the cause that their status must give.
func brokenSpecs(kind engine.Kind) map[string]engine.Spec {
	return map[string]engine.Spec{
		"setting up the controller: no luck": settingUp(kind, func(*engine.Env) error { return errors.New("no luck") }),
		"panic in Setup: boom":               settingUp(kind, func(*engine.Env) error { panic("boom") }),
		"panic in an event handler: boom":    handling(kind, func() { panic("boom") }),
		"must specify Informer.Handler":      settingUp(kind, func(env *engine.Env) error { return env.Watch(kind, nil) }),
		"cannot watch Pod: add it to the spec's Kinds": settingUp(kind, func(env *engine.Env) error {
			return env.Watch(engine.Kind{Kind: "Pod"}, &handler.EnqueueRequestForObject{})
		}),
		"neither a reconciler nor an error": {
			Kinds: []engine.Kind{kind},
			Setup: func(context.Context, *engine.Env) (none reconcile.Reconciler, _ error) { return none, nil },
		},
	}
}

func TestABrokenControllerIsReportedAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	var healthy recorder
	f.run("healthy", healthy.spec(f.note))
	for cause, spec := range brokenSpecs(f.note) {
		f.run(cause, spec)
		f.await(cause, engine.Failed, cause)
		f.expectWorking(&healthy)
	}
	f.Expect(healthy.setups.Load()).To(BeEquivalentTo(1))
}

func TestAFailedControllerIsRetriedAndItsStatusHoldsStill(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	during := make(chan engine.Status, 3)
	f.run("notes", settingUp(f.note, func(*engine.Env) error {
		if during <- f.engine.Status("notes"); len(during) < cap(during) {
			return errors.New("not yet")
		}
		return nil
	}))
	f.await("notes", engine.Running)
	failed := engine.Status{State: engine.Failed, Message: "setting up the controller: not yet"}
	f.Expect((<-during).State).To(Equal(engine.Starting))
	f.Expect([]engine.Status{<-during, <-during}).To(HaveEach(failed))
}

func TestAPanicInReconcileOnlyRetriesThatObject(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.managerOptions.Controller.RecoverPanic = new(false)
	f.startWithNotes()
	var calls atomic.Int32
	f.run("notes", reconciling(f.note, func(context.Context, *engine.Env, reconcile.Request) error {
		calls.Add(1)
		panic("boom")
	}))
	f.Eventually(calls.Load).Should(BeNumerically(">", 2))
	f.Expect(f.engine.Status("notes").State).To(Equal(engine.Running))
}

func TestAStuckControllerHarmsNoOther(t *testing.T) {
	t.Parallel()
	for place, stuckSpec := range map[string]func(engine.Kind, *trap) engine.Spec{
		"in Reconcile":        func(kind engine.Kind, stuck *trap) engine.Spec { return reconciling(kind, stuck.reconcile) },
		"in an event handler": func(kind engine.Kind, stuck *trap) engine.Spec { return handling(kind, stuck.enter) },
		"in Setup": func(kind engine.Kind, stuck *trap) engine.Spec {
			return settingUp(kind, func(*engine.Env) error { stuck.enter(); return nil })
		},
	} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.startWithNotes()
			stuck := f.trap()
			f.run("stuck", stuckSpec(f.note, stuck))
			f.Eventually(stuck.sprung).Should(BeTrue())

			var healthy recorder
			f.run("healthy", healthy.spec(f.note))
			f.expectWorking(&healthy)

			// Not even when the watch that they share breaks.
			f.wire.refuse("/notes", http.StatusServiceUnavailable)
			f.await("stuck", engine.Failed)
			f.await("healthy", engine.Failed)
			f.wire.heal()
			f.expectWorking(&healthy)

			f.engine.Stop("stuck")
			f.engine.Stop("healthy")
			f.await("healthy", engine.Stopped)
			f.Expect(f.engine.Status("stuck").State).To(Equal(engine.Stopping))
			stuck.open()
			f.await("stuck", engine.Stopped)
		})
	}
}

func TestAControllerTooStuckToRestartSaysSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note", "v1", "v2beta1"))
	f.create(f.object("Note", "first"))
	f.start()
	stuck := f.trap()
	f.run("notes", reconciling(f.note, stuck.reconcile))
	f.Eventually(stuck.sprung).Should(BeTrue())

	f.edit(crd, func() { crd.Spec.Versions[1].Name = "v2" })
	f.await("notes", engine.Failed, "cannot restart until its code returns", "changed its version")
	f.Expect(stuck.entered.Load()).To(BeEquivalentTo(1))
	stuck.open()
	f.await("notes", engine.Running)
}

func TestAKindThatNeverSyncsEndsNeitherTheManagerNorLaterControllers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.managerOptions.Controller.CacheSyncTimeout = 700 * time.Millisecond
	f.install(f.crd("Tag"))
	f.wire.refuse("/tags", http.StatusTooManyRequests)
	f.startWithNotes()
	f.run("tags", new(recorder).spec(engine.Kind{Group: f.group, Kind: "Tag"}))
	f.await("tags", engine.Failed, "watching Tag."+f.group, "too many requests")

	var later recorder
	f.run("notes", later.spec(f.note))
	f.expectWorking(&later)

	f.wire.heal()
	f.await("tags", engine.Running)
}

func TestAnEventHandlerThatBlocksTheStartIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.managerOptions.Controller.CacheSyncTimeout = 700 * time.Millisecond
	f.startWithNotes()
	stuck := f.trap()
	f.run("notes", handling(f.note, stuck.enter))
	f.await("notes", engine.Failed, "handlers must not block")
	stuck.open()
	f.await("notes", engine.Running)
}
